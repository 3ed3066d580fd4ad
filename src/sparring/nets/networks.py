"""Networks from features `[rows, features]` to logits `[rows, moves]` and the mover's value `[rows]`."""

import math
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sparring.errors import InputError
from sparring.games.spec import Spec
from sparring.nets.fused import LINEAR, RESIDUAL, SQUARED_RELU, Dense
from sparring.nets.settings import NetworkSettings

MAX_WEIGHTS = 100_000_000
HEAD_CHANNELS = 4
HEAD_WIDTH = 64

Layer = TypeVar("Layer", bound=nn.Module)


class InputScale(nn.Module):
    """Brings each feature within ±1, since a game may give raw counts or scores."""

    scale: Tensor

    def __init__(self, spec: Spec, largest: np.ndarray | None) -> None:
        super().__init__()
        largest = np.ones(spec.feature_count) if largest is None else np.maximum(largest, 1)
        if shape := spec.board_shape:  # The cells of a plane share one scale.
            largest = largest.reshape(shape[0], -1).max(axis=1).repeat(shape[1] * shape[2])
        self.register_buffer("scale", torch.tensor(1 / largest, dtype=torch.float32))

    def forward(self, features: Tensor) -> Tensor:
        return features * self.scale


class SquaredBlock(nn.Module):
    """Squaring the activation lets a unit stand for "this and that", which is what board patterns are."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner = nn.Linear(width, width)
        self.outer = nn.Linear(width, width, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        active = self.inner(hidden).relu_()
        return torch.addmm(hidden, active * active, self.outer.weight.T)


class ResidualMLP(nn.Module):
    def __init__(self, features: int, moves: int, width: int, depth: int) -> None:
        super().__init__()
        self.stem = nn.Linear(features, width)
        self.body = nn.Sequential(*(SquaredBlock(width) for _ in range(depth)))
        self.head = _zeroed(nn.Linear(width, moves + 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        out = self.head(self.body(self.stem(features))).float()
        return out[:, :-1], out[:, -1].tanh()

    def dense_layers(self) -> list[Dense]:
        layers = [dense(self.stem, LINEAR)]
        for block in self.body:
            assert isinstance(block, SquaredBlock)
            layers += [dense(block.inner, SQUARED_RELU), dense(block.outer, RESIDUAL)]
        return [*layers, dense(self.head, LINEAR)]


class ResidualConv(nn.Module):
    def __init__(self, shape: tuple[int, ...], moves: int, width: int, depth: int) -> None:
        super().__init__()
        self.shape = shape
        cells = shape[1] * shape[2]
        self.stem = nn.Conv2d(shape[0] + 1, width, 3, padding=1)
        self.body = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=1),
                nn.ReLU(inplace=True),
                nn.Conv2d(width, width, 3, padding=1),
            )
            for _ in range(depth)
        )
        self.squeeze = nn.Conv2d(width, HEAD_CHANNELS, 1)
        self.summary = nn.Linear(HEAD_CHANNELS * cells + width, HEAD_WIDTH)
        self.head = _zeroed(nn.Linear(HEAD_WIDTH, moves + 1))
        # Where there is a move for each cell, the cell's own features also vote for it.
        self.cell_head = _zeroed(nn.Conv2d(width, 1, 1)) if moves >= cells else None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        planes = features.view(-1, *self.shape)
        # A plane of ones tells an empty cell from the padding beyond the edge.
        planes = torch.cat([planes, torch.ones_like(planes[:, :1])], dim=1)
        hidden = self.stem(planes.contiguous(memory_format=torch.channels_last)).relu_()
        for block in self.body:
            hidden = (hidden + block(hidden)).relu_()
        whole_board = torch.cat([self.squeeze(hidden).relu().flatten(1), hidden.amax(dim=(2, 3))], dim=1)
        out = self.head(self.summary(whole_board).relu_()).float()
        logits = out[:, :-1]
        if self.cell_head is not None:
            votes = self.cell_head(hidden).flatten(1)
            logits = logits + nn.functional.pad(votes, (0, logits.shape[1] - votes.shape[1]))
        return logits, out[:, -1].tanh()


class Network(nn.Module):
    def __init__(self, scale: InputScale, layers: nn.Module) -> None:
        super().__init__()
        self.input, self.layers = scale, layers

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.layers(self.input(features))

    def dense_layers(self) -> list[Dense]:
        """The same function as a `FusedMLP` takes it; none unless this is an MLP."""
        if not isinstance(self.layers, ResidualMLP):
            return []
        stem, *rest = self.layers.dense_layers()
        return [stem._replace(weight=stem.weight * self.input.scale.cpu().numpy()), *rest]


def dense(layer: nn.Linear, ending: int) -> Dense:
    bias = None if layer.bias is None else layer.bias.detach().cpu().numpy()
    return Dense(layer.weight.detach().cpu().numpy(), bias, ending)


def build_network(
    spec: Spec, settings: NetworkSettings, seed: int = 0, largest: np.ndarray | None = None
) -> nn.Module:
    """`largest: [features]` is how large each input gets."""
    features = spec.feature_count
    shape = spec.board_shape

    def build() -> nn.Module:
        if settings.kind == "mlp":
            return ResidualMLP(features, spec.mask_width, settings.width, settings.depth)
        if shape is None:
            raise InputError("network.kind = 'conv' needs one observation shaped [channels, height, width]")
        return ResidualConv(shape, spec.mask_width, settings.width, settings.depth)

    with torch.device("meta"):
        weights = sum(math.prod(weight.shape) for weight in build().parameters())
    if weights > MAX_WEIGHTS:
        raise InputError(f"the network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Network(InputScale(spec, largest), build())


def _zeroed(layer: Layer) -> Layer:
    """A new network then plays uniformly, and expects a draw."""
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer
