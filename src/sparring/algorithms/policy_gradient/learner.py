"""Learn from rollouts, with a `RoleLearner` for each of a game's roles.

`PolicyLearner` is the one that PPO, V-trace and behaviour cloning share.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.interface import (
    POLICY,
    LearnerContext,
    LearnerState,
    Scalars,
    Schedule,
    Stop,
    Update,
)
from sparring.algorithms.optim.gradient_step import GradientStep, Sums
from sparring.algorithms.optim.process_group import ALONE, ParallelMap, ProcessGroup, serial_map
from sparring.algorithms.policy_gradient.actor import UPDATES, role_prefix
from sparring.algorithms.policy_gradient.averaging import WeightAverage
from sparring.algorithms.policy_gradient.equivariance import TiedWeights
from sparring.algorithms.policy_gradient.gradients import USES, GradientWorker
from sparring.algorithms.policy_gradient.loss import LossWeights, Objective, RolloutBatch
from sparring.algorithms.policy_gradient.loss_kernels import KernelWorker
from sparring.algorithms.policy_gradient.normalisation import ReturnScales
from sparring.algorithms.policy_gradient.returns import by_advantage, by_rarity, gae, moments
from sparring.algorithms.policy_gradient.rollout_buffer import (
    Rollout,
    Shard,
    deal_rows,
    deal_sequences,
    joined,
)
from sparring.algorithms.policy_gradient.settings import PolicyLearnSettings
from sparring.algorithms.settings import SURVIVOR
from sparring.algorithms.shaping import shaping_left, term_factors
from sparring.errors import InputError
from sparring.games.keys import row_keys
from sparring.games.spec import OUTCOME_TERM, Role, Spec
from sparring.nets.engines import can_fuse, fused_rows, suits_threads
from sparring.nets.hardware import Placement
from sparring.nets.network import SHAPE_CHANGED, Network, Networks, named_weights

# Larger shards would push their own activations out of a core's cache.
MOST_FUSED_ROWS = 1100
RATE_GAIN, MOST_KL_EXCESS, LEAST_RATE_SHARE = 0.01, 4, 0.01

MakeObjective = Callable[[PolicyLearnSettings, ReturnScales], Objective]


class RoleLearner(ABC):
    """Trains the network of one role."""

    network: Network
    fade = np.ones(1, np.float32)
    """The factor of each of the game's reward terms in this round, or one for all, as shaping fades out."""

    @property
    @abstractmethod
    def updates(self) -> int: ...

    @property
    def saved_network(self) -> Network:
        """The network to save as the agent, such as an average of past weights."""
        return self.network

    @property
    def scalars(self) -> dict[str, float]:
        """The numbers that the actors get with the weights."""
        return {UPDATES: self.updates}

    @abstractmethod
    def learn(
        self, rollouts: Sequence[Rollout], progress: float, generator: np.random.Generator
    ) -> Iterator[dict[str, float] | None]:
        """Learn from one round, and yield what each `GradientStep` gives. The caller may stop at any yield.

        `progress` is the share of the budget that was used before the round.
        """

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """Give the live tensors that make up its state."""

    def state(self) -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in self.tensors().items()}

    def restore(self, stored: Mapping[str, np.ndarray]) -> None:
        with torch.no_grad():
            for name, tensor in self.tensors().items():
                if name not in stored or stored[name].shape != tensor.shape:
                    raise InputError(SHAPE_CHANGED)
                tensor.copy_(torch.from_numpy(stored[name]))

    def metrics(self) -> dict[str, float]:
        return {}


Trainer = TypeVar("Trainer", bound=RoleLearner)


