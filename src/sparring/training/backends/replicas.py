"""What each process of a local run holds: a copy of every learner, and the actors that it plays.

A run begins as one process with a thread for each core. It then forks, and from there on each core has a
process, which plays one actor for each learner and works out that actor's share of each update. The updates
are the same either way.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from sparring.agents.interface import Agent
from sparring.agents.slow import SlowAgent
from sparring.algorithms.interface import (
    ActorContext,
    ActorReport,
    LearnerContext,
    LearnerState,
    Schedule,
    Stop,
    Update,
    Weights,
    freeze,
)
from sparring.algorithms.optim.process_group import ALONE, serial_map
from sparring.algorithms.optim.shared_memory import ForkGroup
from sparring.algorithms.overlap import OverlappedActor
from sparring.algorithms.seating import Lineup, Rival
from sparring.games.interface import Game
from sparring.nets.network import Networks
from sparring.runners.forks import Forks
from sparring.runners.local import LocalRunner
from sparring.store.records import Point, role_of
from sparring.training.backends.actor_pool import ActorPool
from sparring.training.backends.weights import Arrays, arrays_of, fill
from sparring.training.counters import Counters
from sparring.training.setup.league import by_name
from sparring.training.setup.plan import Plan


class ActorSizes(NamedTuple):
    """`steps` are as in `ActorContext`."""

    slots: int
    steps: tuple[int, int | None]


class Replica:
    """One process's copy of a league's learner. `games` are its actors', by their place in a round."""

    def __init__(
        self, plan: Plan, context: LearnerContext[Any], games: Mapping[int, Game], sizes: ActorSizes
    ) -> None:
        self.plan, self._weights, self._overlaps = plan, Weights(), _overlaps(plan, sizes)
        self.make_learner(context)
        self.publish()
        seed, width = [plan.settings.seed, sizes.steps[0], 1], max(games, default=-1) + 1
        generators = np.random.default_rng(seed).spawn(width)
        rest = by_name(plan.opponents), None if plan.algorithm.plays_games else context, sizes.steps
        self.counters, self.past = Counters(Point()), dict[Rival, Agent]()
        self.pools: dict[int, ActorPool] = {}
        for place, game in games.items():
            actor = plan.algorithm.actor(
                ActorContext(plan, game, self._weights, sizes.slots, generators[place], *rest)
            )
            self.pools[place] = ActorPool(
                [OverlappedActor(actor) if self._overlaps else actor], self.counters
            )

    def make_learner(self, context: LearnerContext[Any]) -> None:
        self.learner = self.plan.algorithm.learner(replace(context, overlaps=self._overlaps))

    @cached_property
    def live(self) -> Agent:
        return self.plan.algorithm.live_opponent(self.plan, self._weights)

    def opponent(self, name: str, networks: Networks, temperature: float) -> Agent:
        plan = self.plan
        return plan.algorithm.opponent(plan, name, freeze(networks, plan.placement), temperature)

    def publish(self) -> None:
        placement, published = self.plan.placement, self.learner.published
        frozen = {use: freeze(networks, placement) for use, networks in published.items()}
        self._weights.refresh(frozen, self.learner.scalars)

    def close(self) -> None:
        for pool in self.pools.values():
            pool.close()


