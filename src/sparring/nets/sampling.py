"""Draw actions from a network's policy outputs, in one compiled call."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from sparring.games.kit import scramble
from sparring.games.spec import Role

_HEAD = np.dtype(
    [(name, np.int64) for name in ("continuous", "size", "output", "action", "parent")], align=True
)
_NO_PARENT = -1
_scramble = njit(cache=True, nogil=True)(scramble)


class Drawn(NamedTuple):
    actions: np.ndarray
    """`[rows, action_width]`. Continuous ones are not yet clipped."""
    log_probabilities: np.ndarray
    """`[rows]`, over the heads that count."""
    counted: np.ndarray
    """`[rows, heads]`: false for a head whose condition does not hold."""
    shares: np.ndarray
    """`[rows, mask_width]`: the probability of each choice."""


class Sampler:
    def __init__(self, role: Role) -> None:
        names = list(role.heads)
        self._role, self._heads = role, np.zeros(len(names), _HEAD)
        self._enabling = np.zeros((len(names), max(head.size for head in role.heads.values())), np.bool_)
        for index, (name, head) in enumerate(role.heads.items()):
            parent = names.index(head.when[0]) if head.when else _NO_PARENT
            starts = role.policy_columns[name].start, role.action_columns[name].start
            self._heads[index] = head.kind == "continuous", head.size, *starts, parent
            if head.when:
                self._enabling[index] = np.isin(np.arange(self._enabling.shape[1]), head.when[1])

    def draw(self, outputs: np.ndarray, masks: np.ndarray, seeds: np.ndarray, temperature: float) -> Drawn:
        """At temperature 0 the action is the likeliest, and the probabilities are those of temperature 1."""
        rows, role = len(outputs), self._role
        drawn = Drawn(
            np.empty((rows, role.action_width), np.float32),
            np.empty(rows, np.float32),
            np.empty((rows, len(role.heads)), np.bool_),
            np.empty((rows, role.mask_width), np.float32),
        )
        masks, heads = np.ascontiguousarray(masks), (self._heads, self._enabling, role.continuous_width)
        _draw(outputs, masks, seeds, float(temperature), *heads, *drawn)
        return drawn


@njit(cache=True, nogil=True, error_model="numpy")
def _draw(
    outputs: np.ndarray,
    masks: np.ndarray,
    seeds: np.ndarray,
    temperature: float,
    heads: np.ndarray,
    enabling: np.ndarray,
    spread_offset: int,
    actions: np.ndarray,
    log_probabilities: np.ndarray,
    counted: np.ndarray,
    shares: np.ndarray,
) -> None:
    by_head = np.empty(len(heads))
    sharpness = np.float32(1 / temperature if temperature else 1)
    for row in range(len(outputs)):
        dice = seeds[row]
        for index in range(len(heads)):
            head = heads[index]
            first, last = head.output, head.output + head.size
            if head.continuous:
                by_head[index] = 0
                for column in range(first, last):
                    dice, noise = _normal(dice)
                    log_spread, noise = outputs[row, column + spread_offset], noise * temperature
                    actions[row, head.action + column - first] = (
                        outputs[row, column] + math.exp(log_spread) * noise
                    )
                    by_head[index] -= 0.5 * noise * noise + log_spread + 0.5 * math.log(2 * math.pi)
                continue
            best, top = first, np.float32(-np.inf)
            for column in range(first, last):
                if masks[row, column] and outputs[row, column] > top:
                    best, top = column, outputs[row, column]
            if top == -np.inf:  # A head that does not count may have no legal choice.
                shares[row, first:last], actions[row, head.action], by_head[index] = (
                    0,
                    0,
                    -math.log(head.size),
                )
                continue
            total = np.float32(0)
            for column in range(first, last):
                weight = math.exp((outputs[row, column] - top) * sharpness) if masks[row, column] else 0
                shares[row, column] = weight
                total += shares[row, column]
            dice, point = _uniform(dice)
            chosen = best
            for column in range(first, last):
                shares[row, column] /= total
                if temperature and 0 <= point < shares[row, column]:
                    chosen = column
                point -= shares[row, column]
            actions[row, head.action] = chosen - first
            by_head[index] = (outputs[row, chosen] - top) * sharpness - math.log(total)
        log_probabilities[row] = 0
        for index in range(len(heads)):
            counts, link = True, index
            for _ in range(len(heads)):  # A head's condition may be on a head that has one too.
                parent = heads[link].parent
                if parent == _NO_PARENT:
                    break
                counts &= enabling[link, int(actions[row, heads[parent].action])]
                link = parent
            counted[row, index] = counts
            if counts:
                log_probabilities[row] += by_head[index]


@njit(cache=True, nogil=True)
def _uniform(dice: np.uint64) -> tuple[np.uint64, float]:
    dice += np.uint64(0x9E3779B97F4A7C15)
    return dice, float(_scramble(dice) >> np.uint64(11)) * 2.0**-53


@njit(cache=True, nogil=True)
def _normal(dice: np.uint64) -> tuple[np.uint64, float]:
    dice, radius = _uniform(dice)
    dice, angle = _uniform(dice)
    return dice, math.sqrt(-2 * math.log(1 - radius)) * math.cos(2 * math.pi * angle)
