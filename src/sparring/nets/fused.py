"""An MLP's whole forward pass as one compiled call, in fp32 on the CPU.

Search sends small batches, on which torch spends much of its time on dispatch, on packing the weights again,
and on taking back Python's lock. Here weights are packed once, and each layer's bias, activation and residual
are applied in registers. A row's result does not depend on the rows beside it.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

# What a layer does with its sums. RESIDUAL adds them to the input of the layer before.
LINEAR, RELU, SQUARED_RELU, RESIDUAL = range(4)

# A tile's sums fill 12 of AVX2's 16 registers. A block of rows stays in the cache through all layers.
TILE_ROWS, TILE_COLUMNS, BLOCK_ROWS = 6, 16, 96
_ALIGNMENT = 64


class Dense(NamedTuple):
    weight: np.ndarray
    """`[outputs, inputs]`"""
    bias: np.ndarray | None
    ending: int


class FusedMLP:
    """The last layer's outputs are the logits, and then the value before its tanh."""

    def __init__(self, layers: Sequence[Dense]) -> None:
        panels = [_panels(layer) for layer in layers]
        self._weights = _aligned(sum(packed.size for packed in panels))
        self._weights[:] = np.concatenate([packed.ravel() for packed in panels])
        self._shapes = np.array([(*layer.weight.shape, layer.ending) for layer in layers], np.int64)
        self._stride = math.ceil(self._shapes[:, :2].max() / TILE_COLUMNS) * TILE_COLUMNS

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """`[rows, moves + 2]`: the logits, the value for the team to move, and that for the other."""
        if features.shape[1] != self._shapes[0, 1]:
            raise ValueError(f"the network takes {self._shapes[0, 1]} features, not {features.shape[1]}")
        outputs = np.empty((len(features), self._shapes[-1, 0] + 1), np.float32)
        blocks = _aligned(2 * BLOCK_ROWS * self._stride).reshape(2, BLOCK_ROWS, self._stride)
        _forward(features, self._weights, self._shapes, blocks, outputs)
        return outputs


def _panels(layer: Dense) -> np.ndarray:
    """`[panels, 1 + inputs, TILE_COLUMNS]`: each tile's bias and weights, in the order that it reads them."""
    outputs, inputs = layer.weight.shape
    padded = np.zeros((math.ceil(outputs / TILE_COLUMNS) * TILE_COLUMNS, 1 + inputs), np.float32)
    padded[:outputs, 0] = 0 if layer.bias is None else layer.bias
    padded[:outputs, 1:] = layer.weight
    return padded.reshape(-1, TILE_COLUMNS, 1 + inputs).transpose(0, 2, 1)


def _aligned(size: int) -> np.ndarray:
    spare = np.empty(size + _ALIGNMENT // 4, np.float32)
    start = -spare.__array_interface__["data"][0] % _ALIGNMENT // 4
    return spare[start : start + size]


@njit(cache=True, nogil=True)
def _forward(
    features: np.ndarray, weights: np.ndarray, shapes: np.ndarray, blocks: np.ndarray, outputs: np.ndarray
) -> None:
    stride, moves = blocks.shape[2], outputs.shape[1] - 2
    for first in range(0, len(features), BLOCK_ROWS):
        rows = min(BLOCK_ROWS, len(features) - first)
        for row in range(rows):
            for column in range(features.shape[1]):
                blocks[0, row, column] = features[first + row, column]
        blocks[0, rows : rows + TILE_ROWS - 1] = 0
        panel = np.uintp(weights.ctypes.data)
        for layer in range(len(shapes)):
            width, inputs, ending = shapes[layer, 0], shapes[layer, 1], shapes[layer, 2]
            source, target = blocks[layer % 2].ctypes.data, blocks[1 - layer % 2].ctypes.data
            for column in range(0, width, TILE_COLUMNS):
                for row in range(0, rows, TILE_ROWS):
                    _tile(source, row * stride, panel, target, row * stride + column, stride, inputs, ending)
                panel += np.uintp(4 * TILE_COLUMNS * (1 + inputs))
        last = blocks[len(shapes) % 2]
        for row in range(rows):
            for move in range(moves):
                outputs[first + row, move] = last[row, move]
            value = 1 - 2 / (1 + math.exp(2 * last[row, moves]))  # tanh, at a third of its cost.
            outputs[first + row, moves], outputs[first + row, moves + 1] = value, -value


@intrinsic
def _tile(
    _: Any,
    source: Any,
    start: Any,
    panel: Any,
    target: Any,
    place: Any,
    stride: Any,
    inputs: Any,
    ending: Any,
) -> Any:
    """One tile of a layer. Written as LLVM vectors, since Numba will not keep a tile's sums in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, start, panel, target, place, stride, inputs, ending = arguments
        single, index = ir.FloatType(), context.get_value_type(types.intp)
        vector = ir.VectorType(single, TILE_COLUMNS)
        zero, lanes = (
            vector([0] * TILE_COLUMNS),
            ir.VectorType(ir.IntType(32), TILE_COLUMNS)([0] * TILE_COLUMNS),
        )
        name = f"llvm.fmuladd.v{TILE_COLUMNS}f32"
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), name
        )

        def at(address: Any, floats: Any, kind: Any) -> Any:
            return builder.inttoptr(builder.add(address, builder.mul(floats, index(4))), kind.as_pointer())

        def in_row(offset: Any, row: int) -> Any:
            return builder.add(offset, builder.mul(stride, index(row)))

        def ends_with(kind: int) -> Any:
            return builder.icmp_signed("==", ending, index(kind))

        bias = builder.load(at(panel, index(0), vector), align=4)
        sums = [cgutils.alloca_once_value(builder, bias) for _ in range(TILE_ROWS)]
        with cgutils.for_range(builder, inputs) as loop:
            line = builder.mul(builder.add(loop.index, index(1)), index(TILE_COLUMNS))
            weight = builder.load(at(panel, line, vector), align=4)
            for row, total in enumerate(sums):
                value = builder.load(at(source, builder.add(in_row(start, row), loop.index), single))
                spread = builder.shuffle_vector(builder.insert_element(zero, value, index(0)), zero, lanes)
                builder.store(builder.call(multiply_add, [spread, weight, builder.load(total)]), total)
        places = [at(target, in_row(place, row), vector) for row in range(TILE_ROWS)]
        for kind in (LINEAR, RELU, SQUARED_RELU, RESIDUAL):
            with builder.if_then(ends_with(kind)):
                for total, out in zip(sums, places, strict=True):
                    result = builder.load(total)
                    if kind in (RELU, SQUARED_RELU):  # This way round, a NaN gets through to be noticed.
                        result = builder.select(builder.fcmp_ordered("<", result, zero), zero, result)
                    if kind == SQUARED_RELU:
                        result = builder.fmul(result, result)
                    if kind == RESIDUAL:
                        result = builder.fadd(result, builder.load(out, align=4))
                    builder.store(result, out, align=4)

    address, number = types.uintp, types.intp
    return types.void(address, number, address, address, number, number, number, number), generate
