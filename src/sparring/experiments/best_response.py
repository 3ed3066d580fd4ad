"""Train a best response to an agent. Several ways get a trial, and the most promising one gets the rest."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from sparring.agents.interface import Agent
from sparring.agents.saved import Saved, as_agent
from sparring.agents.slow import SlowAgent
from sparring.algorithms.policy_gradient.presets import POLICY_WITH_BOTS, SHORT_GAME_STEPS
from sparring.errors import InputError
from sparring.formats.settings import dotted_keys
from sparring.games.seeds import derive
from sparring.games.workers.hosting import hosted
from sparring.play.returns import MAX_GAMES, play_for_stakes
from sparring.store.records import Counts
from sparring.training.backends.local import LocalBackend
from sparring.training.budget import Budget
from sparring.training.evaluator import agent_card
from sparring.training.league.loop import LeagueLoop
from sparring.training.setup.league import with_values
from sparring.training.setup.plan import Plan
from sparring.training.setup.request import new_run

TRIAL_SHARE = 0.1
# For each game of training, this many are played to choose between responses, and to measure the chosen one.
CHOOSING_SHARE, CONFIRMING_SHARE = 0.02, 0.1
FEWEST_CHOOSING_GAMES, FEWEST_CONFIRMING_GAMES = 16, 1000

FRESH, OWN, EXPLORING, BOLD = "fresh weights", "the agent's weights", "more exploration", "a draw as a loss"
_AVERSION = "learn.loss_aversion"
# Each way changes these settings, unless the user gave them or the algorithm has none of that name.
WAYS: dict[str, dict[str, float]] = {
    FRESH: {},
    OWN: {},
    EXPLORING: {"learn.entropy_weight": 0.06, "learn.final_entropy_weight": 0.003},
    BOLD: {"learn.entropy_weight": 0.03, _AVERSION: 0, "learn.decision_cost": 0},
}
# In a short game, a hole may lie at the end of one rare line. These keep every line alive, in all the ways.
THOROUGH = {"learn.barrier_share": 0.1, "learn.rare_actions": 0.5, "learn.rare_observations": 0.4}


class Showing(NamedTuple):
    """How a response fared in some games. `gain` is known to within `margin`, with 95% confidence."""

    gain: float
    margin: float
    counts: Counts

    @property
    def found_something(self) -> bool:
        return self.gain > self.margin

    @property
    def promise(self) -> tuple[bool, float]:
        """Hiding gains nothing for good. So until a response is ahead, each draw counts as a usual loss."""
        counts, decided = self.counts, self.counts.wins + self.counts.losses
        cost = counts.draws / counts.games * (counts.stake / decided if counts.stake else 1)
        return (True, self.gain) if self.found_something else (False, self.gain - cost)


@dataclass(frozen=True, eq=False)
class Response:
    way: str
    plan: Plan
    """It holds the trained networks."""
    games: int
    """The games that it was trained on."""
    temperature: float = 0

    @property
    def saved(self) -> Saved:
        card = agent_card(self.plan)
        policy = card.policy and card.policy.model_copy(update={"temperature": self.temperature})
        return Saved(card.model_copy(update={"policy": policy}), self.plan.game, self.plan.networks)


class ResponseSearch:
    """`given` are the settings of its training, with the budget of the whole search."""

    def __init__(
        self, target: Agent, given: Mapping[str, Any], progress: Callable[[float], None] | None
    ) -> None:
        began = time.monotonic()
        # `random` only stands in while the defaults are fitted: the target may be an object with no name.
        self._given: dict[str, Any] = {"algo": "ppo", "league.opponents": "random"}
        self._given |= (POLICY_WITH_BOTS if isinstance(target, SlowAgent) else {}) | dict(given)
        self._target, self._progress = target, progress
        self._plan = plan = self._against_target(new_run(target.game, self._given))
        if plan.algorithm.searches:
            raise InputError(
                f"a best response is trained by an algorithm such as ppo, not {plan.algorithm.name}"
            )
        settings = plan.settings
        self._budget = Budget(
            began, settings.minutes and 60 * settings.minutes, settings.steps, exit_seconds=0
        )
        self._seeds = (derive(settings.seed, number).item() >> 1 for number in count())
        self.trials: dict[Response, Showing] = {}
        self.steps = self._games = 0

    def run(self) -> Response:
        trials = self.trials
        for way, plan in self._first_plans():
            response = self._train(way, plan, self._done() + TRIAL_SHARE)
            trials[response] = self._show(response, _choosing_games(response), next(self._seeds))
            if self._done() >= 1:
                break
        best = max(trials, key=lambda trial: trials[trial].promise)
        plan = self._changed(best.plan, {"learn.shaping_share": 0})  # It has been through the shaping.
        if best.way == BOLD:  # Once it has learned how to win, it must also learn not to lose.
            plan = self._changed(self._train(BOLD, plan, (self._done() + 1) / 2).plan, {_AVERSION: 1})
        last = self._train(best.way, plan, 1)
        finalists = [last, replace(last, temperature=1), max(trials, key=lambda trial: trials[trial].gain)]
        # These games are new, and the same for all, so that no response is chosen for its earlier luck.
        games, seed = _choosing_games(last), next(self._seeds)
        return max(finalists, key=lambda response: self._show(response, games, seed).gain)

    def confirm(self, response: Response, games: int | None) -> Showing:
        """Measure on games that had no part in training or choosing. With None, cheap games are many."""
        plenty = min(max(round(CONFIRMING_SHARE * self._games), FEWEST_CONFIRMING_GAMES), MAX_GAMES)
        return self._show(response, games or plenty, next(self._seeds))

    def _first_plans(self) -> Iterator[tuple[str, Plan]]:
        for way, values in WAYS.items():
            if way == OWN and self._target.saved_at and "start_from" not in self._given:
                with suppress(InputError):  # Its weights may not fit the network that the user asked for.
                    plan = new_run(self._plan.game, {"start_from": self._target.saved_at} | self._given)
                    yield way, self._against_target(plan)
            elif (plan := self._changed(self._plan, values)).settings != self._plan.settings or way == FRESH:
                yield way, plan

    def _against_target(self, plan: Plan) -> Plan:
        plan = replace(plan, opponents=[self._target])
        return self._changed(plan, THOROUGH) if plan.survey.length < SHORT_GAME_STEPS else plan

    def _changed(self, plan: Plan, values: Mapping[str, float]) -> Plan:
        known = dotted_keys(plan.algorithm.settings)
        allowed = {key: value for key, value in values.items() if key in known and key not in plan.given}
        return replace(plan, settings=with_values(plan.settings, allowed))

    def _train(self, way: str, start: Plan, until: float) -> Response:
        """Train a copy of the plan's networks, until that share of the whole budget is used."""
        whole, now = self._budget, time.monotonic()
        seconds = whole.seconds and max(whole.origin + min(until, 1) * whole.seconds - now, 1e-9)
        steps = whole.steps and max(math.ceil(min(until, 1) * whole.steps) - self.steps, 1)
        networks, critics = copy.deepcopy((start.networks, start.critics))
        settings = start.settings.model_copy(update={"seed": next(self._seeds)})
        plan = replace(start, settings=settings, networks=networks, critics=critics)
        budget = Budget(now, seconds, steps, exit_seconds=0)
        with ExitStack() as stack:
            backend = LocalBackend(plan, stack)
            loop = LeagueLoop(backend.open(stack), backend, stack, last_step=steps)
            while budget.progress(loop.counters.steps) < 1:
                if self._progress:
                    self._progress(self._done(loop.counters.steps))
                loop.play(budget.out_of_time)
                loop.learn(budget.progress, budget.out_of_time)
            trained = copy.deepcopy((start.networks, critics))
            for role, network in loop.networks.items():  # These may be an average, which cannot be trained.
                trained[0][role].load_state_dict(network.state_dict())
        self.steps, self._games = self.steps + loop.counters.steps, self._games + loop.counters.games
        return Response(way, replace(plan, networks=trained[0], critics=trained[1]), loop.counters.games)

    def _show(self, response: Response, games: int, seed: int) -> Showing:
        """Play the response in each team in turn, against the agent in all the others."""
        target, settings, spec = self._target, self._plan.settings, self._plan.game.spec
        teams = np.arange(max(games - games % spec.teams, spec.teams)) % spec.teams
        seating = (spec.team_of == teams[:, None]).astype(np.int64)
        with hosted(self._plan.game, settings.workers, settings.hang_seconds) as played:
            agents = [target, as_agent(response.saved, "best response", {})]
            earned = play_for_stakes(agents, seating, seed, played)
            # Unless the teams' stakes add up to 0, the agent's own games say what a team gets anyway.
            sums_to_0 = spec.teams == 2 and not earned.sum(axis=1).any()
            usual = 0 if sums_to_0 else play_for_stakes([target], 0 * seating, seed, played).mean(axis=1)
        own = earned[np.arange(len(teams)), teams]
        leads = own - (earned.sum(axis=1) - own) / (spec.teams - 1)
        counts = Counts.of_leads((leads if spec.scored else np.sign(leads)).tolist())
        gains = own - usual
        return Showing(float(gains.mean()), 1.96 * float(gains.std()) / len(teams) ** 0.5, counts)

    def _done(self, further_steps: int = 0) -> float:
        return self._budget.progress(self.steps + further_steps)


def _choosing_games(response: Response) -> int:
    return min(max(round(CHOOSING_SHARE * response.games), FEWEST_CHOOSING_GAMES), MAX_GAMES)
