"""AlphaZero's rounds."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from sparring.agents.interface import Agent
from sparring.agents.searching import network_agent
from sparring.learn.alphazero import AlphaZero
from sparring.learn.places import Lineup, Rival
from sparring.learn.self_play import SelfPlay
from sparring.nets.inference import Inference
from sparring.nets.networks import Networks
from sparring.runners.local import LocalRunner
from sparring.search.cache import Predictor
from sparring.search.settings import SearchSettings
from sparring.store.records import Counts
from sparring.training.checkpoints import RunState
from sparring.training.crew import Crew
from sparring.training.league_rounds import LeagueRounds
from sparring.training.plan import Plan
from sparring.training.settings import SearchRun
from sparring.training.trainees import Berth

# A small budget of steps is spent on fewer games, so that each gets this far and has something to teach.
FEWEST_MOVES = 64

Wrap = Callable[[Predictor], Predictor]


class SearchTrainee:
    def __init__(self, plan: Plan, berth: Berth, state: RunState | None, wrap: Wrap) -> None:
        settings = plan.settings
        assert isinstance(settings, SearchRun)
        self._plan, self._settings, self._berth, self.networks = plan, settings, berth, plan.networks
        self.learner = AlphaZero(
            plan.game, next(iter(plan.networks.values())), settings.learn, plan.placement
        )
        self._sampler, self._owed_updates = np.random.default_rng(settings.seed), 0.0
        if state:
            self.learner.restore(state.arrays)
            self._sampler.bit_generator.state = state.values["sampler"]
            self._owed_updates = state.values["owed_updates"]
        self._inference = Inference(self.learner.network, plan.placement)
        # Another learner's table would not know when to clear a cache.
        self.live = self._searcher(
            "learner", settings.search.model_copy(update={"cache": False}), self._inference
        )
        self._round_began, self._size = (
            berth.tally.steps,
            berth.table_size(settings.self_play.games, FEWEST_MOVES),
        )
        acting = settings.search, settings.self_play.model_copy(update={"games": self._size})
        actors = [
            SelfPlay(
                game, wrap(self._inference), *acting, settings.learn.discount, generator, berth.opponents
            )
            for game, generator in zip(berth.games, berth.generators(settings.seed), strict=True)
        ]
        self._crew = Crew(actors, berth.runner, berth.tally)

    def play(self, lineups: Sequence[Lineup], stop: Callable[[], bool]) -> list[tuple[Rival, Counts]]:
        learn, tally = self._settings.learn, self._berth.tally
        moves = self._berth.round_moves(self._settings.self_play.round_moves, self._size)
        self._round_began = tally.steps
        for actor, lineup in zip(self._crew.actors, lineups, strict=True):
            actor.places.expect(lineup)
        for searched in self._crew.each(lambda actor: actor.play(moves, stop)):
            tally.add_play(searched.steps, searched.games)
            tally.sums["simulations"] += searched.simulations
            tally.sums["evaluations"] += searched.evaluations
            tally.sums["acting"] += searched.seconds
            if searched.samples:
                self.learner.window.add(searched.samples)
                self._owed_updates += len(searched.samples.values) * learn.sample_reuse / learn.batch
        return [result for actor in self._crew.actors for result in actor.places.take_results()]

    def learn(self, progress: Callable[[float], float], stop: Callable[[], bool]) -> None:
        """The round's updates are spread over the steps that it played."""
        tally = self._berth.tally
        end = min(tally.steps, self._berth.last_step or tally.steps)
        for steps in np.linspace(self._round_began, end, int(self._owed_updates), endpoint=False).tolist():
            if stop():
                break
            self._owed_updates -= 1
            batch = self.learner.window.sample(self._settings.learn.batch, self._sampler)
            tally.add_update(self.learner.update(batch, progress(steps)))
        self._inference.load(self.learner.network)

    def rival(self, name: str, networks: Networks, temperature: float = 1.0) -> Agent:
        network, search = next(iter(networks.values())), self._settings.search
        search = search.model_copy(update={"prior_temperature": search.prior_temperature * temperature})
        return self._searcher(name, search, Inference(network, self._plan.placement))

    def metrics(self, sums: Mapping[str, float]) -> dict[str, float]:
        metrics: dict[str, float] = {"window": len(self.learner.window)}
        if sums["steps"]:
            metrics["simulations_per_second"] = sums["simulations"] / sums["playing"]
            metrics["evaluations_per_simulation"] = sums["evaluations"] / max(sums["simulations"], 1)
        return metrics

    def state(self) -> RunState:
        values = {"sampler": self._sampler.bit_generator.state, "owed_updates": self._owed_updates}
        return RunState(self._berth.tally.point(0), self.learner.state(), values)

    def close(self) -> None:
        self._crew.close()

    def _searcher(self, name: str, search: SearchSettings, predict: Predictor) -> Agent:
        """It gets the learner's noise too, so that equal weights score ½, and no two games are alike."""
        agent = network_agent(name, self._plan.game, search, predict, self._settings.learn.discount)
        agent.explores = True
        return agent


class SearchRounds(LeagueRounds):
    """wrap: goes round each actor's calls of the network, for timing them."""

    def __init__(
        self,
        plan: Plan,
        runner: LocalRunner,
        stack: ExitStack,
        *rest: Any,
        wrap: Wrap = lambda predict: predict,
    ) -> None:
        self.new_trainee = partial(SearchTrainee, wrap=wrap)
        super().__init__(plan, runner, stack, *rest)

    @property
    def learner(self) -> AlphaZero:
        """The leader's."""
        assert isinstance(self.trainee, SearchTrainee)
        return self.trainee.learner
