"""The Play pages, and the router that joins them to their API."""

import shlex
from dataclasses import asdict
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import RedirectResponse, Response

from sparring.formats.settings import read_toml
from sparring.store.files import has_store
from sparring.store.runs import SETTINGS_FILE
from sparring.web.play import api, records
from sparring.web.play.advice import HINT_SIMS, sims_of
from sparring.web.play.analysis import analysts, may_analyse
from sparring.web.play.ladder import SET_GAMES
from sparring.web.play.opponents import MOST_SIMS, most_sims
from sparring.web.play.rooms import ROLLOUTS, Room, find_room, list_rooms
from sparring.web.play.rules import move_meanings, rules_of
from sparring.web.replays.film import team_colour
from sparring.web.server.paging import Paging
from sparring.web.server.rendering import render
from sparring.web.sources.catalogue import TheCatalogue

_MOST_PEOPLE_SHOWN = 20
_pages = APIRouter(prefix="/play", include_in_schema=False)


@_pages.get("")
def lobby(
    request: Request,
    catalogue: TheCatalogue,
    window: Paging,
    source: str | None = None,
    agent: Annotated[str | None, Query(max_length=300)] = None,
) -> Response:
    if source is not None:
        query = f"?{urlencode({'agent': agent})}" if agent else ""
        return RedirectResponse(f"/play/rooms/{find_room(catalogue, source).id}{query}", 303)
    rooms = list_rooms(catalogue)
    stored = window.cut([room for room in rooms if room.source])
    return render(
        request, "play/lobby.html", stored=stored, built_in=[room for room in rooms if not room.source]
    )


@_pages.get("/rooms/{room}")
def room(request: Request, room: api.TheRoom, agent: str | None = None) -> Response:
    run, records_at, root = room.source, room.records, room.catalogue.root
    # A run has a `search` table in its settings only if its agents search.
    searches = run and run.kind == "runs" and "search" in read_toml(run.file(SETTINGS_FILE))
    return render(
        request,
        "play/room.html",
        room=room,
        chosen=agent,
        searches=searches
        or (any(opponent.saved for opponent in room.opponents.values()) and ROLLOUTS in room.opponents),
        # Hints are offered against every opponent only if a search can provide them.
        hints=searches or ROLLOUTS in room.own_baselines,
        rules_url=_rules_url(room),
        may_analyse=may_analyse(room),
        people=list(records.standings(records_at).values())[:_MOST_PEOPLE_SHOWN],
        kept=has_store(records_at) and shlex.quote(f"DIR/{records_at.relative_to(root).as_posix()}"),
        set_games=SET_GAMES,
    )


@_pages.get("/rooms/{room}/analysis")
def analysis(request: Request, room: api.TheRoom) -> Response:
    if not may_analyse(room):
        raise HTTPException(
            404, f"{room.name} has no analysis board, which needs turns, no chance and no secrets"
        )
    setup = {"room": room.id, "colours": [team_colour(team) for team in room.teams]}
    return render(
        request, "play/analysis.html", room=room, setup=setup, analysts=analysts(room), deepest=MOST_SIMS
    )


@_pages.get("/rules/{name}")
def rules(request: Request, name: str) -> Response:
    if not (written := rules_of(name)):
        raise HTTPException(404, f"there are no rules of '{name[:100]}' here")
    return render(request, "play/rules.html", name=name, rules=written)


@_pages.get("/games/{game}")
def game(request: Request, session: api.TheSession) -> Response:
    human_game, controls = session.human_game, session.controls
    searches = session.adviser is not None and sims_of(session.adviser) is not None
    most = most_sims(human_game.game)
    setup = {
        "id": session.id,
        "room": session.room.id,
        "person": session.person,
        "seat": human_game.seat,
        "team": session.room.teams[human_game.seat],
        "players": [
            session.person if player == human_game.player else player for player in human_game.players
        ],
        "colours": [team_colour(team) for team in session.room.teams],
        "heads": [
            asdict(head) | {"name": name}
            for name, head in human_game.spec.role_of(human_game.seat).heads.items()
        ],
        "controls": controls and controls._asdict() | {"step_seconds": controls.step_seconds / session.speed},
        "meanings": move_meanings(session.room.name) if session.room.built_in else {},
        "opening": human_game.opening,
        "max_steps": human_game.spec.max_steps,
        "ladder": session.standing is not None,
        "again": session.asked.model_dump(),
    }
    efforts = sorted({min(sims, most) for sims in (100, HINT_SIMS, most)}) if searches else []
    return render(
        request,
        "play/game.html",
        session=session,
        setup=setup,
        sims=None if controls else sims_of(human_game.agent),
        efforts=efforts,
        usual_effort=min(HINT_SIMS, most),
        set_games=SET_GAMES,
        rules_url=_rules_url(session.room),
    )


def _rules_url(room: Room) -> str | None:
    return f"/play/rules/{room.name}" if room.built_in and rules_of(room.name) else None


router = APIRouter()
router.include_router(api.router)
router.include_router(_pages)
