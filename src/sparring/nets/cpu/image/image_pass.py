"""The forward and backward passes of a network that convolves images, in fp32 on the CPU."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.errors import DivergedError
from sparring.nets.bodies.encoders import FlatEncoder, ImageEncoder, Joined
from sparring.nets.cpu.gemm import GATED, LANES, LINEAR, RELU, rounded_up
from sparring.nets.cpu.image import convolutions
from sparring.nets.cpu.image.convolutions import Frames, Scratch
from sparring.nets.cpu.image.geometry import Convolution, Layout, layout_of
from sparring.nets.cpu.matrices import Matrices, head_layers, padded_rows, side_by_side, with_bias, zeros
from sparring.nets.cpu.mlp import NOT_FINITE
from sparring.nets.flat import FlatWeights
from sparring.nets.network import Network


def suits(network: Network) -> bool:
    """Tell whether the network convolves at least one observation, and reads any others as they are."""
    kinds = set(map(type, network.body.encoders)) if isinstance(network.body, Joined) else set()
    return kinds - {FlatEncoder} == {ImageEncoder}


def bytes_per_row(network: Network) -> int:
    """Give what an `ImagePass` keeps of each row's images for the backward pass."""
    return sum(4 * part.layout.levels_size for part in _parts(network) if part.layout)


class _Part(NamedTuple):
    """One observation. A vector has no layout."""

    features: slice
    codes: slice
    """Its columns among the inputs of the MLP."""
    layout: Layout | None
    layers: slice
    """Which of the matrices hold its kernels."""


def _kernels(encoder: nn.Module) -> list[nn.Conv2d]:
    return [layer for layer in encoder.modules() if isinstance(layer, nn.Conv2d)]


def _parts(network: Network) -> list[_Part]:
    assert isinstance(network.body, Joined)
    parts, features, codes, layers = [], slice(0), slice(0), slice(0)
    for space, encoder in zip(network.body.spaces.values(), network.body.encoders, strict=True):
        assert isinstance(encoder, FlatEncoder | ImageEncoder)
        shapes = tuple(
            Convolution(layer.out_channels, layer.kernel_size[0], layer.stride[0], int(layer.padding[0]))
            for layer in _kernels(encoder)
        )
        features, codes, layers = (
            slice(before.stop, before.stop + size)
            for before, size in ((features, space.size), (codes, encoder.size), (layers, len(shapes)))
        )
        parts.append(_Part(features, codes, layout_of(space, shapes) if shapes else None, layers))
    return parts


def _gather(network: Network) -> Matrices:
    """Give the kernels of each image, then the layers of the MLP, and then the heads."""
    body, kernels, order = network.body, [], list[np.ndarray]()
    assert isinstance(body, Joined)
    for space, encoder in zip(body.spaces.values(), body.encoders, strict=True):
        channels = 1
        for index, layer in enumerate(_kernels(encoder)):
            reads_planes, channels = space.kind == "planes" and not index, layer.out_channels
            kernels.append(with_bias(layer, None if reads_planes else layer.weight.permute(0, 2, 3, 1)))
        # Torch flattens an image's outputs channel by channel, and the kernels do so cell by cell.
        assert isinstance(encoder, FlatEncoder | ImageEncoder)
        order.append(1 + sum(map(len, order)) + np.arange(encoder.size).reshape(channels, -1).T.ravel())
    heads = torch.cat([*head_layers(network), *map(with_bias, network.gate_heads())])
    first, *later = *map(with_bias, body.mix.linear_layers), heads
    first = first.index_select(1, torch.from_numpy(np.concatenate([[0], *order])).to(first.device))
    return Matrices([side_by_side([layer]) for layer in (*kernels, first, *later)])


class _Room(NamedTuple):
    """The memory in which one thread convolves one observation."""

    scratch: Scratch
    levels: np.ndarray


