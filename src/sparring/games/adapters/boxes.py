"""Map a continuous head's range of −1…1 onto a `Box` of actions."""

from typing import Any

import numpy as np

from sparring.games.adapters.observations import UNBOUNDED


class BoxScale:
    """Converts between our actions and a box's, both `[..., size]`.

    An entry with no bounds runs from `-limit` to `limit`, and one with a single bound is as wide. The scale
    is even, because on a bent one a noisy policy learns to aim short of its best action.
    """

    def __init__(self, box: Any, limit: float) -> None:
        self.box, self._is_whole = box, box.dtype.kind != "f"
        low, high = box.low.astype(np.float64).ravel(), box.high.astype(np.float64).ravel()
        has_low = box.bounded_below.ravel() & (low > -UNBOUNDED)
        has_high = box.bounded_above.ravel() & (high < UNBOUNDED)
        self.is_unbounded = not (has_low & has_high).all()
        lowest = np.where(has_low, low, np.where(has_high, high - 2 * limit, -limit))
        self._low = low = np.maximum(lowest, low)  # A small integer type has bounds of its own.
        self._high = high = np.where(has_high, high, np.minimum(low + 2 * limit, high))
        # Each integer gets an equal part of the range.
        self._middle, self._reach = (low + high) / 2, (high - low + self._is_whole) / 2

    def values(self, actions: Any) -> np.ndarray:
        values = self._middle + self._reach * actions
        return np.minimum(np.maximum(values.round() if self._is_whole else values, self._low), self._high)

    def actions(self, values: np.ndarray) -> np.ndarray:
        return ((values - self._middle) / np.where(self._reach, self._reach, 1)).clip(-1, 1)
