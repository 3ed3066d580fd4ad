"""The gradients of `loss.py` with respect to the network's outputs, as compiled code."""

import math

import numpy as np

from sparring.algorithms.alphazero.loss import ILLEGAL
from sparring.games.jit import njit

LOSSES = ("policy_loss", "value_loss", "entropy", "target_loss", "auxiliary_loss")


@njit(cache=True, nogil=True, error_model="numpy")
def loss_gradients(
    outputs: np.ndarray,
    policies: np.ndarray,
    values: np.ndarray,
    widths: tuple[int, int, int, int, int],
    value_weight: float,
    target_weight: float,
    auxiliary_weight: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the gradients of the rows' summed loss, and the sums of `LOSSES`.

    `values` is `[rows, outcomes]`. Illegal moves get no probability and no gradient. Nor does a
    distribution whose target is all zeros.
    """
    gradients, sums = np.zeros_like(outputs), np.zeros(len(LOSSES))
    moves, cells_end, end = widths[0], widths[0] + widths[1], policies.shape[1]
    numbers_end, replies_end = cells_end + widths[2], end - widths[4]
    # As literals, these would each compile a variant of the function that they are passed to.
    zero, teams = np.int64(0), values.shape[1]
    for row in range(len(outputs)):
        logits, targets, row_gradients = outputs[row], policies[row], gradients[row]
        squares = 0.0
        for team in range(teams):
            error = logits[moves + team] - values[row, team]
            row_gradients[moves + team] = 2 * value_weight * error / teams
            squares += error * error / teams
        loss, entropy = _cross_entropy(logits, targets, row_gradients, zero, moves, zero, 1.0)
        columns = logits, targets, row_gradients
        final = _mean_binary_loss(*columns, moves, cells_end, teams, target_weight)
        final += _mean_binary_loss(*columns, cells_end, numbers_end, teams, target_weight)
        reply, _ = _cross_entropy(*columns, numbers_end, replies_end, teams, auxiliary_weight)
        left, _ = _cross_entropy(*columns, replies_end, end, teams, auxiliary_weight)
        for index, amount in enumerate((loss, squares, entropy, final, reply + left)):
            sums[index] += amount
    return gradients, sums


@njit(cache=True, nogil=True, error_model="numpy")
def _cross_entropy(
    logits: np.ndarray,
    targets: np.ndarray,
    gradients: np.ndarray,
    start: int,
    end: int,
    shift: int,
    weight: float,
) -> tuple[float, float]:
    """Write the gradients for the targets' columns from `start` to `end`, and give the loss and the entropy.

    The logits' columns are `shift` further on.
    """
    highest, total, mass, loss, entropy = np.float32(-1e30), np.float32(0), np.float32(0), 0.0, 0.0
    for column in range(start, end):
        if targets[column] != ILLEGAL:
            highest = max(highest, logits[column + shift])
            mass += targets[column]
    for column in range(start, end):
        if targets[column] != ILLEGAL:
            # Smaller probabilities would give subnormal gradients, which are very slow.
            gradients[column + shift] = math.exp(max(logits[column + shift] - highest, np.float32(-30)))
            total += gradients[column + shift]
    log_total = highest + math.log(total)
    for column in range(start, end):
        if targets[column] != ILLEGAL:
            probability, surprise = gradients[column + shift] / total, log_total - logits[column + shift]
            gradients[column + shift] = weight * (mass * probability - targets[column])
            loss += targets[column] * surprise
            entropy += probability * surprise
    return loss, entropy


@njit(cache=True, nogil=True, error_model="numpy")
def _mean_binary_loss(
    logits: np.ndarray,
    targets: np.ndarray,
    gradients: np.ndarray,
    start: int,
    end: int,
    shift: int,
    weight: float,
) -> float:
    """Do as `_cross_entropy` does, where each column is a probability of its own."""
    share, loss = 1 / max(end - start, 1), 0.0
    for column in range(start, end):
        if targets[column] != ILLEGAL:
            logit, target = logits[column + shift], targets[column]
            odds = math.exp(max(-abs(logit), np.float32(-30)))
            probability = (odds if logit < 0 else np.float32(1)) / (np.float32(1) + odds)
            gradients[column + shift] = weight * share * (probability - target)
            loss += max(logit, np.float32(0)) - logit * target + math.log(np.float32(1) + odds)
    return loss * share
