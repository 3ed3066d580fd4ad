"""A role's decisions, each credited with the rewards that followed it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from sparring.games.interface import Batch
from sparring.games.spec import Spec

NO_ROW = -1


class Experience(NamedTuple):
    """A row for each decision, in the order of time. A column that a run has no use for has width 0."""

    features: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    counted: np.ndarray
    """`[rows, heads]`: the heads whose condition held."""
    log_probabilities: np.ndarray
    values: np.ndarray
    """`[rows, terms]`: the critic's estimates at the time."""
    states: np.ndarray
    """The recurrent state from before the decision."""
    references: np.ndarray
    """The policy outputs of the teacher, or of the moving copy."""
    full_views: np.ndarray
    """What an all-seeing critic was shown."""
    versions: np.ndarray
    """The updates that the weights had had."""
    rewards: np.ndarray
    """`[rows, terms]`, up to the seat's next decision."""
    discounts: np.ndarray
    """What the value at that next decision counts for: 0 if the game ended first."""
    following: np.ndarray
    """The row of that next decision, or `NO_ROW`."""
    complete: np.ndarray
    """False where what followed is not known. Such a row only lends its value to the one before."""

    def take(self, rows: np.ndarray | slice) -> Self:
        """Those rows. Their `following` still counts in the whole."""
        if isinstance(rows, slice):
            return self._make(column[rows] for column in self)
        return self._make(column.take(rows, axis=0) for column in self)


def joined(parts: Sequence[Experience]) -> Experience:
    whole = Experience._make(np.concatenate(columns) for columns in zip(*parts, strict=True))
    start = 0
    for part in parts:
        end = start + len(part.following)
        whole.following[start:end] += start * (part.following != NO_ROW)
        start = end
    return whole


class Trail:
    """Gathers the experience of one role at one table. A seat's decision is open until its next one."""

    def __init__(self, spec: Spec, slots: int, discount: float) -> None:
        self._spec, self._discount = spec, discount
        self.open_rows = np.full((slots, len(spec.seats)), NO_ROW)
        self._earned = np.zeros((slots, len(spec.seats), len(spec.rewards)))
        self._returns = np.zeros((3, len(spec.rewards)))
        self._rows: Experience | None = None
        self._size = 0

    def add(self, slots: np.ndarray, seats: np.ndarray, decided: Sequence[np.ndarray]) -> None:
        """`decided` holds the columns of `Experience` that come before `rewards`."""
        start, end = self._size, self._size + len(slots)
        if self._rows is None or end > len(self._rows.complete):
            self._grow(decided, 2 * end)
        assert self._rows is not None
        for column, values in zip(self._rows, decided, strict=False):
            column[start:end] = values
        _open(self.open_rows, slots, seats, start, *self._rows[-4:])
        self._size = end

    def credit(self, batch: Batch, slots: np.ndarray) -> None:
        """Pay the rewards of the step that these games just took to their seats' open decisions."""
        if rows := self._rows:
            game = batch.rewards, batch.terminated, batch.truncated, self._spec.real_time, self._discount
            _credit(
                self.open_rows,
                slots,
                *game,
                rows.rewards,
                rows.discounts,
                rows.complete,
                self._earned,
                self._returns,
            )

    def finish(self, slots: np.ndarray, seats: np.ndarray) -> None:
        """Nothing more will come to these seats."""
        if rows := self._rows:
            ended = self.open_rows[slots, seats]
            rows.discounts[ended], rows.complete[ended] = 0, True
        self.open_rows[slots, seats] = NO_ROW

    def drop(self, slots: np.ndarray) -> None:
        """Leave these games' open decisions incomplete for good."""
        self.open_rows[slots], self._earned[slots] = NO_ROW, 0

    def hand_over(self) -> Experience | None:
        """All rows so far. The open ones also stay, to be completed in the next round."""
        if self._rows is None or not self._size:
            return None
        handed = self._rows.take(slice(self._size))
        still_open = self.open_rows != NO_ROW
        kept = handed.take(self.open_rows[still_open])
        self._rows = Experience._make(np.empty_like(column) for column in self._rows)
        self._size = len(kept.complete)
        for column, values in zip(self._rows, kept, strict=True):
            column[: self._size] = values
        self.open_rows[still_open] = np.arange(self._size)
        return handed

    def take_returns(self) -> np.ndarray:
        """`[3, terms]`, over seats whose game ended since the last call: count, sum, and sum of sizes."""
        returns, self._returns = self._returns, np.zeros_like(self._returns)
        return returns

    def _grow(self, decided: Sequence[np.ndarray], capacity: int) -> None:
        kinds = [(values.shape[1:], values.dtype) for values in decided]
        kinds += [((len(self._spec.rewards),), "f4"), ((), "f4"), ((), "i8"), ((), "?")]  # type: ignore[list-item]
        grown = Experience._make(np.empty((capacity, *shape), dtype) for shape, dtype in kinds)
        for column, old in zip(grown, self._rows or (), strict=False):
            column[: self._size] = old[: self._size]
        self._rows = grown


@njit(cache=True, nogil=True)
def _open(
    open_rows: np.ndarray,
    slots: np.ndarray,
    seats: np.ndarray,
    start: int,
    rewards: np.ndarray,
    discounts: np.ndarray,
    following: np.ndarray,
    complete: np.ndarray,
) -> None:
    for index in range(len(slots)):
        row, before = start + index, open_rows[slots[index], seats[index]]
        if before != NO_ROW:
            following[before], complete[before] = row, True
        open_rows[slots[index], seats[index]] = row
        discounts[row], following[row], complete[row] = 1, NO_ROW, False
        for term in range(rewards.shape[1]):
            rewards[row, term] = 0


@njit(cache=True, nogil=True)
def _credit(
    open_rows: np.ndarray,
    slots: np.ndarray,
    paid: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    real_time: bool,
    discount: float,
    rewards: np.ndarray,
    discounts: np.ndarray,
    complete: np.ndarray,
    earned: np.ndarray,
    returns: np.ndarray,
) -> None:
    for slot in slots:
        for seat in range(open_rows.shape[1]):
            row = open_rows[slot, seat]
            if row == NO_ROW:
                continue
            # In a game of turns, no time passes for a seat while the others move.
            worth = discounts[row] if real_time else 1.0
            discounts[row] = worth * discount
            for term in range(rewards.shape[1]):
                rewards[row, term] += worth * paid[slot, seat, term]
                earned[slot, seat, term] += paid[slot, seat, term]
                if terminated[slot] or truncated[slot]:
                    returns[0, term] += 1
                    returns[1, term] += earned[slot, seat, term]
                    returns[2, term] += abs(earned[slot, seat, term])
            if terminated[slot]:
                discounts[row], complete[row], open_rows[slot, seat] = 0, True, NO_ROW
