"""A role's network: a body, an optional recurrent layer, and the heads. Every algorithm trains this class."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sparring.errors import InputError
from sparring.games.spec import Observation, Role, Spec
from sparring.nets.bodies.board import BoardConv
from sparring.nets.bodies.custom import custom_body
from sparring.nets.bodies.interface import Body, Spaces
from sparring.nets.bodies.kinds import build_body, require_suited
from sparring.nets.recurrence import Recurrence
from sparring.nets.settings import NetworkSettings

MAX_WEIGHTS = 100_000_000
INITIAL_STD_LOGIT = 0.5
SHAPE_CHANGED = (
    "the network's shape or the reward terms have changed since the checkpoint. Undo that, or use --from"
)
Values = TypeVar("Values", Tensor, np.ndarray)


class Outputs(NamedTuple):
    policy: Tensor
    """`[rows, width]`: logits in mask order, then continuous means, then their log standard deviations."""
    values: Tensor
    """`[rows, terms]`"""
    memory: Tensor | None


class PartLogits(NamedTuple):
    """A head that adds one logit to the policy for each cell or entity of an observation."""

    observation: str
    start: int
    """The policy column of the first cell or entity."""
    is_pointer: bool
    """A pointer multiplies each output by a query from the summary. Otherwise the head is a linear layer."""
    moves_each: int = 1
    """A cell with several moves has two logits for each: for moves listed cell by cell, and plane by plane.

    Games list their moves in both ways, and the network learns which of the two is of use.
    """

    @property
    def outputs(self) -> int:
        return 1 if self.moves_each == 1 else 2 * self.moves_each

    def arranged(self, logits: Tensor) -> Tensor:
        """Turn a linear head's `[rows, cells, outputs]` into `[rows, moves]`."""
        if self.moves_each == 1:
            return logits[..., 0]
        by_cell, by_plane = logits.chunk(2, dim=2)
        return by_cell.flatten(1) + by_plane.transpose(1, 2).flatten(1)

    def columns(self, cells: int) -> np.ndarray:
        """Return `[outputs, cells]`: the policy column to which `arranged` adds each logit."""
        moves = self.start + np.arange(cells * self.moves_each)
        return np.concatenate([moves.reshape(cells, -1).T, moves.reshape(-1, cells)])[: self.outputs]


class InputScale(nn.Module):
    """Brings each feature within ±1, since a game may give raw counts or scores.

    It subtracts an image's background. Otherwise the constant pixels would swamp the few that move.
    """

    scale: Tensor
    background: Tensor | None

    def __init__(
        self, spaces: Spaces, largest: Mapping[str, np.ndarray], backgrounds: Mapping[str, np.ndarray] = {}
    ) -> None:
        super().__init__()
        sizes = [
            _shared_scale(space, largest.get(name, np.ones(space.shape))) for name, space in spaces.items()
        ]
        self.register_buffer("scale", torch.tensor(1 / np.concatenate(sizes), dtype=torch.float32))
        background = np.concatenate(
            [backgrounds.get(name, np.zeros(space.size)).ravel() for name, space in spaces.items()]
        )
        has_image = any(space.kind == "image" for space in spaces.values())
        self.register_buffer(
            "background", torch.tensor(background, dtype=torch.float32) if has_image else None
        )

    def forward(self, features: Tensor) -> Tensor:
        return (features if self.background is None else features - self.background) * self.scale


def _shared_scale(space: Observation, largest: np.ndarray) -> np.ndarray:
    """Give all cells of a plane one scale, and do the same for each feature of a set of entities."""
    axes = {"vector": (), "planes": (1, 2), "image": (0, 1), "entities": (0,)}[space.kind]
    return np.broadcast_to(np.maximum(largest, 1).max(axis=axes, keepdims=True), space.shape).ravel()


class ValueHead(nn.Linear):
    """Estimates the return of each reward term. Its raw outputs are normalised by `mean` and `scale`."""

    mean: Tensor
    scale: Tensor

    def __init__(self, size: int, terms: int) -> None:
        super().__init__(size, terms)
        self.register_buffer("mean", torch.zeros(terms))
        self.register_buffer("scale", torch.ones(terms))

    @torch.no_grad()
    def rescale(self, mean: Tensor, scale: Tensor) -> None:
        """Change the normalisation, and leave every estimate as it was (PopArt)."""
        self.weight.mul_((self.scale / scale)[:, None])
        self.bias.mul_(self.scale).add_(self.mean - mean).div_(scale)
        self.mean.copy_(mean)
        self.scale.copy_(scale)


