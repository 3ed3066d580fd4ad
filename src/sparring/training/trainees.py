"""What a league asks of one learner, whatever its algorithm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparring.agents.interface import Agent
from sparring.games.interface import Game
from sparring.learn.places import Lineup, Rival
from sparring.nets.networks import Networks
from sparring.runners.local import LocalRunner
from sparring.store.records import Counts
from sparring.training.checkpoints import RunState
from sparring.training.rounds import Tally


@dataclass(frozen=True, eq=False)
class Berth:
    """A learner's role, and what it shares with the other `learners`."""

    role: str
    learners: int
    runner: LocalRunner
    games: Sequence[Game]
    """One for each actor."""
    opponents: Mapping[str, Agent]
    tally: Tally
    first_step: int
    last_step: int | None

    def table_size(self, wanted: int, fewest_moves: int) -> int:
        """A small budget of steps is spent on fewer games, so that each slot makes that many moves."""
        if copies := self.games[0].most_slots:  # Else the learners would take each other's in mid-game.
            wanted = min(wanted, copies // self.learners) if self.learners > 1 else wanted
        if self.last_step:
            tables = self.learners * len(self.games)
            wanted = min(wanted, (self.last_step - self.first_step) // (tables * fewest_moves))
        return max(1, wanted)

    def round_moves(self, wanted: int, size: int) -> int:
        if not self.last_step:
            return wanted
        return min(wanted, -((self.tally.steps - self.last_step) // (size * len(self.games))))

    def generators(self, seed: int) -> list[np.random.Generator]:
        """One for each actor."""
        return np.random.default_rng([seed, self.tally.steps, 1]).spawn(len(self.games))


class Trainee(Protocol):
    """One learner's weights, optimiser and actors."""

    live: Agent
    """It plays with the present weights, whenever it is asked."""

    @property
    def networks(self) -> Networks:
        """Those to save as the agent."""

    def play(self, lineups: Sequence[Lineup], stop: Callable[[], bool]) -> list[tuple[Rival, Counts]]:
        """A round, with a lineup for each actor."""

    def learn(self, progress: Callable[[float], float], stop: Callable[[], bool]) -> None: ...

    def rival(self, name: str, networks: Networks, temperature: float = 1.0) -> Agent:
        """An agent that plays as the learner does in training, with a frozen copy of those weights."""

    def metrics(self, sums: Mapping[str, float]) -> dict[str, float]:
        """From the tally's."""

    def state(self) -> RunState: ...

    def close(self) -> None: ...
