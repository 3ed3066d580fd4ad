"""The rounds of every league, plain self-play included: its learners take turns on all the cores."""

import copy
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from sparring.agents.interface import Agent
from sparring.algorithms.interface import LearnerState, Schedule, Stop
from sparring.algorithms.seating import Lineup, Rival
from sparring.algorithms.settings import SelfPlayRun
from sparring.errors import InputError
from sparring.games.seeds import derive
from sparring.league.history import PAST_PREFIX, PastWeights
from sparring.league.league import Competitor, League, Matchups
from sparring.nets.network import Networks
from sparring.store.records import MAIN, Counts, Point, Replacement
from sparring.training.backends.budget import StepBudget
from sparring.training.backends.interface import Backend, Player
from sparring.training.checkpoints import RunState
from sparring.training.counters import Counters
from sparring.training.league.payoffs import PayoffRecorder
from sparring.training.league.snapshots import SnapshotStore
from sparring.training.league.state import joined_state, part_of, past_weights, restore_first_weights
from sparring.training.setup.league import by_name, learner_settings
from sparring.training.setup.plan import Plan

# With a pool, an actor meets this many guests in a round. Past weights are alike, so one of them will do.
GUESTS_IN_A_ROUND = 4
PAST = PAST_PREFIX + "weights"


class _Past(NamedTuple):
    networks: Networks
    temperature: float
    agent: Agent


