"""A sequence of linear layers, packed for compiled forward and backward passes."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from sparring.games.jit import njit
from sparring.nets.cpu.gemm import (
    GATED,
    LANES,
    RELU,
    STRIP_COLUMNS,
    TILE_ROWS,
    address,
    aligned,
    rounded_up,
)
from sparring.nets.cpu.mlp import BLOCK_ROWS
from sparring.nets.cpu.products import Quantised, Stack, layer_backward, layer_forward, quantise_weights
from sparring.nets.flat import FlatWeights
from sparring.nets.network import Network

_NO_BIAS = -1
# A piece is one torch layer. This says where it is among the flat weights, and where its outputs go.
_PIECE = np.dtype([(name, np.int64) for name in ("weight", "bias", "outputs", "layer", "column")])
# A layer joins one or more pieces side by side. Its packed rows are its bias and then a row for each input.
_LAYER = np.dtype([(name, np.int64) for name in ("inputs", "outputs", "packed", "unpacked")])


class FusedLayers:
    """Packs torch layers into a `Stack`, and unpacks their gradients.

    `placed` lists each torch layer, the index of the layer that it is part of, and its first column there.
    `scale` multiplies the inputs. With `sparse`, the caller runs the first layer itself, on sparse inputs.
    """

    def __init__(
        self,
        placed: Sequence[tuple[nn.Linear, int, int]],
        weights: FlatWeights,
        scale: np.ndarray,
        sparse: bool = False,
        int16: bool = False,
    ) -> None:
        self._values, self._scale = weights.values.numpy(), scale
        ends = {index: column + layer.out_features for layer, index, column in placed}
        sizes = [len(scale), *ends.values()]
        self._pieces = np.array(
            [
                (
                    weights.start(linear.weight),
                    _NO_BIAS if linear.bias is None else weights.start(linear.bias),
                    linear.out_features,
                    *at,
                )
                for linear, *at in placed
            ],
            _PIECE,
        )
        packed = np.cumsum([0, *(1 + rounded_up(inputs, TILE_ROWS) for inputs in sizes[:-1])])
        unpacked = np.cumsum([0, *sizes[1:]])
        layers = np.array(list(zip(sizes, sizes[1:], packed, unpacked, strict=False)), _LAYER)
        # One extra vector in each row keeps the rows of a block from sharing a few cache sets.
        self._row_size = rounded_up(max(sizes[sparse:]), STRIP_COLUMNS if sparse else LANES) + LANES
        self.stack = Stack(layers, *map(self._zeros, (packed[-1], unpacked[-1] + 1, packed[-1], 1)))
        heights = packed[-1], unpacked[-1], *[BLOCK_ROWS] * 3
        self.quantised = Quantised(*map(self._zeros, heights)) if int16 else None
        self._first_dense = int(sparse)
        self.gains = np.array([[1] * sizes[-1], [0] * sizes[-1]], np.float32)
        """`[2, outputs]`: a factor and an offset for each output of the last layer."""

    def begin(self) -> None:
        """Read the current weights, and reset the sum of gradients."""
        _pack(self._values, self._pieces, self._scale, self.gains, self.stack, self._first_dense)
        if self.quantised:
            quantise_weights(self.stack, self._first_dense, self.quantised)

    def finish(self, gradient: Tensor) -> None:
        _unpack(self.stack, self._pieces, self._scale, self.gains, gradient.numpy())

    def levels(self, rows: int) -> np.ndarray:
        """Allocate uninitialised space for the inputs, unless they are sparse, and each layer's outputs."""
        shape = len(self.stack.layers) + 1 - self._first_dense, rows + TILE_ROWS, self._row_size
        return aligned(math.prod(shape)).reshape(shape)

    def _zeros(self, rows: int) -> np.ndarray:
        array = aligned(rows * self._row_size).reshape(rows, self._row_size)
        array[:] = 0
        return array


class HeadedLayers(FusedLayers):
    """Joins all heads into one last layer: the policy, log stds, values, gates and pointer queries."""

    def __init__(
        self,
        hidden: Sequence[nn.Linear],
        network: Network,
        weights: FlatWeights,
        scale: np.ndarray,
        sparse: bool = False,
        int16: bool = False,
    ) -> None:
        placed = [(layer, index, 0) for index, layer in enumerate([*hidden, network.policy_head])]
        column = network.policy_width
        for head in (network.value_head, *network.gate_heads(), *network.part_heads):
            assert isinstance(head, nn.Linear)
            placed.append((head, len(hidden), column))
            column += head.out_features
        super().__init__(placed, weights, scale, sparse, int16)
        self.width = network.compiled_width
        """The number of outputs before the pointer queries."""
        self._value_units = network.value_head.scale.numpy(), network.value_head.mean.numpy()
        self._value_columns = slice(
            network.policy_width, network.policy_width + network.value_head.out_features
        )
        self._log_std_columns = slice(network.policy_head.out_features, network.policy_width)
        self._std_logits = slice(0)
        if network.spread is not None:
            self._std_logits = slice(start := weights.start(network.spread), start + len(network.spread))

    def begin(self) -> None:
        self.gains[:, self._value_columns] = self._value_units
        self.gains[1, self._log_std_columns] = -np.logaddexp(0, -self._values[self._std_logits])
        super().begin()

    def finish(self, gradient: Tensor) -> None:
        super().finish(gradient)
        log_std_gradients = self.stack.sums[self.stack.layers[-1]["packed"], self._log_std_columns]
        gradient.numpy()[self._std_logits] = log_std_gradients * -np.expm1(
            self.gains[1, self._log_std_columns]
        )


