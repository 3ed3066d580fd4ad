"""An MLP's forward and backward passes as one compiled call each, in fp32 or int16 on the CPU."""

import numpy as np
from torch import Tensor

from sparring.games.jit import njit
from sparring.nets.bodies.mlp import PlainMLP, ResidualMLP
from sparring.nets.cpu.blocks import run_blocks, run_blocks_back
from sparring.nets.cpu.gemm import (
    ADDED,
    LINEAR,
    RELU,
    TILE_ROWS,
    VECTOR_BYTES,
    Background,
    address,
    list_present,
    multiply_sparse,
)
from sparring.nets.cpu.layers import HeadedLayers, add_rows, run_back, run_block
from sparring.nets.cpu.mlp import BLOCK_ROWS
from sparring.nets.cpu.products import Quantised, Stack
from sparring.nets.flat import FlatWeights
from sparring.nets.network import Network


class MLPPass:
    def __init__(self, network: Network, weights: FlatWeights, gradient: Tensor, int16: bool) -> None:
        assert isinstance(network.body, PlainMLP | ResidualMLP)
        # Numba compiles no branch that an argument of None rules out, so each kind of body has its own flag.
        self._kind = (None, True) if isinstance(network.body, ResidualMLP) else (True, None)
        self._value_columns = network.outcome_columns
        scale = network.input.scale.numpy()
        self._layers = HeadedLayers(
            network.body.linear_layers, network, weights, scale, sparse=True, int16=int16
        )
        self._gradient, self._levels = gradient, self._layers.levels(0)
        self._background = Background(len(scale), network.input.background)

    def begin(self) -> None:
        self._layers.begin()

    def forward(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        memory: Tensor | None = None,
        sizes: np.ndarray | None = None,
    ) -> np.ndarray:
        if len(rows) + TILE_ROWS > self._levels.shape[1]:
            self._levels = self._layers.levels(len(rows) * 5 // 4)
            # The kernels also compute on the padding, where leftover values could be slow subnormals.
            self._levels[:] = 0
            capacity = self._levels.shape[1]
            entries = capacity * features.shape[1]
            self._present = (
                np.empty(capacity, np.int64),
                np.empty(entries, np.int32),
                np.empty(entries, np.float32),
            )
        outputs = np.empty((len(rows), self._layers.width), np.float32)
        background = self._background[features.dtype]
        state = self._layers.stack, self._layers.quantised, self._present, self._levels, *self._kind
        _forward(features, background, rows, *state, outputs)
        if self._value_columns is not None:
            outputs[:, self._value_columns] = self._values = np.tanh(outputs[:, self._value_columns])
        return outputs

    def backward(self, output_gradients: np.ndarray) -> None:
        if self._value_columns is not None:
            output_gradients = output_gradients.copy()
            output_gradients[:, self._value_columns] *= 1 - self._values**2
        _backward(
            output_gradients,
            self._layers.stack,
            self._layers.quantised,
            self._present,
            self._levels,
            *self._kind,
        )

    def finish(self) -> None:
        self._layers.finish(self._gradient)


@njit(cache=True, nogil=True)
def _forward(
    features: np.ndarray,
    background: np.ndarray,
    rows: np.ndarray,
    stack: Stack,
    quantised: Quantised | None,
    present: tuple[np.ndarray, np.ndarray, np.ndarray],
    levels: np.ndarray,
    plain: bool | None,
    residual: bool | None,
    outputs: np.ndarray,
) -> None:
    """Fill in `outputs`, and keep what the backward pass needs in `levels` and `present`.

    `present` is a sparse matrix (CSR) of the features that differ from the background.
    """
    (starts, indices, values), stride, bias = present, stack.packed.strides[0], address(stack.packed)
    flat, size, right = features.ravel(), features.shape[1], (bias + stride, stride, VECTOR_BYTES)
    width, epilogue = stack.layers[0].outputs, RELU if len(stack.layers) > 1 and residual is None else LINEAR
    starts[0] = 0
    for first in range(0, len(rows), BLOCK_ROWS):
        count, target = min(BLOCK_ROWS, len(rows) - first), address(levels[0, first])
        for row in range(first, first + count):
            starts[row + 1] = list_present(flat, rows[row] * size, background, indices, values, starts[row])
        left, ends = (address(values), address(indices)), starts[first + 1 : first + count + 1]
        multiply_sparse(left, starts[first:], ends, right, bias, (target, stride), width, epilogue)
        if residual is not None:
            run_blocks(stack, quantised, levels, first, count)
        if plain is not None:
            run_block(stack, quantised, 1, levels, first, count, LINEAR)
        for row in range(first, first + count):
            for column in range(outputs.shape[1]):
                outputs[row, column] = levels[len(levels) - 1, row, column]


@njit(cache=True, nogil=True)
def _backward(
    output_gradients: np.ndarray,
    stack: Stack,
    quantised: Quantised | None,
    present: tuple[np.ndarray, np.ndarray, np.ndarray],
    levels: np.ndarray,
    plain: bool | None,
    residual: bool | None,
) -> None:
    (starts, indices, values), stride, zero = present, stack.sums.strides[0], address(stack.no_bias)
    # The block's features are transposed, so that each has a list of the rows in which it is present.
    size, width = stack.layers[0].inputs, stack.layers[0].outputs
    firsts, ends = np.arange(0, size * BLOCK_ROWS, BLOCK_ROWS), np.empty(size, np.int64)
    feature_rows, feature_values = (
        np.empty(size * BLOCK_ROWS, np.int32),
        np.empty(size * BLOCK_ROWS, np.float32),
    )
    first_layer_gradients = levels[len(levels) - 2 if plain is None else 0]
    for first in range(0, len(output_gradients), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(output_gradients) - first)
        for row in range(first, first + count):
            for column in range(output_gradients.shape[1]):
                levels[len(levels) - 1, row, column] = output_gradients[row, column]
        if residual is not None:
            run_blocks_back(stack, quantised, levels, first, count)
        if plain is not None:
            run_back(stack, quantised, 1, levels, first, count, True)
        add_rows(first_layer_gradients, first, count, width, stack.sums[0])
        for feature in range(size):
            ends[feature] = firsts[feature]
        for row in range(count):
            for entry in range(np.uintp(starts[first + row]), np.uintp(starts[first + row + 1])):
                column_index = np.uintp(indices[entry])
                place = np.uintp(ends[column_index])
                feature_rows[place], feature_values[place] = row, values[entry]
                ends[column_index] += 1
        right, total = (address(first_layer_gradients[first]), stride, VECTOR_BYTES), address(stack.sums[1])
        left = address(feature_values), address(feature_rows)
        multiply_sparse(left, firsts, ends, right, zero, (total, stride), width, ADDED)
