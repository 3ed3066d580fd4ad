"""A stack of strided convolutions with ReLUs, forward and backward, one image at a time.

A layer copies the patches of a few cells into a matrix that stays in the L1 cache (im2col), and multiplies
that by its kernels. A patch is some runs of floats, and a table says where each run starts. So one kernel
serves every size, stride and order of channels. Offsets and strides are in bytes.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sparring.games.jit import njit
from sparring.nets.cpu.gemm import (
    ADDED,
    LANES,
    LINEAR,
    RELU,
    VECTOR_BYTES,
    address,
    copy_floats,
    multiply,
    offset,
    pointer,
)

LAYER = np.dtype(
    [
        ("cells", np.int64),  # They are padded to a multiple of 4.
        ("block", np.int64),  # The cells in one product.
        ("runs", np.int64),  # The runs in one patch.
        ("run", np.int64),  # The floats in one run.
        ("outputs", np.int64),
        ("table", np.int64),  # Where the layer's part of `Geometry.table` begins.
        ("level", np.int64),  # Where its outputs are among an image's levels.
    ]
)


class Geometry(NamedTuple):
    layers: np.ndarray
    table: np.ndarray
    """Where each run starts: in the canvas for the first layer, and among the levels for the others."""
    lines: np.ndarray
    """Where each line of the image goes on the canvas, in floats."""


class Scratch(NamedTuple):
    canvas: np.ndarray
    """One image's scaled pixels, with a border of zeros."""
    patches: np.ndarray
    gradients: np.ndarray
    """It is laid out as an image's levels are."""
    no_bias: np.ndarray


class Frames(NamedTuple):
    """Some rows of features, each with an image from column `start` on."""

    features: np.ndarray
    rows: np.ndarray
    start: int
    background: np.ndarray
    scale: np.ndarray


