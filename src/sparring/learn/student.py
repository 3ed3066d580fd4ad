"""What PPO and V-trace share: one role's networks, the losses beside the policy's own, and the optimiser."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.games.keys import row_keys
from sparring.games.spec import Role, Spec
from sparring.learn.experience import Experience, joined
from sparring.learn.minibatches import Shard, deal_rows, deal_sequences
from sparring.learn.optimiser import Optimiser
from sparring.learn.policy_settings import PolicyLearnSettings
from sparring.learn.returns import gae
from sparring.learn.scales import Scales, by_rarity, moments
from sparring.learn.slopes import Chosen, drift, gather, odds, policy_slopes, take, value_slopes
from sparring.nets.custom import CustomBody
from sparring.nets.flat import FlatWeights
from sparring.nets.fused_pass import FusedPass, can_fuse
from sparring.nets.hardware import Placement
from sparring.nets.networks import Network, named_weights
from sparring.nets.passes import Pass, TorchPass
from sparring.nets.sampling import Heads

MAX_GRADIENT_NORM = 1.0
# Larger shards would push their own activations out of a core's cache.
MOST_FUSED_ROWS = 1100

# Calls a function on each item, on a core each if it can, and gives the answers in order.
Each = Callable[[Sequence[Any], Callable[[Any], Any]], list[Any]]


class Lesson(NamedTuple):
    """One actor's round, with GAE by the values that it was played with: `[rows, terms]`."""

    experience: Experience
    advantages: np.ndarray
    emphasis: np.ndarray | None
    """`[rows]`: how much each decision's losses count, if not all alike."""


class Look(NamedTuple):
    """What the present weights make of a shard's rows."""

    lesson: Lesson
    shard: Shard
    log_ratios: np.ndarray
    """Each action's log-probability now, less the one that it was played with."""
    values: np.ndarray


class Verdict(NamedTuple):
    """What an algorithm wants of a shard's rows."""

    learned: np.ndarray
    advantages: np.ndarray
    """The loss falls by this much for each unit that the action's log-probability rises."""
    targets: np.ndarray
    """`[rows, terms]`, for the values."""
    sums: dict[str, float]
    """Its own metrics, summed over the learned rows."""


class _Desk(NamedTuple):
    """What one thread works with."""

    passes: list[Pass]
    gradient: Tensor


def in_turn(items: Sequence[Any], work: Callable[[Any], Any]) -> list[Any]:
    return [work(item) for item in items]


