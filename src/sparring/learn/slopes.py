"""The slopes of a policy's losses with respect to its network's outputs, worked out by hand.

On a few thousand rows of a few numbers each, autograd spends its time on calls and not on arithmetic.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from sparring.nets.sampling import HALF_LOG_TAU, Heads, softmax


class Chosen(NamedTuple):
    """Rows of the `Experience` columns of the same names."""

    masks: np.ndarray
    actions: np.ndarray
    counted: np.ndarray
    log_probabilities: np.ndarray


class Odds(NamedTuple):
    """What some policy outputs say of some decisions."""

    outputs: np.ndarray
    shares: np.ndarray
    log_shares: np.ndarray
    log_ratios: np.ndarray
    """`[rows]`: the action's log-probability, over the heads that counted, less what it was played with."""


@njit(cache=True, nogil=True)
def gather(whole: Chosen, rows: np.ndarray) -> Chosen:
    masks, actions, counted, played = whole
    return Chosen(take(masks, rows), take(actions, rows), take(counted, rows), played[rows])


@njit(cache=True, nogil=True)
def take(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = np.empty((len(rows), table.shape[1]), table.dtype)
    for index in range(len(rows)):
        for column in range(table.shape[1]):
            taken[index, column] = table[np.uintp(rows[index]), column]
    return taken


@njit(cache=True, nogil=True, error_model="numpy")
def odds(heads: Heads, outputs: np.ndarray, chosen: Chosen) -> Odds:
    masks, actions, counted, played = chosen
    (shares, log_shares), log_ratios = softmax(heads.table, outputs, masks, 1.0), -played
    for index, head in enumerate(heads.table):
        for row in range(len(outputs)):
            if counted[row, index] and not head.continuous:
                column = head.output + int(actions[row, head.action])
                log_ratios[row] += log_shares[row, column] if masks[row, column] else 0
            for part in range(head.size if counted[row, index] and head.continuous else 0):
                log_spread = outputs[row, head.output + part + heads.spread_offset]
                distance = (actions[row, head.action + part] - outputs[row, head.output + part]) * math.exp(
                    -log_spread
                )
                log_ratios[row] -= 0.5 * distance**2 + log_spread + HALF_LOG_TAU
    return Odds(outputs, shares, log_shares, log_ratios)


@njit(cache=True, nogil=True, error_model="numpy")
def policy_slopes(
    heads: Heads,
    own: Odds,
    reference: Odds,
    chosen: Chosen,
    learned: np.ndarray,
    advantages: np.ndarray,
    entropy_weight: float,
    barrier_weight: float,
    kl_weight: float,
    power: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Of `−advantage × log π(action) − entropy_weight × entropy + kl_weight × KL(π ‖ reference)`.

    Rows that are not `learned`, and heads that did not count, have none. Also gives `[3, heads]`: how many
    rows counted, and the sums of their entropies and of their divergences.
    """
    outputs, shares, log_shares, _ = own
    (_, actions, counted, _), others, other_logs = chosen, reference.outputs, reference.log_shares
    slopes, sums = np.zeros(outputs.shape, np.float32), np.zeros((3, len(heads.table)))
    bonus, pull = np.float32(entropy_weight), np.float32(kl_weight)
    for index, head in enumerate(heads.table):
        first, last = np.uintp(head.output), np.uintp(head.output + head.size)
        for row in range(len(outputs)):
            if not (learned[row] and counted[row, index]):
                continue
            advantage, entropy, divergence = advantages[row], np.float32(0), np.float32(0)
            if head.continuous:
                for mean in range(head.output, head.output + head.size):
                    spread = mean + heads.spread_offset
                    sharpness, their_sharpness = (
                        math.exp(-outputs[row, spread]),
                        math.exp(-others[row, spread]),
                    )
                    distance = (
                        actions[row, head.action + mean - head.output] - outputs[row, mean]
                    ) * sharpness
                    gap, ratio = (
                        (outputs[row, mean] - others[row, mean]) * their_sharpness,
                        their_sharpness / sharpness,
                    )
                    entropy += np.float32(outputs[row, spread] + 0.5 + HALF_LOG_TAU)
                    divergence += np.float32(
                        0.5 * (ratio**2 + gap**2 - 1) + others[row, spread] - outputs[row, spread]
                    )
                    slopes[row, mean] = -advantage * distance * sharpness + pull * gap * their_sharpness
                    slopes[row, spread] = -advantage * (distance**2 - 1) - bonus + pull * (ratio**2 - 1)
            else:
                for column in range(first, last):
                    entropy -= shares[row, column] * log_shares[row, column]
                    divergence += shares[row, column] * (log_shares[row, column] - other_logs[row, column])
                legal, total, taken = 0, 0.0, head.output + int(actions[row, head.action])
                for column in range(first, last):
                    legal += chosen.masks[row, column]
                for column in range(first, last):
                    if not chosen.masks[row, column]:
                        continue
                    log_share = log_shares[row, column]
                    slope = (
                        shares[row, column]
                        * (
                            bonus * (log_share + entropy)
                            + pull * (log_share - other_logs[row, column] - divergence)
                        )
                        + barrier_weight * (shares[row, column] - 1 / legal)
                        - advantage * (column == taken)
                    )
                    if power:
                        slope *= math.exp(-power * max(log_share + np.float32(0.7), np.float32(-5)))
                    slopes[row, column] = slope
                    total += slope
                for column in range(first, last):
                    slopes[row, column] -= total * shares[row, column]
            sums[0, index] += 1
            sums[1, index] += entropy
            sums[2, index] += divergence
    return slopes, sums


@njit(cache=True)
def drift(log_ratios: np.ndarray, learned: np.ndarray) -> tuple[int, float]:
    """The learned rows, and the sum of their estimates of KL(as played ‖ now)."""
    count, total = 0, 0.0
    for row in range(len(learned)):
        if learned[row]:
            log_ratio = min(max(log_ratios[row], np.float32(-20)), np.float32(20))
            count, total = count + 1, total + max(math.exp(log_ratio) - 1 - log_ratio, 0)
    return count, total


@njit(cache=True, error_model="numpy")
def value_slopes(
    outputs: np.ndarray,
    targets: np.ndarray,
    learned: np.ndarray,
    units: np.ndarray,
    weight: float,
    slopes: np.ndarray,
) -> float:
    """Of `weight` times the mean, over terms, of the squared error in `units`. Gives the sum of those means.

    The values are the last columns of `outputs`, and their slopes go to the same columns of `slopes`.
    """
    terms, total = len(units), 0.0
    for term in range(terms):
        column, inverse = outputs.shape[1] - terms + term, 1 / units[term]
        for row in range(len(outputs)):
            error = (outputs[row, column] - targets[row, term]) * inverse if learned[row] else 0.0
            slopes[row, column] = error * (2 * weight * inverse / terms)
            total += error * error
    return total / terms
