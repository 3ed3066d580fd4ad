"""The CPU's fast path: the gradients of `loss.py` and `ppo.py`, worked out by compiled code.

On a few thousand rows of a few numbers each, autograd spends its time on calls and not on arithmetic.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.optim.gradient_step import ROWS, GradientStep, Sums
from sparring.algorithms.policy_gradient.gradients import USES, GradientWorker
from sparring.algorithms.policy_gradient.loss import (
    FREE_MEAN,
    LOG_2,
    LOG_MOST_BOOST,
    MOST_LOG_RATIO,
    OVERSHOOT_WEIGHT,
    KernelTerms,
    LossWeights,
    Minibatch,
    Objective,
    RolloutBatch,
)
from sparring.algorithms.policy_gradient.normalisation import ReturnScales
from sparring.algorithms.policy_gradient.rollout_buffer import Packed, Rollout, Shard
from sparring.games.jit import njit
from sparring.games.spec import Role
from sparring.nets.engines import best_pass
from sparring.nets.hardware import Placement
from sparring.nets.network import Network
from sparring.nets.recurrent_pass import RecurrentPass
from sparring.nets.sampling import HALF_LOG_TAU, Heads, softmax

_LOG_2, _LOG_MOST_BOOST = np.float32(LOG_2), np.float32(LOG_MOST_BOOST)
_MOST_LOG_RATIO = np.float32(MOST_LOG_RATIO)
_Weights = tuple[np.float32, np.float32]


class KernelWorker(GradientWorker):
    """Works out the same gradient on a CPU by compiled kernels, which spare autograd's many small calls."""

    def __init__(
        self, role: Role, networks: Sequence[Network], step: GradientStep, index: int, placement: Placement
    ) -> None:
        super().__init__(role, networks, step, index, placement)
        self._heads, gradient = Heads.of(role), step.gradient(index)
        self._passes = [best_pass(network, step.weights, gradient, placement) for network in networks]

    def work(
        self, batch: RolloutBatch, shards: Sequence[Shard], objective: Objective, weights: LossWeights
    ) -> list[Sums]:
        for network_pass in self._passes:
            network_pass.begin()
        with np.errstate(all="ignore"):  # The gradient step refuses what is not finite.
            sums = [self._add(Minibatch(batch, shard), objective, weights) for shard in shards]
        for network_pass in self._passes:
            network_pass.finish()
        return sums

    def memory_after(self, rollout: Rollout, sequences: Packed, memory: Tensor) -> Tensor:
        if not isinstance(policy_pass := self._passes[0], RecurrentPass):
            return super().memory_after(rollout, sequences, memory)
        policy_pass.forward(rollout.features, sequences.rows, memory, sequences.sizes)
        return torch.from_numpy(policy_pass.memory)

    def _add(self, minibatch: Minibatch, objective: Objective, weights: LossWeights) -> Sums:
        (policy_pass, *critics), heads = self._passes, self._heads
        batch, shard, _ = minibatch
        rollout, rows = batch.rollout, shard.rows
        memory = self.first_memory(rollout, shard) if rollout.states.size else None
        outputs = [policy_pass.forward(rollout.features, rows, memory, shard.sizes)]
        outputs += [critic.forward(rollout.full_views, rows) for critic in critics]
        chosen = gather(Chosen.of(rollout), rows)
        policy = reference = distribution(heads, outputs[0], chosen)
        if rollout.references.size:
            reference = distribution(heads, take(rollout.references, rows), chosen)

        values = outputs[-1][:, -len(weights.value_units) :]
        assert objective.kernel
        terms = objective.kernel(minibatch, outputs[0], policy.log_ratios, values)
        learned, sums = terms.learned, terms.sums
        gradients, by_head = policy_gradients(
            heads, policy, reference, chosen, learned, terms.advantages, weights.entropy, weights.kl
        )
        if terms.continuous is not None:
            gradients[:, chosen.masks.shape[1] :][:, : terms.continuous.shape[1]] = terms.continuous
        if weights.barrier or weights.rare_actions:
            favour_rare_actions(
                heads, policy, chosen, learned, weights.barrier, weights.rare_actions, gradients
            )

        sums["value_loss"] = 0
        for network_pass, pass_outputs in zip(self._passes, outputs, strict=True):
            gradients = gradients if network_pass is policy_pass else np.zeros_like(pass_outputs)
            sums["value_loss"] += value_gradients(
                pass_outputs, terms.value_targets, learned, weights.value_units, weights.value, gradients
            )
            is_even = batch.row_weights is None
            network_pass.backward(gradients if is_even else gradients * take(batch.row_weights, rows))

        uses, entropies, divergences = by_head.tolist()
        for name, used, entropy in zip(self._role.heads, uses, entropies, strict=True):
            sums[USES + name], sums[f"entropy/{name}"] = used, entropy
        if reference is not policy:
            sums["reference_kl"] = sum(divergences)
        sums[ROWS], sums["kl"] = approximate_kl(policy.log_ratios, learned)
        return sums | {"entropy": sum(entropies)}


