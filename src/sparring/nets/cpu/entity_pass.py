"""An entity network's forward and backward passes as one compiled call each, in fp32 on the CPU.

Only the entities that are present are read, as one list for all rows.
"""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.errors import DivergedError
from sparring.games.jit import njit
from sparring.nets.bodies.encoders import MOST_PIXELS, EntityEncoder, FlatEncoder, Joined, PixelEncoder
from sparring.nets.cpu.gemm import LINEAR, RELU, TILE_ROWS, Background, copy_floats, list_present
from sparring.nets.cpu.layers import FusedLayers, HeadedLayers, run_back, run_block
from sparring.nets.cpu.mlp import BLOCK_ROWS, NOT_FINITE
from sparring.nets.cpu.products import Stack
from sparring.nets.flat import FlatWeights
from sparring.nets.network import Network

# Every row is as long as the widest layer, so memory grows with the square of this number.
MOST_VECTOR_FEATURES = 512


class _Layout(NamedTuple):
    start: int
    """The entities' first column in the features, and their pooled codes' first column in the MLP's input."""
    end: int
    slots: int
    pointers: np.ndarray
    """The first output column of each pointer head."""
    positions: np.ndarray
    """`[pixels, 2]`: each pixel's position, if the entities are an image's pixels. Otherwise it is empty."""


class _Workspace(NamedTuple):
    """What a forward pass leaves for the backward one."""

    starts: np.ndarray
    """`[rows + 1]`: where each row's entities are in the list."""
    slots: np.ndarray
    unit_levels: np.ndarray
    mix_levels: np.ndarray


def suits(network: Network) -> bool:
    """Tell whether the network reads one set of entities or pixels, and otherwise only short vectors."""
    encoders = list(network.body.encoders) if isinstance(network.body, Joined) else []
    vectors = [encoder.size for encoder in encoders if isinstance(encoder, FlatEncoder)]
    sets = sum(isinstance(encoder, EntityEncoder) for encoder in encoders)
    return sets == 1 == len(encoders) - len(vectors) and sum(vectors) <= MOST_VECTOR_FEATURES


