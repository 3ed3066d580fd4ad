"""The analysis board, and the review of a game. A request gives its whole position, so nothing is kept."""

from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from sparring.agents.analysis import Judgement, analyse, review
from sparring.agents.interface import Agent
from sparring.agents.positions import require_fixed_by_moves
from sparring.errors import InputError, SparringError
from sparring.games.interface import Game
from sparring.games.state import State, read_position
from sparring.play.finish import finish_of
from sparring.store.replays import Replay
from sparring.web.play.advice import HINT_SIMS, sims_of
from sparring.web.play.opponents import MOST_SIMS, Opponent, load_opponent, most_sims
from sparring.web.play.rooms import ROLLOUTS, Room, built_in, find_room
from sparring.web.replays.film import Drawing, drawing
from sparring.web.sources.catalogue import Catalogue
from sparring.web.sources.source import HUMAN_DIRECTORY, Source, id_of

MOST_MOVES = 1000
# A review's positions share this many of the largest searches.
SEARCHES_IN_A_REVIEW = 20


class Position(BaseModel):
    model_config = ConfigDict(extra="forbid")

    start: str = Field("", max_length=5000, description="Moves as text, or a board, before `moves`.")
    moves: list[Annotated[str, Field(max_length=200)]] = Field([], max_length=MOST_MOVES)
    agent: str | None = Field(None, max_length=300, description="A saved agent of the room, or its rollouts.")
    sims: int | None = Field(None, ge=1, le=MOST_SIMS, description="A slow or wide game gets fewer.")


class AnalysedBoard(TypedDict):
    """A position. `board` and `moves` lead to it. `analysis` is as from `analyse --json`."""

    board: str
    moves: list[str]
    seat: int
    picture: Drawing | None
    text: str
    spots: list[tuple[str, float, float, float, float]]
    result: str | None
    analysis: dict[str, Any] | None


def analysts(room: Room) -> dict[str, Opponent]:
    saved = {name: opponent for name, opponent in room.opponents.items() if opponent.saved}
    return saved | {ROLLOUTS: Opponent(ROLLOUTS)}


def may_analyse(room: Room) -> bool:
    """A user's game cannot be asked without running its code, so it gets the benefit of the doubt."""
    return suits_analysis(built_in(room.name)) if room.built_in else len(set(room.roles)) == 1


def analyse_board(room: Room, asked: Position) -> AnalysedBoard:
    state, agent = _state(room.game(), asked), _analyst(room, asked)
    batch, spec, legal = state.batch, state.game.spec, set(state.legal_moves)
    picture, spots = batch.picture(0), batch.spots(0, state.seat) if legal else ()
    return AnalysedBoard(
        board=state.board or "",
        moves=[spec.move_names(seat)[move] for seat, move in state.history],
        seat=state.seat,
        picture=drawing(picture) if picture else None,
        text="" if picture else str(state),
        spots=[spot._replace(move=str(spot.move)) for spot in spots if str(spot.move) in legal],
        result=_result(state),
        analysis=None if state.over else analyse(agent, position=state)[0].to_json(),
    )


def review_game(room: Room, asked: Position) -> list[Judgement]:
    state, agent = _state(room.game(), asked), _analyst(room, asked)
    affordable = SEARCHES_IN_A_REVIEW * most_sims(state.game) // (1 + len(state.history))
    return review(agent, state, sims=max(1, min(sims_of(agent) or 1, affordable)))


def review_url(room: Room, replay: Replay) -> str | None:
    """Give the page that reviews a finished game, if its moves are all that there is to know of it."""
    if not (may_analyse(room) and replay.move_names and 0 < len(replay.actions) <= MOST_MOVES):
        return None
    moves = [replay.move_names[int(seat)][int(move)] for ((seat, move),) in replay.actions]
    return f"/play/rooms/{room.id}/analysis?{urlencode({'moves': ','.join(moves), 'review': 1}, safe=',')}"


def stored_review_url(catalogue: Catalogue, source: Source, replay: Replay) -> str | None:
    """People's games are stored beside the run or tournament whose room they were played in."""
    with suppress(HTTPException, SparringError):
        return review_url(
            find_room(catalogue, id_of(source.name.removesuffix(f"/{HUMAN_DIRECTORY}"))), replay
        )
    return None


def suits_analysis(game: Game) -> bool:
    spec = game.spec
    return spec.uniform_moves and spec.deterministic and spec.perfect_information and spec.copyable


def _state(game: Game, asked: Position) -> State:
    require_fixed_by_moves(game)
    if not suits_analysis(game):
        raise InputError(
            f"an analysis board needs a game that hides nothing and can be searched, unlike {game.label}"
        )
    state = read_position(game, asked.start)
    for move in asked.moves:
        state.play(move)
    return state


def _analyst(room: Room, asked: Position) -> Agent:
    game, offered = room.game(), analysts(room)
    if (opponent := offered.get(asked.agent or next(iter(offered)))) is None:
        raise HTTPException(404, f"there is no agent '{str(asked.agent)[:100]}' here that can analyse")
    return load_opponent(opponent, game, {"sims": min(asked.sims or HINT_SIMS, most_sims(game))})


def _result(state: State) -> str | None:
    if not (outcome := state.outcome):
        return None
    teams = state.game.spec.team_of.tolist()
    winners = [str(seat) for seat, team in enumerate(teams) if finish_of(outcome, team).score == 1]
    return f"Won by seat {' and '.join(winners)}" if winners else "Drawn"
