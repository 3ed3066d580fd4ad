"""The loss by which a continuous head imitates.

A Gaussian's likelihood would put its mean halfway between two good actions, and spend the whole network on
the head with the least spread. Distance seeks the commoner action, and weighs all heads alike. What is left
of that hedging shows as actions that are too small, so their size is matched too.
"""

import math

import numpy as np
from numba import njit

from sparring.nets.sampling import Heads

# Errors well below these count as their squares.
SMALL_DISTANCE, SMALL_SIZE_GAP = 0.25, 0.1
# PPO could not go on from a spread of 0.
LEAST_SPREAD = 0.05


@njit(cache=True, nogil=True, error_model="numpy")
def continuous_slopes(
    heads: Heads,
    outputs: np.ndarray,
    actions: np.ndarray,
    counted: np.ndarray,
    first: int,
    size_weight: float,
) -> tuple[np.ndarray, float]:
    """For the means and log spreads, which begin at column `first`. A spread is fitted by likelihood.

    A mean beyond ±1 is clipped to that very action, so it is no error. Also gives the log-likelihood that a
    plain Gaussian would charge for it.
    """
    offset, excess = heads.spread_offset, 0.0
    slopes = np.zeros((len(outputs), 2 * offset), np.float32)
    for index, head in enumerate(heads.table):
        at = head.output - first
        for row in range(len(outputs) * head.continuous):
            if not counted[row, index]:
                continue
            distance, own_size, shown_size = SMALL_DISTANCE**2, 1e-6, 0.0
            for part in range(head.size):
                mean, action = outputs[row, head.output + part], actions[row, head.action + part]
                error = 0.0 if abs(action) == 1 and mean * action > 1 else mean - action
                sharpness = math.exp(-2 * outputs[row, head.output + part + offset])
                slopes[row, at + part] = error
                slopes[row, at + part + offset] = 1 - (error**2 + LEAST_SPREAD**2) * sharpness
                excess += 0.5 * ((mean - action) ** 2 - error**2) * sharpness
                distance += error**2
                own_size += min(mean**2, 1)
                shown_size += action**2
            gap = min(max((math.sqrt(own_size) - math.sqrt(shown_size)) / SMALL_SIZE_GAP, -1), 1)
            # A single number could not change its sign while its size was held.
            pull = size_weight * gap / math.sqrt(own_size) * (head.size > 1)
            for part in range(head.size):
                mean = outputs[row, head.output + part]
                slopes[row, at + part] /= math.sqrt(distance)
                slopes[row, at + part] += pull * mean * (abs(mean) < 1)
    return slopes, excess