class Network(nn.Module):
    """A policy and a value function that share a body.

    `terms` is the number of returns that it estimates. None makes it a search network, whose values are
    `outcomes` from −1 to 1, starting with the mover's. Any value columns that are added after those are
    auxiliary logits, which serve training only. With `squash`, the means of continuous actions go through
    tanh. `cell_moves` is the setting of that name.
    """

    def __init__(
        self,
        role: Role,
        scale: InputScale,
        body: Body,
        memory: str,
        terms: int | None,
        squash: bool = False,
        cell_moves: bool = False,
        outcomes: int = 1,
    ) -> None:
        super().__init__()
        self.for_search, self._outcomes = terms is None, outcomes
        self.input, self.body = scale, body
        self.recurrence = None if memory == "none" else Recurrence(memory, body.size)
        self.memory_size = self.recurrence.state_size if self.recurrence else 0
        self.policy_width = role.mask_width + 2 * role.continuous_width
        means = slice(role.mask_width, role.mask_width + role.continuous_width)
        self.squashed_columns = means if squash and role.continuous_width else None
        """The columns of the policy outputs that go through tanh, if any do."""
        self.policy_head = nn.Linear(body.size, role.mask_width + role.continuous_width)
        self.value_head = ValueHead(body.size, terms or outcomes)
        self.spread = None
        """The logit of each continuous action's standard deviation. Saved weights use this name."""
        if role.continuous_width:
            self.spread = nn.Parameter(torch.full((role.continuous_width,), INITIAL_STD_LOGIT))
        self.part_logits = list(_part_logits(role, body, cell_moves))
        self.part_heads = nn.ModuleList(
            nn.Linear(body.size, body.part_sizes[part.observation])
            if part.is_pointer
            else nn.Linear(body.part_sizes[part.observation], part.outputs)
            for part in self.part_logits
        )
        self.cell_target_head: nn.Linear | None = None
        """Adds each cell's outputs to the first auxiliary columns, plane by plane. Only training has it."""
        # With zero heads, a new network plays uniformly and estimates every value as 0.
        for head in (self.policy_head, self.value_head, self.part_heads):
            for weight in head.parameters():
                nn.init.zeros_(weight)

    def forward(self, features: Tensor, memory: Tensor | None = None, sizes: Tensor | None = None) -> Outputs:
        """Run the network. `Recurrence.forward` explains `memory` and `sizes`."""
        outputs = self.before_squash(features, memory, sizes)
        if (means := self.squashed_columns) is None:
            return outputs
        policy = outputs.policy
        columns = [policy[:, : means.start], policy[:, means].tanh(), policy[:, means.stop :]]
        return outputs._replace(policy=torch.cat(columns, dim=1))

    def before_squash(
        self, features: Tensor, memory: Tensor | None = None, sizes: Tensor | None = None
    ) -> Outputs:
        """Run the network, but do not pass the means of continuous actions through tanh."""
        hidden, parts = self.body(self.input(features))
        if self.recurrence:
            hidden, memory = self.recurrence(hidden, memory, sizes)
        heads, values = (self.policy_head, self.value_head), self.value_head
        weight, bias = torch.cat([head.weight for head in heads]), torch.cat([head.bias for head in heads])
        policy, raw = (
            nn.functional.linear(hidden, weight, bias).float().split([len(h.bias) for h in heads], 1)
        )
        for part, head in zip(self.part_logits, self.part_heads, strict=True):
            codes, start = parts[part.observation], part.start
            logits = (
                (codes * head(hidden)[:, None]).sum(dim=2) if part.is_pointer else part.arranged(head(codes))
            )
            policy = policy + nn.functional.pad(logits, (start, policy.shape[1] - start - logits.shape[1]))
        first = self.outcomes
        if self.cell_target_head:
            planes = self.cell_target_head(next(iter(parts.values()))).transpose(1, 2).flatten(1)
            raw = raw + nn.functional.pad(planes, (first, raw.shape[1] - first - planes.shape[1]))
        if self.spread is not None:
            policy = torch.cat([policy, self.log_std().expand(len(policy), -1)], dim=1)
        if not self.for_search:
            return Outputs(policy, raw * values.scale + values.mean, memory)
        auxiliary = [raw[:, first:]] if values.out_features > first else []
        return Outputs(policy, torch.cat([raw[:, :first].tanh(), *auxiliary], dim=1), memory)

    @property
    def outcomes(self) -> int:
        return self._outcomes if self.for_search else 0

    @property
    def outcome_columns(self) -> slice | None:
        """In a search network, the columns of the joined outputs that go through tanh."""
        return slice(self.policy_width, self.policy_width + self.outcomes) if self.for_search else None

    def cell_heads(self) -> list[tuple[nn.Linear, np.ndarray]]:
        """List the heads that read each cell of a board, each with `[outputs, cells]`: its output columns."""
        assert isinstance(self.body, BoardConv)
        cells = math.prod(self.body.shape[1:])
        parts = zip(self.part_logits, self.part_heads, strict=True)
        heads = [(head, part.columns(cells)) for part, head in parts if isinstance(head, nn.Linear)]
        if head := self.cell_target_head:
            first = self.policy_width + self.outcomes
            heads.append((head, first + np.arange(head.out_features * cells).reshape(-1, cells)))
        return heads

    def gate_heads(self) -> list[nn.Linear]:
        """List what a compiled body works out for a recurrent layer, after the policy and the values."""
        return [self.recurrence.gate_head()] if self.recurrence else []

    @property
    def compiled_width(self) -> int:
        """The number of a compiled body's outputs in training."""
        return self.policy_width + sum(head.out_features for head in (self.value_head, *self.gate_heads()))

    def log_std(self) -> Tensor:
        """Keep the std under 1. Actions are clipped to ±1, so an entropy bonus would raise it without end."""
        assert self.spread is not None
        return nn.functional.logsigmoid(self.spread).float()


