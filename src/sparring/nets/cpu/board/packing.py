"""Lay a board network's weights out for compiled code. Torch does it, so autograd can undo it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from sparring.nets.bodies.board import BoardConv
from sparring.nets.cpu.board.kernels import Transposed, Weights
from sparring.nets.cpu.board.winograd import transforms
from sparring.nets.cpu.gemm import LANES
from sparring.nets.cpu.matrices import head_layers, side_by_side, with_bias
from sparring.nets.network import Network

INT16_LIMIT = 2**15 - 1
# This leaves room below the limit of an int32 for the rounding of the kernels.
SUM_LIMIT = 0.75 * 2**31


class Packing:
    """Channels, and the inputs and outputs of linear layers, are padded with zeros to whole vectors."""

    def __init__(self, network: Network, side: int) -> None:
        assert isinstance(network.body, BoardConv)
        self._network, self._body, self._side = network, network.body, side
        self._layers = [layer for layer in network.body.blocks.modules() if isinstance(layer, nn.Conv2d)]
        self._cell_heads = [network.body.squeeze, *(head for head, _ in network.cell_heads())]
        kernel = transforms(side).kernel
        self._to_points = torch.tensor(np.kron(kernel, kernel), dtype=torch.float32)

    def gather(self) -> list[Tensor]:
        """Give the parts of `Weights` in order, but with kernels that are `[layers, outputs, inputs, 9]`."""
        network, body, width = self._network, self._body, self._body.stem.out_channels
        padding = -width % LANES
        stem = body.stem.weight.flatten(2)[None]
        layers = [layer.weight for layer in self._layers]
        blocks = torch.stack(layers).flatten(3) if layers else stem.new_zeros(0, width, width, 9)
        biases = torch.stack([layer.get_parameter("bias") for layer in (body.stem, *self._layers)])
        heads = [*head_layers(network), *map(with_bias, network.gate_heads())]
        return [
            pad(stem, (0, 0, 0, stem.shape[2] % 2, 0, padding)),
            pad(blocks, (0, 0, 0, padding, 0, padding)),
            pad(biases, (0, padding)),
            side_by_side([with_bias(head) for head in self._cell_heads]),
            side_by_side([pad(with_bias(body.summary), (0, padding))]),
            side_by_side(heads),
        ]

    def forward(self, gathered: list[Tensor]) -> Weights:
        stem, blocks, *rest = (part.detach() for part in gathered)
        return Weights(*_arrays(self._panels(stem)[0], self._panels(blocks), *rest))

    def backward(self, gathered: list[Tensor]) -> Transposed:
        """The gradient at a convolution's inputs is a convolution by its flipped and transposed kernels."""
        _, blocks, _, *layers = (part.detach() for part in gathered)
        flipped = self._panels(blocks.transpose(1, 2), self._to_points.flip(1))
        return Transposed(*_arrays(flipped, *(pad(layer[1:].T, (0, 0, 1, 0)) for layer in layers)))

    def gradients(self, gathered: list[Tensor], sums: Weights, wanted: list[Tensor]) -> tuple[Tensor, ...]:
        """Turn the sums of the backward pass into a gradient for each of the `wanted` parameters."""
        stem, blocks, *rest = map(torch.from_numpy, sums)
        stem, blocks = (
            (self._to_points.flip(1).T @ part.flatten(2)).unflatten(2, part.shape[2:]).movedim(1, 3)
            for part in (stem[None], blocks)
        )
        parts = [stem[:, :, : gathered[0].shape[2]], blocks, *rest]
        pairs = [pair for pair in zip(gathered, parts, strict=True) if pair[0].requires_grad]
        outputs, gradients = zip(*pairs, strict=True)
        return torch.autograd.grad(outputs, wanted, gradients, materialize_grads=True)

    def most_int16(self) -> tuple[float, float]:
        """Give the largest planes, and the largest activations, whose patches cannot overflow an int16."""
        patch = transforms(self._side).patch
        both_axes = np.kron(patch, patch)
        unsigned = max(both_axes.clip(0).sum(axis=1).max(), (-both_axes).clip(0).sum(axis=1).max())
        return float(INT16_LIMIT // np.abs(both_axes).sum(axis=1).max()), float(INT16_LIMIT // unsigned)

    def quantised(self, gathered: list[Tensor]) -> Weights:
        """Round each output channel's kernels to int16, as finely as cannot overflow its int32 result.

        The sums on the way to that result may wrap round, which does no harm.
        """
        stem, blocks, biases, *rest = (part.detach() for part in gathered)
        kernels, scales = [], []
        for taps, most in zip((stem, blocks), self.most_int16(), strict=True):
            points = self._panels(taps)
            largest_sum = (taps.abs().sum(dim=(2, 3)) * most).unflatten(1, (-1, LANES))
            scale = torch.maximum(points.abs().amax(dim=(1, 3)) / INT16_LIMIT, largest_sum / SUM_LIMIT)
            whole = (points / scale.clamp(min=1e-30)[:, None, :, None]).round().to(torch.int16)
            pairs = whole.unflatten(3, (-1, 2)).transpose(4, 5).clone(memory_format=torch.contiguous_format)
            kernels.append(pairs.view(torch.float32)[..., 0])
            scales.append(scale.flatten(1))
        return Weights(
            *_arrays(kernels[0][0], kernels[1], torch.cat([biases, torch.cat(scales)], dim=1), *rest)
        )

    def _panels(self, taps: Tensor, to_points: Tensor | None = None) -> Tensor:
        """Turn `[layers, outputs, inputs, 9]` into `[layers, points, panels, inputs, LANES]`."""
        panels = taps.unflatten(1, (-1, LANES)).permute(0, 4, 1, 3, 2)
        points = (self._to_points if to_points is None else to_points) @ panels.flatten(2)
        return points.unflatten(2, panels.shape[2:])


def _arrays(*parts: Tensor) -> list[np.ndarray]:
    return [part.contiguous().numpy() for part in parts]
