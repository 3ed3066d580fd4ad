"""The API behind the Play pages."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response, WebSocket
from fastapi.concurrency import run_in_threadpool
from fastapi.requests import HTTPConnection
from pydantic import BaseModel, ConfigDict, Field

from sparring.agents.analysis import Judgement
from sparring.errors import SparringError
from sparring.web.play import records
from sparring.web.play.advice import HINT_SIMS, Advice, advise
from sparring.web.play.analysis import AnalysedBoard, Position, analyse_board, review_game
from sparring.web.play.challenge import Challenge, Person
from sparring.web.play.ladder import LadderStanding
from sparring.web.play.open_games import OpenGames, check_sims
from sparring.web.play.opponents import MOST_SIMS, most_sims
from sparring.web.play.posters import poster
from sparring.web.play.rated import standing_of
from sparring.web.play.real_time import REFUSED, play_in_real_time
from sparring.web.play.rooms import Room, built_in, find_room, list_rooms
from sparring.web.play.scenes import PlayScene
from sparring.web.play.session import GameSession
from sparring.web.replays.film import Drawing, as_json, drawing
from sparring.web.server.paging import Page, Paging
from sparring.web.sources.catalogue import TheCatalogue

router = APIRouter(prefix="/api/play", tags=["Play"])


async def _open_games(connection: HTTPConnection) -> OpenGames:
    """Return the server's open games.

    This runs on the event loop, so two requests cannot both create them.
    """
    state = connection.app.state
    if not hasattr(state, "open_games"):
        state.open_games = OpenGames(state.catalogue)
    return state.open_games


TheOpenGames = Annotated[OpenGames, Depends(_open_games)]


def _room(catalogue: TheCatalogue, room: str) -> Room:
    return find_room(catalogue, room)


async def _session(games: TheOpenGames, game: str) -> GameSession:
    return games.in_memory(game) or await run_in_threadpool(games.find, game)


TheRoom = Annotated[Room, Depends(_room)]
TheSession = Annotated[GameSession, Depends(_session)]


class RoomSummary(BaseModel):
    """A room. `source` is its run or tournament, if it has one. `roles` and `teams` are indexed by seat."""

    id: str
    game: str
    source: str | None
    roles: list[str]
    teams: list[int]


class OpponentSummary(BaseModel):
    name: str
    kind: Literal["saved", "baseline"]
    elo: float | None


class AtStep(BaseModel):
    """A request at the `step` of the last scene.

    Naming the step makes a repeated request take effect once.
    """

    model_config = ConfigDict(extra="forbid")

    step: int


class Move(AtStep):
    move: Any = Field(description="A move's name, or an object with a value for each head.")


class HintWanted(AtStep):
    sims: int | None = Field(None, ge=1, le=MOST_SIMS)


@router.get("/rooms")
def rooms(catalogue: TheCatalogue, window: Paging) -> Page[RoomSummary]:
    """Where a person can play: runs, tournaments, and each built-in game by itself."""

    def describe(room: Room) -> RoomSummary:
        source = room.source.name if room.source else None
        return RoomSummary(
            id=room.id, game=room.title, source=source, roles=list(room.roles), teams=list(room.teams)
        )

    return window.cut(list_rooms(catalogue), describe)


@router.get("/rooms/{room}/opponents")
def opponents(room: TheRoom, window: Paging) -> Page[OpponentSummary]:
    """The agents that a person may play against in a room."""
    return window.cut(
        list(room.opponents.values()),
        lambda opponent: OpponentSummary(
            name=opponent.name, kind="saved" if opponent.saved else "baseline", elo=opponent.elo
        ),
    )


@router.get("/rooms/{room}/people")
def people(room: TheRoom, window: Paging) -> Page[LadderStanding]:
    """Everyone who has played on the ladder, best first."""
    return window.cut(list(records.standings(room.records).values()))


@router.get("/rooms/{room}/ladder")
def ladder(room: TheRoom, person: Annotated[Person, Query()]) -> LadderStanding:
    """One person's rating and next opponent. A newcomer starts at the median agent's rating."""
    return standing_of(room, person)


@router.post("/rooms/{room}/games", status_code=201, response_model=PlayScene)
def start(room: TheRoom, games: TheOpenGames, challenge: Challenge) -> Response:
    """Start a game, or go back to an unfinished one on the ladder."""
    return _scene(games.start(room, challenge), 201)


@router.post("/rooms/{room}/analysis", response_model=AnalysedBoard)
def analysis(room: TheRoom, games: TheOpenGames, position: Position) -> Response:
    """Draw a position, and give an agent's best line and its view of every legal move."""
    with games.thinking:
        return Response(as_json(analyse_board(room, position)), media_type="application/json")


@router.post("/rooms/{room}/review")
def review(room: TheRoom, games: TheOpenGames, position: Position) -> list[Judgement]:
    """Judge each move that leads to a position, and mark the mistakes."""
    with games.thinking:
        return review_game(room, position)


@router.get("/posters/{name}", response_model=Drawing)
def picture(name: str) -> Response:
    """A picture of a built-in game."""
    return Response(as_json(drawing(poster(built_in(name)))), media_type="application/json")


@router.get("/games/{game}", response_model=PlayScene)
async def scene(session: TheSession) -> Response:
    """An open game, as its person may see it."""
    return _scene(session)


@router.post("/games/{game}/move", response_model=PlayScene)
def move(session: TheSession, sent: Move) -> Response:
    """Make the person's move."""
    with session.locked(sent.step) as human_game:
        _require_turn(session, "you")
        human_game.move(sent.move)
    session.settle()
    return _scene(session)


@router.post("/games/{game}/reply", response_model=PlayScene)
def reply(session: TheSession, games: TheOpenGames, sent: AtStep) -> Response:
    """Have the agent make one move."""
    with session.locked(sent.step) as human_game:
        _require_turn(session, "agent")
        with games.thinking:
            human_game.reply()
    session.settle()
    return _scene(session)


@router.post("/games/{game}/hint")
def hint(session: TheSession, games: TheOpenGames, sent: HintWanted) -> Advice:
    """Analyse the person's position."""
    if not session.adviser:
        raise HTTPException(
            409, f"there are no hints {'on the ladder' if session.standing else 'in this game'}"
        )
    with session.locked(sent.step) as human_game:
        _require_turn(session, "you")
        check_sims(
            sims := sent.sims or min(HINT_SIMS, most_sims(human_game.game)), most_sims(human_game.game)
        )
        with games.thinking:
            return advise(human_game, session.adviser, sims)


@router.post("/games/{game}/resign", response_model=PlayScene)
def resign(session: TheSession) -> Response:
    """Resign the game. This is a loss, unless the person has not moved yet."""
    session.give_up("resigned")
    return _scene(session)


@router.websocket("/games/{game}/live")
async def live(socket: WebSocket, games: TheOpenGames, game: str) -> None:
    try:
        session = await _session(games, game)
    except (HTTPException, SparringError):
        return await socket.close(REFUSED)
    if session.connected or session.over or not session.controls:
        return await socket.close(REFUSED)
    return await play_in_real_time(socket, session)


def _require_turn(session: GameSession, whose: str) -> None:
    if session.controls:
        raise HTTPException(409, "this game is played in real time, over its WebSocket at .../live")
    if session.scene["turn"] != whose:
        raise HTTPException(409, "it is the agent's turn" if whose == "you" else "it is the person's turn")


def _scene(session: GameSession, status: int = 200) -> Response:
    return Response(as_json(session.scene), status, media_type="application/json")
