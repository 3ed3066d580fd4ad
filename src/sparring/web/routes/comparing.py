"""Runs side by side, and groups of seeds as a mean and its spread."""

import json
import re
from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel

from sparring.agents.snapshots import RETURN_METRIC
from sparring.errors import SparringError
from sparring.web.catalogue import Catalogue, TheCatalogue
from sparring.web.charts import POINTS, Axis, AxisQuery, Chart, Line, PointsQuery, line_of
from sparring.web.curves import STRENGTH, chart_of, curves_of, strength_chart, title_of
from sparring.web.rendering import render
from sparring.web.results import results_of
from sparring.web.routes.runs import axes_of
from sparring.web.source import Source
from sparring.web.summaries import settings_of, summarise

api, pages = APIRouter(prefix="/api", tags=["Runs"]), APIRouter()
MOST_COMPARED = 24
# Runs that differ only in these are seeds of one experiment.
_INCIDENTAL = ("seed", "minutes", "steps")
Runs = Annotated[
    list[str] | None,
    Query(
        max_length=MOST_COMPARED, description=f"A run's id; repeat it. Default: the first {MOST_COMPARED}."
    ),
]
MetricName = Annotated[str, Query(max_length=200, description=f"A metric's name, or `{STRENGTH}`.")]
Grouped = Annotated[bool, Query(description="Join the runs that differ only in their seed and budget.")]


class Group(BaseModel):
    """`settings` are those in which the groups differ. `missing` are its runs that have nothing to draw."""

    label: str
    runs: list[str]
    missing: list[str]
    settings: dict[str, Any]


class Comparison(BaseModel):
    """A group's line is its mean, ± one standard deviation, over the stretch that all its runs cover."""

    chart: Chart
    groups: list[Group]
    metrics: list[str]


@api.get("/compare")
def compare_runs(
    catalogue: TheCatalogue,
    run: Runs = None,
    metric: MetricName = STRENGTH,
    x: AxisQuery = "seconds",
    group: Grouped = True,
    points: PointsQuery = POINTS,
) -> Comparison:
    """One metric of several runs, or of groups of seeds with their mean and spread."""
    sources = _chosen(catalogue, run)
    metrics = [STRENGTH, *sorted({name for source in sources for name in curves_of(source).latest})]
    if metric not in metrics:
        raise HTTPException(422, f"metric: none of these runs has '{metric}'")
    if metric == STRENGTH and sources and all(RETURN_METRIC in curves_of(own).latest for own in sources):
        metric = RETURN_METRIC
    settings = {source: settings_of(source) for source in sources}
    together = _seeds(settings) if group else [[source] for source in sources]
    differing = _differing([settings[own[0]] for own in together], _INCIDENTAL if group else ())
    lines: list[Line] = []
    groups, averaged = [], False
    for members, label in zip(together, _labels(together), strict=True):
        drawn = {own: line for own in members for line in _lines(own, metric, x, points)}
        mean = _mean(label, list(drawn.values()), points)
        averaged |= mean is not None
        lines += [mean] if mean else drawn.values()
        own = {key: settings[members[0]].get(key) for key in differing}
        missing = [source.id for source in members if source not in drawn]
        groups.append(
            Group(label=label, runs=[source.id for source in members], missing=missing, settings=own)
        )
    chart = chart_of(metric, x, lines)
    if averaged:  # One kind of band to a chart.
        labels = {source.name for source in sources}
        for line in (line for line in chart.lines if line.label in labels):
            line.low = line.high = None
        chart.band = "spread"
    return Comparison(chart=chart, groups=groups, metrics=metrics)


@pages.get("/compare")
def compare_page(
    request: Request,
    catalogue: TheCatalogue,
    run: Runs = None,
    metric: MetricName = STRENGTH,
    x: AxisQuery = "seconds",
    group: Grouped = True,
) -> Response:
    sources, compared = _chosen(catalogue, run), compare_runs(catalogue, run, metric, x, group)
    chosen = {"x": x, "metric": metric, "grouped": group, "sources": {own.id: own for own in sources}}
    titles = {name: title_of(name) for name in compared.metrics}
    axes = axes_of(*map(curves_of, sources))
    return render(request, "compare.html", compared=compared, axes=axes, titles=titles, **chosen)


def _chosen(catalogue: Catalogue, ids: Sequence[str] | None) -> list[Source]:
    if ids:
        return [catalogue.find(id_, "runs") for id_ in dict.fromkeys(ids)]
    return list(islice(filter(_can_be_drawn, catalogue.sources("runs")), MOST_COMPARED))


def _can_be_drawn(run: Source) -> bool:
    if not summarise(run).steps:
        return False
    try:
        results_of(run)
        curves_of(run)
    except SparringError:  # Damage may lie deeper than a summary reads.
        return False
    return True


def _lines(source: Source, metric: str, axis: Axis, points: int) -> list[Line]:
    if metric != STRENGTH:
        return curves_of(source).lines(metric, source.name, axis, points)
    chart = strength_chart(source, axis, points, leader_only=True)
    return [line.model_copy(update={"label": source.name}) for line in chart.lines if chart.name == STRENGTH]


def _seeds(settings: dict[Source, dict[str, Any]]) -> list[list[Source]]:
    groups: dict[str, list[Source]] = {}
    for source, own in settings.items():
        essential = {key: value for key, value in own.items() if key not in _INCIDENTAL}
        groups.setdefault(json.dumps(essential, sort_keys=True, default=str), []).append(source)
    return list(groups.values())


def _differing(settings: Sequence[dict[str, Any]], ignored: Sequence[str]) -> list[str]:
    keys = dict.fromkeys(key for own in settings for key in own if key not in ignored)
    return [key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)]


def _labels(groups: Sequence[Sequence[Source]]) -> list[str]:
    """What a group's names begin with, if that tells it from the others."""
    stems = [_stem([source.name for source in own]) for own in groups]
    return [
        own[0].name
        if len(own) == 1
        else f"{stem if stem and stems.count(stem) == 1 else own[0].name + '…'} ({len(own)} seeds)"
        for own, stem in zip(groups, stems, strict=True)
    ]


def _stem(names: Sequence[str]) -> str:
    words = zip(*(re.findall(r"\d+|[^\W\d_]+|.", name) for name in names), strict=False)
    return "".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, words)).rstrip("-_/. ")


def _mean(label: str, lines: Sequence[Line], points: int) -> Line | None:
    """None for a single line, and for lines that share no stretch."""
    if len(lines) < 2:
        return None
    start, stop = max(line.x[0] for line in lines), min(line.x[-1] for line in lines)
    if start > stop:
        return None
    x = np.unique(np.concatenate([line.x for line in lines]).clip(start, stop))
    x = x if len(x) <= points else np.linspace(start, stop, points)
    values = np.array([np.interp(x, line.x, line.y) for line in lines])
    mean, spread = values.mean(axis=0), values.std(axis=0, ddof=1)
    return line_of(label, x, mean, mean - spread, mean + spread)
