"""Draw actions from a network's policy outputs, in one compiled call."""

import math
from typing import NamedTuple

import numpy as np

from sparring.games.jit import njit
from sparring.games.kit import scramble
from sparring.games.spec import Role

_HEAD = np.dtype(
    [(name, np.int64) for name in ("continuous", "size", "output", "action", "parent")], align=True
)
_NO_PARENT = -1
# This is the log probability of an illegal choice. Unlike −∞, it can be multiplied by a probability of 0.
NEVER = np.float32(-1e9)
HALF_LOG_TAU = 0.5 * math.log(math.tau)
_scramble = njit(cache=True, nogil=True)(scramble)


class SampledActions(NamedTuple):
    actions: np.ndarray
    """`[rows, action_width]`. Continuous actions are not yet clipped."""
    log_probabilities: np.ndarray
    """`[rows]`: the sum over the heads that count."""
    counted: np.ndarray
    """`[rows, heads]`: false for a head whose condition does not hold."""
    probabilities: np.ndarray
    """`[rows, mask_width]`: the probability of each choice."""


class Heads(NamedTuple):
    """A role's action heads, as arrays that compiled code can read."""

    table: np.ndarray
    enabling: np.ndarray
    """`[heads, choices]`: for each head, the choices of its parent head that make it count."""
    log_std_offset: int
    """The number of columns from a mean to its log standard deviation."""
    action_width: int

    @staticmethod
    def of(role: Role) -> "Heads":
        names = list(role.heads)
        table = np.zeros(len(names), _HEAD)
        enabling = np.zeros((len(names), max(head.size for head in role.heads.values())), np.bool_)
        for index, (name, head) in enumerate(role.heads.items()):
            parent = names.index(head.when[0]) if head.when else _NO_PARENT
            starts = role.policy_columns[name].start, role.action_columns[name].start
            table[index] = head.kind == "continuous", head.size, *starts, parent
            if head.when:
                enabling[index] = np.isin(np.arange(enabling.shape[1]), head.when[1])
        return Heads(table, enabling, role.continuous_width, role.action_width)


