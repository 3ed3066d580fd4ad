"""An MLP's whole forward pass as one compiled call, in fp32 on the CPU.

Actors send small batches, on which torch spends much of its time on dispatch, on packing the weights again,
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

from sparring.errors import DivergedError

NOT_FINITE = "the network's output holds NaN or infinity"

# What a layer does with its sums. RESIDUAL adds them to the input of the layer before.
LINEAR, RELU, SQUARED_RELU, RESIDUAL = range(4)

# A tile's sums fill 12 of AVX2's 16 registers. A block of rows stays in the cache through all layers.
TILE_ROWS, TILE_COLUMNS, BLOCK_ROWS = 6, 16, 96
STRIP_PANELS = 4
STRIP_COLUMNS = STRIP_PANELS * TILE_COLUMNS
_ALIGNMENT = 64

_ADDRESS, _NUMBER = types.uintp, types.intp
_FLOAT, _INDEX = ir.FloatType(), cgutils.intp_t
_VECTOR = ir.VectorType(_FLOAT, TILE_COLUMNS)
_ZEROS = _VECTOR([0] * TILE_COLUMNS)
_FIRST_LANE = ir.VectorType(ir.IntType(32), TILE_COLUMNS)([0] * TILE_COLUMNS)


class Dense(NamedTuple):
    weight: np.ndarray
    """`[outputs, inputs]`"""
    bias: np.ndarray | None
    ending: int


class FusedMLP:
    """two_sided: the last output goes through tanh, and is followed by its negative, as search wants it."""

    def __init__(self, layers: Sequence[Dense], two_sided: bool = False) -> None:
        self._two_sided = two_sided
        panels = [_panels(layers[0], STRIP_COLUMNS), *(_panels(layer, TILE_COLUMNS) for layer in layers[1:])]
        self._weights = _aligned(sum(packed.size for packed in panels))
        self._weights[:] = np.concatenate([packed.ravel() for packed in panels])
        self._shapes = np.array([(*layer.weight.shape, layer.ending) for layer in layers], np.int64)
        self._stride = math.ceil(self._shapes[:, :2].max() / STRIP_COLUMNS) * STRIP_COLUMNS

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if features.shape[1] != self._shapes[0, 1]:
            raise ValueError(f"the network takes {self._shapes[0, 1]} features, not {features.shape[1]}")
        outputs = np.empty((len(features), self._shapes[-1, 0] + self._two_sided), np.float32)
        blocks = _aligned(2 * BLOCK_ROWS * self._stride).reshape(2, BLOCK_ROWS, self._stride)
        if not _forward(features, self._weights, self._shapes, blocks, outputs):
            raise DivergedError(NOT_FINITE)
        return outputs


def _panels(layer: Dense, multiple: int) -> np.ndarray:
    """`[panels, 1 + inputs, TILE_COLUMNS]`: each tile's bias and weights, in the order that it reads them."""
    outputs, inputs = layer.weight.shape
    padded = np.zeros((math.ceil(outputs / multiple) * multiple, 1 + inputs), np.float32)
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
) -> bool:
    """Tells whether all outputs are finite."""
    two_sided = outputs.shape[1] > shapes[-1, 0]
    stride, plain, finite = blocks.shape[2], shapes[-1, 0] - two_sided, True
    present = np.empty(features.shape[1], np.int32)
    for first in range(0, len(features), BLOCK_ROWS):
        rows = min(BLOCK_ROWS, len(features) - first)
        blocks[:, rows : rows + TILE_ROWS - 1] = 0
        panel = np.uintp(weights.ctypes.data)
        for layer in range(len(shapes)):
            width, inputs, ending = shapes[layer, 0], shapes[layer, 1], shapes[layer, 2]
            source, target = blocks[layer % 2].ctypes.data, blocks[1 - layer % 2].ctypes.data
            size = np.uintp(4 * TILE_COLUMNS * (1 + inputs))
            if layer == 0:
                # Boards are mostly zeros, so the first layer reads only the features that are present.
                for row in range(rows):
                    count = 0
                    for column in range(inputs):
                        value = features[first + row, column]
                        present[np.uintp(count)], blocks[0, 0, np.uintp(count)] = column, value
                        count += value != 0
                    for strip in range(0, -(-width // TILE_COLUMNS), STRIP_PANELS):
                        at, place = panel + np.uintp(strip) * size, row * stride + strip * TILE_COLUMNS
                        _strip(source, present.ctypes.data, count, at, size, target, place, ending)
                panel += size * np.uintp(-(-width // STRIP_COLUMNS) * STRIP_PANELS)
                continue
            for column in range(0, width, TILE_COLUMNS):
                for row in range(0, rows, TILE_ROWS):
                    _tile(source, row * stride, panel, target, row * stride + column, stride, inputs, ending)
                panel += size
        last = blocks[len(shapes) % 2]
        for row in range(rows):
            for column in range(plain):
                outputs[first + row, column] = last[row, column]
                finite &= math.isfinite(last[row, column])
            if two_sided:
                value = 1 - 2 / (1 + math.exp(2 * last[row, plain]))  # tanh, which is slower.
                outputs[first + row, plain], outputs[first + row, plain + 1] = value, -value
                finite &= math.isfinite(value)
    return finite


class _Sums:
    """Writes LLVM for vectors of running sums, since Numba will not keep those in registers."""

    def __init__(self, builder: Any, panels: list[Any]) -> None:
        self._builder, self._panels = builder, panels
        self._totals = [cgutils.alloca_once_value(builder, self._line(panel, _INDEX(0))) for panel in panels]

    def add(self, feature: Any, values: list[Any]) -> None:
        """To each sum, its value times its panel's weights for that feature."""
        builder, kind = self._builder, ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.fmuladd.v{TILE_COLUMNS}f32"
        )
        for total, panel, value in zip(self._totals, self._panels, values, strict=True):
            spread = builder.shuffle_vector(
                builder.insert_element(_ZEROS, value, _INDEX(0)), _ZEROS, _FIRST_LANE
            )
            weights = self._line(panel, builder.add(feature, _INDEX(1)))
            builder.store(builder.call(multiply_add, [spread, weights, builder.load(total)]), total)

    def end(self, ending: Any, places: list[Any]) -> None:
        builder = self._builder
        for kind in (LINEAR, RELU, SQUARED_RELU, RESIDUAL):
            with builder.if_then(builder.icmp_signed("==", ending, _INDEX(kind))):
                for total, place in zip(self._totals, places, strict=True):
                    result = builder.load(total)
                    if kind in (RELU, SQUARED_RELU):  # This way round, a NaN gets through to be noticed.
                        result = builder.select(builder.fcmp_ordered("<", result, _ZEROS), _ZEROS, result)
                    if kind == SQUARED_RELU:
                        result = builder.fmul(result, result)
                    if kind == RESIDUAL:
                        result = builder.fadd(result, builder.load(place, align=4))
                    builder.store(result, place, align=4)

    def _line(self, panel: Any, line: Any) -> Any:
        return self._builder.load(_at(self._builder, panel, _VECTOR, line, TILE_COLUMNS), align=4)


def _at(builder: Any, address: Any, kind: Any, index: Any, step: int = 1, start: Any = None) -> Any:
    """A pointer to word `start + index * step` from that address."""
    words = builder.mul(index, _INDEX(step))
    words = words if start is None else builder.add(start, words)
    return builder.inttoptr(builder.add(address, builder.mul(words, _INDEX(4))), kind.as_pointer())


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
    """`TILE_ROWS` rows of one panel."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, start, panel, target, place, stride, inputs, ending = arguments
        sums, rows = _Sums(builder, [panel] * TILE_ROWS), range(TILE_ROWS)
        with cgutils.for_range(builder, inputs) as loop:
            column = builder.add(start, loop.index)
            sums.add(
                loop.index, [builder.load(_at(builder, source, _FLOAT, stride, row, column)) for row in rows]
            )
        sums.end(ending, [_at(builder, target, _VECTOR, stride, row, place) for row in rows])

    return types.void(_ADDRESS, _NUMBER, _ADDRESS, _ADDRESS, _NUMBER, _NUMBER, _NUMBER, _NUMBER), generate


@intrinsic
def _strip(
    _: Any,
    values: Any,
    features: Any,
    count: Any,
    panel: Any,
    size: Any,
    target: Any,
    place: Any,
    ending: Any,
) -> Any:
    """One row of `STRIP_PANELS` panels, from a list of its features that are not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, features, count, panel, size, target, place, ending = arguments
        parts = [_INDEX(part) for part in range(STRIP_PANELS)]
        sums = _Sums(builder, [builder.add(panel, builder.mul(size, part)) for part in parts])
        with cgutils.for_range(builder, count) as loop:
            feature = builder.zext(builder.load(_at(builder, features, ir.IntType(32), loop.index)), _INDEX)
            sums.add(feature, [builder.load(_at(builder, values, _FLOAT, loop.index))] * STRIP_PANELS)
        sums.end(ending, [_at(builder, target, _VECTOR, part, TILE_COLUMNS, place) for part in parts])

    return types.void(_ADDRESS, _ADDRESS, _NUMBER, _ADDRESS, _ADDRESS, _ADDRESS, _NUMBER, _NUMBER), generate
