"""Keep a run's rounds going, with reports, evaluations and checkpoints between them."""

import gc
import math
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress

from sparring.agents.interface import Agent
from sparring.agents.saved import Saved, as_agent
from sparring.algorithms.interface import never
from sparring.algorithms.settings import TrainSettings
from sparring.errors import (
    AlgorithmError,
    DivergedError,
    GameError,
    InputError,
    LearnerLostError,
    SparringError,
    SparringWarning,
)
from sparring.games.hangs import hurried_once
from sparring.nets.network import named_weights
from sparring.store.records import Point, Snapshot
from sparring.store.runs import EVALUATION_PREFIX, LOST_PREFIX
from sparring.store.store import Store
from sparring.training.backends.interface import ACTOR, LEARNER, Backend
from sparring.training.budget import open_budget
from sparring.training.checkpoints import RunState, load_checkpoint, save_checkpoint
from sparring.training.evaluator import Evaluator, agent_card
from sparring.training.league.loop import LeagueLoop
from sparring.training.league.snapshots import SnapshotStore
from sparring.training.progress import Progress
from sparring.training.setup.notes import notes_on
from sparring.training.setup.plan import Plan
from sparring.training.solo import SoloLoop
from sparring.training.tensorboard import TensorBoardWriter
from sparring.training.usage import Usage

REPORT_SECONDS = 2.0
FIRST_CHECKPOINT_SECONDS = 5.0
# The gap between evaluations grows to this share of the run's age.
EVALUATION_GAP_SHARE = 0.1
# A slow evaluation is put off until it takes no more than this share of the time.
EVALUATION_TIME_SHARE = 0.05
# A checkpoint resets the count. With no limit, a learner that runs out of memory would restart for ever.
MOST_RESTARTS = 5


