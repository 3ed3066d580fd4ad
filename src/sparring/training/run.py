"""`train`: open a run, new or old, and hand it to its coordinator."""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from sparring.algorithms.settings import TrainSettings
from sparring.errors import InputError, SparringError, SparringWarning
from sparring.formats.notebook import NotebookBar
from sparring.formats.paths import user_path
from sparring.formats.readable import Readable
from sparring.formats.settings import read_toml
from sparring.nets.settings import Device
from sparring.store.lock import lock_directory
from sparring.store.runs import SETTINGS_FILE, is_run
from sparring.store.storage import choose_storage, take_up
from sparring.store.store import Store
from sparring.training.backends.interface import Backend
from sparring.training.backends.local import LocalBackend
from sparring.training.coordinator import Coordinator
from sparring.training.league.changes import LeagueChanges, try_out
from sparring.training.progress import Progress, status_lines
from sparring.training.setup.directory import RunFiles, refuse_if_taken
from sparring.training.setup.dry_run import DryRun, describe
from sparring.training.setup.objects import as_files
from sparring.training.setup.plan import Plan
from sparring.training.setup.rehearsal import rehearsing_run
from sparring.training.setup.request import BUDGET, Subject, new_run, resumed_run
from sparring.training.setup.warm_start import CarriedOver

MOST_LOCAL_CORES = 1024


@dataclass(frozen=True)
class Totals(Readable):
    """What a run has done. The counts are over its whole life."""

    run: str
    """Its directory, which is also an AGENT. `load_agent` and `history` take this object too."""
    seconds: float
    """The time that it has trained for."""
    games: int
    """The games that it has finished."""
    steps: int
    """The steps of those games."""
    updates: int
    """The gradient steps that it has taken."""
    algo: str
    """The algorithm's name."""
    metrics: dict[str, float] = field(compare=False)
    """The last value of each metric in this call."""
    carried_over: CarriedOver | None
    """With `start_from`, the `share` of the weights that fitted."""
    below_random: bool = False
    """Whether the last evaluation found the agent clearly worse than `random`."""

    def __fspath__(self) -> str:
        return self.run


def train(
    game: Subject | None,
    out: str | os.PathLike[str],
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    cluster: str | None = None,
    database: str | None = None,
    files: str | None = None,
    progress: Callable[[Progress], None] | None = None,
    started: float | None = None,
    isolate: bool | None = None,
    network: type | str | os.PathLike[str] | None = None,
) -> Totals:
    """Train an agent for a game, or as a TOML file says, in the new directory `out`.

    settings: Settings by dotted key, such as `{"algo": "sac", "learn.discount": 0.98}`.
    resume: Carry on with the run in `out`. With no `minutes` or `steps`, it finishes its old budget.
    cluster: The `HOST:PORT` of a Ray cluster's head, or `local` to start one on this machine.
    database, files: The URLs of PostgreSQL and of a bucket, to keep the run there.
    progress: It is called every few seconds with a `Progress`, which has the present agent, and can log
        metrics and stop the run. If it raises, the run first saves an agent and a checkpoint.
    started: The `time.monotonic()` from which `minutes` count. The default is now.
    isolate: Whether opponents that are bots run in the sandbox. By default, archives do.
    network: A torch module's class of your own, or the file that defines it.
    """
    started = time.monotonic() if started is None else started
    run, progress = user_path(out), _with_bar(progress)
    if resume:
        take_up(run, database, files)
    changes = _with_flags(settings, minutes, steps, seed, isolate, network)
    plan, resuming = _plan(game, run, changes, resume, cluster), resume and is_run(run)
    with ExitStack() as stack:
        workers = stack.enter_context(ExitStack())
        backend = _open_backend(plan, cluster, workers)
        if cluster is None:
            stack.enter_context(rehearsing_run(plan))
        stack.enter_context(lock_directory(run))
        if not resuming:
            refuse_if_taken(run)  # Another process may have got there while the game compiled.
        choose_storage(run, database, files)
        description = RunFiles(run, plan)
        if not resuming:
            if resume:
                warnings.warn(
                    f"{run} holds no run to resume, so a new one starts", SparringWarning, stacklevel=2
                )
            description.create(backend.cores)
        store = stack.enter_context(Store(run))
        league, is_paused = LeagueChanges(store, stack), False
        while True:
            with workers:
                coordinator = Coordinator(store, plan, backend, workers, started, progress)
                # Only now is it known that the checkpoint suits any files that have changed.
                write_down = partial(_describe, description, league)
                point = coordinator.run(write_down, partial(league.arrive, plan), is_paused)
                started = time.monotonic()
            if not (is_paused := coordinator.is_paused):
                break
            plan, backend = _changed(plan, league, cluster, workers)
            description = RunFiles(run, plan)
    counts = point.seconds, point.games, point.steps, point.updates
    metrics, below_random = coordinator.metrics, coordinator.is_below_random
    return Totals(str(run), *counts, plan.algorithm.name, metrics, plan.carried, below_random)


