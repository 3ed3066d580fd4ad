"""Summarise a run or a tournament and its progress, without reading its history."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from sparring.arena.statistics import Statistics
from sparring.errors import SparringError
from sparring.formats.settings import flattened, read_toml
from sparring.store.columns import last_reason, results_mark
from sparring.store.files import DATABASE_FILE, has_store
from sparring.store.lock import LOCK_FILE
from sparring.store.measurements import Latest, latest_metrics
from sparring.store.records import EVENT_FACT, STATS_FACT
from sparring.store.runs import EVALUATION_PREFIX, SETTINGS_FILE, read_run
from sparring.store.store import Store
from sparring.web.sources.activity import is_in_use, trains_elsewhere
from sparring.web.sources.curves import furthest, is_share, title_of
from sparring.web.sources.source import Source
from sparring.web.sources.standings import finite

_TRUSTED_SECONDS = 60
_PASSWORD = re.compile(r"(?<=://)([^:/@\s]*):\S*@")
_SECRET = re.compile(
    r"((?:password|secret|token|key)=|--[\w-]{0,40}(?:password|secret|token|key) +)[^\s&,]+", re.I
)
_HEADLINE_METRICS = (
    "move_accuracy",
    "exploitability",
    "mean_return",
    "return_vs_scripted",
    "return_vs_mcts",
    "return_vs_random",
    "score_vs_scripted",
    "score_vs_mcts",
    "score_vs_random",
)
_ENDS = {"final": "ended", "failure": "failed"}
_BUDGET = ("steps", "minutes")
_SPARE_SECONDS, _SPARE_SHARE = 10, 0.1


class SourceSummary(BaseModel):
    """A summary. `problem` says why a source is `unreadable`. An `interrupted` source can be resumed."""

    id: str
    name: str
    url: str
    status: Literal["running", "ended", "interrupted", "failed", "unreadable"]
    problem: str = ""
    game: str = ""
    games: int = 0


class Headline(BaseModel):
    title: str
    value: float | None
    is_share: bool


class RunSummary(SourceSummary):
    """A run's summary. `headline` is the latest value of its most informative evaluation."""

    algo: str = ""
    league: str = ""
    seed: int | None = None
    seconds: float = 0
    steps: int = 0
    updates: int = 0
    headline: Headline | None = None


class SprtVerdict(BaseModel):
    """The state of an SPRT after its last round: whether `new` leads by `elo0` or by `elo1`."""

    new: str
    elo0: float
    elo1: float
    model: str
    alpha: float
    beta: float
    llr: float
    lower: float
    upper: float
    decision: Literal["H0", "H1", "continue"]
    pairs: list[int] | None = None


class TournamentSummary(SourceSummary):
    """A tournament's summary. If it stopped by itself, `stopped` is `finished`, `confidence` or `time`."""

    format: str = ""
    agents: int = 0
    stopped: str | None = None
    sprt: SprtVerdict | None = None
    stats: dict[str, dict[str, float]] = {}


_remembered: WeakKeyDictionary[Source, tuple[Any, Any]] = WeakKeyDictionary()