class EntityPass:
    def __init__(self, network: Network, weights: FlatWeights, gradient: Tensor) -> None:
        body = network.body
        assert isinstance(body, Joined)
        spaces, scale = list(body.spaces.values()), network.input.scale.numpy()
        index, encoder = next(pair for pair in enumerate(body.encoders) if isinstance(pair[1], EntityEncoder))
        assert isinstance(encoder, EntityEncoder)
        start, shape = sum(space.size for space in spaces[:index]), spaces[index].shape
        end, unit_scale = start + spaces[index].size, scale[start : start + shape[-1]]
        slots, positions, background = shape[0], np.empty((0, 2), np.float32), network.input.background
        if isinstance(encoder, PixelEncoder):
            slots, positions, unit_scale = MOST_PIXELS, encoder.positions, np.insert(unit_scale, 0, [1, 1])
        self._background = Background(end - start, None if background is None else background[start:end])
        placed = [(layer, depth, 0) for depth, layer in enumerate(encoder.units.linear_layers)]
        self._units = FusedLayers(placed, weights, unit_scale)
        mixed = np.concatenate([scale[:start], np.ones(encoder.size, np.float32), scale[end:]])
        self._mix = HeadedLayers(body.mix.linear_layers, network, weights, mixed)
        pointers = np.array([head.start for head in network.part_logits], np.int64)
        self._layout = _Layout(start, end, slots, pointers, positions)
        self._gradient, self._workspace = gradient, self.workspace(0)

    def begin(self) -> None:
        self._units.begin()
        self._mix.begin()

    def forward(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        memory: Tensor | None = None,
        sizes: np.ndarray | None = None,
    ) -> np.ndarray:
        if len(rows) >= len(self._workspace.starts):
            self._workspace = self.workspace(len(rows) * 5 // 4)
            self._workspace.mix_levels[:] = 0  # Leftover values in the padding could be slow subnormals.
        return self.run(features, rows, self._workspace)

    def backward(self, output_gradients: np.ndarray) -> None:
        _backward(output_gradients, self._layout, self._units.stack, self._mix.stack, self._workspace)

    def finish(self) -> None:
        self._units.finish(self._gradient)
        self._mix.finish(self._gradient)

    def workspace(self, rows: int) -> _Workspace:
        entities = rows * self._layout.slots
        lists = np.empty(rows + 1, np.int64), np.empty(entities, np.int64)
        return _Workspace(*lists, self._units.levels(entities), self._mix.levels(rows))

    def run(self, features: np.ndarray, rows: np.ndarray, workspace: _Workspace) -> np.ndarray:
        """Run the forward pass. Threads may call this at once, each with a workspace of its own."""
        outputs = np.empty((len(rows), self._mix.width), np.float32)
        seen = features, self._background[features.dtype], rows
        _forward(*seen, self._layout, self._units.stack, self._mix.stack, workspace, outputs)
        return outputs


class FusedEntityNetwork:
    """A frozen copy of an entity network, for inference. Threads may call it at once."""

    def __init__(self, network: Network) -> None:
        frozen = copy.deepcopy(network).requires_grad_(True)  # `FlatWeights` takes only trainable weights.
        self._features = len(frozen.input.scale)
        self._pass = EntityPass(frozen, FlatWeights(frozen), torch.empty(0))
        self._pass.begin()

    def __call__(self, features: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        if features.shape[1] != self._features:
            raise ValueError(f"the network takes {self._features} features, not {features.shape[1]}")
        rows, features = np.arange(len(features)), np.ascontiguousarray(features)
        workspace = self._pass.workspace(min(len(rows), BLOCK_ROWS))
        blocks = [rows[start : start + BLOCK_ROWS] for start in range(0, max(len(rows), 1), BLOCK_ROWS)]
        outputs = np.concatenate([self._pass.run(features, block, workspace) for block in blocks])
        if not np.isfinite(outputs).all():
            raise DivergedError(NOT_FINITE)
        return outputs


@njit(cache=True, nogil=True)
def _forward(
    features: np.ndarray,
    background: np.ndarray,
    rows: np.ndarray,
    layout: _Layout,
    units: Stack,
    mix: Stack,
    workspace: _Workspace,
    outputs: np.ndarray,
) -> None:
    starts, slots, unit_levels, mix_levels = workspace
    size, width, codes = units.layers[-1].outputs, outputs.shape[1], unit_levels[-1]
    starts[0], after = 0, features.shape[1] - layout.end
    for row in range(len(rows)):
        copy_floats(features[rows[row]], mix_levels[0, row], layout.start)
        copy_floats(features[rows[row], layout.end :], mix_levels[0, row, layout.start + size :], after)
    if len(layout.positions):
        _list_pixels(features, background, rows, layout, starts, unit_levels[0])
    else:
        _list_entities(features, rows, layout, starts, slots, unit_levels[0])
    _run(units, unit_levels, starts[len(rows)], RELU)
    for row in range(len(rows)):
        pooled = mix_levels[0, row, layout.start :]
        pooled[:size] = 0
        for entity in range(starts[row], starts[row + 1]):
            code = codes[entity]
            for column in range(size):
                pooled[column] = pooled[column] if code[column] <= pooled[column] else code[column]
    _run(mix, mix_levels, len(rows), LINEAR)
    for row in range(len(rows)):
        last, row_outputs = mix_levels[-1, row], outputs[row]
        for column in range(width):
            row_outputs[column] = last[column]
        for index, first in enumerate(layout.pointers):
            query = last[width + index * size :]
            for entity in range(starts[row], starts[row + 1]):
                row_outputs[first + slots[entity]] += _dot(codes[entity], query, size)


@njit(cache=True, nogil=True)
def _list_entities(
    features: np.ndarray,
    rows: np.ndarray,
    layout: _Layout,
    starts: np.ndarray,
    slots: np.ndarray,
    listed: np.ndarray,
) -> None:
    inputs, count = (layout.end - layout.start) // layout.slots, 0
    for row in range(len(rows)):
        seen = features[rows[row]]
        for slot in range(layout.slots):
            first, present = np.uintp(layout.start + slot * inputs), False
            for column in range(np.uintp(inputs)):
                present |= seen[first + column] != 0
            if present:
                for column in range(np.uintp(inputs)):
                    listed[np.uintp(count), column] = seen[first + column]
                slots[count], count = slot, count + 1
        starts[row + 1] = count


@njit(cache=True, nogil=True)
def _list_pixels(
    features: np.ndarray,
    background: np.ndarray,
    rows: np.ndarray,
    layout: _Layout,
    starts: np.ndarray,
    listed: np.ndarray,
) -> None:
    size, flat, count = layout.end - layout.start, features.ravel(), 0
    channels, columns, values = (
        size // len(layout.positions),
        np.empty(size, np.int32),
        np.empty(size, np.float32),
    )
    for row in range(len(rows)):
        first, last_pixel = rows[row] * features.shape[1] + layout.start, -1
        for entry in range(list_present(flat, first, background, columns, values, 0)):
            pixel, channel = divmod(columns[entry], channels)
            if pixel != last_pixel:
                if count - starts[row] == layout.slots:
                    break
                for column in range(2 + channels):
                    listed[count, column] = layout.positions[pixel, column] if column < 2 else 0
                last_pixel, count = pixel, count + 1
            listed[count - 1, 2 + channel] = values[entry]
        starts[row + 1] = count


@njit(cache=True, nogil=True)
def _run(stack: Stack, levels: np.ndarray, rows: int, epilogue: int) -> None:
    levels[0, rows : rows + TILE_ROWS] = 0
    for first in range(0, rows, BLOCK_ROWS):
        run_block(stack, None, 0, levels, first, min(BLOCK_ROWS, rows - first), epilogue)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray, size: int) -> np.float32:
    total = np.float32(0)
    for column in range(size):
        total += left[column] * right[column]
    return total


@njit(cache=True, nogil=True)
def _backward(
    output_gradients: np.ndarray, layout: _Layout, units: Stack, mix: Stack, workspace: _Workspace
) -> None:
    starts, slots, unit_levels, mix_levels = workspace
    size, width, codes, heads = (
        units.layers[-1].outputs,
        output_gradients.shape[1],
        unit_levels[-1],
        len(layout.pointers),
    )
    queries, pooled = (
        np.empty((BLOCK_ROWS, heads, size), np.float32),
        np.empty((BLOCK_ROWS, size), np.float32),
    )
    total = np.empty(size, np.float32)
    for first in range(0, len(output_gradients), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(output_gradients) - first)
        for row in range(first, first + count):
            last, row_gradients = mix_levels[-1, row], output_gradients[row]
            copy_floats(row_gradients, last, width)
            copy_floats(mix_levels[0, row, layout.start :], pooled[row - first], size)
            for index, output in enumerate(layout.pointers):
                query = last[width + index * size :]
                copy_floats(query, queries[row - first, index], size)
                query[:size] = 0
                for entity in range(starts[row], starts[row + 1]):
                    _add_scaled(codes[entity], row_gradients[output + slots[entity]], query, size)
        run_back(mix, None, 0, mix_levels, first, count, True)
        for row in range(first, first + count):
            maxima, pooled_gradients = pooled[row - first], mix_levels[0, row, layout.start :]
            for entity in range(starts[row], starts[row + 1]):
                code = codes[entity]
                for column in range(size):  # If entities tie for the maximum, the first gets the gradient.
                    is_maximum, gradient = code[column] == maxima[column], pooled_gradients[column]
                    total[column] = gradient if is_maximum else np.float32(0)
                    pooled_gradients[column] = np.float32(0) if is_maximum else gradient
                for index, output in enumerate(layout.pointers):
                    _add_scaled(
                        queries[row - first, index],
                        output_gradients[row, output + slots[entity]],
                        total,
                        size,
                    )
                for column in range(size):
                    gradient = total[column]
                    code[column] = gradient if code[column] > 0 else np.float32(0)
    entities = starts[len(output_gradients)]
    for first in range(0, entities, BLOCK_ROWS):
        run_back(units, None, 0, unit_levels, first, min(BLOCK_ROWS, entities - first), False)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _add_scaled(source: np.ndarray, factor: np.float32, target: np.ndarray, size: int) -> None:
    for column in range(size if factor else 0):
        target[column] += factor * source[column]
