"""AlphaZero's loss, in plain torch: cross-entropy to the search policy, and squared error in the value.

`loss_kernels.py` works out the same gradients faster on a CPU, and is tested against this file.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from sparring.algorithms.alphazero.settings import AlphaZeroLearnSettings
from sparring.games.spec import Spec
from sparring.nets.network import Outputs
from sparring.nets.sampling import NEVER

ILLEGAL = -1.0
"""A policy target holds this for an illegal move, and a game's own target holds it where it is unknown."""
# There is one class for each number of moves left, and the last stands for this many or more.
MOST_MOVES_LEFT = 8


class Targets(NamedTuple):
    """The widths of a position's target distributions, which lie side by side. One that is not learned has 0.

    The network gives the policy's logits, then the value, and then the logits of the auxiliary heads. A
    game's own targets are moved from −1…1 to 0…1, and learned as probabilities.
    """

    policy: int
    cells: int = 0
    """The game's own targets from the end of the game: those of the cells, and then the numbers."""
    numbers: int = 0
    reply: int = 0
    moves_left: int = 0

    @classmethod
    def of(cls, spec: Spec, settings: AlphaZeroLearnSettings) -> "Targets":
        moves, cells = spec.mask_width, spec.cell_target_width
        final = (cells, spec.target_width - cells) if settings.target_weight else (0, 0)
        return cls(moves, *final, moves * settings.reply_head, MOST_MOVES_LEFT * settings.moves_left_head)

    @property
    def final(self) -> int:
        return self.cells + self.numbers

    @property
    def auxiliary(self) -> int:
        return self.final + self.reply + self.moves_left

    def permutations(self, spec: Spec) -> np.ndarray:
        """Return `[symmetries, columns]`: where each column of a transformed position comes from."""
        moves = spec.symmetry_tables[1]
        still = np.tile(np.arange(self.moves_left, dtype=moves.dtype), (len(moves), 1))
        parts = moves, spec.target_symmetry_table[:, : self.final], moves[:, : self.reply], still
        starts = np.cumsum([0, self.policy, self.final, self.reply], dtype=moves.dtype)
        return np.hstack([part + start for part, start in zip(parts, starts, strict=True)])


def alphazero_loss(
    outputs: Outputs, policies: Tensor, values: Tensor, layout: Targets, settings: AlphaZeroLearnSettings
) -> tuple[Tensor, dict[str, Tensor]]:
    """Give each position's loss, and its parts. `policies` and `values` are the targets."""
    search_policy, cells, numbers, reply, moves_left = policies.split(list(layout), dim=1)
    values = values.reshape(len(values), -1)
    value, cell_logits, number_logits, reply_logits, moves_left_logits = outputs.values.split(
        [values.shape[1], *layout[1:]], dim=1
    )

    log_policy = _log_softmax(outputs.policy, search_policy)
    parts = {
        "policy_loss": _cross_entropy(search_policy, log_policy),
        "value_loss": (value - values).square().mean(dim=1),
        "entropy": _cross_entropy(log_policy.exp(), log_policy),
    }
    loss = parts["policy_loss"] + settings.value_weight * parts["value_loss"]
    if layout.final:
        parts["target_loss"] = _mean_binary_loss(cell_logits, cells) + _mean_binary_loss(
            number_logits, numbers
        )
        loss = loss + settings.target_weight * parts["target_loss"]
    if layout.reply or layout.moves_left:
        pairs = (reply, reply_logits), (moves_left, moves_left_logits)
        losses = [_cross_entropy(target, _log_softmax(logits, target)) for target, logits in pairs]
        parts["auxiliary_loss"] = torch.add(*losses)
        loss = loss + settings.auxiliary_weight * parts["auxiliary_loss"]
    return loss, parts


def _mean_binary_loss(logits: Tensor, target: Tensor) -> Tensor:
    losses = binary_cross_entropy_with_logits(logits, target.clamp(min=0), reduction="none")
    return (losses * (target != ILLEGAL)).sum(dim=1) / max(target.shape[1], 1)


def _log_softmax(logits: Tensor, target: Tensor) -> Tensor:
    return logits.masked_fill(target == ILLEGAL, float(NEVER)).log_softmax(dim=1)


def _cross_entropy(target: Tensor, log_probabilities: Tensor) -> Tensor:
    """A target that is all zeros is unknown, and costs nothing."""
    return -(target.clamp(min=0) * log_probabilities).sum(dim=1)
