"""Routes for lists of games and for each game's page."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import Field

from sparring.errors import InputError
from sparring.store.records import Ending
from sparring.web.dashboard.routes.front import render_in
from sparring.web.dashboard.routes.matches import SideQuery
from sparring.web.play.analysis import stored_review_url
from sparring.web.server.paging import Page, PageWindow, Paging
from sparring.web.sources.catalogue import SOURCE, AnySource, TheCatalogue
from sparring.web.sources.games import (
    GameRow,
    Verdict,
    count_endings,
    describe_games,
    find_games,
    forfeited_by,
    row_of,
    stored_game,
    with_ending,
)
from sparring.web.sources.results import results_of
from sparring.web.sources.summaries import hides_seed

api, pages = APIRouter(prefix="/api", tags=["Matches and games"]), APIRouter()
Id = Annotated[int | None, Query(ge=1, lt=2**31, description="An id.")]


class GamePage(Page[GameRow]):
    """A page of games. `endings` counts the games that pass every filter except `ending`."""

    endings: dict[Ending, int]


class GameDetail(GameRow):
    """One game.

    `problem` says why its replay cannot be read, and `logs` holds what each program printed. `seed` is null
    while it could reveal games that are still to be played.
    """

    seed: str | None = None
    logs: dict[str, str] = Field(default_factory=dict)
    problem: str = ""
    previous: int | None
    next: int | None


@api.get(SOURCE + "/games")
def list_games(
    source: AnySource,
    window: Paging,
    agent: Id = None,
    team: Id = None,
    opponent: Id = None,
    side: SideQuery = None,
    verdict: Annotated[Verdict | None, Query(description="The result for the agent or team.")] = None,
    ending: Ending | None = None,
    forfeited: Annotated[bool, Query(description="Only the games that the agent or team forfeited.")] = False,
    role: Annotated[str | None, Query(max_length=200, description="With `forfeited`: in this role.")] = None,
) -> GamePage:
    """Stored games, newest first."""
    board = results_of(source)
    if agent and team:
        raise HTTPException(422, "give an agent or a team, not both")
    agents = [board.agent(agent).id] if agent else board.members(team) if team else []
    rows = find_games(board, agents, opponent and board.agent(opponent).id, side, verdict)
    if forfeited:
        rows = forfeited_by(board, rows, agents, role)
    elif role is not None:
        raise HTTPException(422, "role needs forfeited")
    shown = describe_games(source, board, with_ending(board, rows, ending), window)
    return GamePage(**dict(shown), endings=count_endings(board, rows))


@api.get(SOURCE + "/games/{game}")
def get_game(source: AnySource, game: int) -> GameDetail:
    """One game's players, how it ended, and what its programs printed."""
    board = results_of(source)
    row, ids = row_of(board, game), board.games.ids
    [described] = describe_games(source, board, ids.searchsorted([game]), PageWindow()).items
    near = {
        "previous": ids.item(row - 1) if row else None,
        "next": ids.item(row + 1) if row + 1 < len(ids) else None,
    }
    try:
        replay = stored_game(source, game)[1]
    except InputError as error:
        return GameDetail(
            **dict(described), **near, problem=str(error).replace(str(source.directory), source.name)
        )
    seed = None if hides_seed(board.event) else str(replay.seed)
    return GameDetail(**dict(described), **near, seed=seed, logs=dict(replay.logs))


@pages.get(SOURCE + "/games")
def games_page(
    request: Request,
    source: AnySource,
    games: Annotated[GamePage, Depends(list_games)],
    agent: Id = None,
    team: Id = None,
    opponent: Id = None,
    forfeited: bool = False,
) -> Response:
    board = results_of(source)
    whose = board.agents.get(agent or 0) or board.teams.get(team or 0)
    against = board.agents.get(opponent or 0)
    shown = {"games": games, "whose": whose, "against": against, "forfeited": forfeited}
    return render_in(source, request, "games.html", "/games", **shown)


@pages.get(SOURCE + "/games/{game}")
def game_page(request: Request, catalogue: TheCatalogue, source: AnySource, game: int) -> Response:
    shown = get_game(source, game)
    review = None if shown.problem else stored_review_url(catalogue, source, stored_game(source, game)[1])
    return render_in(source, request, "game.html", "/games", game=shown, review=review)
