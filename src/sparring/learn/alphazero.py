"""AlphaZero's learner: fit the network to the searches in the replay window."""

import math

import numpy as np
import torch
from torch import Tensor

from sparring.games.interface import Game
from sparring.learn.optimiser import Optimiser
from sparring.learn.peers import ALONE, Peers
from sparring.learn.settings import LearnSettings
from sparring.learn.window import ILLEGAL, Samples, Window
from sparring.nets.flat import FlatWeights
from sparring.nets.hardware import Placement
from sparring.nets.networks import Network
from sparring.search.forest import why_unsearchable

WARM_UP_UPDATES = 30
MAX_GRADIENT_NORM = 2.0


def why_unsuited(game: Game) -> str | None:
    if game.spec.teams != 2:
        return f"it needs two teams, not {game.spec.teams}"
    return why_unsearchable(game) or (None if game.spec.uniform_moves else "its seats have unlike spaces")


def losses(
    logits: Tensor, values: Tensor, target_policies: Tensor, target_values: Tensor
) -> dict[str, Tensor]:
    """Means over the batch. Illegal moves get no probability, and no gradient."""
    log_policy = logits.float().masked_fill(target_policies == ILLEGAL, -1e9).log_softmax(dim=1)
    return {
        "policy_loss": -(target_policies.clamp(min=0) * log_policy).sum(dim=1).mean(),
        "value_loss": (values - target_values).square().mean(),
        "entropy": -(log_policy.exp() * log_policy).detach().sum(dim=1).mean(),
    }


class AlphaZero:
    def __init__(
        self,
        game: Game,
        network: Network,
        settings: LearnSettings,
        placement: Placement,
        peers: Peers = ALONE,
    ) -> None:
        self.network = network.to(placement.device)
        self.window = Window(game.spec, settings)
        self._settings, self._placement, self._peers = settings, placement, peers
        self._weights = FlatWeights(self.network, muon=True)
        self._optimiser = Optimiser(self._weights, settings.weight_decay, placement.dtype)

    def learning_rate(self, progress: float) -> float:
        """At that fraction of the budget."""
        warm_up = min(1.0, (self._optimiser.steps + 1) / WARM_UP_UPDATES)
        return self._settings.learning_rate * warm_up * max(1 - progress, 0.0)

    def update(self, batch: Samples, progress: float) -> dict[str, float] | None:
        """One step, and its metrics. None if the step was refused: its loss or gradient was not finite.

        Its peers are given the same batch, and each works out a share.
        """
        peers, device = self._peers, self._placement.device
        own = slice(peers.rank, None, peers.size)
        features, policies, values = (torch.from_numpy(array[own]).to(device) for array in batch)
        with self._placement.autocast():
            outputs = self.network(features)
        terms = losses(outputs.policy, outputs.values[:, 0], policies, values)
        share = len(values) / len(batch.values)
        shares = peers.gather({name: share * term.item() for name, term in terms.items()})
        metrics = {name: sum(part[name] for part in shares) for name in terms}
        if not all(map(math.isfinite, metrics.values())):
            return None
        gradient = self._weights.gradient(
            share * (terms["policy_loss"] + self._settings.value_weight * terms["value_loss"])
        )
        rate = self.learning_rate(progress)
        norm = self._optimiser.step(peers.pool([gradient]), rate, MAX_GRADIENT_NORM)
        return metrics | {"gradient_norm": norm, "learning_rate": rate} if math.isfinite(norm) else None

    def state(self) -> dict[str, np.ndarray]:
        """Everything that a checkpoint needs."""
        tensors = {
            name: tensor.detach().cpu().contiguous().numpy() for name, tensor in self._tensors().items()
        }
        return tensors | {f"window.{name}": array for name, array in self.window.state().items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        with torch.no_grad():
            for name, tensor in self._tensors().items():
                tensor.copy_(torch.from_numpy(state[name]))
        self.window.restore({name.removeprefix("window."): array for name, array in state.items()})

    def _tensors(self) -> dict[str, Tensor]:
        weights = {f"network.{name}": weight for name, weight in self.network.state_dict().items()}
        return weights | {f"optimiser.{name}": tensor for name, tensor in self._optimiser.state.items()}