class Coordinator:
    def __init__(
        self,
        store: Store,
        plan: Plan,
        backend: Backend,
        stack: ExitStack,
        started: float,
        progress: Callable[[Progress], None] | None,
    ) -> None:
        """`stack` ends the workers and bots that the run starts."""
        state, settings = load_checkpoint(store), plan.settings
        self._saved = state.point if state else Point()
        self._budget = open_budget(store.directory, settings, self._saved, started)
        self._usage = Usage(store, backend, settings.prices, started)
        self._store, self._settings, self._progress = store, settings, progress
        self._backend, self._restarts, self._headline = backend, 0, plan.algorithm.headline_metrics
        self._title, self._notes = (
            f"{plan.game.label} by {plan.algorithm.name}, on {backend.label}",
            notes_on(plan),
        )
        self._evaluator = Evaluator(store, plan, stack)
        self._roles = stack.enter_context(ExitStack())
        self._start_from(state)
        self._board = (
            stack.enter_context(closing(TensorBoardWriter(store.directory, self._saved)))
            if settings.tensorboard
            else None
        )
        self.metrics: dict[str, float] = {}
        self.is_paused = self._is_stopped = False
        self._plan = plan
        self._raised: BaseException | None = None
        """What the user's `progress` raised. It stops the run as Ctrl-C does, and is then raised again."""
        self._costs: dict[Callable[[], float], float] = {}
        """The seconds that each chore took when it was last done."""

    def run(
        self,
        describe: Callable[[TrainSettings], None],
        pause: Callable[[], bool] = never,
        after_pause: bool = False,
    ) -> Point:
        """`describe` writes down the settings, with the budget of the run's whole life.

        `pause` is asked between rounds. Once it says so, the run stops at a checkpoint, from which another
        coordinator carries on.
        """
        if self._saved.steps and self._done() >= 1 and not after_pause:
            used = f"{self._store.directory} has used up its budget, with {self._saved.steps:,} steps in all"
            advice = "Give it --minutes, or a larger total of --steps"
            if self._settings.minutes and self._saved.steps < (self._budget.steps or math.inf):
                advice = "Starting up took all of the new minutes, so give it more"
            _warn(f"{used}. {advice}")
            return self._saved
        describe(self._settings.model_copy(update=self._budget.as_settings()))
        self._show()
        with (
            _deferred_interrupt() as interrupted,
            _old_objects_set_aside(),
            hurried_once(lambda: interrupted.is_set() or self._budget.out_of_time()),
        ):
            try:
                self._finish(interrupted, pause)
            except (GameError, InputError) as error:  # A user's league rule raises the second.
                self._save("failure")
                self._checkpoint()
                if not interrupted.is_set():
                    raise
                _warn(str(error))
            except AlgorithmError as error:
                raise AlgorithmError(f"{error}{self._keep_after_failure()}") from error
            except DivergedError as error:
                kept = "The last good checkpoint is kept. " if self._saved.steps else ""
                advice = f"{kept}Use --resume with a lower learn.learning_rate"
                raise SparringError(f"training diverged: {error}. {advice}") from error
        if self._raised is not None:
            raise self._raised
        if interrupted.is_set():
            raise KeyboardInterrupt
        if self.is_paused:
            return self._saved
        self._evaluator.below_random.warn(is_final=True)
        if not (self._saved.updates or self._is_stopped):
            _warn("the budget ran out before the first update, so the agent has learned nothing yet")
        return self._saved

    @property
    def is_below_random(self) -> bool:
        return self._evaluator.below_random.holds

    def present_agent(self) -> Agent:
        plan, name = self._plan, f"{self._store.directory.name} at step {self._point().steps}"
        saved = Saved(agent_card(plan), plan.game, self._loop.networks)
        return as_agent(saved, name, {}, plan.placement.device)

    def log(self, metrics: Mapping[str, float]) -> None:
        self._record(metrics)

    def stop(self) -> None:
        self._is_stopped = True

    def _keep_after_failure(self) -> str:
        """Save what a user's algorithm had learned, if it is still sound. Say how to carry on."""
        with suppress(SparringError):
            state = self._loop.state(self._budget.elapsed)
            is_finite = all(weight.isfinite().all() for weight in named_weights(self._loop.networks).values())
            if state.point.updates > self._saved.updates and is_finite:
                self._save("failure")
                save_checkpoint(self._store, state)
                self._saved = state.point
        kept = f"The checkpoint at step {self._saved.steps:,} is kept. " if self._saved.steps else ""
        return f". {kept}Mend the file, and use --resume"

    def _start_from(self, state: RunState | None) -> None:
        store, backend, steps = self._store, self._backend, self._budget.steps
        self._saved = state.point if state else Point()
        store.mark_lost(self._saved)
        store.drop_metrics_after(self._saved, keep=[EVALUATION_PREFIX, LOST_PREFIX])
        plan = backend.open(self._roles)
        self._snapshots = SnapshotStore(store, plan, self._saved, lambda: self._budget.elapsed)
        self._loop: LeagueLoop | SoloLoop = (
            LeagueLoop(plan, backend, self._roles, state, steps, self._snapshots)
            if plan.algorithm.plays_games
            else SoloLoop(plan, backend, state, steps)
        )

    def _finish(self, interrupted: threading.Event, pause: Callable[[], bool]) -> None:
        def is_stopped() -> bool:
            return interrupted.is_set() or self._is_stopped or self._raised is not None

        while True:
            try:
                self._alternate(lambda: is_stopped() or self._budget.out_of_time(), pause)
                if self.is_paused and not is_stopped():
                    self._report()
                    self._checkpoint()
                else:
                    self._close(is_stopped())
                return
            except LearnerLostError as error:
                self._restarts += 1
                if self._restarts > MOST_RESTARTS:
                    raise SparringError(
                        f"learners were lost {self._restarts} times running. {error}"
                    ) from error
                _warn(f"{error}. The learners start again from the checkpoint at step {self._saved.steps:,}")
            self._roles.close()
            self._start_from(load_checkpoint(self._store))

    def _alternate(self, stop: Callable[[], bool], pause: Callable[[], bool]) -> None:
        loop, budget, settings = self._loop, self._budget, self._settings
        # Each chore returns the seconds until its next turn.
        first_gaps: dict[Callable[[], float], float] = {
            self._report: 0,
            self._evaluate: settings.evaluation.seconds,
            self._checkpoint: min(settings.checkpoint_seconds, FIRST_CHECKPOINT_SECONDS),
        }
        due: dict[Callable[[], float], float] = {}
        while not stop() and self._done() < 1:
            if due and pause():
                self.is_paused = True
                return
            # Chores follow play, which has then shown that the weights give finite outputs.
            with self._usage.charging(ACTOR):
                loop.play(stop)
            # They are timed from the end of the first round, which may have had to compile.
            due = due or {chore: budget.elapsed + gap for chore, gap in first_gaps.items()}
            for chore, moment in due.items():
                if (began := budget.elapsed) >= moment and not stop():
                    gap = chore()
                    due[chore], self._costs[chore] = budget.elapsed + gap, budget.elapsed - began
                    budget.chore_seconds = sum(self._costs.values())
            with self._usage.charging(LEARNER):
                loop.learn(budget.progress, stop)

    def _close(self, stopped: bool) -> None:
        self._record(self._loop.take_metrics())
        snapshot = self._save("stopped" if stopped and self._done() < 1 else "final")
        if not stopped:
            self._announce(self._evaluator.measure(snapshot))
        self._record(self._usage.take_metrics())
        self._checkpoint()
        self._usage.write_health(ended=True)
        self._show()

    def _report(self) -> float:
        self._record(self._loop.take_metrics() | self._usage.take_metrics())
        self._usage.write_health()
        self._show()
        return REPORT_SECONDS

    def _record(self, metrics: Mapping[str, float]) -> None:
        self._store.add_metrics(self._point(), metrics)
        self._announce(metrics)

    def _announce(self, metrics: Mapping[str, float]) -> None:
        self.metrics |= metrics
        if self._board:
            self._board.add(self._point(), metrics)

    def _evaluate(self) -> float:
        snapshot = self._save("evaluation")
        point = snapshot.point
        self._announce(self._evaluator.measure(snapshot))
        self._evaluator.below_random.warn(is_final=False)
        # The quicker of the last two, since the first may have had to compile.
        cost = min(self._budget.elapsed - point.seconds, self._costs.get(self._evaluate, 0))
        return max(
            self._settings.evaluation.seconds,
            EVALUATION_GAP_SHARE * point.seconds,
            cost / EVALUATION_TIME_SHARE,
        )

    def _save(self, reason: str) -> Snapshot:
        return self._snapshots.save(self._loop.networks, self._point(), reason, self._loop.leader)

    def _checkpoint(self) -> float:
        state = self._loop.state(self._budget.elapsed)
        save_checkpoint(self._store, state)
        if state.point.updates > self._saved.updates:
            self._restarts = 0
        self._saved = state.point
        return self._settings.checkpoint_seconds

    def _show(self) -> None:
        if not self._progress or self._raised is not None:
            return
        try:
            where = self._point(), self._done()
            self._progress(
                Progress(self._title, self._notes, *where, dict(self.metrics), self._headline, self)
            )
        except BaseException as error:
            self._raised = error

    def _point(self) -> Point:
        return self._loop.counters.point(self._budget.elapsed)

    def _done(self) -> float:
        return self._budget.progress(self._loop.counters.steps)


def _warn(message: str) -> None:
    warnings.warn(message, SparringWarning, stacklevel=1)


@contextmanager
def _old_objects_set_aside() -> Iterator[None]:
    """Keep the garbage collector from walking all of torch, which would take much of a busy run's time."""
    if gc.get_freeze_count():  # The caller's own, which must stay frozen.
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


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
