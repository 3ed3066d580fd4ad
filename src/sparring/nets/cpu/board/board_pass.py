"""A `BoardConv` network's forward and backward passes as compiled code, on the CPU."""

import math

import numpy as np
import torch
from torch import Tensor

from sparring.errors import DivergedError
from sparring.nets.bodies.board import BOARD_CHANNELS, BoardConv
from sparring.nets.cpu.board.convolution import Scratch, Tiling
from sparring.nets.cpu.board.kernels import Weights, Workspace, backward, forward
from sparring.nets.cpu.board.packing import Packing
from sparring.nets.cpu.board.winograd import SPARE_ROWS, best_side, patch_rows
from sparring.nets.cpu.gemm import LANES, LOW_TILE_ROWS, rounded_up
from sparring.nets.cpu.matrices import zeros
from sparring.nets.cpu.mlp import BLOCK_ROWS, NOT_FINITE
from sparring.nets.flat import FlatWeights
from sparring.nets.network import Network, for_each_team

# A group of boards has about this many tiles. More would leave the cache, and fewer reread the kernels.
GROUP_TILES = 36
_IN_FP32 = 0.0, 0.0


def suits(network: Network) -> bool:
    return isinstance(network.body, BoardConv) and not network.body.excites


def bytes_per_row(body: BoardConv) -> int:
    """Estimate what a `BoardPass` keeps of each board for the backward pass."""
    return (
        4 * math.prod(body.shape[1:]) * rounded_up(body.stem.out_channels, LANES) * (2 + 2 * len(body.blocks))
    )