@njit(cache=True, nogil=True, error_model="numpy")
def softmax(
    table: np.ndarray, outputs: np.ndarray, masks: np.ndarray, sharpness: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability of each choice and its logarithm, laid out as `masks` is.

    The logits are multiplied by `sharpness`, the inverse temperature. Illegal choices get 0 and `NEVER`.
    """
    probabilities, log_probs = np.empty(masks.shape, np.float32), np.full(masks.shape, NEVER)
    maxima, totals, sharp = (
        np.empty(len(masks), np.float32),
        np.empty(len(masks), np.float32),
        np.float32(sharpness),
    )
    # The inner loops run over rows, because a loop over a few choices is too short to vectorise.
    for head in table:
        columns = range(np.uintp(head.output), np.uintp(head.output + head.size * (1 - head.continuous)))
        maxima[:] = -np.inf
        for column in columns:
            for row in range(len(masks)):
                maxima[row] = max(
                    maxima[row], outputs[row, column] if masks[row, column] else np.float32(-np.inf)
                )
        for column in columns:
            for row in range(len(masks)):
                log_probs[row, column] = (
                    (outputs[row, column] - maxima[row]) * sharp if masks[row, column] else NEVER
                )
    _exponentiate(log_probs.ravel(), probabilities.ravel())
    for head in table:
        columns = range(np.uintp(head.output), np.uintp(head.output + head.size * (1 - head.continuous)))
        totals[:] = 0
        for column in columns:
            for row in range(len(masks)):
                totals[row] += probabilities[row, column]
        for row in range(len(masks)):
            total = max(totals[row], np.float32(1))  # A head that does not count may have no legal choice.
            maxima[row], totals[row] = math.log(total), np.float32(1) / total
        for column in columns:
            for row in range(len(masks)):
                probabilities[row, column] *= totals[row]
                log_probs[row, column] -= maxima[row]
    return probabilities, log_probs


@njit(cache=True, nogil=True, fastmath={"contract"})
def _exponentiate(powers: np.ndarray, out: np.ndarray) -> None:
    """Compute exp of powers up to 0 in a form that vectorises, unlike `math.exp`. Tiny results become 0."""
    single = np.float32
    for index in range(len(powers)):
        binary = max(powers[index], single(-80)) * single(1 / math.log(2))
        whole = np.floor(binary + single(0.5))
        rest, series = (binary - whole) * single(math.log(2)), single(1)
        for order in range(6, 0, -1):
            series = single(1) + series * rest * single(1 / order)
        result = series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
        out[index] = single(0) if powers[index] < single(-40) else result


@njit(cache=True, nogil=True, error_model="numpy")
def sample_actions(
    heads: Heads, outputs: np.ndarray, masks: np.ndarray, seeds: np.ndarray, temperature: float
) -> SampledActions:
    """Draw an action for each row. `masks` is as wide as the role's own mask.

    At temperature 0 this picks the likeliest action, and reports the probabilities of temperature 1.
    """
    table, rows = heads.table, len(outputs)
    probabilities, log_probs = softmax(table, outputs, masks, 1 / temperature if temperature else 1.0)
    actions, by_head = (
        np.zeros((rows, heads.action_width), np.float32),
        np.zeros((len(table), rows), np.float32),
    )
    state = seeds.copy()
    for index, head in enumerate(table):
        first, last = np.uintp(head.output), np.uintp(head.output + head.size)
        for row in range(rows):
            if head.continuous:
                for part in range(head.size):
                    state[row], noise = _normal(state[row])
                    log_std, noise = (
                        outputs[row, head.output + part + heads.log_std_offset],
                        noise * temperature,
                    )
                    actions[row, head.action + part] = (
                        outputs[row, head.output + part] + math.exp(log_std) * noise
                    )
                    by_head[index, row] -= 0.5 * noise * noise + log_std + HALF_LOG_TAU
                continue
            state[row], point = _uniform(state[row])
            chosen = first
            for column in range(first, last):
                probability = probabilities[row, column]
                better = (
                    (point >= 0) & (probability > 0)
                    if temperature
                    else probability > probabilities[row, chosen]
                )
                chosen, point = np.uintp(column) if better else chosen, point - probability
            actions[row, head.action], by_head[index, row] = (
                chosen - first,
                log_probs[row, chosen] if probabilities[row, chosen] else 0,
            )
    counted, log_probabilities = np.ones((rows, len(table)), np.bool_), np.zeros(rows, np.float32)
    for index in range(len(table)):
        link = index
        for _ in range(len(table)):  # A head's parent may have a parent too.
            if table[link].parent == _NO_PARENT:
                break
            for row in range(rows):
                counted[row, index] &= heads.enabling[
                    link, int(actions[row, table[table[link].parent].action])
                ]
            link = table[link].parent
        for row in range(rows):
            log_probabilities[row] += by_head[index, row] * counted[row, index]
    return SampledActions(actions, log_probabilities, counted, probabilities)


@njit(cache=True)
def draw_actions(
    table: np.ndarray,
    enabling: np.ndarray,
    log_std_offset: int,
    action_width: int,
    outputs: np.ndarray,
    masks: np.ndarray,
    seed: int,
    temperature: float,
) -> np.ndarray:
    """Give only the actions of `sample_actions`. Named tuples are slow to pass in and out of Python."""
    seeds = np.empty(len(outputs), np.uint64)
    for row in range(len(seeds)):
        seeds[row] = _scramble(np.uint64(seed + row))
    heads = Heads(table, enabling, log_std_offset, action_width)
    return sample_actions(heads, outputs, masks, seeds, temperature).actions


@njit(cache=True)
def decision_seeds(games: np.ndarray, steps: np.ndarray, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """Derive a seed for each row from its game's seed, its step and its seat."""
    seeds = np.empty(len(slots), np.uint64)
    for row, slot in enumerate(slots):
        seeds[row] = _scramble(~games[slot]) ^ _scramble(np.uint64(steps[slot] << 8 | seats[row]))
    return seeds


@njit(cache=True, nogil=True)
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    state += np.uint64(0x9E3779B97F4A7C15)
    return state, float(_scramble(state) >> np.uint64(11)) * 2.0**-53


@njit(cache=True, nogil=True)
def _normal(state: np.uint64) -> tuple[np.uint64, float]:
    state, radius = _uniform(state)
    state, angle = _uniform(state)
    return state, math.sqrt(-2 * math.log(1 - radius)) * math.cos(2 * math.pi * angle)
