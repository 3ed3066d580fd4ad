"""Go from a game's shaping terms to its other rewards: the exploration curriculum of Bansal et al. (2018).

The other rewards fade in, or else a new policy would learn to avoid whatever is dangerous until mastered.
"""

import numpy as np

SHAPING_SHARE = 0.5


def faded(weights: np.ndarray, is_shaping: np.ndarray, progress: float, share: float) -> np.ndarray:
    """Give the terms' weights once `progress` of the budget is used. Shaping lasts for `share` of it."""
    is_over = progress >= share or not weights[is_shaping].any()
    left = np.float32(0 if is_over else 1 - progress / share)
    return weights * np.where(is_shaping, left, 1 - left)