@njit(cache=True, nogil=True)
def run_block(
    stack: Stack,
    quantised: Quantised | None,
    first: int,
    levels: np.ndarray,
    row: int,
    count: int,
    epilogue: int,
) -> None:
    """Run the layers from `first` on for `count` rows, with ReLUs between them. `levels[0]` is the input."""
    for index in range(first, len(stack.layers)):
        inputs, outputs = address(levels[index - first, row]), address(levels[index - first + 1, row])
        ending = RELU if index < len(stack.layers) - 1 else epilogue
        layer_forward(stack, quantised, index, inputs, outputs, count, ending)


@njit(cache=True, nogil=True)
def run_back(
    stack: Stack,
    quantised: Quantised | None,
    first: int,
    levels: np.ndarray,
    row: int,
    count: int,
    to_inputs: bool,
) -> None:
    """Backpropagate the gradients in the last level. Each earlier level is overwritten by its gradients."""
    for level in range(len(stack.layers) - first - 1, -1, -1):
        layer, above, below = stack.layers[first + level], levels[level + 1], address(levels[level, row])
        add_rows(above, row, count, layer.outputs, stack.sums[layer.packed])
        places = below, address(above[row]), below if level or to_inputs else 0
        layer_backward(stack, quantised, first + level, places, count, np.intp(GATED))


@njit(cache=True, nogil=True, _nrt=False)  # Counting references would take longer than the sums.
def add_rows(level: np.ndarray, first: int, count: int, columns: int, total: np.ndarray) -> None:
    for row in range(first, first + count):
        line = level[row]
        for column in range(columns):
            total[column] += line[column]


@njit(cache=True, nogil=True)
def _pack(
    values: np.ndarray,
    pieces: np.ndarray,
    scale: np.ndarray,
    gains: np.ndarray,
    stack: Stack,
    first_dense: int,
) -> None:
    layers, packed, unpacked, sums, _ = stack
    sums[:] = 0
    for output in range(gains.shape[1]):
        packed[layers[-1].packed, output] = gains[1, output]
    for piece in pieces:
        layer, is_last = layers[piece.layer], piece.layer == len(layers) - 1
        for output in range(piece.outputs):
            column, start = np.uintp(piece.column + output), piece.weight + output * layer.inputs
            gain, offset = (gains[0, column], gains[1, column]) if is_last else (np.float32(1), np.float32(0))
            if piece.bias != _NO_BIAS:
                packed[layer.packed, column] = gain * values[piece.bias + output] + offset
            for term in range(layer.inputs):
                packed[np.uintp(layer.packed + 1 + term), column] = gain * values[np.uintp(start + term)]
            row = np.uintp(layer.unpacked + piece.column + output)
            for term in range(layer.inputs if piece.layer >= first_dense else 0):
                unpacked[row, np.uintp(term)] = gain * values[np.uintp(start + term)]
    _scale_inputs(packed, scale)


@njit(cache=True, nogil=True)
def _scale_inputs(packed: np.ndarray, scale: np.ndarray) -> None:
    for term in range(len(scale)):
        for column in range(packed.shape[1] if scale[term] != 1 else 0):
            packed[1 + term, column] *= scale[term]


@njit(cache=True, nogil=True)
def _unpack(
    stack: Stack, pieces: np.ndarray, scale: np.ndarray, gains: np.ndarray, gradient: np.ndarray
) -> None:
    layers, sums = stack.layers, stack.sums
    _scale_inputs(sums, scale)
    for piece in pieces:
        layer, is_last = layers[piece.layer], piece.layer == len(layers) - 1
        for output in range(piece.outputs):
            column, start = np.uintp(piece.column + output), piece.weight + output * layer.inputs
            gain = gains[0, column] if is_last else np.float32(1)
            if piece.bias != _NO_BIAS:
                gradient[piece.bias + output] = gain * sums[layer.packed, column]
            for term in range(layer.inputs):
                gradient[np.uintp(start + term)] = gain * sums[np.uintp(layer.packed + 1 + term), column]