class Replicas:
    """The first process calls the public methods. Each has every process run the private one beside it.

    Args:
        games: The game of each actor in a round.
    """

    def __init__(self, plan: Plan, games: Sequence[Game], threads: LocalRunner) -> None:
        self.by_name: dict[str, Replica] = {}
        self._plan, self._games, self._width = plan, dict(enumerate(games)), len(games)
        self._actor_threads = self._learner_threads = threads
        self._forks, self._group = Forks(lambda method, *arguments: method(self, *arguments)), ALONE
        # Bots and a game's worker processes belong to the process that started them.
        self._plays_apart = plan.game.compiled and all(map(_works_in_fork, plan.opponents))
        self._states: dict[str, LearnerState] = {}
        self._first: dict[str, Any] = {}
        """What the first process has of the present call, and cannot send."""
        self._fetch_stored: Callable[[Rival], Agent] | None = None
        self._past_sent: dict[str, set[Rival]] = {}

    def fork(self) -> None:
        """Give each core a process. Call it between rounds. If the system refuses, the threads carry on."""
        for pool in (pool for replica in self.by_name.values() for pool in replica.pools.values()):
            for actor in pool.actors:
                if isinstance(actor, OverlappedActor):  # A fork would inherit the locks that its thread has.
                    actor.come_to_rest()
        self._states = {name: replica.learner.state() for name, replica in self.by_name.items()}
        if self._forks.start(self._actor_threads.cores):
            self._forks.run(Replicas._regroup)
        self._states = {}

    def _regroup(self) -> None:
        rank, self._group, self._learner_threads = self._forks.rank, ForkGroup(self._forks), LocalRunner(1)
        if self._plays_apart:
            self._games = {rank: self._games[rank]}
        elif rank:
            # Freeing the first process's actors here could end its bots.
            self._inherited, self._games = [replica.pools for replica in self.by_name.values()], {}
        for name, replica in self.by_name.items():
            context = self._context(name, replica.plan, self._states.pop(name))
            replica.make_learner(context)
            replica.pools = {place: replica.pools[place] for place in self._games}

    def close(self) -> None:
        self._forks.close()

    def add(self, name: str, plan: Plan, state: LearnerState | None, sizes: ActorSizes) -> None:
        """Start a learner, in place of any of that name."""
        self._first, self._past_sent[name] = {"plan": plan}, set()
        weights = [arrays_of(part) for part in (plan.networks, plan.critics)] if self._group.size > 1 else []
        self._forks.run(Replicas._add, name, plan.settings, weights, state, sizes)

    def _add(
        self, name: str, settings: Any, weights: list[Arrays], state: LearnerState | None, sizes: ActorSizes
    ) -> None:
        if self._forks.rank:
            blanks = copy.deepcopy((self._plan.networks, self._plan.critics))
            networks, critics = map(fill, blanks, weights)
            plan = replace(self._plan, settings=settings, networks=networks, critics=critics)
        else:
            plan = self._first["plan"]
        self.by_name[name] = Replica(plan, self._context(name, plan, state), self._games, sizes)

    def play(
        self, name: str, moves: int, lineups: Sequence[Lineup], stop: Stop
    ) -> tuple[list[ActorReport], int]:
        """Play a round and hand it to the learner. Give the reports, and how often the game failed."""
        self._first, self._fetch_stored = {"lineups": lineups}, lineups[0].fetch
        past, news = lineups[0].past, {}
        if self._group.size > 1 and self._plays_apart:
            fresh = past.keys() - self._past_sent[name]
            news = {rival: (arrays_of(past[rival][0]), past[rival][1]) for rival in fresh}
            self._past_sent[name] = set(past)
        portable = [lineup._replace(fetch=None, past={}) for lineup in lineups]
        answers = self._forks.run(Replicas._play, name, moves, portable, list(past), news, stop=stop)
        return [report for reports, _ in answers for report in reports], sum(count for _, count in answers)

    def _play(
        self,
        name: str,
        moves: int,
        portable: Sequence[Lineup],
        past: Sequence[Rival],
        news: Mapping[Rival, tuple[Arrays, float]],
    ) -> tuple[list[ActorReport], int]:
        replica, lineups = self.by_name[name], self._first.get("lineups")
        if self._forks.rank:
            for rival, (arrays, temperature) in news.items():
                replica.past[rival] = replica.opponent(rival.name, fill(self._blank, arrays), temperature)
            replica.past = {rival: replica.past[rival] for rival in past if self._plays_apart}
            lineups = [
                lineup._replace(fetch=lambda rival: self._guest(replica, rival)) for lineup in portable
            ]
        assert lineups

        def work(place: int) -> ActorReport:
            return replica.pools[place].play(0, moves, lineups[place], self._forks.stopped)

        # An actor that reads a dataset shares out its own work, so it must not hold one of the threads.
        is_here = not self._plan.algorithm.plays_games or (self._group.size > 1 and self._plays_apart)
        each, replica.counters.failures = serial_map if is_here else self._actor_threads.each, 0
        reports = each(list(replica.pools), work)
        replica.learner.add(self._wanted_parts(replica))
        return reports, replica.counters.failures

    def _wanted_parts(self, replica: Replica) -> list[Any]:
        """Give the experience that this process's learner takes. What no other one takes is not sent."""
        parts = {place: pool.actors[0].experience for place, pool in replica.pools.items()}
        wanted = replica.learner.share(self._width)
        missing = [place for place in wanted if place not in parts]
        asked = {place for places in self._group.all_gather(missing) for place in places}
        if asked:
            posted = {place: part for place, part in parts.items() if place in asked}
            parts |= zip(missing, self._forks.exchange(posted, missing), strict=True)
        return [parts[place] for place in wanted]

    def _guest(self, replica: Replica, rival: Rival) -> Agent:
        """A fork reads the pool's snapshots for itself, by the function that it inherited."""
        assert self._fetch_stored
        if other := self.by_name.get(rival.name):
            return other.live
        return replica.past.get(rival) or self._fetch_stored(rival)

    def learn(
        self,
        name: str,
        steps: tuple[int, int],
        schedule: Schedule,
        stop: Stop,
        note: Callable[[Update], None],
    ) -> None:
        """Learn from the last round, and give the actors the new weights. `note` hears of each update."""
        self._first = {"schedule": schedule, "note": note}
        self._forks.run(Replicas._learn, name, steps, stop=stop)

    def _learn(self, name: str, steps: tuple[int, int]) -> None:
        forks, replica = self._forks, self.by_name[name]

        # Both of these may read the clock, so the first process answers for all.
        def schedule(step: float) -> float:
            return forks.once(lambda: self._first["schedule"](step))

        for update in replica.learner.learn(steps, schedule, lambda: forks.once(forks.stopped)):
            if not forks.rank:
                self._first["note"](update)
        replica.publish()

    @cached_property
    def _blank(self) -> Networks:
        return copy.deepcopy(self._plan.networks)

    def _context(self, name: str, plan: Plan, state: LearnerState | None) -> LearnerContext[Any]:
        return LearnerContext(plan, self._learner_threads, state, role_of(name), self._group)


def _overlaps(plan: Plan, sizes: ActorSizes) -> bool:
    """Tell whether actors play while the learner learns. Only steps that run in another process can."""
    game, algorithm = plan.game, plan.algorithm
    if not algorithm.plays_games or algorithm.searches or game.compiled or not plan.settings.workers:
        return False
    # An actor that plays ahead cannot keep to an exact number of steps, nor repeat a run from its seed.
    is_exact = game.reproducible or sizes.steps[1] is not None
    suits = game.steps_wait and not is_exact and plan.placement.device == "cpu"
    asked = plan.settings.self_play.overlap
    return suits if asked is None else asked


def _works_in_fork(opponent: Agent) -> bool:
    """Bots, ONNX models and networks on a GPU depend on processes or threads that a fork does not have."""
    return opponent.trusted and not isinstance(opponent, SlowAgent) and not torch.cuda.is_initialized()
