"""Fit the batches of a search into the time that it has."""

import math
from time import perf_counter

# A search by time evaluates this share of its simulations so far in its next batch, within these limits.
BATCH_SHARE, FEWEST_LEAVES, MOST_LEAVES = 1 / 16, 4, 1024


class Pace:
    """Times a search's batches. `deadline` is a `time.perf_counter()`."""

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline, self._now = deadline, perf_counter()
        self._seconds_each = 0.0

    def next_batch(self, spent: int) -> int:
        """Give a batch that takes at most half of the time that is left, so the last one is short."""
        wanted = min(max(int(spent * BATCH_SHARE), FEWEST_LEAVES), MOST_LEAVES)
        fitting = (self._deadline - self._now) / 2 / self._seconds_each if self._seconds_each else 1
        return max(1, int(min(wanted, fitting)))

    def has_time(self, done: int, wanted: int = 1) -> bool:
        """Note a batch of `done` simulations, and tell whether `wanted` more would end in time."""
        before, self._now = self._now, perf_counter()
        self._seconds_each = (self._now - before) / max(done, 1)
        return self._now + wanted * self._seconds_each < self._deadline