class PerRoleLearner(Generic[Trainer]):
    """The `Learner` of every algorithm whose experience is a `Rollout` for each role.

    Args:
        needs_every_part: Whether each process of a group takes all the experience, as a replay buffer does.
    """

    checkpoint_prefix = "learner."

    def __init__(
        self, context: LearnerContext[Any], roles: Mapping[str, Trainer], needs_every_part: bool = False
    ) -> None:
        self.context, self.roles, self._needs_every_part = context, roles, needs_every_part
        self.generator = np.random.default_rng(context.setup.settings.seed)
        self.rollouts: dict[str, list[Rollout]] = {}
        self._shaping = 1.0
        """How much of the shaping is left. It never comes back, though a resumed run has a longer budget."""
        if state := context.state:
            self._shaping = state.values.get("shaping", 1.0)
            self.generator.bit_generator.state = state.values["generator"]
            for role, learner in roles.items():
                prefix = f"{self.checkpoint_prefix}{role}."
                learner.restore(
                    {
                        key.removeprefix(prefix): array
                        for key, array in state.arrays.items()
                        if key.startswith(prefix)
                    }
                )

    @property
    def networks(self) -> Networks:
        return {role: learner.saved_network for role, learner in self.roles.items()}

    @property
    def published(self) -> Mapping[str, Networks]:
        return {POLICY: self.context.setup.networks}

    @property
    def scalars(self) -> Scalars:
        return {role: learner.scalars for role, learner in self.roles.items()}

    def share(self, parts: int) -> range:
        group = self.context.group
        return range(parts) if self._needs_every_part else range(group.rank, parts, group.size)

    def add(self, parts: Sequence[Mapping[str, Rollout]]) -> None:
        """Each role gets at most one rollout for each core."""
        cores = self.context.threads.cores
        for role in self.roles:
            rollouts = [part[role] for part in parts if role in part]
            if len(rollouts) > cores and not self._needs_every_part:
                rollouts = [joined(rollouts[first::cores]) for first in range(cores)]
            is_survivor = self.context.league_role == SURVIVOR
            self.rollouts[role] = [self._paid_for_lasting(rows) if is_survivor else rows for rows in rollouts]

    def learn(self, steps: tuple[int, int], schedule: Schedule, stop: Stop) -> Iterator[Update]:
        progress = schedule(steps[0])
        self._fade(progress)
        while self.rollouts and not stop():
            role, rollouts = self.rollouts.popitem()
            prefix = role_prefix(self.context.setup.game.spec, role)
            for metrics in self.learn_role(role, rollouts, progress):
                yield Update(metrics, prefix)
                if stop():
                    break

    def learn_role(
        self, role: str, rollouts: Sequence[Rollout], progress: float
    ) -> Iterator[dict[str, float] | None]:
        return self.roles[role].learn(rollouts, progress, self.generator)

    def metrics(self) -> dict[str, float]:
        spec = self.context.setup.game.spec
        return {
            role_prefix(spec, role) + name: value
            for role, learner in self.roles.items()
            for name, value in learner.metrics().items()
        }

    def state(self) -> LearnerState:
        arrays = {
            f"{self.checkpoint_prefix}{role}.{name}": array
            for role, learner in self.roles.items()
            for name, array in learner.state().items()
        }
        shaping = {"shaping": self._shaping} if self.context.setup.game.spec.shaping else {}
        return LearnerState(arrays, {"generator": self.generator.bit_generator.state} | shaping)

    def _fade(self, progress: float) -> None:
        setup = self.context.setup
        if setup.game.spec.shaping and self.context.league_role != SURVIVOR:
            self._shaping = min(self._shaping, shaping_left(setup.settings, progress))
            fade = term_factors(setup.game.spec.is_shaping, self._shaping)
            for learner in self.roles.values():
                learner.fade = fade

    def _paid_for_lasting(self, rollout: Rollout) -> Rollout:
        """A league's survivor earns a wage for each decision, in place of the game's rewards.

        The wage is in the first reward term, and comes to about 1 over the horizon of the discount.
        """
        setup, rewards = self.context.setup, np.zeros_like(rollout.rewards)
        rewards[:, 0] = max(1 - setup.settings.learn.discount, 1 / setup.game.spec.max_steps)
        return rollout._replace(rewards=rewards)


class _Share:
    """One thread's rollout, and what is worked out from it in the course of a round."""

    batch: RolloutBatch
    moments: np.ndarray
    rarity: np.ndarray | None
    shards: list[list[Shard]]
    """Its shards for each minibatch of the present epoch."""

    def __init__(self, rollout: Rollout) -> None:
        self.rollout = rollout


