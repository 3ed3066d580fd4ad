"""Take a league's results to its payoff table and to the store, and hold its evaluation games."""

import time
import warnings
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Literal

import numpy as np

from sparring.agents.interface import Agent
from sparring.errors import GameError, SparringWarning
from sparring.games.interface import Game
from sparring.league.league import League
from sparring.league.pool import Member
from sparring.runners.local import LocalRunner
from sparring.store.records import Counts, Series
from sparring.store.runs import LEARNERS_FACT
from sparring.store.store import Store
from sparring.training.bouts import bout_size, play_bout
from sparring.training.rounds import Tally

WRITE_SECONDS = 5.0
# After each wave the Nash mixture is found again, and says which pairs matter most.
MOST_WAVES, FEWEST_BOUTS_IN_A_WAVE = 4, 8

Kind = Literal["training", "evaluation"]


class Scorekeeper:
    """It fills the league's pool from the store, which may be ahead of the checkpoint."""

    def __init__(self, league: League, store: Store) -> None:
        self._league, self._store, self._batch = league, store, store.last_batch()
        self._unwritten: dict[tuple[Kind, str, str], Counts] = {}
        self._written_at = time.monotonic()
        members = league.pool.members
        for snapshot in store.snapshots():
            if snapshot.status == "pooled":
                members[snapshot.name] = Member(snapshot.learner, snapshot.point.steps)
        for series in store.series("evaluation"):
            if series.first in members and series.second in members:
                league.table.add_settled(series.first, series.second, series.counts)

    def note(self, kind: Kind, first: str, second: str, counts: Counts) -> None:
        key = kind, first, second
        self._unwritten[key] = self._unwritten.get(key, Counts()).plus(counts)

    def write_if_due(self) -> None:
        if time.monotonic() - self._written_at >= WRITE_SECONDS:
            self.write()

    def write(self) -> None:
        table, played = self._league.table, []
        for (kind, first, second), counts in self._unwritten.items():
            form = table.forms.get(first, {}).get(second)
            played.append(Series(kind, first, second, counts, form and form.score))
        self._batch += 1
        self._store.add_series(self._batch, played)
        self._unwritten, self._written_at = {}, time.monotonic()
        learners = [
            {"name": name, "elo": table.elo[name], "rounds": own.rounds, "settings": own.settings}
            for name, own in self._league.learners.items()
        ]
        self._store.set_fact(LEARNERS_FACT, learners)

    def evaluate(
        self,
        steps: float,
        tally: Tally,
        runner: LocalRunner,
        games: Sequence[Game],
        load: Callable[[str], Agent],
        stop: Callable[[], bool],
    ) -> float:
        """Spend about that many steps on the pairs of snapshots that most need them. Gives those spent."""
        league, spent = self._league, 0.0
        each_way, cost = bout_size(games[0], tally.steps / tally.games)
        bouts = len(games) * int(steps / cost / len(games))
        generator = np.random.default_rng([self._league.seed, tally.steps])

        def work(
            share: tuple[Game, list[tuple[tuple[str, str], int]]],
        ) -> list[tuple[str, str, Counts, Counts]]:
            game, pairs = share
            return [
                (first, second, *play_bout(game, load(first), load(second), each_way, seed))
                for (first, second), seed in pairs
                if not stop()
            ]

        waves = min(MOST_WAVES, -(-bouts // FEWEST_BOUTS_IN_A_WAVE))
        for wave in range(waves):
            size = len(games) * len(range(wave, bouts // len(games), waves))
            pairs = list(islice(league.pool.next_pairs(2 * each_way), size))
            seeded = list(zip(pairs, generator.integers(2**63, size=len(pairs)).tolist(), strict=True))
            spent += size * cost
            try:
                shares = runner.each([(game, seeded[n :: len(games)]) for n, game in enumerate(games)], work)
            except GameError as error:
                warnings.warn(f"an evaluation is left out. {error}", SparringWarning, stacklevel=1)
                break
            for first, second, own, others in (bout for share in shares for bout in share):
                self.note("evaluation", first, second, own)
                self.note("evaluation", second, first, others)
                league.record_evaluation(first, second, own.plus(others.flipped), tally.steps)
            league.pool.solve()
        if waves:
            self.write()
        return spent
