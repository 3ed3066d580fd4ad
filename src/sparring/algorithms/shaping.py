"""Go from a game's shaping terms to its other rewards: the exploration curriculum of Bansal et al. (2018).

The other rewards fade in, or else a new policy would learn to avoid whatever is dangerous until mastered.
"""

import numpy as np

from sparring.algorithms.settings import SelfPlayRun

SHAPING_SHARE = 0.5


def shaping_left(settings: SelfPlayRun, progress: float) -> float:
    """Give how much of the shaping is left, from 1 to 0, once `progress` of the budget is used."""
    if (share := getattr(settings.learn, "shaping_share", None)) is None:
        share = 0 if settings.start_from else SHAPING_SHARE
    return 1 - progress / share if progress < share else 0.0


def term_factors(is_shaping: np.ndarray, left: float) -> np.ndarray:
    return np.where(is_shaping, left, 1 - left).astype(np.float32)
