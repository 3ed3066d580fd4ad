"""`train`: one run, from its first step to its last checkpoint."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.errors import DivergedError, GameError, SparringError, SparringWarning
from sparring.games.interface import Game
from sparring.nets.hardware import Placement, place
from sparring.processes.machine import available_cores
from sparring.runners.local import LocalRunner
from sparring.store.lock import lock_directory
from sparring.store.records import Point
from sparring.store.runs import is_run
from sparring.store.store import Store
from sparring.training.budget import open_budget
from sparring.training.checkpoints import load_checkpoint, save_checkpoint
from sparring.training.directory import create_run, refuse_if_taken, update_game_copy
from sparring.training.evaluator import EVALUATION_PREFIX, Evaluator
from sparring.training.request import Subject, new_run, resumed_run
from sparring.training.rounds import Rounds
from sparring.training.settings import TrainSettings

REPORT_SECONDS = 2.0
FIRST_CHECKPOINT_SECONDS = 5.0
# The gap between evaluations grows to this share of the run's age.
EVALUATION_GAP_SHARE = 0.1
# A slow evaluation is put off until it takes no more than this share of the time.
EVALUATION_TIME_SHARE = 0.05


@dataclass(frozen=True)
class Totals:
    """Over the run's whole life."""

    run: str
    seconds: float
    games: int
    steps: int
    updates: int


@dataclass(frozen=True)
class Progress:
    """`done` runs from 0 to 1. `metrics` holds the latest value of each."""

    title: str
    point: Point
    done: float
    metrics: Mapping[str, float]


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
    run, flags = Path(out), {"minutes": minutes, "steps": steps, "seed": seed}
    changes = dict(settings or {}) | {key: value for key, value in flags.items() if value is not None}
    resuming = resume and is_run(run)
    if not resuming:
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
            point = _Run(store, rules, resolved, placement, runner, started, progress).go()
    return Totals(str(run), point.seconds, point.games, point.steps, point.updates)


class _Run:
    def __init__(
        self,
        store: Store,
        game: Game,
        settings: TrainSettings,
        placement: Placement,
        runner: LocalRunner,
        started: float,
        progress: Callable[[Progress], None] | None,
    ) -> None:
        state = load_checkpoint(store)
        self._saved = state.point if state else Point()
        self._settings, self._budget = settings, open_budget(store.directory, settings, self._saved, started)
        store.drop_metrics_after(self._saved, keep=[EVALUATION_PREFIX])
        self._store, self._progress = store, progress
        self._title = f"{game.label} on {runner.cores} cores ({placement.device}, {placement.precision})"
        self._rounds = Rounds(game, self._settings, placement, runner, state)
        self._evaluator = Evaluator(store, game, settings)
        self._metrics: dict[str, float] = {}
        self._costs: dict[str, float] = {}

    def go(self) -> Point:
        rounds, budget = self._rounds, self._budget
        if self._saved.steps and self._done() >= 1:
            message = (
                f"{self._store.directory} has used up its budget. Give it more --minutes, or more --steps"
            )
            warnings.warn(message, SparringWarning, stacklevel=1)
            return self._saved
        self._show()
        with _deferred_interrupt() as interrupted:

            def stop() -> bool:
                return interrupted.is_set() or budget.out_of_time()

            try:
                self._loop(stop)
            except GameError:
                self._checkpoint()
                raise
            except DivergedError as error:
                advice = "The last good checkpoint is kept; --resume it with a lower learn.learning_rate"
                raise SparringError(f"training diverged: {error}. {advice}") from error
            self._report()
            snapshot = self._evaluator.save(rounds.learner.network, self._point(), "final")
            if not interrupted.is_set():
                self._metrics |= self._evaluator.measure(snapshot)
            self._checkpoint()
            self._show()
        if interrupted.is_set():
            raise KeyboardInterrupt
        return self._saved

    def _loop(self, stop: Callable[[], bool]) -> None:
        rounds, budget = self._rounds, self._budget
        # Each chore returns the seconds until its next turn.
        due = {
            self._report: budget.elapsed,
            self._evaluate: budget.elapsed + self._settings.evaluation.seconds,
            self._checkpoint: budget.elapsed
            + min(self._settings.checkpoint_seconds, FIRST_CHECKPOINT_SECONDS),
        }
        while not stop() and self._done() < 1:
            # Chores follow play, which has then shown that the weights give finite outputs.
            rounds.play(budget.steps and budget.steps - rounds.steps, stop)
            for chore, moment in due.items():
                if budget.elapsed >= moment and not stop():
                    began = budget.elapsed
                    gap = chore()
                    self._costs[chore.__name__] = budget.elapsed - began
                    due[chore] = budget.elapsed + gap
                    budget.closing_seconds = sum(self._costs.values())
            rounds.learn(self._done, stop)

    def _report(self) -> float:
        metrics = self._rounds.take_metrics()
        self._store.add_metrics(self._point(), metrics)
        self._metrics |= metrics
        self._show()
        return REPORT_SECONDS

    def _evaluate(self) -> float:
        point = self._point()
        snapshot = self._evaluator.save(self._rounds.learner.network, point, "evaluation")
        self._metrics |= self._evaluator.measure(snapshot)
        affordable = (self._budget.elapsed - point.seconds) / EVALUATION_TIME_SHARE
        return max(self._settings.evaluation.seconds, EVALUATION_GAP_SHARE * point.seconds, affordable)

    def _checkpoint(self) -> float:
        state = self._rounds.state(self._budget.elapsed)
        save_checkpoint(self._store, state)
        self._saved = state.point
        return self._settings.checkpoint_seconds

    def _show(self) -> None:
        if self._progress:
            self._progress(Progress(self._title, self._point(), self._done(), self._metrics))

    def _point(self) -> Point:
        return self._rounds.point(self._budget.elapsed)

    def _done(self) -> float:
        return self._budget.progress(self._rounds.steps)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """A first Ctrl-C only sets the event, so that the run stops between updates. A second raises."""
    interrupted = threading.Event()

    def defer(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    deferred = [number for number in numbers if signal.getsignal(number) is signal.default_int_handler]
    for number in deferred:
        signal.signal(number, defer)
    try:
        yield interrupted
    finally:
        for number in deferred:
            signal.signal(number, signal.default_int_handler)
