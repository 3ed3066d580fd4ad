"""AdamW, with Muon for the hidden layers' matrices if that is asked for.

PyTorch's own Muon always works in bf16, which is many times slower on a CPU that only emulates it, and it
takes no convolutions. Its AdamW takes seconds to import what it needs.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
SQUARE_MOMENTUM = 0.99
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 4
# The root mean square of an orthogonal update: about AdamW's, so that both share a learning rate.
UPDATE_SIZE = 0.2


class Optimiser:
    def __init__(self, network: nn.Module, muon: bool, weight_decay: float, dtype: torch.dtype) -> None:
        self._weights = dict(network.named_parameters())
        self._weight_decay, self._dtype = weight_decay, dtype
        self.state = {"steps": torch.zeros(1)}
        for name, weight in self._weights.items():
            self.state[f"momentum.{name}"] = torch.zeros_like(weight)
            if not muon or weight.ndim < 2 or "head" in name:
                self.state[f"squares.{name}"] = torch.zeros_like(weight)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        steps = self.state["steps"].add_(1).item()
        for name, weight in self._weights.items():
            if (gradient := weight.grad) is None:
                continue
            momentum = self.state[f"momentum.{name}"].lerp_(gradient, 1 - MOMENTUM)
            if (squares := self.state.get(f"squares.{name}")) is not None:
                squares.lerp_(gradient.square(), 1 - SQUARE_MOMENTUM)
                update = momentum / (squares.sqrt() + 1e-8)
                size = (1 - SQUARE_MOMENTUM**steps) ** 0.5 / (1 - MOMENTUM**steps)
            else:
                matrix = gradient.lerp(momentum, MOMENTUM).flatten(1)
                update = orthogonalise(matrix.to(self._dtype)).reshape(weight.shape)
                size = UPDATE_SIZE * max(matrix.shape) ** 0.5
            weight.mul_(1 - learning_rate * self._weight_decay).add_(update, alpha=-learning_rate * size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with its singular values pushed towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
