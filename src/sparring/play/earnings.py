"""Add up each seat's rewards at a table."""

import numpy as np

from sparring.agents.interface import Decision, Turn
from sparring.games.interface import Batch
from sparring.games.spec import Spec
from sparring.play.table import Recorder

# Rewards are float32, so sums that should be equal can differ in their last digits.
DIGITS = 6


class Earnings:
    """A recorder that sums rewards in `totals: [slots, seats]`, and forwards its calls to `other`."""

    def __init__(self, spec: Spec, slots: int, other: Recorder | None = None) -> None:
        self._spec, self._other = spec, other
        self.totals = np.zeros((slots, len(spec.seats)))

    def began(self, slots: np.ndarray) -> None:
        self.totals[slots] = 0

    def decided(self, turn: Turn, decision: Decision) -> None:
        if self._other:
            self._other.decided(turn, decision)

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        self.totals[slots] += self._spec.earned(batch.rewards[slots])
        if self._other:
            self._other.stepped(batch, slots, actions)

    def returns(self, slots: np.ndarray | int) -> np.ndarray:
        """Return `[slots, teams]`: each team's return so far."""
        return self._spec.by_team(self.totals[slots]).round(DIGITS) + 0.0