class _Layout:
    """The sizes and tables that inference and training share."""

    def __init__(self, network: Network) -> None:
        body = network.body
        assert isinstance(body, BoardConv)
        self.planes, height, width = body.shape
        side, cells, self.layers = best_side(height, width), height * width, 1 + 2 * len(body.blocks)
        self.channels, self.hidden = rounded_up(body.stem.out_channels, LANES), body.size
        self.padded_planes = rounded_up(self.planes + 1, LANES)
        self.scale = network.input.scale.cpu().numpy()
        self.outputs = network.compiled_width
        self.value_columns = network.outcome_columns
        tables = [columns for _, columns in network.cell_heads()]
        self.columns = np.concatenate([np.zeros((0, cells)), *tables]).astype(np.uint32)
        longest = max(self.channels * max(self.channels, self.padded_planes), 2 * self.outputs + LANES)
        self.tiling = Tiling(side, cells, patch_rows(height, width, side), np.zeros(longest, np.float32))
        self.group = max(1, round(GROUP_TILES / len(self.tiling.patches)))

    def workspace(self, batch: int, keeps_levels: bool) -> Workspace:
        """Only training keeps every layer's outputs for every board. Inference reuses those of one group."""
        (tiles, points), cells = self.tiling.patches.shape, self.tiling.cells
        levels, boards = (self.layers, batch) if keeps_levels else (2, self.group)
        rows, widest = rounded_up(cells + SPARE_ROWS, 2), max(self.channels, self.padded_planes)
        planes = zeros(boards, rows, self.padded_planes)
        planes[:, :cells, self.planes] = 1
        # An odd number of rows keeps the points from sharing a few cache sets.
        shape = 1 + points, (self.group * tiles + LOW_TILE_ROWS) | 1, widest
        widths = BOARD_CHANNELS * cells + self.channels, self.hidden, self.outputs
        return Workspace(
            planes,
            zeros(levels, boards, rows, self.channels),
            zeros(self.group, rows, rounded_up(BOARD_CHANNELS + len(self.columns), LANES)),
            zeros(2, self.group, rows, self.channels),
            Scratch(
                zeros(*shape), zeros(*shape), zeros(rows * widest // 2).view(np.int16), zeros(self.group)
            ),
            *(zeros(batch + LOW_TILE_ROWS, rounded_up(width, LANES)) for width in widths),
        )

    def run(
        self, features: np.ndarray, weights: Weights, most_int16: tuple[float, float], workspace: Workspace
    ) -> np.ndarray:
        """Return the policy's outputs and then the values, before any tanh."""
        shape = len(features), self.planes, self.tiling.cells
        # If the kernels took the scale instead, rounding to int16 would erase small planes beside large ones.
        planes = np.multiply(features, self.scale, dtype=np.float32, order="C").reshape(shape)
        forward(planes, self.tiling, weights, most_int16, self.columns, workspace)
        return workspace.outputs[: len(features), : self.outputs].copy()


class BoardPass:
    def __init__(self, network: Network, weights: FlatWeights, gradient: Tensor) -> None:
        self._layout = layout = _Layout(network)
        self._packing, self._capacity = Packing(network, layout.tiling.side), -1
        self._trained: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
        self._gradients = [weights.part(gradient, weight) for weight in self._trained]
        kernels = layout.tiling.patches.shape[1], layout.channels
        self._sums = Weights(
            zeros(*kernels, layout.padded_planes),
            zeros(layout.layers - 1, *kernels, layout.channels),
            *(zeros(*part.shape) for part in self._packing.gather()[2:]),
        )

    def begin(self) -> None:
        with torch.enable_grad():
            self._gathered = self._packing.gather()
        self._weights = self._packing.forward(self._gathered)
        self._transposed = self._packing.backward(self._gathered)
        for part in self._sums:
            part.fill(0)

    def forward(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        memory: Tensor | None = None,
        sizes: np.ndarray | None = None,
    ) -> np.ndarray:
        if len(rows) > self._capacity:
            self._capacity = max(len(rows), 1)
            self._workspace = self._layout.workspace(self._capacity, keeps_levels=True)
        outputs = self._layout.run(features[rows], self._weights, _IN_FP32, self._workspace)
        if (columns := self._layout.value_columns) is not None:
            outputs[:, columns] = self._values = np.tanh(outputs[:, columns])
        return outputs

    def backward(self, output_gradients: np.ndarray) -> None:
        layout, gradients = self._layout, self._workspace.outputs[: len(output_gradients)]
        gradients[:, : layout.outputs] = output_gradients
        if layout.value_columns is not None:
            gradients[:, layout.value_columns] *= 1 - self._values**2
        backward(len(gradients), layout.tiling, self._transposed, self._sums, layout.columns, self._workspace)

    def finish(self) -> None:
        parts = self._packing.gradients(self._gathered, self._sums, self._trained)
        torch._foreach_copy_(self._gradients, list(parts))


class FusedBoardNetwork:
    """A frozen copy of a network, which is called as an `Inference` is. A row's result depends on no other.

    With `int16`, each convolution rounds its inputs and kernels to whole numbers, which is quicker.
    """

    def __init__(self, network: Network, int16: bool) -> None:
        self._layout = _Layout(network)
        self._layout.scale = self._layout.scale.copy()
        packing = Packing(network, self._layout.tiling.side)
        with torch.no_grad():
            gathered = [part.to("cpu", copy=True) for part in packing.gather()]
        self._weights = (packing.quantised if int16 else packing.forward)(gathered)
        self._most_int16 = packing.most_int16() if int16 else _IN_FP32
        self._idle: list[Workspace] = []

    def __call__(self, features: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        layout = self._layout
        if features.shape[1] != (expected := layout.planes * layout.tiling.cells):
            raise ValueError(f"the network takes {expected} features, not {features.shape[1]}")
        try:  # Each thread that calls at once needs a workspace of its own.
            workspace = self._idle.pop()
        except IndexError:
            workspace = layout.workspace(BLOCK_ROWS, keeps_levels=False)
        blocks = (features[start : start + BLOCK_ROWS] for start in range(0, len(features) or 1, BLOCK_ROWS))
        outputs = np.concatenate(
            [layout.run(block, self._weights, self._most_int16, workspace) for block in blocks]
        )
        if not np.isfinite(outputs).all():
            raise DivergedError(NOT_FINITE)
        self._idle.append(workspace)
        if (columns := layout.value_columns) is None:
            return outputs
        return np.hstack([outputs[:, : columns.start], *for_each_team(np.tanh(outputs[:, columns]))])