def summarise(source: Source) -> Any:
    """Return a `RunSummary` or a `TournamentSummary`, which is cached until the source's files change."""
    running = is_in_use(source.directory)
    mark = (_touched(source), time.monotonic() // _TRUSTED_SECONDS, running)
    marked, summary = _remembered.get(source, (None, None))
    if running or mark != marked or summary.status in ("running", "unreadable"):
        kind = RunSummary if source.kind == "runs" else TournamentSummary
        fields = {"id": source.id, "name": source.name, "url": source.url}
        try:
            fields |= _read(source)
        except SparringError as error:
            problem = str(error).replace(str(source.directory), source.name)
            fields |= {"status": "unreadable", "problem": "" if running else problem}
        summary = kind.model_validate(fields | ({"status": "running"} if running else {}))
        _remembered[source] = mark, summary
    return summary


def settings_of(source: Source) -> dict[str, Any]:
    """Return a run's settings or a tournament's plan, by dotted name, with any passwords removed."""
    if source.kind == "runs":
        settings = read_toml(source.directory / SETTINGS_FILE)
        if "algo" in settings:  # A user's algorithm is stored as a path, of which only the name is shown.
            settings["algo"] = Path(str(settings["algo"])).name
        return _flat(settings)
    event = source.store.fact(EVENT_FACT) or {}
    hidden = {"seed": "shown once it has ended"} if hides_seed(event) else {}
    return _flat(event.get("plan", {}) | hidden)


def hides_seed(event: Mapping[str, Any]) -> bool:
    """Return whether to hide the seed, which would reveal future deals and dice. The default is no secret."""
    return bool(not event.get("ended", True) and event.get("plan", {}).get("seed"))


def _read(source: Source) -> dict[str, Any]:
    if source.kind == "runs":
        info, settings = read_run(source.directory), settings_of(source)
        league = str(settings.get("league.preset", "self")).rpartition("/")[2]
        fields = {
            "game": info.game.title,
            "algo": str(settings.get("algo", "")),
            "league": league,
            "seed": info.seed,
        }
        if not has_store(source.directory):
            return _without_secrets(fields) | {"status": "interrupted"}
    with source.glance() as store:
        return _without_secrets(
            fields | _progress(store, settings) if source.kind == "runs" else _event(store)
        )


def _progress(store: Store, settings: Mapping[str, Any]) -> dict[str, Any]:
    latest = latest_metrics(store)
    candidates = (
        name for start in _HEADLINE_METRICS for name in latest if name.startswith(EVALUATION_PREFIX + start)
    )
    headline = next(
        (
            Headline(title=title_of(name), value=finite(latest[name].value), is_share=is_share(name))
            for name in candidates
        ),
        None,
    )
    status = "running" if trains_elsewhere(store) else _ENDS.get(last_reason(store) or "", "interrupted")
    if status == "ended" and _has_budget_left(settings, latest):
        status = "interrupted"
    return asdict(furthest(latest.values())) | {"headline": headline, "status": status}


def _has_budget_left(settings: Mapping[str, Any], latest: Mapping[str, Latest]) -> bool:
    """Return whether a run stopped short of its budget.

    A `final` agent does not prove that it ended: the run may have been resumed since, and version 0.1.0 also
    saved one at Ctrl-C.
    """
    reached = furthest(latest.values())
    steps, minutes = (limit if isinstance(limit := settings.get(key), int | float) else 0 for key in _BUDGET)
    if not minutes or (steps and reached.steps >= steps):
        return reached.steps < steps
    # A run that ends by itself reserves time for a last evaluation, which may be slow.
    evaluated = (metric.point.steps for name, metric in latest.items() if name.startswith(EVALUATION_PREFIX))
    left = 60 * minutes - reached.seconds
    return reached.steps not in evaluated and left > max(_SPARE_SECONDS, _SPARE_SHARE * 60 * minutes)


def _event(store: Store) -> dict[str, Any]:
    event, (games, agents, *_) = store.fact(EVENT_FACT) or {}, results_mark(store)
    described = {"game": event.get("game", ""), "format": event.get("plan", {}).get("format", "")}
    status = "ended" if event.get("ended", True) else "interrupted"
    described |= {key: event.get(key) for key in ("stopped", "sprt")}
    described["stats"] = Statistics(store.fact(STATS_FACT)).means()
    return described | {"games": games, "agents": agents, "status": status}


def _touched(source: Source) -> list[int]:
    times = []
    for name in (LOCK_FILE, SETTINGS_FILE, DATABASE_FILE, f"{DATABASE_FILE}-wal"):
        with suppress(OSError):
            status = (source.directory / name).stat()
            times += [status.st_ctime_ns, status.st_size]
    return times


def _flat(values: dict[str, Any]) -> dict[str, Any]:
    return {key: _without_secrets(value) for key, value in flattened(values).items() if value is not None}


def _without_secrets(value: Any) -> Any:
    """Remove passwords and tokens, which an opponent's address or a program's command line may hold."""
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return _SECRET.sub(r"\1…", _PASSWORD.sub(r"\1@", value)) if isinstance(value, str) else value
