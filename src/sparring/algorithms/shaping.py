"""Fade out the reward terms that a game declares to be shaping."""

import numpy as np

SHAPING_SHARE = 0.8


def faded(weights: np.ndarray, is_shaping: np.ndarray, progress: float, share: float) -> np.ndarray:
    """Give the terms' weights once `progress` of the budget is used. Shaping lasts for `share` of it."""
    left = 1 - progress / share if progress < share else 0
    return np.where(is_shaping, np.float32(left) * weights, weights)
