"""What a network's policy outputs mean, with gradients. `sampling.py` draws from the same distributions."""

import math

import torch
from torch import Tensor

from sparring.games.spec import Role

# Its exponential is exactly 0, and unlike −∞ it can be multiplied by that.
ILLEGAL_LOGIT = -1e9
HALF_LOG_TAU = 0.5 * math.log(math.tau)


class Choice:
    """A discrete or pointer head. Illegal choices get no probability, and no gradient.

    Tensors are `[choices, rows]`: torch is several times quicker when the long axis is the last.
    """

    def __init__(self, logits: Tensor, legal: Tensor) -> None:
        self.log_shares = torch.where(legal, logits, ILLEGAL_LOGIT).log_softmax(dim=0)
        self.shares = self.log_shares.softmax(dim=0)

    def log_probability(self, action: Tensor) -> Tensor:
        return self.log_shares.gather(0, action.long())[0]

    def entropy(self) -> Tensor:
        return -(self.shares * self.log_shares).sum(dim=0)

    def divergence(self, other: "Choice") -> Tensor:
        return (self.shares * (self.log_shares - other.log_shares)).sum(dim=0)


class Gaussian:
    """A continuous head, before its actions are clipped to ±1. Tensors are `[size, rows]`."""

    def __init__(self, mean: Tensor, log_spread: Tensor) -> None:
        self.mean, self.log_spread = mean, log_spread

    def log_probability(self, action: Tensor) -> Tensor:
        distance = (action - self.mean) * (-self.log_spread).exp()
        return -(0.5 * distance.square() + self.log_spread + HALF_LOG_TAU).sum(dim=0)

    def entropy(self) -> Tensor:
        return (self.log_spread + 0.5 + HALF_LOG_TAU).sum(dim=0)

    def divergence(self, other: "Gaussian") -> Tensor:
        log_ratio = self.log_spread - other.log_spread
        distance = (self.mean - other.mean) * (-other.log_spread).exp()
        return (0.5 * ((2 * log_ratio).exp() + distance.square() - 1) - log_ratio).sum(dim=0)


class Policy:
    """All of a role's heads. Each method gives `[heads, rows]`, which is 0 where a head did not count.

    outputs: `[rows, policy_width]`. masks: `[rows, mask_width]`. counted: `[rows, heads]`.
    """

    def __init__(self, role: Role, outputs: Tensor, masks: Tensor, counted: Tensor) -> None:
        outputs, masks = outputs.float().T.contiguous(), masks.T.contiguous()
        self._role, self._counted = role, counted.T
        self._heads: list[Choice | Gaussian] = []
        for name in role.heads:
            span = role.policy_columns[name]
            if name in role.mask_columns:
                self._heads.append(Choice(outputs[span], masks[span]))
            else:
                self._heads.append(Gaussian(outputs[span], outputs[role.continuous_width :][span]))

    def log_probabilities(self, actions: Tensor) -> Tensor:
        heads = zip(self._heads, self._role.action_columns.values(), strict=True)
        return self._joined([head.log_probability(actions.T[columns]) for head, columns in heads])

    def entropies(self) -> Tensor:
        return self._joined([head.entropy() for head in self._heads])

    def divergences(self, other: "Policy") -> Tensor:
        """KL(self ‖ other)."""
        pairs = zip(self._heads, other._heads, strict=True)
        return self._joined([own.divergence(theirs) for own, theirs in pairs])  # type: ignore[arg-type]

    def _joined(self, by_head: list[Tensor]) -> Tensor:
        return by_head[0][None] if len(by_head) == 1 else torch.stack(by_head) * self._counted
