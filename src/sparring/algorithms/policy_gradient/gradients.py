"""One thread's share of an update: from shards of experience to a gradient, by torch's autograd."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sparring.algorithms.optim.gradient_step import ROWS, GradientStep, Sums
from sparring.algorithms.policy_gradient.distribution import ActionDistribution
from sparring.algorithms.policy_gradient.loss import (
    DeviceCopies,
    LossWeights,
    Minibatch,
    Objective,
    PolicyOutputs,
    RolloutBatch,
    favour_rare_actions,
    total_loss,
)
from sparring.algorithms.policy_gradient.rollout_buffer import Packed, Rollout, Shard
from sparring.games.spec import Role
from sparring.nets.hardware import Placement, upload
from sparring.nets.network import Network

USES = "uses/"
"""Before a head's name: the sum that counts the rows in which the head counted."""


class GradientWorker:
    """Works out the gradient of the torch loss, on any device and for any network.

    Args:
        networks: The policy's, and then perhaps the critic's. The last one's values judge the actions.
        index: Which of the step's workers this is.
    """

    def __init__(
        self, role: Role, networks: Sequence[Network], step: GradientStep, index: int, placement: Placement
    ) -> None:
        self._role, self._networks, self._placement = role, networks, placement
        self._step, self._index = step, index
        self._batch: RolloutBatch | None = None

    def work(
        self, batch: RolloutBatch, shards: Sequence[Shard], objective: Objective, weights: LossWeights
    ) -> list[Sums]:
        """Leave in the step the gradient of the sum of all the rows' losses, and give each shard's sums."""
        if batch is not self._batch:
            self._batch, self._copies = batch, DeviceCopies(self._placement.device)
        found = [self._loss(Minibatch(batch, shard, self._copies), objective, weights) for shard in shards]
        if not found:
            self._step.gradient(self._index).zero_()
            return []
        loss = torch.stack([totals[0] for totals, _ in found]).sum()
        numbers = iter(self._step.backward(loss, self._index, [totals[1:] for totals, _ in found]))
        return [{name: next(numbers) for name in names} for _, names in found]

    def _loss(
        self, minibatch: Minibatch, objective: Objective, weights: LossWeights
    ) -> tuple[Tensor, list[str]]:
        """Give the sum of the loss and then those of the metrics, with the metrics' names."""
        (network, *critics), role = self._networks, self._role
        rollout, shard, take = minibatch.batch.rollout, minibatch.shard, minibatch.tensor
        sizes = None if shard.sizes is None else torch.from_numpy(shard.sizes)
        with self._placement.autocast():
            logits, values, _ = network(
                take(rollout.features).float(), self.first_memory(rollout, shard), sizes
            )
            all_values = [values, *(critic(take(rollout.full_views)).values for critic in critics)]
        masks, counted = take(rollout.masks), take(rollout.counted)
        policy, reference = ActionDistribution(role, logits, masks, counted), None
        if rollout.references.size:
            reference = ActionDistribution(role, take(rollout.references), masks, counted)
        if weights.rare_actions:
            logits.register_hook(lambda gradient: favour_rare_actions(gradient, policy, weights.rare_actions))

        log_ratios = policy.log_prob(take(rollout.actions)).sum(dim=1) - take(rollout.log_probabilities)
        outputs = PolicyOutputs(policy, log_ratios, all_values[-1])
        terms = objective.loss(minibatch, outputs)
        units, overshoot = minibatch.whole(weights.value_units), objective.overshoot_weight
        loss, metrics = total_loss(terms, outputs, all_values, reference, weights, units, overshoot)
        if minibatch.batch.row_weights is not None:
            loss = loss * take(minibatch.batch.row_weights)[:, 0]

        metrics |= {USES + name: counted[:, index] for index, name in enumerate(role.heads)}
        metrics[ROWS] = torch.ones_like(loss)
        table = torch.stack([loss, *(column.detach().float() for column in metrics.values())])
        totals = (table if terms.learned is None else table.where(terms.learned, 0)).sum(dim=1)
        return totals, list(metrics)

    def first_memory(self, rollout: Rollout, shard: Shard) -> Tensor | None:
        """Give the state that each sequence starts from: as stored, or as the present weights reach it."""
        if not rollout.states.size:
            return None
        assert shard.sizes is not None
        device = self._placement.device
        memory = upload(rollout.states[shard.rows[: shard.sizes[0]]], device)
        if earlier := shard.burn_in:
            stored = upload(rollout.states[earlier.rows[: earlier.sizes[0]]], device)
            assert shard.burnt_in is not None
            memory[upload(shard.burnt_in, device)] = self.memory_after(rollout, earlier, stored)
        return memory

    def memory_after(self, rollout: Rollout, sequences: Packed, memory: Tensor) -> Tensor:
        features = upload(rollout.features.take(sequences.rows, axis=0), self._placement.device).float()
        with torch.no_grad(), self._placement.autocast():
            return self._networks[0](features, memory, torch.from_numpy(sequences.sizes)).memory
