"""The tables that tell `convolutions.py` where each patch of each layer is."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparring.games.spec import Observation
from sparring.nets.cpu.gemm import LANES, LOW_TILE_ROWS, TILE_ROWS, rounded_up
from sparring.nets.cpu.image.convolutions import LAYER, Geometry, Scratch
from sparring.nets.cpu.matrices import zeros

# The patches of one product have about this many floats, so that they stay in the L1 cache.
PATCH_FLOATS = 4096


class Convolution(NamedTuple):
    """A square kernel's shape. `outputs` is a multiple of `LANES`."""

    outputs: int
    side: int
    stride: int
    padding: int

    def windows(self, places: np.ndarray) -> np.ndarray:
        """Turn a padded `[height, width, ...]` into `[new height, new width, ..., side, side]`."""
        return sliding_window_view(places, (self.side, self.side), (0, 1))[:: self.stride, :: self.stride]


class Layout(NamedTuple):
    geometry: Geometry
    canvas_size: int
    levels_size: int
    """The floats that one image's levels take."""

    def scratch(self) -> Scratch:
        layers = self.geometry.layers
        terms = layers["runs"] * layers["run"]
        patches, longest = (layers["block"] * terms).max(), max(terms.max(), layers["outputs"].max())
        # Whole vectors are moved, which may reach past the last run.
        return Scratch(
            *(zeros(size + LANES) for size in (self.canvas_size, patches, self.levels_size, longest))
        )


@lru_cache(maxsize=16)
def layout_of(space: Observation, convolutions: tuple[Convolution, ...]) -> Layout:
    """The first layer's terms are in the order of the observation's axes. Later ones have channels last."""
    first, is_planes = convolutions[0], space.kind == "planes"
    border, sides = first.padding, slice(1, 3) if is_planes else slice(2)
    shape = np.array(space.shape)
    shape[sides] += 2 * border
    canvas = np.arange(shape.prod()).reshape(shape)
    if is_planes:
        lines = canvas[:, border : border + space.shape[1], border]
        starts, run = first.windows(canvas.transpose(1, 2, 0))[..., 0], first.side
    else:
        lines = canvas[border : border + space.shape[0], border, 0]
        starts, run = first.windows(canvas[..., 0])[..., 0], first.side * space.shape[2]

    layers, tables, level = [], list[np.ndarray](), max(layer.outputs for layer in convolutions)
    for layer, following in zip(convolutions, [*convolutions[1:], None], strict=True):
        height, width = starts.shape[:2]
        cells, runs = rounded_up(height * width, LOW_TILE_ROWS), starts[0, 0].size
        block = rounded_up(PATCH_FLOATS // (runs * run) + 1, 2 * TILE_ROWS)
        layers.append((cells, block, runs, run, layer.outputs, 4 * sum(map(len, tables)), 4 * level))
        tables.append(np.pad(starts.ravel(), (0, cells * runs - starts.size)))
        if following:  # A cell beyond the edge has the place 0, where the levels begin with zeros.
            places = level + layer.outputs * np.arange(height * width).reshape(height, width)
            starts, run = following.windows(np.pad(places, following.padding)), layer.outputs
        level += cells * layer.outputs
    table = (4 * np.concatenate(tables)).astype(np.uint32)
    return Layout(Geometry(np.array(layers, LAYER), table, lines.flatten()), canvas.size, level)
