"""`train`: open a run, new or old, and hand it to its coordinator."""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.errors import InputError, SparringWarning
from sparring.nets.hardware import place
from sparring.processes.machine import available_cores
from sparring.runners.local import LocalRunner
from sparring.store.lock import lock_directory
from sparring.store.runs import is_run
from sparring.store.store import Store
from sparring.training.coordinator import Coordinator, Progress
from sparring.training.directory import create_run, refuse_if_taken, update_game_copy
from sparring.training.request import Subject, new_run, resumed_run


@dataclass(frozen=True)
class Totals:
    """Over the run's whole life."""

    run: str
    seconds: float
    games: int
    steps: int
    updates: int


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
    rules, resolved = resumed_run(run, game, changes) if resuming else new_run(game, changes)
    placement, cores = place(resolved.device, resolved.precision), resolved.cores or available_cores()
    with lock_directory(run):
        if resuming:
            update_game_copy(run, rules)
        else:
            refuse_if_taken(run)  # Another process may have got there while the game compiled.
            if resume:
                warnings.warn(
                    f"{run} holds no run to resume, so a new one starts", SparringWarning, stacklevel=2
                )
            create_run(run, rules, resolved, placement, cores)
        with Store(run) as store, LocalRunner(cores) as runner:
            point = Coordinator(store, rules, resolved, placement, runner, started, progress).run()
    return Totals(str(run), point.seconds, point.games, point.steps, point.updates)
