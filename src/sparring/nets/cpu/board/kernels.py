"""The forward and backward passes of a `BoardConv` and its heads, as one compiled call each."""

from typing import NamedTuple

import numpy as np

from sparring.games.jit import njit
from sparring.nets.bodies.board import BOARD_CHANNELS
from sparring.nets.cpu.board.convolution import (
    Scratch,
    Tiling,
    add_kernel_gradients,
    convolve,
    convolve_back,
    convolve_int16,
)
from sparring.nets.cpu.gemm import ADDED, GATED, LINEAR, LOW_TILE_ROWS, RELU, address
from sparring.nets.cpu.layers import add_rows
from sparring.nets.cpu.linear import add_weight_gradients, linear


class Weights(NamedTuple):
    """A network's weights, or their gradients, laid out as `convolution.py` and `linear.py` describe."""

    stem: np.ndarray
    blocks: np.ndarray
    """It starts with `[layers]`, two for each block."""
    biases: np.ndarray
    """`[1 + layers, channels]`. For kernels in int16, each row goes on with the channels' scales."""
    cell_heads: np.ndarray
    """The squeeze, and then each cell's own outputs."""
    summary: np.ndarray
    heads: np.ndarray


class Transposed(NamedTuple):
    """The weights as the backward pass reads them. The kernels are flipped too, and all biases are 0."""

    blocks: np.ndarray
    cell_heads: np.ndarray
    summary: np.ndarray
    heads: np.ndarray


class Workspace(NamedTuple):
    planes: np.ndarray
    """`[boards, rows, planes]`"""
    levels: np.ndarray
    """`[layers, boards, rows, channels]`: the layers' outputs. With two of them, layers take turns."""
    cell_outputs: np.ndarray
    """`[group, rows, outputs]`"""
    gradients: np.ndarray
    """`[2, group, rows, channels]`"""
    scratch: Scratch
    pooled: np.ndarray
    """`[batch, inputs]`: what the summary layer reads."""
    hidden: np.ndarray
    outputs: np.ndarray
    """`[batch, outputs]`. The backward pass takes their gradients from here."""


@njit(cache=True, nogil=True)
def forward(
    features: np.ndarray,
    tiling: Tiling,
    weights: Weights,
    most_int16: tuple[float, float],
    columns: np.ndarray,
    workspace: Workspace,
) -> None:
    """Fill in the workspace's `outputs`, for `features: [boards, planes, cells]`.

    A cell's own output is added to the column `columns[output, cell]`. `most_int16` is the largest whole
    number for the planes and for activations, or zeros to work in fp32.
    """
    planes, levels, cell_outputs, _, scratch, pooled, hidden, outputs = workspace
    rows = _padded(len(features))
    _clear(outputs[:rows])
    for first in range(0, len(features), len(cell_outputs)):
        count, start = min(len(cell_outputs), len(features) - first), first % len(planes)
        sources = planes[start : start + count]
        for board in range(count):
            _transpose(features[first + board], sources[board])
        for layer in range(1 + len(weights.blocks)):
            kernels, bias = weights.blocks[layer - 1] if layer else weights.stem, weights.biases[layer]
            targets = levels[layer % len(levels), start : start + count]
            added = address(levels[(layer - 2) % len(levels), start]) if layer and layer % 2 == 0 else 0
            if most_int16[0]:
                most = most_int16[min(layer, 1)]
                convolve_int16(tiling, scratch, kernels, bias, sources, added, targets, most)
            else:
                convolve(tiling, scratch, kernels, bias, sources, added, targets)
            sources = targets
        for board in range(count):
            last, found = sources[board], cell_outputs[board]
            linear(last, weights.cell_heads, found, np.intp(LINEAR))
            _read_cells(last, found, tiling.cells, columns, pooled[first + board], outputs[first + board])
    linear(pooled[:rows], weights.summary, hidden, np.intp(RELU))
    linear(hidden[:rows], weights.heads, outputs, np.intp(ADDED))


