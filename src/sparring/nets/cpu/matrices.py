"""Lay torch's layers out as `linear.py` reads them. Torch does it, so autograd can undo it."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from sparring.nets.cpu.gemm import LANES, LOW_TILE_ROWS, aligned
from sparring.nets.cpu.linear import add_weight_gradients, linear
from sparring.nets.network import Network


def zeros(*shape: int) -> np.ndarray:
    array = aligned(math.prod(shape)).reshape(shape)
    array[:] = 0
    return array


def padded_rows(rows: int) -> int:
    """Round up to a height that a product fills exactly."""
    return max(rows + rows % 2, LOW_TILE_ROWS)


def with_bias(layer: nn.Module, weight: Tensor | None = None) -> Tensor:
    """Give `[outputs, 1 + inputs]`, with the bias first. `weight` is the layer's own, in another order."""
    weight = layer.get_parameter("weight") if weight is None else weight
    return torch.cat([layer.get_parameter("bias")[:, None], weight.flatten(1)], dim=1)


def side_by_side(layers: Sequence[Tensor]) -> Tensor:
    """Join layers that read the same inputs into `[1 + inputs, outputs]`, padded to whole vectors."""
    weights = torch.cat(list(layers)).T
    return pad(weights, (0, -weights.shape[1] % LANES, 0, (1 - len(weights)) % LANES))


def head_layers(network: Network) -> list[Tensor]:
    """Give the layers of the policy, its log stds and the values in their units, as `with_bias` does."""
    values, size = network.value_head, network.body.size
    log_std = values.mean[:0] if network.spread is None else network.log_std()
    return [
        with_bias(network.policy_head),
        pad(log_std[:, None], (0, size)),
        with_bias(values) * values.scale[:, None] + pad(values.mean[:, None], (0, size)),
    ]


class FlatMatrices:
    """Copies of some matrices, as views of one array. Compiled code finds each by its start, in bytes."""

    def __init__(self, matrices: Sequence[np.ndarray]) -> None:
        ends = np.cumsum([0, *(matrix.size for matrix in matrices)])
        self.values, self.starts = aligned(ends[-1]), 4 * ends[:-1]
        parts = np.split(self.values, ends[1:-1])
        self.matrices: list[np.ndarray] = [
            part.reshape(matrix.shape) for part, matrix in zip(parts, matrices, strict=True)
        ]
        for copy, matrix in zip(self.matrices, matrices, strict=True):
            copy[:] = matrix


class Matrices:
    """The weights of some layers at one moment, each from `side_by_side`, and the sums of their gradients."""

    def __init__(self, gathered: Sequence[Tensor]) -> None:
        self._gathered = gathered
        self.weights = FlatMatrices([matrix.detach().cpu().numpy() for matrix in gathered])

    @cached_property
    def transposed(self) -> FlatMatrices:
        """The layers that carry gradients from outputs to inputs. Their biases are 0."""
        return FlatMatrices([pad(matrix.detach()[1:].T, (0, 0, 1, 0)).numpy() for matrix in self._gathered])

    @cached_property
    def sums(self) -> FlatMatrices:
        return FlatMatrices([np.broadcast_to(np.float32(0), matrix.shape) for matrix in self._gathered])

    def forward(self, index: int, inputs: np.ndarray, epilogue: int) -> np.ndarray:
        """Run one layer. Its inputs and its outputs are padded as `linear.py` says."""
        weights = self.weights.matrices[index]
        outputs = np.empty((len(inputs), weights.shape[1]), np.float32)
        linear(inputs, weights, outputs, epilogue)
        return outputs

    def add_gradients(self, index: int, inputs: np.ndarray, gradients: np.ndarray) -> None:
        no_bias = np.zeros(gradients.shape[1], np.float32)
        add_weight_gradients(inputs, gradients, no_bias, self.sums.matrices[index])

    def backward(self, index: int, inputs: np.ndarray, gradients: np.ndarray, epilogue: int) -> None:
        """Add to one layer's sums, and overwrite its inputs with their gradients."""
        self.add_gradients(index, inputs, gradients)
        linear(gradients, self.transposed.matrices[index], inputs, epilogue)

    def gradients(self, wanted: Sequence[Tensor]) -> list[Tensor]:
        """Turn the sums into a gradient for each of the `wanted` parameters."""
        sums = [torch.from_numpy(matrix) for matrix in self.sums.matrices]
        return list(torch.autograd.grad(self._gathered, wanted, sums, materialize_grads=True))