@njit(cache=True, nogil=True, _nrt=False)
def forward(
    frames: Frames,
    geometry: Geometry,
    weights: tuple[np.ndarray, np.ndarray],
    scratch: Scratch,
    levels: np.ndarray,
    codes: tuple[np.ndarray, int, int],
) -> None:
    """Write each image's last outputs to `codes`: a matrix, its first column, and the number of columns.

    `weights` holds the values and the starts of `FlatMatrices`. A row of `levels` keeps all the outputs of
    one image, after some zeros that stand for the cells beyond an edge. Images may share a single row.
    """
    layers, patches, (matrix, column, size) = geometry.layers, address(scratch.patches), codes
    for row in range(len(frames.rows)):
        _paint(frames, row, geometry.lines, scratch.canvas)
        kept = levels[row % len(levels)]
        for index in range(len(layers)):
            layer, source = layers[index], address(kept if index else scratch.canvas)
            bias, stride = address(weights[0]) + weights[1][index], 4 * layer.outputs
            right, terms = (bias + stride, stride, VECTOR_BYTES), layer.runs * layer.run
            for first in range(0, layer.cells, layer.block):
                cells = min(layer.block, layer.cells - first)
                table = address(geometry.table) + layer.table + 4 * first * layer.runs
                _gather(source, table, cells * layer.runs, layer.run, patches)
                target = address(kept) + layer.level + first * stride, stride
                sizes = cells, layer.outputs, terms
                multiply((patches, 4 * terms, 4), right, bias, target, sizes, np.intp(RELU))
        copy_floats(kept[layers[len(layers) - 1].level // 4 :], matrix[row, column:], size)


@njit(cache=True, nogil=True, _nrt=False)
def backward(
    frames: Frames,
    geometry: Geometry,
    transposed: tuple[np.ndarray, np.ndarray],
    sums: tuple[np.ndarray, np.ndarray],
    scratch: Scratch,
    levels: np.ndarray,
    code_gradients: tuple[np.ndarray, int, int],
) -> None:
    """Add the gradients of the kernels and biases to `sums`, for the images that `forward` last ran."""
    layers, patches, (matrix, column, size) = geometry.layers, address(scratch.patches), code_gradients
    gradients, zero = scratch.gradients, address(scratch.no_bias)
    for row in range(len(frames.rows)):
        _paint(frames, row, geometry.lines, scratch.canvas)
        for place in range(len(gradients)):
            gradients[place] = 0
        copy_floats(matrix[row, column:], gradients[layers[len(layers) - 1].level // 4 :], size)
        kept = address(levels[row])
        for index in range(len(layers) - 1, -1, -1):
            layer, source = layers[index], kept if index else address(scratch.canvas)
            total, stride = address(sums[0]) + sums[1][index], 4 * layer.outputs
            terms = layer.runs * layer.run
            for first in range(0, layer.cells, layer.block):
                cells, start = min(layer.block, layer.cells - first), layer.level + first * stride
                table = address(geometry.table) + layer.table + 4 * first * layer.runs
                above = address(gradients) + start
                _gate(kept + start, above, cells, layer.outputs, total)
                _gather(source, table, cells * layer.runs, layer.run, patches)
                left, right = (patches, 4, 4 * terms), (above, stride, VECTOR_BYTES)
                sizes = terms, layer.outputs, cells
                multiply(left, right, zero, (total + stride, stride), sizes, np.intp(ADDED))
                if index:
                    right = address(transposed[0]) + transposed[1][index] + 4 * terms, 4 * terms, VECTOR_BYTES
                    sizes = cells, terms, layer.outputs
                    multiply((above, stride, 4), right, zero, (patches, 4 * terms), sizes, np.intp(LINEAR))
                    _scatter(address(gradients), table, cells * layer.runs, layer.run, patches)


@njit(cache=True, nogil=True, _nrt=False)
def _paint(frames: Frames, row: int, lines: np.ndarray, canvas: np.ndarray) -> None:
    pixels, length = frames.features[frames.rows[row], frames.start :], len(frames.scale) // len(lines)
    background, scale = frames.background, frames.scale
    for line in range(len(lines)):
        first, target = np.uintp(line * length), np.uintp(lines[line])
        for place in range(np.uintp(length)):
            at = first + place
            canvas[target + place] = (np.float32(pixels[at]) - background[at]) * scale[at]


_INDEX, _VECTOR = cgutils.intp_t, ir.VectorType(ir.FloatType(), LANES)
_FIVE_NUMBERS = types.void(*[types.intp] * 5)


def _mover(is_backward: bool) -> Any:
    """Make the loop that copies `count` runs into patches, or adds patches back to where they came from.

    It moves whole vectors. What is copied past the end of a run is overwritten by the next run.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        image, table, count, run, patches = arguments
        run_bytes = builder.mul(run, _INDEX(4))

        def move(entry: Any, shift: Any) -> None:
            start = builder.load(pointer(builder, offset(builder, table, entry, _INDEX(4)), ir.IntType(32)))
            starts = (
                builder.add(image, builder.zext(start, _INDEX)),
                offset(builder, patches, entry, run_bytes),
            )
            cell, patch = (pointer(builder, builder.add(each, shift), _VECTOR) for each in starts)
            values = builder.load(cell, align=4)
            if is_backward:
                builder.store(builder.fadd(values, builder.load(patch, align=4)), cell, align=4)
            else:
                builder.store(values, patch, align=4)

        with builder.if_else(builder.icmp_signed("<=", run, _INDEX(LANES))) as (short, long):
            with short, cgutils.for_range(builder, count) as loop:
                move(loop.index, _INDEX(0))
            with (
                long,
                cgutils.for_range(builder, count) as loop,
                cgutils.for_range_slice(builder, _INDEX(0), run_bytes, _INDEX(VECTOR_BYTES)) as (shift, _),
            ):
                move(loop.index, shift)

    def move_runs(_: Any, image: Any, table: Any, count: Any, run: Any, patches: Any) -> Any:
        return _FIVE_NUMBERS, generate

    return intrinsic(move_runs)


_gather, _scatter = _mover(is_backward=False), _mover(is_backward=True)


@intrinsic
def _gate(_: Any, outputs: Any, gradients: Any, cells: Any, channels: Any, bias_sums: Any) -> Any:
    """Take the gradients of some cells back through their ReLUs, and add them to those of the biases."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        outputs, gradients, cells, channels, bias_sums = arguments
        stride, zeros = builder.mul(channels, _INDEX(4)), _VECTOR([0] * LANES)
        with cgutils.for_range_slice(builder, _INDEX(0), stride, _INDEX(VECTOR_BYTES)) as (shift, _):
            bias = pointer(builder, builder.add(bias_sums, shift), _VECTOR)
            total = cgutils.alloca_once_value(builder, builder.load(bias, align=4))
            with cgutils.for_range(builder, cells) as loop:
                at = offset(builder, shift, loop.index, stride)
                output, gradient = (
                    pointer(builder, builder.add(start, at), _VECTOR) for start in (outputs, gradients)
                )
                is_open = builder.fcmp_ordered(">", builder.load(output, align=4), zeros)
                passed = builder.select(is_open, builder.load(gradient, align=4), zeros)
                builder.store(passed, gradient, align=4)
                builder.store(builder.fadd(builder.load(total), passed), total)
            builder.store(builder.load(total), bias, align=4)

    return _FIVE_NUMBERS, generate
