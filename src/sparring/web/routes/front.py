"""The lists of runs and tournaments."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse, Response

from sparring.web.catalogue import Catalogue, TheCatalogue
from sparring.web.paging import Page, Paging, Window
from sparring.web.rendering import render
from sparring.web.source import Source
from sparring.web.summaries import RunSummary, TournamentSummary, summarise

api, pages = APIRouter(prefix="/api"), APIRouter()
_ON_FRONT_PAGE = Window(limit=12)


@api.get("/runs", tags=["Runs"])
def list_runs(catalogue: TheCatalogue, window: Paging) -> Page[RunSummary]:
    """The runs, by name."""
    return window.cut(catalogue.sources("runs"), summarise)


@api.get("/tournaments", tags=["Tournaments"])
def list_tournaments(catalogue: TheCatalogue, window: Paging) -> Page[TournamentSummary]:
    """The tournaments and matches, by name."""
    return window.cut(catalogue.sources("tournaments"), summarise)


@pages.get("/")
def front_page(request: Request, catalogue: TheCatalogue) -> Response:
    if only := next((own for own in catalogue.sources() if own.directory == catalogue.root), None):
        return RedirectResponse(only.url)
    lists = {
        "runs": list_runs(catalogue, _ON_FRONT_PAGE),
        "tournaments": list_tournaments(catalogue, _ON_FRONT_PAGE),
    }
    return _listing(request, catalogue, catalogue.root.name, **lists)


@pages.get("/runs")
def runs_page(request: Request, catalogue: TheCatalogue, window: Paging) -> Response:
    return _listing(request, catalogue, "Runs", runs=list_runs(catalogue, window), tournaments=None)


@pages.get("/tournaments")
def tournaments_page(request: Request, catalogue: TheCatalogue, window: Paging) -> Response:
    listed = list_tournaments(catalogue, window)
    return _listing(request, catalogue, "Tournaments", runs=None, tournaments=listed)


def render_in(source: Source, request: Request, template: str, tab: str, **values: Any) -> Response:
    """A page under the heading and tabs of a run or a tournament."""
    return render(request, template, source=source, summary=summarise(source), tab=tab, **values)


def _listing(request: Request, catalogue: Catalogue, heading: str, **lists: Any) -> Response:
    return render(request, "front.html", heading=heading, folder=catalogue.root.name, **lists)
