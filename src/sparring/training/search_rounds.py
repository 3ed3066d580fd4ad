"""AlphaZero's rounds."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from sparring.learn.alphazero import AlphaZero
from sparring.learn.self_play import SelfPlay
from sparring.nets.inference import Inference
from sparring.runners.local import LocalRunner
from sparring.search.cache import Predictor
from sparring.store.records import Point
from sparring.training.checkpoints import RunState
from sparring.training.crew import Crew, crew_games
from sparring.training.plan import Plan
from sparring.training.rounds import Tally
from sparring.training.settings import SearchRun

# A small budget of steps is spent on fewer games, so that each gets this far and has something to teach.
FEWEST_MOVES = 64


class SearchRounds:
    """wrap: goes round each actor's calls of the network, for timing them."""

    def __init__(
        self,
        plan: Plan,
        runner: LocalRunner,
        stack: ExitStack,
        state: RunState | None = None,
        last_step: int | None = None,
        wrap: Callable[[Predictor], Predictor] = lambda predict: predict,
    ) -> None:
        settings = plan.settings
        assert isinstance(settings, SearchRun)
        games = crew_games(stack, plan.game, runner.cores, settings.workers, settings.hang_seconds)
        self._settings, self.networks = settings, plan.networks
        self.learner = AlphaZero(
            plan.game, next(iter(plan.networks.values())), settings.learn, plan.placement
        )
        self._sampler, self._owed_updates = np.random.default_rng(settings.seed), 0.0
        self.tally = Tally(state.point if state else Point())
        if state:
            self.learner.restore(state.arrays)
            self._sampler.bit_generator.state = state.values["sampler"]
            self._owed_updates = state.values["owed_updates"]
        self._inference = Inference(self.learner.network, plan.placement)
        self._last_step, self._round_began = last_step, self.tally.steps
        size = settings.self_play.games
        if last_step:
            size = max(1, min(size, (last_step - self.tally.steps) // (len(games) * FEWEST_MOVES)))
        self._width = len(games) * size
        self_play = settings.self_play.model_copy(update={"games": size})
        generators = np.random.default_rng([settings.seed, self.tally.steps, 1]).spawn(len(games))
        actors = [
            SelfPlay(
                game, wrap(self._inference), settings.search, self_play, settings.learn.discount, generator
            )
            for game, generator in zip(games, generators, strict=True)
        ]
        self._crew = Crew(actors, runner)
        stack.callback(self._crew.close)

    def play(self, stop: Callable[[], bool]) -> None:
        learn, moves, tally = self._settings.learn, self._settings.self_play.round_moves, self.tally
        if self._last_step:
            moves = min(moves, math.ceil((self._last_step - tally.steps) / self._width))
        self._round_began, began = tally.steps, time.monotonic()
        for searched in self._crew.each(lambda actor: actor.play(moves, stop)):
            tally.add_play(searched.steps, searched.games)
            tally.sums["simulations"] += searched.simulations
            tally.sums["evaluations"] += searched.evaluations
            tally.sums["acting"] += searched.seconds
            if searched.samples:
                self.learner.window.add(searched.samples)
                self._owed_updates += len(searched.samples.values) * learn.sample_reuse / learn.batch
        tally.sums["playing"] += time.monotonic() - began

    def learn(self, progress: Callable[[float], float], stop: Callable[[], bool]) -> None:
        """The round's updates are spread over the steps that it played."""
        end = min(self.tally.steps, self._last_step or self.tally.steps)
        for steps in np.linspace(self._round_began, end, int(self._owed_updates), endpoint=False).tolist():
            if stop():
                break
            self._owed_updates -= 1
            batch = self.learner.window.sample(self._settings.learn.batch, self._sampler)
            self.tally.add_update(self.learner.update(batch, progress(steps)))
        self._inference.load(self.learner.network)

    def take_metrics(self) -> dict[str, float]:
        metrics, sums = self.tally.take()
        metrics |= {"window": len(self.learner.window), "game_failures": self._crew.failures}
        if sums["steps"]:
            metrics["simulations_per_second"] = sums["simulations"] / sums["playing"]
            metrics["evaluations_per_simulation"] = sums["evaluations"] / max(sums["simulations"], 1)
        return metrics

    def state(self, seconds: float) -> RunState:
        values: dict[str, Any] = {
            "sampler": self._sampler.bit_generator.state,
            "owed_updates": self._owed_updates,
        }
        return RunState(self.tally.point(seconds), self.learner.state(), values)
