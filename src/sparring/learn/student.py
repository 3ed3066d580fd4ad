"""What PPO and V-trace share: one role's networks, the losses beside the policy's, and the optimiser."""

import copy
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.games.spec import Role, Spec
from sparring.learn.experience import Experience
from sparring.learn.minibatches import Minibatch
from sparring.learn.optimiser import Optimiser
from sparring.learn.policy_settings import PolicyLearnSettings
from sparring.learn.returns import gae
from sparring.nets.distributions import Policy
from sparring.nets.hardware import Placement
from sparring.nets.networks import Network, named_weights

MAX_GRADIENT_NORM = 1.0
RETURNS_RATE = 0.1
# Once play is nearly certain, advantages are noise, which must not be blown up to size 1.
LEAST_ADVANTAGE_SHARE = 0.05
TINY = 1e-6


class Look(NamedTuple):
    """The present weights' view of a minibatch."""

    rows: Experience
    policy: Policy
    log_probabilities: Tensor
    values: list[Tensor]
    """`[rows, terms]` from each network that has a value head. The last judges the actions."""


class Student:
    def __init__(
        self,
        spec: Spec,
        role: Role,
        network: Network,
        critic: Network | None,
        settings: PolicyLearnSettings,
        placement: Placement,
    ) -> None:
        self.role, self.network, self.critic, self.settings = role, network, critic, settings
        self.reward_weights = np.array([settings.reward_weights.get(term, 1) for term in spec.rewards], "f4")
        self._placement, self._judges = placement, [network, critic] if critic else [network]
        self._trained = nn.ModuleDict(dict(zip(("network", "critic"), self._judges, strict=False)))
        self._trained.to(placement.device)
        self._parameters = list(self._trained.parameters())
        self._optimiser = Optimiser(
            self._trained, settings.optimiser == "muon", settings.weight_decay, placement.dtype
        )
        pulled = (settings.kl_weight or settings.final_kl_weight) and not settings.teacher
        self.moving_copy = copy.deepcopy(network).requires_grad_(False) if pulled else None
        self._returns = torch.zeros(3, len(spec.rewards), dtype=torch.float64)
        """Running means of 1, of the returns, and of their squares."""

    @property
    def updates(self) -> int:
        return int(self._optimiser.state["steps"].item())

    def study(self, experience: Experience) -> tuple[np.ndarray, dict[str, float]]:
        """Begin a round. Returns GAE by the values that it was played with, `[rows, terms]`, and metrics."""
        rewards, discounts, following, complete = experience[-4:]
        advantages = gae(
            rewards, discounts, experience.values, following, complete, self.settings.trace_decay
        )
        errors = advantages[complete].T.astype(np.float64)
        returns = experience.values[complete].T + errors
        if self.settings.normalise_values:
            self._normalise_values(returns)
        if self.moving_copy:
            for slow, own in zip(self.moving_copy.parameters(), self.network.parameters(), strict=True):
                slow.lerp_(own.detach(), self.settings.reference_rate)
        weights = self.reward_weights[:, None]
        spread = max((weights * returns).sum(axis=0).var(), TINY)
        return advantages, {"explained_variance": float(1 - (weights * errors).sum(axis=0).var() / spread)}

    def standardised(self, advantages: np.ndarray, complete: np.ndarray, centred: bool = True) -> np.ndarray:
        """`[rows]`, with spread 1 over the complete rows. Off-policy, centring them would be a bias."""
        known = advantages[complete]
        unit = np.abs(self.reward_weights) @ self.network.value_head.scale.cpu().numpy()
        return (advantages - centred * known.mean()) / max(known.std(), LEAST_ADVANTAGE_SHARE * unit, TINY)

    def look(self, experience: Experience, minibatch: Minibatch) -> Look:
        rows = experience.take(minibatch.rows)
        with self._placement.autocast():
            memory, sizes = self._first_memory(experience, minibatch)
            outputs = self.network(self.tensor(rows.features).float(), memory, sizes)
            values = [outputs.values]
            if self.critic:
                values.append(self.critic(self.tensor(rows.full_views)).values)
        policy = self._policy(outputs.policy, rows)
        return Look(rows, policy, policy.log_probabilities(self.tensor(rows.actions)).sum(dim=0), values)

    def step(
        self, look: Look, policy_losses: Tensor, targets: np.ndarray, progress: float
    ) -> dict[str, float] | None:
        """Descend on `policy_losses: [rows]` and the other losses. None if that was refused as not finite."""
        settings, rows = self.settings, look.rows
        shares = self.tensor(rows.complete / np.float32(rows.complete.sum()))
        entropies, unit = look.policy.entropies() @ shares, self.network.value_head.scale
        errors = [((values - self.tensor(targets)) / unit).square().mean(dim=1) for values in look.values]
        terms = {"policy_loss": policy_losses @ shares, "value_loss": sum(error @ shares for error in errors)}
        terms["entropy"] = entropies.sum()
        loss = terms["policy_loss"] + settings.value_weight * terms["value_loss"]
        loss = loss - settings.entropy_weight_at(progress) * terms["entropy"]
        if rows.references.size:
            reference = self._policy(self.tensor(rows.references), rows)
            terms["reference_kl"] = look.policy.divergences(reference).sum(dim=0) @ shares
            loss = loss + settings.kl_weight_at(progress) * terms["reference_kl"]
        for weight in self._parameters:
            weight.grad = None
        loss.backward()
        terms["gradient_norm"] = nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        metrics = {name: term.item() for name, term in terms.items()}  # type: ignore[union-attr]
        if not all(map(math.isfinite, metrics.values())):
            return None
        metrics |= self._describe(look, entropies.tolist())
        metrics["learning_rate"] = settings.learning_rate * max(1 - progress, 0.0)
        self._optimiser.step(metrics["learning_rate"])
        return metrics

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._placement.device)

    def tensors(self) -> dict[str, Tensor]:
        """Its whole state, live."""
        networks = dict(self._trained.items()) | ({"copy": self.moving_copy} if self.moving_copy else {})
        optimiser = {f"optimiser.{name}": tensor for name, tensor in self._optimiser.state.items()}
        return named_weights(networks) | optimiser | {"returns": self._returns}

    def restore(self, stored: Mapping[str, np.ndarray]) -> None:
        """A moving copy that is new since the checkpoint starts from the learner."""
        for name, tensor in self.tensors().items():
            tensor.copy_(
                torch.from_numpy(stored[name if name in stored else name.replace("copy.", "network.", 1)])
            )

    def _policy(self, outputs: Tensor, rows: Experience) -> Policy:
        return Policy(self.role, outputs, self.tensor(rows.masks), self.tensor(rows.counted))

    def _first_memory(
        self, experience: Experience, minibatch: Minibatch
    ) -> tuple[Tensor | None, Tensor | None]:
        """The state that each sequence starts from, and the sequences' sizes."""
        if not self.network.memory_size:
            return None, None
        assert minibatch.sizes is not None
        memory = self.tensor(experience.states[minibatch.rows[: minibatch.sizes[0]]])
        if earlier := minibatch.burn_in:
            stored = self.tensor(experience.states[earlier.rows[: earlier.sizes[0]]])
            with torch.no_grad():
                seen = self.tensor(experience.features[earlier.rows]).float()
                memory[minibatch.burnt_in] = self.network(
                    seen, stored, torch.from_numpy(earlier.sizes)
                ).memory
        return memory, torch.from_numpy(minibatch.sizes)

    def _describe(self, look: Look, entropies: list[float]) -> dict[str, float]:
        rows, complete = look.rows, look.rows.complete
        drift = (look.log_probabilities.detach().cpu().numpy() - rows.log_probabilities)[complete].clip(
            -20, 20
        )
        uses = np.maximum(rows.counted[complete].mean(axis=0), TINY).tolist()
        return {
            "kl": float((np.expm1(drift) - drift).mean()),
            "weight_age": self.updates - float(rows.versions[complete].mean()),
        } | {
            f"entropy/{name}": total / use
            for name, total, use in zip(self.role.heads, entropies, uses, strict=True)
        }

    def _normalise_values(self, returns: np.ndarray) -> None:
        moments = np.array([np.ones(len(returns)), returns.mean(axis=1), np.square(returns).mean(axis=1)])
        if not np.isfinite(moments).all():
            return
        mean, square = self._returns.lerp_(torch.from_numpy(moments), RETURNS_RATE)[1:] / self._returns[0]
        # A term that hardly varies yet must not get a scale that its first real reward would swamp.
        least = torch.maximum(0.1 * mean.abs(), 0.01 * square.max().sqrt()).clamp(min=1e-3)
        scale = torch.maximum((square - mean.square()).clamp(min=0).sqrt(), least)
        for network in self._judges:
            network.value_head.rescale(*(part.float().to(self._placement.device) for part in (mean, scale)))