def dry_run(
    game: Subject | None,
    out: str | os.PathLike[str] | None = None,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    cluster: str | None = None,
    isolate: bool | None = None,
    network: type | str | os.PathLike[str] | None = None,
) -> DryRun:
    """Give the settings that `train` would use with the same arguments, and the reason for each.

    It checks them as `train` does, but trains nothing, writes no run, and joins no cluster.
    """
    if resume and out is None:
        raise InputError("a run to resume is named by --out")
    changes = _with_flags(settings, minutes, steps, seed, isolate, network)
    run = None if out is None else user_path(out)
    plan = _plan(game, run, changes, resume, cluster)
    if run and plan.defaults is None and not (plan.settings.minutes or plan.settings.steps):
        budget = {key: value for key, value in read_toml(run / SETTINGS_FILE).items() if key in BUDGET}
        plan = replace(plan, settings=plan.settings.model_copy(update=budget), given=plan.given - {*BUDGET})
    return describe(plan)


def _with_bar(progress: Callable[[Progress], None] | None) -> Callable[[Progress], None] | None:
    if not (bar := NotebookBar()).is_shown:
        return progress

    def show(now: Progress) -> None:
        bar.show(now.title, now.done, [*now.notes, *status_lines(now)])
        if progress:
            progress(now)

    return show


def _with_flags(
    settings: Mapping[str, Any] | None,
    minutes: float | None,
    steps: int | None,
    seed: int | None,
    isolate: bool | None,
    network: object,
) -> dict[str, Any]:
    flags = {
        "minutes": minutes,
        "steps": steps,
        "seed": seed,
        "league.isolate": isolate,
        "network.file": network,
    }
    return as_files(dict(settings or {}) | {key: value for key, value in flags.items() if value is not None})


def _plan(
    game: Subject | None, run: Path | None, changes: Mapping[str, Any], resume: bool, cluster: str | None
) -> Plan:
    device: Device | None = None if cluster is None else "cpu"  # Any GPUs are the workers'.
    if run and resume and is_run(run):
        plan = resumed_run(run, game, changes, device)
    else:
        if resume and game is None:
            raise InputError(f"{run} holds no run to resume")
        if run:
            refuse_if_taken(run)
        plan = new_run(game, changes, device)
    if cluster is not None:
        plan.algorithm.check_cluster(plan.settings)
    elif (cores := plan.settings.cores or 0) > MOST_LOCAL_CORES:
        raise InputError(f"'cores' is at most {MOST_LOCAL_CORES:,} without --cluster, not {cores:,}")
    return plan


def _describe(description: RunFiles, league: LeagueChanges, settings: TrainSettings) -> None:
    description.update(settings)
    league.accept()


def _changed(
    plan: Plan, league: LeagueChanges, cluster: str | None, stack: ExitStack
) -> tuple[Plan, Backend]:
    """Give what a paused run goes on with. It finishes the budget that it has written down."""

    def opened(plan: Plan) -> tuple[Plan, Backend]:
        plan = replace(plan, settings=plan.settings.model_copy(update=dict.fromkeys(BUDGET)))
        return plan, _open_backend(plan, cluster, stack)

    assert league.pending
    try:
        try_out(league.pending)
        changed = opened(league.pending.plan)
    except SparringError as error:
        stack.close()
        league.refuse(error)
        return opened(plan)
    league.prune()
    return changed


def _open_backend(plan: Plan, cluster: str | None, stack: ExitStack) -> Backend:
    if cluster is None:
        return LocalBackend(plan, stack)
    from sparring.training.backends.ray.backend import open_backend

    return open_backend(plan, cluster, stack)
