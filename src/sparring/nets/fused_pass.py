"""A plain MLP's forward and backward passes as one compiled call each, in fp32 on the CPU."""

import numpy as np
from numba import njit
from torch import Tensor, nn

from sparring.nets.bodies import PlainMLP
from sparring.nets.flat import FlatWeights
from sparring.nets.fused import BLOCK_ROWS
from sparring.nets.hardware import Placement
from sparring.nets.networks import Network
from sparring.nets.products import (
    ADDED,
    GATED,
    LANES,
    LINEAR,
    RELU,
    STRIP_COLUMNS,
    TILE_ROWS,
    VECTOR_BYTES,
    address,
    aligned,
    list_present,
    multiply,
    multiply_sparse,
    rounded_up,
)

# A torch layer: where its weight and bias are among the flat weights, and where its outputs go.
_PIECE = np.dtype([(name, np.int64) for name in ("weight", "bias", "outputs", "layer", "column")])
# A layer of the pass, whose packed rows are its bias and then a row for each input.
_LAYER = np.dtype([(name, np.int64) for name in ("inputs", "outputs", "packed", "unturned")])


def can_fuse(network: Network, placement: Placement) -> bool:
    is_plain = isinstance(network.body, PlainMLP) and not network.recurrence and not network.for_search
    return is_plain and placement == Placement("cpu", "fp32")


class FusedPass:
    """Both heads are one last layer, with the values' scale folded in and a column for each log spread."""

    def __init__(self, network: Network, weights: FlatWeights, gradient: Tensor) -> None:
        assert isinstance(network.body, PlainMLP)
        hidden = [layer for layer in network.body.layers if isinstance(layer, nn.Linear)]
        self._values, self._gradient, self._spread = weights.values.numpy(), gradient.numpy(), None
        if network.spread is not None:
            self._spread = slice(start := weights.start(network.spread), start + len(network.spread))
        self._scale, self._width = network.input.scale.numpy(), network.policy_width
        self._value_units = network.value_head.scale.numpy(), network.value_head.mean.numpy()
        sizes = [len(self._scale), *(layer.out_features for layer in hidden)]
        sizes.append(self._width + network.value_head.out_features)
        placed = [(layer, index, 0) for index, layer in enumerate(hidden)]
        placed += [(network.policy_head, len(hidden), 0), (network.value_head, len(hidden), self._width)]
        self._pieces = np.array(
            [
                (weights.start(own.weight), weights.start(own.bias), own.out_features, *at)
                for own, *at in placed
            ],
            _PIECE,
        )
        packed = np.cumsum([0, *(1 + rounded_up(inputs, TILE_ROWS) for inputs in sizes[:-1])])
        unturned = np.cumsum([0, 0, *sizes[2:]])
        self._layers = np.array(list(zip(sizes, sizes[1:], packed, unturned, strict=False)), _LAYER)
        self._stride = rounded_up(max(sizes[1:]), STRIP_COLUMNS) + LANES
        self._packed, self._sums = self._zeros(packed[-1]), self._zeros(packed[-1])
        self._unturned, self._no_bias = self._zeros(unturned[-1] + 1), self._zeros(1)
        self._gains = np.array([[1] * sizes[-1], [0] * sizes[-1]], np.float32)
        """For each output, its factor and its offset."""
        self._spreads = slice(network.policy_head.out_features, self._width)
        self._activations = self._zeros(0)[None]

    def begin(self) -> None:
        self._gains[0, self._width :], self._gains[1, self._width :] = self._value_units
        if self._spread:
            self._gains[1, self._spreads] = -np.logaddexp(0, -self._values[self._spread])
        _pack(
            self._values,
            self._pieces,
            self._layers,
            self._scale,
            self._gains,
            self._packed,
            self._unturned,
            self._sums,
        )

    def forward(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        memory: Tensor | None = None,
        sizes: np.ndarray | None = None,
    ) -> np.ndarray:
        if len(rows) + TILE_ROWS > self._activations.shape[1]:
            room = len(rows) * 5 // 4 + TILE_ROWS
            self._activations = self._zeros(len(self._layers) * room).reshape(-1, room, self._stride)
            entries = room * len(self._scale)
            self._present = (
                np.empty(room, np.int64),
                np.empty(entries, np.int32),
                np.empty(entries, np.float32),
            )
        outputs = np.empty((len(rows), self._gains.shape[1]), np.float32)
        _forward(features, rows, self._layers, self._packed, self._present, self._activations, outputs)
        return outputs

    def backward(self, slopes: np.ndarray) -> None:
        _backward(
            slopes, self._layers, self._unturned, self._no_bias, self._present, self._activations, self._sums
        )

    def finish(self) -> None:
        _unpack(self._sums, self._pieces, self._layers, self._scale, self._gains, self._gradient)
        if self._spread:
            by_log_spread = self._sums[self._layers[-1]["packed"], self._spreads]
            self._gradient[self._spread] = by_log_spread * -np.expm1(self._gains[1, self._spreads])

    def _zeros(self, rows: int) -> np.ndarray:
        array = aligned(rows * self._stride).reshape(rows, self._stride)
        array[:] = 0
        return array