Networks = dict[str, Network]
"""Each role's network, by the role's name."""


def outcomes_of(teams: int) -> int:
    """Give the number of a search network's values. With two teams, one is the negative of the other."""
    return teams if teams > 2 else 1


def for_each_team(outcomes: Values) -> list[Values]:
    """Give the columns of every team's value, from a search network's `[rows, outcomes]`."""
    return [outcomes, -outcomes] if outcomes.shape[1] == 1 else [outcomes]


def _part_logits(role: Role, body: Body, cell_moves: bool) -> Iterator[PartLogits]:
    for name, span in role.mask_columns.items():
        if (target := role.heads[name].target) in body.part_sizes:
            yield PartLogits(str(target), span.start, is_pointer=True)
    for name in body.part_sizes:
        space = role.observations[name]
        # Where there is a move for each cell, the cell's output adds to the logit of that move.
        if space.kind == "planes" and (count := moves_for_each_cell(role, space)):
            yield PartLogits(name, 0, is_pointer=False, moves_each=count if cell_moves else 1)


def moves_for_each_cell(role: Role, board: Observation) -> int:
    return role.mask_width // math.prod(board.shape[1:]) if len(role.heads) == 1 else 0


def build_networks(
    spec: Spec,
    settings: NetworkSettings,
    for_search: bool,
    seed: int = 0,
    largest: Mapping[str, np.ndarray] = {},
    backgrounds: Mapping[str, np.ndarray] = {},
) -> Networks:
    """Build a network for each role. For search, all roles share one network.

    `largest` holds each observation's largest magnitudes, and `backgrounds` holds each image's usual pixels.
    """
    if not settings.file:
        require_suited(spec.observations, settings)

    def build(role: Role) -> Network:
        spaces, terms = role.observations, None if for_search else len(spec.rewards)
        scale = InputScale(spaces, largest, backgrounds)
        user_body = custom_body(Path(settings.file), spaces) if settings.file else None

        def assemble() -> Network:
            body = user_body or build_body(spaces, settings)
            options = settings.squash, settings.cell_moves, outcomes_of(spec.teams)
            return Network(role, scale, body, settings.memory, terms, *options)

        with torch.device("meta"):  # This counts the weights without allocating them.
            _require_small(assemble())
        return assemble()

    with seeded(seed):
        if for_search:
            return dict.fromkeys(spec.roles, build(spec.role_of(0)))
        return {name: build(role) for name, role in spec.roles.items()}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def _require_small(network: nn.Module) -> None:
    if (weights := sum(weight.numel() for weight in network.parameters())) > MAX_WEIGHTS:
        raise InputError(f"the network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}")


def named_weights(networks: Mapping[str, nn.Module]) -> dict[str, Tensor]:
    """Return the networks' own tensors, not copies, each named `ROLE.PATH`."""
    return {
        f"{role}.{name}": weight
        for role, network in networks.items()
        for name, weight in network.state_dict().items()
    }
