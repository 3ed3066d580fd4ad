"""`train`: open a run, new or old, and hand it to its coordinator."""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparring.errors import InputError, SparringWarning
from sparring.processes.machine import available_cores
from sparring.runners.local import LocalRunner
from sparring.store.lock import lock_directory
from sparring.store.runs import is_run
from sparring.store.store import Store
from sparring.training.carry_over import CarriedOver
from sparring.training.coordinator import Coordinator, Progress
from sparring.training.directory import create_run, refuse_if_taken, update_copies
from sparring.training.request import Subject, new_run, resumed_run


@dataclass(frozen=True)
class Totals:
    """The counts are over the run's whole life. `metrics` holds the last value of each in this call."""

    run: str
    seconds: float
    games: int
    steps: int
    updates: int
    algo: str
    metrics: dict[str, float] = field(compare=False)
    carried_over: CarriedOver | None


def train(
    game: Subject | None,
    out: str | os.PathLike[str],
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    progress: Callable[[Progress], None] | None = None,
    started: float | None = None,
) -> Totals:
    """Train an agent for a game, or as a TOML file says, in the new directory `out`.

    settings: by dotted key, such as `{"search.sims": 64}`.
    resume: carry on with the run in `out`; with no `minutes` or `steps`, to the end of its old budget.
    started: the `time.monotonic()` from which `minutes` count. By default, now.
    """
    started = time.monotonic() if started is None else started
    run, flags = Path(out).expanduser(), {"minutes": minutes, "steps": steps, "seed": seed}
    changes = dict(settings or {}) | {key: value for key, value in flags.items() if value is not None}
    resuming = resume and is_run(run)
    if not resuming:
        if resume and game is None:
            raise InputError(f"{run} holds no run to resume")
        refuse_if_taken(run)
    plan = resumed_run(run, game, changes) if resuming else new_run(game, changes)
    cores = plan.settings.cores or available_cores()
    with lock_directory(run):
        if resuming:
            update_copies(run, plan)
        else:
            refuse_if_taken(run)  # Another process may have got there while the game compiled.
            if resume:
                warnings.warn(
                    f"{run} holds no run to resume, so a new one starts", SparringWarning, stacklevel=2
                )
            create_run(run, plan, cores)
        with Store(run) as store, LocalRunner(cores) as runner, ExitStack() as stack:
            coordinator = Coordinator(store, plan, runner, stack, started, progress)
            point = coordinator.run()
    counts = point.seconds, point.games, point.steps, point.updates
    return Totals(str(run), *counts, plan.settings.algo, coordinator.metrics, plan.carried)