class _Runner:
    """What inference and training share."""

    def __init__(self, network: Network) -> None:
        parts, self.scale = _parts(network), network.input.scale.cpu().numpy().copy()
        still = network.input.background
        self._background = np.zeros_like(self.scale) if still is None else still.cpu().numpy().copy()
        self.images = [part for part in parts if part.layout]
        self._vectors = [part for part in parts if not part.layout]
        self._inputs, self.kernels = rounded_up(parts[-1].codes.stop, LANES), parts[-1].layers.stop
        self._width = network.compiled_width

    def rooms(self, rows: int) -> list[_Room]:
        layouts = [part.layout for part in self.images if part.layout]
        return [_Room(layout.scratch(), zeros(rows, layout.levels_size)) for layout in layouts]

    def frames(self, part: _Part, features: np.ndarray, rows: np.ndarray) -> Frames:
        columns = part.features
        return Frames(features, rows, columns.start, self._background[columns], self.scale[columns])

    def run(
        self, features: np.ndarray, rows: np.ndarray, matrices: Matrices, rooms: list[_Room]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Give the outputs, and the inputs of each layer after the convolutions."""
        if features.shape[1] != len(self.scale):
            raise ValueError(f"the network takes {len(self.scale)} features, not {features.shape[1]}")
        codes, weights = np.zeros((padded_rows(len(rows)), self._inputs), np.float32), matrices.weights
        for part in self._vectors:
            codes[: len(rows), part.codes] = features[rows, part.features] * self.scale[part.features]
        for part, room in zip(self.images, rooms, strict=True):
            assert part.layout
            kernels = weights.values, weights.starts[part.layers]
            frames = self.frames(part, features, rows)
            convolutions.forward(frames, part.layout.geometry, kernels, *room, _columns(codes, part))
        levels, last = [codes], len(weights.matrices) - 1
        for index in range(self.kernels, last + 1):
            levels.append(matrices.forward(index, levels[-1], LINEAR if index == last else RELU))
        return levels.pop()[: len(rows), : self._width].copy(), levels


def _columns(matrix: np.ndarray, part: _Part) -> tuple[np.ndarray, int, int]:
    return matrix, part.codes.start, part.codes.stop - part.codes.start


class ImagePass:
    def __init__(self, network: Network, weights: FlatWeights, gradient: Tensor) -> None:
        self._network, self._runner, self._capacity = network, _Runner(network), 0
        self._trained: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
        self._gradients = [weights.part(gradient, weight) for weight in self._trained]

    def begin(self) -> None:
        with torch.enable_grad():
            self._matrices = _gather(self._network)

    def forward(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        memory: Tensor | None = None,
        sizes: np.ndarray | None = None,
    ) -> np.ndarray:
        if len(rows) >= self._capacity:
            self._capacity = len(rows) * 5 // 4 + 1
            self._rooms = self._runner.rooms(self._capacity)
        self._seen = np.ascontiguousarray(features), np.ascontiguousarray(rows)
        outputs, self._levels = self._runner.run(*self._seen, self._matrices, self._rooms)
        return outputs

    def backward(self, output_gradients: np.ndarray) -> None:
        runner, matrices, (rows, width) = self._runner, self._matrices, output_gradients.shape
        gradients = np.zeros((padded_rows(rows), rounded_up(width, LANES)), np.float32)
        gradients[:rows, :width] = output_gradients
        for index, inputs in reversed(list(enumerate(self._levels, runner.kernels))):
            matrices.backward(index, inputs, gradients, GATED)
            gradients = inputs
        for part, room in zip(runner.images, self._rooms, strict=True):
            assert part.layout
            sides = ((flat.values, flat.starts[part.layers]) for flat in (matrices.transposed, matrices.sums))
            frames = runner.frames(part, *self._seen)
            convolutions.backward(frames, part.layout.geometry, *sides, *room, _columns(gradients, part))

    def finish(self) -> None:
        torch._foreach_copy_(self._gradients, self._matrices.gradients(self._trained))


class FusedImageNetwork:
    """A frozen copy of a network, which is called as an `Inference` is. Rows do not affect each other."""

    def __init__(self, network: Network) -> None:
        self._runner = _Runner(network)
        with torch.no_grad():
            self._matrices = _gather(network)
        self._idle: list[list[_Room]] = []

    def __call__(self, features: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        try:  # Each thread that calls at once needs memory of its own.
            rooms = self._idle.pop()
        except IndexError:
            rooms = self._runner.rooms(1)
        seen = np.ascontiguousarray(features), np.arange(len(features))
        outputs, _ = self._runner.run(*seen, self._matrices, rooms)
        if not np.isfinite(outputs).all():
            raise DivergedError(NOT_FINITE)
        self._idle.append(rooms)
        return outputs