class PolicyLearner(RoleLearner):
    """Each thread works out the gradient of one actor's share of a minibatch.

    Args:
        terms: The names of the reward terms that the value heads learn.
        group: The processes that have the other actors' shares.
        spec: The game's, if its symmetries should be kept.
    """

    def __init__(
        self,
        role: Role,
        terms: Sequence[str],
        network: Network,
        critic: Network | None,
        objective: MakeObjective,
        settings: PolicyLearnSettings,
        placement: Placement,
        threads: ParallelMap = serial_map,
        group: ProcessGroup = ALONE,
        spec: Spec | None = None,
    ) -> None:
        self.network, self.settings = network, settings
        self._role, self._placement, self._group = role, placement, group
        self._networks = [network, critic] if critic else [network]
        self._trained = nn.ModuleDict(dict(zip(("network", "critic"), self._networks, strict=False)))
        self._trained.to(placement.device)
        has_copy = (settings.kl_weight or settings.final_kl_weight) and not settings.teacher
        self.moving_copy = copy.deepcopy(network).requires_grad_(False) if has_copy else None
        self.average = WeightAverage(network)
        self.uses_threads = suits_threads(network, placement)
        self._threads = threads if self.uses_threads else serial_map
        self._step = GradientStep(
            self._trained,
            placement,
            max_norm=settings.max_gradient_norm,
            weight_decay=settings.weight_decay,
            muon=settings.optimiser == "muon",
            group=group,
            threads=self._threads,
        )
        self._rate_limit = np.ones(1)
        self._reward_weights = np.array([settings.reward_weights.get(term, 1) for term in terms], np.float32)
        self._tied = TiedWeights(network, spec, self._step.weights) if spec and settings.symmetries else None
        self._at_stake = np.array([term == OUTCOME_TERM or OUTCOME_TERM not in terms for term in terms])
        self.scales = ReturnScales(self._reward_weights, [network.value_head for network in self._networks])
        self.objective = objective(settings, self.scales)
        self._needs_sequences = self.objective.looks_ahead or bool(network.memory_size)
        self._kept_share = 1 if self._needs_sequences else settings.kept_share
        self._workers: list[GradientWorker] = []
        self._keep_ties()

    @property
    def updates(self) -> int:
        return self._step.updates

    @property
    def saved_network(self) -> Network:
        return self.average.mean if self.average.count else self.network

    def learn(
        self, rollouts: Sequence[Rollout], progress: float, generator: np.random.Generator
    ) -> Iterator[dict[str, float] | None]:
        settings, rollouts = self.settings, [rollout for rollout in rollouts if rollout.complete.any()]
        rollouts = rollouts if self.uses_threads or not rollouts else [joined(rollouts)]
        shares = [_Share(rollout) for rollout in rollouts]
        self.scales.reward_weights = self._reward_weights.copy()
        self.scales.reward_weights[: len(self.fade)] *= self.fade  # Terms that GAIL adds do not fade.
        self._each(shares, self._estimate_advantages)
        moments_by_rank = self._group.all_gather([share.moments for share in shares])
        if not (all_moments := list(chain.from_iterable(moments_by_rank))):
            return
        summary = self.scales.update(np.sum(all_moments, axis=0), settings.normalise_values)
        rate_share = max(1 - progress, 0.0) ** settings.decay_power
        self._move_copy(settings.reference_rate * rate_share)

        weights = self._loss_weights(progress)
        count = max(1, round(summary.decisions * self._kept_share / settings.batch))
        # Each share gets the same generator however the shares are divided between processes.
        first = sum(map(len, moments_by_rank[: self._group.rank]))
        for _ in range(settings.epochs):
            pairs = list(zip(shares, generator.integers(2**63, size=len(all_moments))[first:], strict=False))
            self._each(pairs, lambda pair: self._deal(pair[0], np.random.default_rng(pair[1]), count))
            for minibatch in range(count):
                age = self.updates - summary.version
                rate = settings.learning_rate * min(rate_share, self._rate_limit.item())
                metrics = self._update(shares, minibatch, weights, rate)
                yield metrics and metrics | {"explained_variance": summary.explained, "weight_age": age}
        if progress > 1 - settings.averaged_share:
            self.average.add(self.network)
        else:  # A resumed run may have a longer budget.
            self.average.clear()

    def tensors(self) -> dict[str, Tensor]:
        networks = dict(self._trained.items()) | ({"copy": self.moving_copy} if self.moving_copy else {})
        return (
            named_weights(networks | {"average": self.average})
            | self._step.tensors()
            | {"returns": torch.from_numpy(self.scales.running)}
            | {"rate_limit": torch.from_numpy(self._rate_limit)}
        )

    def restore(self, stored: Mapping[str, np.ndarray]) -> None:
        """A moving copy that is new since the checkpoint starts from the learner."""
        copies = {name.replace("network.", "copy.", 1): array for name, array in stored.items()}
        super().restore(copies | dict(stored))
        self._keep_ties()

    def _keep_ties(self) -> None:
        self._step.constraint = self._tied.average if self._tied and self._tied.hold() else None

    def _each(self, items: Sequence[Any], work: Callable[[Any], None]) -> None:
        """There are no items where only other processes were given decisions of this role."""
        if items:
            self._threads(items, work)

    def _estimate_advantages(self, share: _Share) -> None:
        settings, rollout = self.settings, share.rollout
        if settings.loss_aversion != 1:
            is_loss = (rollout.rewards < 0) & self._at_stake
            rewards = np.where(is_loss, np.float32(settings.loss_aversion) * rollout.rewards, rollout.rewards)
            rollout = rollout._replace(rewards=rewards)
        if cost := settings.decision_cost:
            costs = cost * np.eye(1, rollout.rewards.shape[1], dtype=np.float32)
            rollout = rollout._replace(rewards=rollout.rewards - costs)
        values, complete = rollout.values, rollout.complete
        advantages = gae(
            rollout.rewards, rollout.discounts, values, rollout.following, complete, settings.trace_decay
        )
        power = settings.rare_observations
        share.rarity = by_rarity(row_keys(rollout.features), power)[:, None] if power else None
        share.moments = moments(advantages, values, rollout.versions, complete, self.scales.reward_weights)
        share.batch = RolloutBatch(rollout, advantages, share.rarity)

    def _move_copy(self, share: float) -> None:
        if self.moving_copy:
            for slow, newest in zip(self.moving_copy.parameters(), self.network.parameters(), strict=True):
                slow.lerp_(newest.detach(), share)

    def _loss_weights(self, progress: float) -> LossWeights:
        """They are all floats, because the kernels would be compiled again for whole numbers."""
        settings, entropy = self.settings, float(self.settings.entropy_weight_at(progress))
        return LossWeights(
            entropy=entropy,
            kl=float(settings.kl_weight_at(progress)),
            barrier=entropy * settings.barrier_share,
            value=float(settings.value_weight),
            value_units=self.scales.units,
            rare_actions=float(settings.rare_actions),
        )

    def _deal(self, share: _Share, generator: np.random.Generator, count: int) -> None:
        """Split the share into shards for each of `count` minibatches."""
        rollout, settings, looks_ahead = share.rollout, self.settings, self.objective.looks_ahead
        if self._kept_share < 1:
            sizes = np.abs(share.batch.advantages @ self.scales.reward_weights)
            kept, weights = by_advantage(
                sizes, rollout.complete, self._kept_share, generator.random(len(sizes))
            )
            weights = weights[:, None] if share.rarity is None else weights[:, None] * share.rarity
            rollout, share.batch = rollout._replace(complete=kept), share.batch._replace(row_weights=weights)
        is_fused = can_fuse(self.network, self._placement)
        most_rows = fused_rows(self.network, MOST_FUSED_ROWS)
        rows = len(rollout.complete) * self._kept_share
        pieces = count * (math.ceil(rows / count / most_rows) if is_fused else 1)
        if self._needs_sequences:
            burn_in = settings.burn_in if self.network.memory_size else 0
            shards = deal_sequences(rollout, pieces, generator, settings.sequence, burn_in, looks_ahead)
        else:
            shards = deal_rows(rollout, pieces, generator)
        share.shards = [shards[index::count] for index in range(count)]

    def _update(
        self, shares: Sequence[_Share], minibatch: int, weights: LossWeights, rate: float
    ) -> dict[str, float] | None:
        def work(index: int) -> list[Sums]:
            share = shares[index]
            return self._workers[index].work(share.batch, share.shards[minibatch], self.objective, weights)

        for index in range(len(self._workers), len(shares)):
            kind = worker_kind(self.network, self._placement, self.objective)
            self._workers.append(kind(self._role, self._networks, self._step, index, self._placement))
        frozen = self._policy_weights() if self.updates < self.settings.value_warmup else ()
        if not (metrics := self._step.take(len(shares), work, rate, frozen)):
            return metrics
        if self._tied and self._step.constraint:
            self._tied.retie()
        for name in self._role.heads:  # A head's entropy is a mean over the rows in which it counted.
            entropy = metrics.pop(f"entropy/{name}")
            if uses := metrics.pop(USES + name):
                metrics[f"entropy/{name}"] = entropy / uses
        self._limit_rate(metrics["kl"])
        return metrics

    def _policy_weights(self) -> list[Tensor]:
        return [
            weight
            for name, weight in self.network.named_parameters()
            if weight.requires_grad and not name.startswith("value_head.")
        ]

    def _limit_rate(self, kl: float) -> None:
        """As a Gaussian head's deviation shrinks, the same rate moves the policy ever further."""
        room = max(1 - kl / (self.settings.largest_kl or math.inf), -MOST_KL_EXCESS)
        self._rate_limit[0] = min(max(self._rate_limit[0] * math.exp(RATE_GAIN * room), LEAST_RATE_SHARE), 1)


def worker_kind(network: Network, placement: Placement, objective: Objective) -> type[GradientWorker]:
    """This is the one door to the kernels. They serve built-in networks on a CPU, and torch all else."""
    return KernelWorker if objective.kernel and suits_threads(network, placement) else GradientWorker