@njit(cache=True, nogil=True)
def _pack(
    values: np.ndarray,
    pieces: np.ndarray,
    layers: np.ndarray,
    scale: np.ndarray,
    gains: np.ndarray,
    packed: np.ndarray,
    unturned: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The forward pass reads each matrix turned, and the backward pass as it is."""
    sums[:] = 0
    for output in range(gains.shape[1]):
        packed[layers[-1].packed, output] = gains[1, output]
    for piece in pieces:
        layer, is_last = layers[piece.layer], piece.layer == len(layers) - 1
        for output in range(piece.outputs):
            column, start = np.uintp(piece.column + output), piece.weight + output * layer.inputs
            gain, offset = (gains[0, column], gains[1, column]) if is_last else (np.float32(1), np.float32(0))
            packed[layer.packed, column] = gain * values[piece.bias + output] + offset
            for term in range(layer.inputs):
                packed[np.uintp(layer.packed + 1 + term), column] = gain * values[np.uintp(start + term)]
            row = np.uintp(layer.unturned + piece.column + output)
            for term in range(layer.inputs if piece.layer else 0):
                unturned[row, np.uintp(term)] = gain * values[np.uintp(start + term)]
    _scale_inputs(packed, scale)


@njit(cache=True, nogil=True)
def _scale_inputs(packed: np.ndarray, scale: np.ndarray) -> None:
    for term in range(len(scale)):
        for column in range(packed.shape[1] if scale[term] != 1 else 0):
            packed[1 + term, column] *= scale[term]


@njit(cache=True, nogil=True)
def _unpack(
    sums: np.ndarray,
    pieces: np.ndarray,
    layers: np.ndarray,
    scale: np.ndarray,
    gains: np.ndarray,
    gradient: np.ndarray,
) -> None:
    _scale_inputs(sums, scale)
    for piece in pieces:
        layer, is_last = layers[piece.layer], piece.layer == len(layers) - 1
        for output in range(piece.outputs):
            column, start = np.uintp(piece.column + output), piece.weight + output * layer.inputs
            gain = gains[0, column] if is_last else np.float32(1)
            gradient[piece.bias + output] = gain * sums[layer.packed, column]
            for term in range(layer.inputs):
                gradient[np.uintp(start + term)] = gain * sums[np.uintp(layer.packed + 1 + term), column]


@njit(cache=True, nogil=True)
def _forward(
    features: np.ndarray,
    rows: np.ndarray,
    layers: np.ndarray,
    packed: np.ndarray,
    present: tuple[np.ndarray, np.ndarray, np.ndarray],
    activations: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """`present` keeps the features that are not zero: where each row's start, their places and values."""
    (starts, places, values), stride = present, packed.strides[0]
    flat, size = features.ravel(), features.shape[1]
    starts[0] = 0
    for first in range(0, len(rows), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(rows) - first)
        for index in range(len(layers)):
            layer, ending = layers[index], RELU if index < len(layers) - 1 else LINEAR
            bias, target = address(packed[layer.packed]), address(activations[index, first])
            right = bias + stride, stride, VECTOR_BYTES
            if index:
                left = address(activations[index - 1, first]), stride, 4
                multiply(left, right, bias, (target, stride), (count, layer.outputs, layer.inputs), ending)
                continue
            for row in range(count):
                start = starts[first + row]
                end = starts[first + row + 1] = list_present(
                    flat, rows[first + row] * size, size, places, values, start
                )
                left = address(values) + 4 * start, address(places) + 4 * start, end - start
                multiply_sparse(left, right, bias, target + row * stride, layer.outputs, ending)
        for row in range(first, first + count):
            for column in range(outputs.shape[1]):
                outputs[row, column] = activations[len(layers) - 1, row, column]


@njit(cache=True, nogil=True)
def _backward(
    slopes: np.ndarray,
    layers: np.ndarray,
    unturned: np.ndarray,
    no_bias: np.ndarray,
    present: tuple[np.ndarray, np.ndarray, np.ndarray],
    activations: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each layer's activations are overwritten by the slopes with respect to its sums."""
    (starts, places, values), stride, zero = present, sums.strides[0], address(no_bias)
    counts = np.empty(layers[0].inputs, np.uintp)
    users, amounts = (
        np.empty((len(counts), BLOCK_ROWS), np.int32),
        np.empty((len(counts), BLOCK_ROWS), np.float32),
    )
    ones, every_row = np.ones(BLOCK_ROWS, np.float32), np.arange(BLOCK_ROWS, dtype=np.int32)
    for first in range(0, len(slopes), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(slopes) - first)
        for row in range(first, first + count):
            for column in range(slopes.shape[1]):
                activations[len(layers) - 1, row, column] = slopes[row, column]
        for index in range(len(layers) - 1, -1, -1):
            layer, own = layers[index], address(activations[index, first])
            right, total = (own, stride, VECTOR_BYTES), address(sums[layer.packed])
            multiply_sparse(
                (address(ones), address(every_row), count), right, zero, total, layer.outputs, ADDED
            )
            if index:
                below = address(activations[index - 1, first])
                sizes = layer.inputs, layer.outputs, count
                multiply((below, 4, stride), right, zero, (total + stride, stride), sizes, ADDED)
                weights = address(unturned[layer.unturned]), stride, VECTOR_BYTES
                sizes = count, layer.inputs, layer.outputs
                multiply((own, stride, 4), weights, zero, (below, stride), sizes, GATED)
                continue
            counts[:] = 0
            for row in range(count):
                for entry in range(np.uintp(starts[first + row]), np.uintp(starts[first + row + 1])):
                    place = np.uintp(places[entry])
                    users[place, counts[place]], amounts[place, counts[place]] = row, values[entry]
                    counts[place] += np.uintp(1)
            for feature in range(len(counts)):
                at = 4 * BLOCK_ROWS * feature
                left = address(amounts) + at, address(users) + at, np.intp(counts[feature])
                multiply_sparse(left, right, zero, total + (1 + feature) * stride, layer.outputs, ADDED)
