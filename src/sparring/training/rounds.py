"""AlphaZero's roles, taking turns: all cores play, then all cores learn."""

import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np

from sparring.errors import DivergedError, SparringWarning
from sparring.games.checking import random_play
from sparring.games.interface import Game
from sparring.learn.alphazero import AlphaZero
from sparring.learn.self_play import SelfPlay
from sparring.nets.hardware import Placement
from sparring.nets.inference import Inference
from sparring.nets.networks import build_network
from sparring.runners.local import LocalRunner
from sparring.store.records import Point
from sparring.training.checkpoints import RunState
from sparring.training.settings import TrainSettings

MOST_REFUSED_IN_A_ROW = 20
# A small budget of steps is spent on fewer games, so that each gets this far and has something to teach.
FEWEST_MOVES = 64


class Rounds:
    def __init__(
        self,
        game: Game,
        settings: TrainSettings,
        placement: Placement,
        runner: LocalRunner,
        state: RunState | None,
        last_step: int | None,
    ) -> None:
        self._settings, self._runner = settings, runner
        network = build_network(game.spec, settings.network, settings.seed, random_play(game)[1])
        self.learner = AlphaZero(game, network, settings.learn, placement)
        self._sampler = np.random.default_rng(settings.seed)
        self._owed_updates = 0.0
        point = state.point if state else Point()
        self.steps, self.games, self.updates = point.steps, point.games, point.updates
        if state:
            self.learner.restore(state.arrays)
            self._sampler.bit_generator.state = state.values["sampler"]
            self._owed_updates = state.values["owed_updates"]
        self._inference = Inference(network, placement)
        self._last_step, self._round_began = last_step, self.steps
        # Threads of a game in plain Python would only wait for each other.
        actors, games = runner.cores if game.compiled else 1, settings.self_play.games
        if last_step:
            games = max(1, min(games, (last_step - self.steps) // (actors * FEWEST_MOVES)))
        self._width = actors * games
        self_play = settings.self_play.model_copy(update={"games": games})
        self._actors = [
            SelfPlay(game, self._inference, settings.search, self_play, settings.learn.discount, generator)
            for generator in np.random.default_rng([settings.seed, self.steps, 1]).spawn(actors)
        ]
        self._refused_in_a_row = 0
        self._tally: dict[str, float] = defaultdict(float)
        self._update_metrics: list[dict[str, float]] = []
        self._tally_began = time.monotonic()

    def play(self, stop: Callable[[], bool]) -> None:
        settings, moves = self._settings, self._settings.self_play.round_moves
        if self._last_step:
            moves = min(moves, math.ceil((self._last_step - self.steps) / self._width))
        self._round_began = self.steps
        began = time.monotonic()
        for experience in self._runner.each(self._actors, lambda actor: actor.play(moves, stop)):
            self.steps += experience.steps
            self.games += experience.games
            for name in ("steps", "games", "simulations", "evaluations"):
                self._tally[name] += getattr(experience, name)
            if experience.samples:
                self.learner.window.add(experience.samples)
                self._owed_updates += (
                    len(experience.samples.values) * settings.learn.sample_reuse / settings.learn.batch
                )
        self._tally["playing"] += time.monotonic() - began

    def learn(self, progress: Callable[[float], float], stop: Callable[[], bool]) -> None:
        """`progress` takes steps. The round's updates are spread over the steps that it played."""
        end = min(self.steps, self._last_step or self.steps)
        for steps in np.linspace(self._round_began, end, int(self._owed_updates), endpoint=False).tolist():
            if stop():
                break
            self._owed_updates -= 1
            batch = self.learner.window.sample(self._settings.learn.batch, self._sampler)
            if metrics := self.learner.update(batch, progress(steps)):
                self.updates += 1
                self._refused_in_a_row = 0
                self._update_metrics.append(metrics)
            else:
                self._report_refusal()
        self._inference.load(self.learner.network)

    def take_metrics(self) -> dict[str, float]:
        """Rates and means since the last call."""
        tally, updates, now = self._tally, self._update_metrics, time.monotonic()
        seconds = now - self._tally_began
        self._tally, self._update_metrics, self._tally_began = defaultdict(float), [], now
        metrics = {
            name: fmean(update[name] for update in updates) for name in (updates[0] if updates else ())
        }
        metrics |= {"window": len(self.learner.window), "refused_updates": tally["refused"]}
        if tally["steps"]:
            metrics["steps_per_second"] = tally["steps"] / seconds
            metrics["simulations_per_second"] = tally["simulations"] / tally["playing"]
            metrics["evaluations_per_simulation"] = tally["evaluations"] / max(tally["simulations"], 1)
            metrics["self_play_share"] = tally["playing"] / seconds
        if tally["games"]:
            metrics["game_length"] = tally["steps"] / tally["games"]
        return metrics

    def point(self, seconds: float) -> Point:
        return Point(seconds, self.steps, self.games, self.updates)

    def state(self, seconds: float) -> RunState:
        values: dict[str, Any] = {
            "sampler": self._sampler.bit_generator.state,
            "owed_updates": self._owed_updates,
        }
        return RunState(self.point(seconds), self.learner.state(), values)

    def _report_refusal(self) -> None:
        self._tally["refused"] += 1
        self._refused_in_a_row += 1
        if self._refused_in_a_row >= MOST_REFUSED_IN_A_ROW:
            raise DivergedError(f"the loss was NaN or infinite in {MOST_REFUSED_IN_A_ROW} updates running")
        warnings.warn("an update was refused: its loss was NaN or infinite", SparringWarning, stacklevel=1)
