"""What a run or a tournament is, and how far it has come, without reading its history."""

import re
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Literal
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from sparring.arena.evidence import EVENT_FACT
from sparring.errors import SparringError
from sparring.formats.settings import read_toml
from sparring.store.columns import last_reason, results_mark
from sparring.store.files import DATABASE_FILE, has_store
from sparring.store.lock import LOCK_FILE
from sparring.store.measurements import latest_metrics
from sparring.store.runs import EVALUATION_PREFIX, SETTINGS_FILE, read_run
from sparring.store.store import Store
from sparring.web.activity import is_in_use, trains_elsewhere
from sparring.web.curves import furthest, is_share, title_of
from sparring.web.source import Source
from sparring.web.standings import finite

_TRUSTED_SECONDS = 60
_PASSWORD = re.compile(r"(?<=://)([^:/@\s]*):\S*@")
_SECRET = re.compile(
    r"((?:password|secret|token|key)=|--[\w-]{0,40}(?:password|secret|token|key) +)[^\s&,]+", re.I
)
_TELLING = (
    "move_accuracy",
    "exploitability",
    "mean_return",
    "score_vs_scripted",
    "score_vs_mcts",
    "score_vs_random",
)
_ENDS = {"final": "ended", "failure": "failed"}


class Summary(BaseModel):
    """`problem` says why one is `unreadable`. An `interrupted` one was killed, and can be resumed."""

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


class RunSummary(Summary):
    """`headline` is the latest value of the most telling of its evaluations."""

    algo: str = ""
    league: str = ""
    seed: int | None = None
    seconds: float = 0
    steps: int = 0
    updates: int = 0
    headline: Headline | None = None


class TournamentSummary(Summary):
    format: str = ""
    agents: int = 0


_remembered: WeakKeyDictionary[Source, tuple[Any, Any]] = WeakKeyDictionary()


def summarise(source: Source) -> Any:
    """A `RunSummary` or a `TournamentSummary`. One that nothing has touched is not read again."""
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
    """A run's settings or a tournament's plan, by dotted name, less any passwords."""
    if source.kind == "runs":
        return _flat(read_toml(source.directory / SETTINGS_FILE))
    return _flat((source.store.fact(EVENT_FACT) or {}).get("plan", {}))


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
        return _without_secrets(fields | _progress(store) if source.kind == "runs" else _event(store))


def _progress(store: Store) -> dict[str, Any]:
    latest = latest_metrics(store)
    telling = (name for start in _TELLING for name in latest if name.startswith(EVALUATION_PREFIX + start))
    headline = next(
        (
            Headline(title=title_of(name), value=finite(latest[name].value), is_share=is_share(name))
            for name in telling
        ),
        None,
    )
    status = "running" if trains_elsewhere(store) else _ENDS.get(last_reason(store) or "", "interrupted")
    return asdict(furthest(latest.values())) | {"headline": headline, "status": status}


def _event(store: Store) -> dict[str, Any]:
    event, (games, agents, *_) = store.fact(EVENT_FACT) or {}, results_mark(store)
    described = {"game": event.get("game", ""), "format": event.get("plan", {}).get("format", "")}
    status = "ended" if event.get("ended", True) else "interrupted"
    return described | {"games": games, "agents": agents, "status": status}


def _touched(source: Source) -> list[int]:
    times = []
    for name in (LOCK_FILE, SETTINGS_FILE, DATABASE_FILE, f"{DATABASE_FILE}-wal"):
        with suppress(OSError):
            status = (source.directory / name).stat()
            times += [status.st_ctime_ns, status.st_size]
    return times


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = _without_secrets(value)
    return flat


def _without_secrets(value: Any) -> Any:
    """An opponent's address or a program's command line may hold one."""
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return _SECRET.sub(r"\1…", _PASSWORD.sub(r"\1@", value)) if isinstance(value, str) else value