def ppo_terms(
    scales: ReturnScales,
    clip: float,
    minibatch: Minibatch,
    outputs: np.ndarray,
    log_ratios: np.ndarray,
    values: np.ndarray,
) -> KernelTerms:
    """This is the `Kernel` of PPO's `ClippedSurrogate`, once it is given the first two arguments."""
    batch, standard = minibatch.batch, (scales.reward_weights, scales.advantage_mean, scales.advantage_std)
    learned, advantages, returns, loss, clipped = clipped_surrogate(
        minibatch.shard.rows, log_ratios, batch.advantages, batch.rollout.values, *standard, clip
    )
    return KernelTerms(learned, advantages, returns, {"policy_loss": loss, "clip_fraction": clipped})


class Chosen(NamedTuple):
    """Some decisions, as the `Rollout` columns of the same names."""

    masks: np.ndarray
    actions: np.ndarray
    counted: np.ndarray
    log_probabilities: np.ndarray

    @staticmethod
    def of(rollout: Rollout) -> "Chosen":
        return Chosen(rollout.masks, rollout.actions, rollout.counted, rollout.log_probabilities)


class Distribution(NamedTuple):
    """What a policy's outputs say of some decisions. Probabilities are laid out as the masks are."""

    outputs: np.ndarray
    probabilities: np.ndarray
    log_probabilities: np.ndarray
    log_ratios: np.ndarray
    """`[rows]`: the action's log-probability, over the heads that counted, less what it was played with."""


@njit(cache=True, nogil=True)
def gather(columns: Chosen, rows: np.ndarray) -> Chosen:
    masks, actions, counted = (
        take(columns.masks, rows),
        take(columns.actions, rows),
        take(columns.counted, rows),
    )
    return Chosen(masks, actions, counted, columns.log_probabilities[rows])