class LeagueLoop:
    """Each round belongs to one learner, which first plays on all the cores and then learns on them.

    With no `snapshots`, nothing is stored, and the league can have no pool.
    """

    def __init__(
        self,
        plan: Plan,
        backend: Backend,
        stack: ExitStack,
        state: RunState | None = None,
        last_step: int | None = None,
        snapshots: SnapshotStore | None = None,
    ) -> None:
        settings = plan.settings
        assert isinstance(settings, SelfPlayRun)
        self._plan, self._settings, self._snapshots = plan, settings, snapshots
        self._has_pool, names = settings.league.has_pool, settings.league.learners
        if self._has_pool and not snapshots:
            raise InputError("a league with a pool of snapshots needs a run to keep them in")
        self.counters = Counters(state.point if state else Point())
        self._backend = backend
        opponents = by_name(plan.opponents)
        self._budget = StepBudget(self.counters, self.counters.steps, last_step, len(names))
        self.league = League(
            settings.league, settings.seed, list(opponents), plan.league.ranges, plan.league.rule
        )
        self._payoffs = PayoffRecorder(self.league, snapshots.store) if snapshots else None
        self._first_weights = copy.deepcopy((plan.networks, plan.critics))
        self._evaluated_to = float(self.counters.steps)
        """The steps of training whose share of evaluation has been played."""
        if state:
            self.league.restore(state.values["league"])
            self._evaluated_to = state.values["evaluated_to"]
            restore_first_weights(self._first_weights[0], state)
        self._plans: dict[str, Plan] = {}
        self._players: dict[str, Player] = {}
        stack.callback(self._close)
        meets_past = "past" in settings.league.main_shares and plan.game.spec.teams > 1
        self._histories: dict[str, PastWeights[_Past]] = {}
        for learner in self.league.learners.values():
            part = part_of(state, learner.name) if state else None
            self._start_player(learner, part, (plan.networks, plan.critics) if learner.name == MAIN else None)
            if meets_past and learner.role == MAIN:
                self._histories[learner.name] = PastWeights(settings.league)
                for steps, past in past_weights(part, plan.networks) if part else ():
                    self._remember(learner, steps, past)
        self._learner = self.leader

    @property
    def leader(self) -> Competitor:
        return self.league.leader

    @property
    def player(self) -> Player:
        """The player of the leading learner, which is the run's agent."""
        return self._players[self.leader.name]

    @property
    def networks(self) -> Networks:
        return self.player.networks

    def play(self, stop: Stop) -> None:
        league, counters, began = self.league, self.counters, time.monotonic()
        if self._has_pool and not league.pool.members:
            self._freeze(self.leader, "start")
        learner = self._learner = league.next_learner()
        if (history := self._histories.get(learner.name)) and history.is_due(counters.steps):
            self._remember(learner, counters.steps, copy.deepcopy(self._plans[learner.name].networks))
        members = history.members.items() if history else ()
        past = {f"{PAST_PREFIX}{steps}": member for steps, member in members}
        matchups = league.draw(learner, self._backend.width, GUESTS_IN_A_ROUND if self._has_pool else 1, past)
        lineups = self._lineups(matchups, past)
        for rival, counts in self._players[learner.name].play(lineups, stop):
            self._record(learner, rival, counts)
        counters.sums["playing"] += time.monotonic() - began
        if self._has_pool and not stop():
            self._review(learner, stop)
        if self._payoffs:
            self._payoffs.write_if_due()

    def learn(self, schedule: Schedule, stop: Stop) -> None:
        self._players[self._learner.name].learn(schedule, stop)

    def take_metrics(self) -> dict[str, float]:
        metrics, sums = self.counters.take()
        metrics["game_failures"] = self.counters.failures
        if sums["rival_games"]:
            metrics["score_vs_rivals"] = sums["rival_points"] / sums["rival_games"]
        if self._has_pool:
            metrics |= {
                "pool": len(self.league.pool.members),
                "league_share": sums["league"] / sums["seconds"],
            }
        return metrics | self.player.metrics(sums)

    def state(self, seconds: float) -> RunState:
        """The results so far are stored too, so that a checkpoint is never ahead of them."""
        if self._payoffs:
            self._payoffs.write()
        parts = {name: player.state() for name, player in self._players.items()}
        pasts = {
            name: {steps: member.networks for steps, member in history.members.items()}
            for name, history in self._histories.items()
        }
        evaluates = self._has_pool and self._settings.league.evaluation_share  # Else it owes none later.
        values = {
            "league": self.league.state(),
            "evaluated_to": self._evaluated_to if evaluates else self.counters.steps,
        }
        return joined_state(self.counters.point(seconds), parts, pasts, self._first_weights[0], values)

    def _start_player(
        self,
        learner: Competitor,
        state: LearnerState | None,
        weights: tuple[Networks, Networks] | None = None,
    ) -> None:
        """Start the learner from that state, or from the run's first weights. Its old games are dropped."""
        if old := self._players.pop(learner.name, None):
            old.close()
        changes: dict[str, float] = dict(learner.settings)
        if learner.name != MAIN:
            changes["seed"] = derive(
                self._settings.seed, list(self.league.learners).index(learner.name)
            ).item()
        settings = learner_settings(self._settings, changes)
        networks, critics = weights or copy.deepcopy(self._first_weights)
        plan = self._plans[learner.name] = replace(
            self._plan, settings=settings, networks=networks, critics=critics
        )
        self._players[learner.name] = self._backend.player(learner.name, plan, self._budget, state)

    def _close(self) -> None:
        for player in self._players.values():
            player.close()

    def _remember(self, learner: Competitor, steps: int, past: Networks) -> None:
        history, player = self._histories[learner.name], self._players[learner.name]
        temperature = history.temperature(steps)
        history.add(steps, _Past(past, temperature, player.opponent(PAST, past, temperature)))

    def _lineups(self, matchups: list[Matchups], past: dict[str, _Past]) -> list[Lineup]:
        def fetch(guest: Rival) -> Agent:
            if player := self._players.get(guest.name):
                return player.live
            return past[guest.name].agent if guest.name in past else self._load(guest.name)

        as_rival = cache(self._as_rival)
        weights = {Rival(name): (member.networks, member.temperature) for name, member in past.items()}
        return [
            Lineup(
                drawn.opponent_shares,
                drawn.guest_share,
                list(map(as_rival, drawn.guests)),
                fetch,
                not drawn.even,
                weights,
            )
            for drawn in matchups
        ]

    def _as_rival(self, name: str) -> Rival:
        return Rival(name, learner.life if (learner := self.league.learners.get(name)) else 0)

    def _load(self, snapshot: str) -> Agent:
        assert self._snapshots
        return self._snapshots.load(snapshot, self._players[MAIN].opponent)

    def _record(self, learner: Competitor, rival: Rival, counts: Counts) -> None:
        self.counters.sums["rival_games"] += counts.games
        self.counters.sums["rival_points"] += counts.games * counts.score
        if rival == self._as_rival(rival.name):
            self.league.record_training(learner.name, rival.name, counts)
        if self._payoffs:
            self._payoffs.note(
                "training", learner.name, PAST if rival.name.startswith(PAST_PREFIX) else rival.name, counts
            )

    def _review(self, learner: Competitor, stop: Stop) -> None:
        assert self._snapshots and self._payoffs
        review, league, began = self.league.review(learner), self.league, time.monotonic()
        if review.freeze:
            self._freeze(learner, review.freeze)
        if review.reset or review.source:
            self._replace(learner, review.source, stop)
        if review.freeze or review.source:
            self._evaluate(stop)
            for name in league.pool.prune(self._settings.league.pool):
                self._snapshots.prune(name)
        self.counters.sums["league"] += time.monotonic() - began

    def _replace(self, learner: Competitor, source: Competitor | None, stop: Stop) -> None:
        """Give the learner the state of `source`, or else an ancestor's weights or the run's first ones."""
        assert self._snapshots
        league, before = self.league, learner.settings
        snapshot: str | None
        if source:
            snapshot = self._freeze(source, "copied")
            league.renew(learner, source)
            self._start_player(learner, self._players[source.name].state())
        else:
            snapshot = league.ancestor(learner, self._judge(league.ancestors(learner), stop))
            networks, critics = copy.deepcopy(self._first_weights)
            if snapshot:
                self._snapshots.read_into(networks, snapshot)
            league.renew(learner, None, snapshot)
            self._start_player(learner, None, (networks, critics))
        self._snapshots.add_replacement(
            Replacement(learner.name, snapshot, before, learner.settings, self._point())
        )

    def _judge(self, snapshots: list[str], stop: Stop) -> dict[str, float]:
        """Give each snapshot's score against the leading main as it is now."""
        assert self._payoffs
        main = self.leader.name

        def load(name: str) -> Agent:
            return self._players[main].live if name == main else self._load(name)

        return self._payoffs.judge(main, snapshots, self.counters, self._plan.game, self._backend, load, stop)

    def _freeze(self, learner: Competitor, reason: str) -> str:
        assert self._snapshots
        snapshot = self._snapshots.save(
            self._plans[learner.name].networks, self._point(), reason, learner, True
        )
        self.league.join(snapshot.name, learner, self.counters.steps)
        return snapshot.name

    def _evaluate(self, stop: Stop) -> None:
        share, counters = self._settings.league.evaluation_share, self.counters
        if self._payoffs and share and counters.games:
            owed = share * (counters.steps - self._evaluated_to)
            spent = self._payoffs.evaluate(owed, counters, self._plan.game, self._backend, self._load, stop)
            self._evaluated_to += spent / share

    def _point(self) -> Point:
        assert self._snapshots
        return self.counters.point(self._snapshots.clock())