@njit(cache=True, nogil=True)
def backward(
    boards: int, tiling: Tiling, weights: Transposed, sums: Weights, columns: np.ndarray, workspace: Workspace
) -> None:
    """Add the gradients of that many boards to `sums`. The kernels' are those of the flipped kernels."""
    planes, levels, cell_gradients, gradients, scratch, pooled, hidden, outputs = workspace
    rows, cells, zeros = _padded(boards), tiling.cells, tiling.zeros
    _clear(outputs[boards:rows])
    add_weight_gradients(hidden[:rows], outputs[:rows], zeros, sums.heads)
    linear(outputs[:rows], weights.heads, hidden, np.intp(GATED))
    add_weight_gradients(pooled[:rows], hidden[:rows], zeros, sums.summary)
    linear(hidden[:rows], weights.summary, pooled, np.intp(GATED))
    highest = np.empty(levels.shape[3], np.float32)
    for first in range(0, boards, len(cell_gradients)):
        count = min(len(cell_gradients), boards - first)
        for board in range(count):
            row, last, found = first + board, levels[len(levels) - 1, first + board], cell_gradients[board]
            _clear(found)
            _write_cells(pooled[row], outputs[row], cells, columns, found)
            add_weight_gradients(last, found, zeros, sums.cell_heads)
            linear(found, weights.cell_heads, gradients[0, board], np.intp(LINEAR))
            _pool_back(last, cells, highest, pooled[row, BOARD_CHANNELS * cells :], gradients[0, board])
        for layer in range(len(weights.blocks), -1, -1):
            above, below = gradients[layer % 2, :count], gradients[1 - layer % 2, :count]
            for board in range(count):
                add_rows(above[board], 0, cells, len(highest), sums.biases[layer])
            sources = (levels[layer - 1] if layer else planes)[first : first + count]
            add_kernel_gradients(
                tiling, scratch, above, sources, sums.blocks[layer - 1] if layer else sums.stem
            )
            if layer:
                added = address(below) if layer % 2 else 0
                convolve_back(tiling, scratch, weights.blocks[layer - 1], sources, added, below)


@njit(inline="always")
def _padded(rows: int) -> int:
    return max(rows + rows % 2, LOW_TILE_ROWS)


@njit(cache=True, nogil=True, _nrt=False)
def _clear(matrix: np.ndarray) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[row, column] = 0


@njit(cache=True, nogil=True, _nrt=False)
def _transpose(planes: np.ndarray, board: np.ndarray) -> None:
    for plane in range(len(planes)):
        for cell in range(planes.shape[1]):
            board[cell, plane] = planes[plane, cell]


@njit(cache=True, nogil=True, _nrt=False)
def _read_cells(
    board: np.ndarray,
    heads: np.ndarray,
    cells: int,
    columns: np.ndarray,
    pooled: np.ndarray,
    outputs: np.ndarray,
) -> None:
    for channel in range(BOARD_CHANNELS):
        for cell in range(cells):
            value = heads[cell, channel]  # A NaN passes, so that it is noticed.
            pooled[np.uintp(channel * cells + cell)] = np.float32(0) if value < 0 else value
    for output in range(len(columns)):
        for cell in range(cells):
            outputs[columns[output, cell]] += heads[cell, BOARD_CHANNELS + output]
    _pool(board, cells, pooled[BOARD_CHANNELS * cells :])


@njit(cache=True, nogil=True, _nrt=False, fastmath=True)
def _pool(board: np.ndarray, cells: int, highest: np.ndarray) -> None:
    for channel in range(board.shape[1]):
        highest[channel] = 0
    for cell in range(cells):
        row = board[cell]
        for channel in range(len(row)):
            highest[channel] = max(highest[channel], row[channel])


@njit(cache=True, nogil=True, _nrt=False)
def _write_cells(
    pooled_gradients: np.ndarray,
    output_gradients: np.ndarray,
    cells: int,
    columns: np.ndarray,
    heads: np.ndarray,
) -> None:
    for channel in range(BOARD_CHANNELS):
        for cell in range(cells):
            heads[cell, channel] = pooled_gradients[np.uintp(channel * cells + cell)]
    for output in range(len(columns)):
        for cell in range(cells):
            heads[cell, BOARD_CHANNELS + output] = output_gradients[columns[output, cell]]


@njit(cache=True, nogil=True, _nrt=False, fastmath=True)
def _pool_back(
    board: np.ndarray, cells: int, highest: np.ndarray, pooled_gradients: np.ndarray, gradients: np.ndarray
) -> None:
    """Move each channel's pooled gradient to its first highest cell, and go back through the last ReLU."""
    zero = np.float32(0)
    _pool(board, cells, highest)
    for cell in range(cells):
        row, row_gradients = board[cell], gradients[cell]
        for channel in range(len(row)):
            moved = pooled_gradients[channel] * np.float32(row[channel] == highest[channel])
            pooled_gradients[channel] -= moved
            row_gradients[channel] = (row_gradients[channel] + moved) * np.float32(row[channel] > zero)