@njit(cache=True, nogil=True)
def take(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = np.empty((len(rows), table.shape[1]), table.dtype)
    for index in range(len(rows)):
        for column in range(table.shape[1]):
            taken[index, column] = table[np.uintp(rows[index]), column]
    return taken


@njit(cache=True, nogil=True, error_model="numpy")
def distribution(heads: Heads, outputs: np.ndarray, chosen: Chosen) -> Distribution:
    masks, actions, counted, played = chosen.masks, chosen.actions, chosen.counted, chosen.log_probabilities
    (probabilities, log_probabilities), log_ratios = softmax(heads.table, outputs, masks, 1.0), -played
    for index, head in enumerate(heads.table):
        for row in range(len(outputs)):
            if counted[row, index] and not head.continuous:
                column = head.output + int(actions[row, head.action])
                log_ratios[row] += log_probabilities[row, column] if masks[row, column] else 0
            for part in range(head.size if counted[row, index] and head.continuous else 0):
                log_std = outputs[row, head.output + part + heads.log_std_offset]
                distance = (actions[row, head.action + part] - outputs[row, head.output + part]) * math.exp(
                    -log_std
                )
                log_ratios[row] -= 0.5 * distance**2 + log_std + HALF_LOG_TAU
    return Distribution(outputs, probabilities, log_probabilities, log_ratios)


@njit(cache=True, nogil=True, error_model="numpy")
def policy_gradients(
    heads: Heads,
    policy: Distribution,
    reference: Distribution,
    chosen: Chosen,
    learned: np.ndarray,
    advantages: np.ndarray,
    entropy_weight: float,
    kl_weight: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the gradients of `−advantage × log π(action) − entropy_weight × entropy + kl_weight × KL`.

    A continuous mean also pays for going beyond `FREE_MEAN`. Rows that are not `learned`, and heads that did
    not count, get no gradient. The second result is `[3, heads]`: how many rows counted, and the sums of
    their entropies and of their divergences from the reference.
    """
    gradients, sums = np.zeros(policy.outputs.shape, np.float32), np.zeros((3, len(heads.table)))
    weights = np.float32(entropy_weight), np.float32(kl_weight)
    for index, head in enumerate(heads.table):
        rows = np.flatnonzero(learned & chosen.counted[:, index])
        if head.continuous:
            found = _gaussian(
                head,
                heads.log_std_offset,
                rows,
                policy.outputs,
                reference.outputs,
                chosen.actions,
                advantages,
                weights,
                gradients,
            )
        else:
            found = _choice(
                head, rows, policy, reference.log_probabilities, chosen, advantages, weights, gradients
            )
        sums[0, index], sums[1, index], sums[2, index] = len(rows), found[0], found[1]
    return gradients, sums


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _choice(
    head: Any,
    rows: np.ndarray,
    policy: Distribution,
    other_logs: np.ndarray,
    chosen: Chosen,
    advantages: np.ndarray,
    weights: _Weights,
    gradients: np.ndarray,
) -> tuple[float, float]:
    probabilities, logs, (entropy_weight, kl_weight) = policy.probabilities, policy.log_probabilities, weights
    first, last, entropies, divergences = np.uintp(head.output), np.uintp(head.output + head.size), 0.0, 0.0
    for place in range(len(rows)):
        row, entropy, divergence = np.uintp(rows[place]), np.float32(0), np.float32(0)
        for column in range(first, last):
            entropy -= probabilities[row, column] * logs[row, column]
            divergence += probabilities[row, column] * (logs[row, column] - other_logs[row, column])
        level = advantages[row] + entropy_weight * entropy - kl_weight * divergence
        for column in range(first, last):
            gap = logs[row, column] - other_logs[row, column]
            gradients[row, column] = probabilities[row, column] * (
                level + entropy_weight * logs[row, column] + kl_weight * gap
            )
        taken = first + np.uintp(chosen.actions[row, head.action])
        gradients[row, taken] -= advantages[row] * chosen.masks[row, taken]
        entropies, divergences = entropies + float(entropy), divergences + float(divergence)
    return entropies, divergences


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _gaussian(
    head: Any,
    offset: int,
    rows: np.ndarray,
    policy: np.ndarray,
    other: np.ndarray,
    actions: np.ndarray,
    advantages: np.ndarray,
    weights: _Weights,
    gradients: np.ndarray,
) -> tuple[float, float]:
    (entropy_weight, kl_weight), entropy, divergence = weights, 0.0, 0.0
    for row in rows:
        for part in range(head.size):
            mean, log_std = head.output + part, head.output + part + offset
            inverse_std, other_inverse_std = math.exp(-policy[row, log_std]), math.exp(-other[row, log_std])
            distance = (actions[row, head.action + part] - policy[row, mean]) * inverse_std
            gap, ratio = (
                (policy[row, mean] - other[row, mean]) * other_inverse_std,
                other_inverse_std / inverse_std,
            )
            entropy += policy[row, log_std] + 0.5 + HALF_LOG_TAU
            divergence += 0.5 * (ratio**2 + gap**2 - 1) + other[row, log_std] - policy[row, log_std]
            gradients[row, mean] = (
                -advantages[row] * distance * inverse_std + kl_weight * gap * other_inverse_std
            )
            overshoot = policy[row, mean] - min(max(policy[row, mean], -FREE_MEAN), FREE_MEAN)
            gradients[row, mean] += OVERSHOOT_WEIGHT * overshoot
            gradients[row, log_std] = (
                -advantages[row] * (distance**2 - 1) - entropy_weight + kl_weight * (ratio**2 - 1)
            )
    return entropy, divergence


@njit(cache=True, nogil=True, error_model="numpy")
def favour_rare_actions(
    heads: Heads,
    policy: Distribution,
    chosen: Chosen,
    learned: np.ndarray,
    barrier_weight: float,
    power: float,
    gradients: np.ndarray,
) -> None:
    """Add the barrier's gradients, and then apply `loss.favour_rare_actions`, both in place."""
    for index, head in enumerate(heads.table):
        columns = range(np.uintp(head.output), np.uintp(head.output + head.size * (1 - head.continuous)))
        for row in np.flatnonzero(learned & chosen.counted[:, index]):
            legal, total = 0, 0.0
            for column in columns:
                legal += chosen.masks[row, column]
            for column in columns:
                if chosen.masks[row, column]:
                    boost = math.exp(
                        np.float32(-power)
                        * max(policy.log_probabilities[row, column] + _LOG_2, -_LOG_MOST_BOOST)
                    )
                    gradients[row, column] += barrier_weight * (policy.probabilities[row, column] - 1 / legal)
                    gradients[row, column] *= boost
                    total += gradients[row, column]
            for column in columns:
                gradients[row, column] -= total * policy.probabilities[row, column]


@njit(cache=True)
def approximate_kl(log_ratios: np.ndarray, learned: np.ndarray) -> tuple[int, float]:
    """Count the learned rows, and sum their estimates of KL(as played ‖ now)."""
    count, total = 0, 0.0
    for row in range(len(learned)):
        if learned[row]:
            log_ratio = min(max(log_ratios[row], -_MOST_LOG_RATIO), _MOST_LOG_RATIO)
            count, total = count + 1, total + max(math.exp(log_ratio) - 1 - float(log_ratio), 0)
    return count, total


@njit(cache=True, error_model="numpy")
def value_gradients(
    outputs: np.ndarray,
    targets: np.ndarray,
    learned: np.ndarray,
    units: np.ndarray,
    weight: float,
    gradients: np.ndarray,
) -> float:
    """Write the gradients of the weighted value loss, and give the sum of the rows' unweighted losses.

    The values are the last columns of `outputs`, and their gradients go to the same columns of `gradients`.
    """
    terms, total = len(units), 0.0
    for term in range(terms):
        column, inverse = outputs.shape[1] - terms + term, 1 / units[term]
        for row in range(len(outputs)):
            error = (outputs[row, column] - targets[row, term]) * inverse if learned[row] else 0.0
            gradients[row, column] = error * (2 * weight * inverse / terms)
            total += error * error
    return total / terms


@njit(cache=True, nogil=True, error_model="numpy")
def clipped_surrogate(
    rows: np.ndarray,
    log_ratios: np.ndarray,
    advantages: np.ndarray,
    values: np.ndarray,
    reward_weights: np.ndarray,
    mean: float,
    std: float,
    clip: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:
    """Give the arrays of PPO's `KernelTerms`, the sum of its losses, and how many ratios were clipped."""
    gradients, targets = (
        np.empty(len(rows), np.float32),
        np.empty((len(rows), len(reward_weights)), np.float32),
    )
    loss, outside = 0.0, 0
    for index, row in enumerate(rows):
        advantage = -mean
        for term, weight in enumerate(reward_weights):
            advantage += weight * advantages[row, term]
            targets[index, term] = values[row, term] + advantages[row, term]
        advantage /= std
        ratio = math.exp(log_ratios[index])
        unclipped, clipped = ratio * advantage, min(max(ratio, 1 - clip), 1 + clip) * advantage
        loss -= min(unclipped, clipped)
        outside += abs(ratio - 1) > clip
        # Where the clipped term is the smaller, it is flat. The other is its own derivative in log π.
        gradients[index] = 0 if clipped < unclipped else unclipped
    return np.ones(len(rows), np.bool_), gradients, targets, loss, outside