class Student:
    """Each core works out the gradient of one actor's share of a minibatch."""

    def __init__(
        self,
        spec: Spec,
        role: Role,
        network: Network,
        critic: Network | None,
        settings: PolicyLearnSettings,
        placement: Placement,
        each: Each = in_turn,
    ) -> None:
        self.network, self.settings, self._role, self._heads = network, settings, role, Heads.of(role)
        self.reward_weights = np.array([settings.reward_weights.get(term, 1) for term in spec.rewards], "f4")
        self._placement, self._judges = placement, [network, critic] if critic else [network]
        self._trained = nn.ModuleDict(dict(zip(("network", "critic"), self._judges, strict=False)))
        self._trained.to(placement.device)
        pulled = (settings.kl_weight or settings.final_kl_weight) and not settings.teacher
        self.moving_copy = copy.deepcopy(network).requires_grad_(False) if pulled else None
        self._weights = FlatWeights(self._trained, settings.optimiser == "muon")
        self._optimiser = Optimiser(self._weights, settings.weight_decay, placement.dtype)
        self.scales = Scales(self.reward_weights, [judge.value_head for judge in self._judges])
        # A user's module may keep statistics or draw random numbers, which threads would race for.
        self.shares_out = placement.device == "cpu" and not isinstance(network.body, CustomBody)
        self._each, self._desks = each if self.shares_out else in_turn, list[_Desk]()
        self._fusible = placement == Placement("cpu", "fp32")

    @property
    def updates(self) -> int:
        return self._optimiser.steps

    def learn(
        self,
        parts: Sequence[Experience],
        judge: Callable[[Look], Verdict],
        progress: float,
        generator: np.random.Generator,
        looks_ahead: bool = False,
    ) -> Iterator[dict[str, float] | None]:
        """Learn from the actors' rounds. Yields each update's metrics, or None for one that was refused.

        looks_ahead: whether `judge` needs sequences, each with the row that follows it.
        """
        parts = [part for part in parts if part.complete.any()]
        if not parts:
            return
        lessons, measured = zip(
            *self._each(parts if self.shares_out else [joined(parts)], self._study), strict=True
        )
        summary = self.scales.update(sum(measured), self.settings.normalise_values)
        if self.moving_copy:
            for slow, own in zip(self.moving_copy.parameters(), self.network.parameters(), strict=True):
                slow.lerp_(own.detach(), self.settings.reference_rate * max(1 - progress, 0.0))
        while len(self._desks) < len(lessons):
            gradient = torch.zeros_like(self._weights.values)
            self._desks.append(_Desk([self._pass(network, gradient) for network in self._judges], gradient))
        count = max(1, round(summary.decisions / self.settings.batch))
        for _ in range(self.settings.epochs):
            dealers = list(zip(lessons, generator.spawn(len(lessons)), strict=True))
            dealt = self._each(dealers, lambda dealer: self._deal(*dealer, count, looks_ahead))
            for minibatch in zip(*dealt, strict=True):
                age = self.updates - summary.version
                metrics = self._update(
                    list(zip(self._desks, lessons, minibatch, strict=False)), judge, progress
                )
                yield metrics and metrics | {"explained_variance": summary.explained, "weight_age": age}

    def tensors(self) -> dict[str, Tensor]:
        """Its whole state, live."""
        networks = dict(self._trained.items()) | ({"copy": self.moving_copy} if self.moving_copy else {})
        optimiser = {f"optimiser.{name}": tensor for name, tensor in self._optimiser.state.items()}
        return named_weights(networks) | optimiser | {"returns": torch.from_numpy(self.scales.running)}

    def restore(self, stored: Mapping[str, np.ndarray]) -> None:
        """A moving copy that is new since the checkpoint starts from the learner."""
        for name, tensor in self.tensors().items():
            tensor.copy_(
                torch.from_numpy(stored[name if name in stored else name.replace("copy.", "network.", 1)])
            )

    def _pass(self, network: Network, gradient: Tensor) -> Pass:
        if self._fusible and can_fuse(network):
            return FusedPass(network, self._weights, gradient)
        return TorchPass(network, self._weights, gradient, self._placement)

    def _study(self, rows: Experience) -> tuple[Lesson, np.ndarray]:
        advantages = gae(rows.rewards, rows.discounts, rows.values, *rows[-2:], self.settings.trace_decay)
        emphasis = by_rarity(row_keys(rows.features), self.settings.rarity) if self.settings.rarity else None
        return Lesson(rows, advantages, emphasis), moments(
            advantages, rows.values, rows.versions, rows.complete, self.reward_weights
        )

    def _deal(
        self, lesson: Lesson, generator: np.random.Generator, count: int, looks_ahead: bool
    ) -> list[list[Shard]]:
        """For each of `count` minibatches, its shards from that lesson."""
        settings, rows = self.settings, lesson.experience
        fused = self._fusible and can_fuse(self.network)
        pieces = math.ceil(len(rows.complete) / count / MOST_FUSED_ROWS) if fused else 1
        if looks_ahead or self.network.memory_size:
            burn_in = settings.burn_in if self.network.memory_size else 0
            shards = deal_sequences(rows, count * pieces, generator, settings.sequence, burn_in, looks_ahead)
        else:
            shards = deal_rows(rows, count * pieces, generator)
        return [shards[index::count] for index in range(count)]

    def _update(
        self, jobs: list[tuple[_Desk, Lesson, list[Shard]]], judge: Callable[[Look], Verdict], progress: float
    ) -> dict[str, float] | None:
        def work(job: tuple[_Desk, Lesson, list[Shard]]) -> list[dict[str, float]]:
            desk, lesson, shards = job
            for network_pass in desk.passes:
                network_pass.begin()
            with np.errstate(all="ignore"):  # What is not finite is refused later.
                answers = [self._add_gradient(desk, lesson, shard, judge, progress) for shard in shards]
            for network_pass in desk.passes:
                network_pass.finish()
            return answers

        sums: Counter[str] = Counter()
        for answers in self._each(jobs, work):
            for answer in answers:
                sums.update(answer)
        if not (rows := sums.pop("rows", 0)):
            return {}
        if not math.isfinite(sum(sums.values())):
            return None
        gradients = [desk.gradient for desk, *_ in jobs]
        rate = self.settings.learning_rate * max(1 - progress, 0.0)
        if not math.isfinite(norm := self._optimiser.step(gradients, rate, MAX_GRADIENT_NORM, 1 / rows)):
            return None
        uses = {f"entropy/{name}": sums.pop(f"uses/{name}") for name in self._role.heads}
        means = {name: total / uses.get(name, rows) for name, total in sums.items() if uses.get(name, rows)}
        return means | {"gradient_norm": norm, "learning_rate": rate}

    def _add_gradient(
        self, desk: _Desk, lesson: Lesson, shard: Shard, judge: Callable[[Look], Verdict], progress: float
    ) -> dict[str, float]:
        """Add that of the sum of the shard's losses to the desk's. Gives the sums of its metrics."""
        settings, whole, rows = self.settings, lesson.experience, shard.rows
        outputs = [
            desk.passes[0].forward(
                whole.features, rows, _first_memory(desk.passes[0], whole, shard), shard.sizes
            )
        ]
        outputs += [critic.forward(whole.full_views, rows) for critic in desk.passes[1:]]
        chosen = gather(Chosen(whole.masks, whole.actions, whole.counted, whole.log_probabilities), rows)
        own = reference = odds(self._heads, outputs[0], chosen)
        if whole.references.size:
            reference = odds(self._heads, take(whole.references, rows), chosen)
        learned, advantages, targets, sums = judge(
            Look(lesson, shard, own.log_ratios, outputs[-1][:, -len(self.reward_weights) :])
        )
        bonus = float(settings.entropy_weight_at(progress))
        weights = (
            bonus,
            bonus * settings.barrier_share,
            float(settings.kl_weight_at(progress)),
            float(settings.power),
        )
        slopes, by_head = policy_slopes(self._heads, own, reference, chosen, learned, advantages, *weights)
        sums["value_loss"] = 0
        for network_pass, own_outputs in zip(desk.passes, outputs, strict=True):
            slopes = slopes if own_outputs is outputs[0] else np.zeros_like(own_outputs)
            sums["value_loss"] += value_slopes(
                own_outputs, targets, learned, self.scales.units, float(settings.value_weight), slopes
            )
            if lesson.emphasis is not None:
                slopes *= lesson.emphasis[rows, None]
            network_pass.backward(slopes)
        uses, entropies, divergences = by_head.tolist()
        for name, used, entropy in zip(self._role.heads, uses, entropies, strict=True):
            sums[f"uses/{name}"], sums[f"entropy/{name}"] = used, entropy
        if reference is not own:
            sums["reference_kl"] = sum(divergences)
        sums["rows"], sums["kl"] = drift(own.log_ratios, learned)
        return sums | {"entropy": sum(entropies)}


def _first_memory(network_pass: Pass, experience: Experience, shard: Shard) -> Tensor | None:
    """The recurrent state that each sequence starts from: as stored, or as the present weights reach it."""
    if not experience.states.size:
        return None
    assert isinstance(network_pass, TorchPass) and shard.sizes is not None
    memory = network_pass.tensor(experience.states[shard.rows[: shard.sizes[0]]])
    if earlier := shard.burn_in:
        stored = network_pass.tensor(experience.states[earlier.rows[: earlier.sizes[0]]])
        memory[shard.burnt_in] = network_pass.recall(experience.features, earlier.rows, stored, earlier.sizes)
    return memory
