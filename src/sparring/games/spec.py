"""What a game declares about itself: seats, observations, actions, rewards and traits."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sparring.errors import InputError

OUTCOME_TERM = "outcome"
MAX_SEATS = 64
MAX_HEAD_SIZE = 1 << 15
MAX_OBSERVATION_SIZE = 1 << 22

Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Observation:
    """One named array that a seat sees.

    Planes are `[channels, height, width]`, an image is `[height, width, channels]`, and entities are
    `[slots, features]` with all-zero rows as padding.
    """

    shape: tuple[int, ...]
    dtype: str = "float32"
    kind: Literal["vector", "planes", "image", "entities"] = "vector"

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(int(side) for side in self.shape))
        object.__setattr__(self, "dtype", np.dtype(self.dtype).name)
        _require(self.dtype in ("float32", "uint8", "int8"), "an observation is float32, uint8 or int8")
        _require(min(self.shape, default=0) > 0, f"the observation shape {self.shape} is empty")
        _require(
            self.size <= MAX_OBSERVATION_SIZE, f"an observation holds at most {MAX_OBSERVATION_SIZE} values"
        )
        axes = {"planes": 3, "image": 3, "entities": 2}.get(self.kind, len(self.shape))
        _require(len(self.shape) == axes, f"an observation of kind '{self.kind}' has {axes} axes")

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Head:
    """One named part of an action.

    A discrete head picks one of `size` choices, and a pointer one of `size` rows of the observation `target`.
    A continuous head is `size` floats in −1…1. With `when=("type", (1, 2))`, the head counts only when the
    head "type" picks 1 or 2. The floats of a `direction` are one vector, as from a joystick: where a network
    overshoots, all are scaled back together, and not clipped one by one.
    """

    size: int
    kind: Literal["discrete", "pointer", "continuous"] = "discrete"
    names: tuple[str, ...] = ()
    when: tuple[str, tuple[int, ...]] | None = None
    target: str | None = None
    direction: bool = False

    def __post_init__(self) -> None:
        _require(0 < self.size <= MAX_HEAD_SIZE, f"a head has 1 to {MAX_HEAD_SIZE} choices, not {self.size}")
        _require(self.kind == "continuous" or not self.direction, "only a continuous head is a direction")
        names = tuple(map(move_name, self.names or range(self.size)))
        _require(len(set(names)) == len(names) == self.size, "a head needs one distinct name per choice")
        object.__setattr__(self, "names", names)


@dataclass(frozen=True)
class Role:
    """The observation and action spaces of a seat.

    An action is one float32 row: a column per discrete or pointer head, and `size` columns per continuous
    one. A legal mask is one bool row: `size` entries per discrete or pointer head. Heads keep their order.
    """

    observations: Mapping[str, Observation]
    heads: Mapping[str, Head]

    def __post_init__(self) -> None:
        _require(bool(self.observations and self.heads), "a role needs an observation and a head")
        for name, head in self.heads.items():
            _require(not head.when or head.when[0] in self.heads, f"head '{name}' depends on an unknown head")
            if head.kind == "pointer":
                target = self.observations.get(head.target or "")
                points = target is not None and target.kind == "entities" and target.shape[0] == head.size
                _require(points, f"pointer '{name}' needs a target with {head.size} entity slots")

    @cached_property
    def action_columns(self) -> dict[str, slice]:
        return _spans(
            {name: head.size if head.kind == "continuous" else 1 for name, head in self.heads.items()}
        )

    @cached_property
    def mask_columns(self) -> dict[str, slice]:
        return _spans({name: head.size for name, head in self.heads.items() if head.kind != "continuous"})

    @cached_property
    def action_width(self) -> int:
        return max(span.stop for span in self.action_columns.values())

    @cached_property
    def mask_width(self) -> int:
        return sum(self.heads[name].size for name in self.mask_columns)

    @cached_property
    def continuous_width(self) -> int:
        return sum(head.size for head in self.heads.values()) - self.mask_width

    @cached_property
    def policy_columns(self) -> dict[str, slice]:
        """The columns of each head's logits or means in a network's output. Continuous heads come last."""
        order = sorted(self.heads, key=lambda name: name not in self.mask_columns)
        return _spans({name: self.heads[name].size for name in order})


@dataclass(frozen=True)
class Seat:
    team: int
    role: str = "player"


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A rotation or reflection that leaves the rules unchanged.

    `observation` is a function that transforms an observation array, or one such function for each name. Move
    `a` of the transformed position is move `moves[a]` of the original.
    """

    observation: Transform | Mapping[str, Transform]
    moves: ArrayLike


@dataclass(frozen=True)
class Spec:
    """A game's whole declaration. A reward term named "outcome" is paid automatically when the game ends.

    In a `scored` game, such as poker, a team maximises its return: the sum of its seats' rewards. In any
    other game, it maximises the outcome. A game of one team with its own rewards is always scored.
    """

    seats: Sequence[Seat]
    roles: Mapping[str, Role]
    max_steps: int = 1000
    rewards: Sequence[str] = (OUTCOME_TERM,)
    simultaneous: bool = False
    perfect_information: bool = True
    deterministic: bool = True
    copyable: bool = True
    symmetries: Sequence[Symmetry] = field(default=(), compare=False)
    version: int = 1
    scored: bool = False
    decision_cost: float = 0.0
    """A shaping cost that PPO and V-trace subtract from the first reward term at each decision.

    It applies only in training, and decides no match.
    """
    targets: Mapping[str, Literal["cells", "number"]] = field(default_factory=dict)
    """Facts about a finished game, from −1 to 1, that a network learns to predict besides the outcome.

    A "cells" target has a number for each cell of the observation's planes. A "number" target is one number.
    """

    secret_steps: bool = False
    """Whether a seat may not know how many moves the others have made. It is then told only of its own."""
    shaping: Sequence[str] = ()
    """The reward terms that only guide training. They fade out during a run, and are in no score."""

    def __post_init__(self) -> None:
        _require(0 < len(self.seats) <= MAX_SEATS, f"a game has 1 to {MAX_SEATS} seats")
        _require(not isinstance(self.shaping, str), f"shaping is a list, such as [{self.shaping!r}]")
        for term in self.shaping:
            _require(term in self.rewards, f"the shaping term {term!r} is not one of the rewards")
        _require(OUTCOME_TERM not in self.shaping, "the outcome is no shaping term")
        lasting = tuple(term for term in self.rewards if term not in self.shaping)
        _require(bool(lasting) or not self.shaping, "every reward term is shaping, so none would last")
        if self.teams == 1 and lasting != (OUTCOME_TERM,):
            object.__setattr__(self, "scored", True)
        _require(
            {seat.team for seat in self.seats} == set(range(self.teams)), "teams count from 0, with no gap"
        )
        _require({seat.role for seat in self.seats} == set(self.roles), "the seats' roles and `roles` differ")
        _require(self.max_steps > 0, "max_steps is at least 1")
        _require(0 <= self.decision_cost < math.inf, "decision_cost is 0 or more")
        for role in self.roles.values():
            for name, space in role.observations.items():
                _require(
                    space == self.observations[name], f"two roles give observation '{name}' unlike shapes"
                )
        _require(
            not self.symmetries or self._uniform_choices, "symmetries need one discrete head for all seats"
        )
        for table in self.symmetry_tables if self.symmetries else ():
            _require(bool((np.sort(table) == table[0]).all()), "a symmetry must only reorder entries")
        _require(isinstance(self.targets, Mapping), "targets is a dict, such as {'owner': 'cells'}")
        is_board = [space.kind for space in self.observations.values()] == ["planes"]
        for name, kind in self.targets.items():
            _require(isinstance(name, str) and name.isidentifier(), f"the target name {name!r} is not a word")
            _require(kind in ("cells", "number"), f"target '{name}' is 'cells' or 'number', not {kind!r}")
            _require(
                is_board or kind == "number", f"the cells of target '{name}' need one observation, of planes"
            )

    @cached_property
    def teams(self) -> int:
        return max(seat.team for seat in self.seats) + 1

    @cached_property
    def team_of(self) -> np.ndarray:
        """`[seats]`: the team of each seat."""
        return np.array([seat.team for seat in self.seats], np.int64)

    def by_team(self, by_seat: np.ndarray) -> np.ndarray:
        """Sum `[..., seats]` into `[..., teams]`."""
        return by_seat @ (self.team_of[:, None] == np.arange(self.teams))

    def earned(self, rewards: np.ndarray) -> np.ndarray:
        """Sum `[..., terms]` into what counts in a score, which shaping terms do not."""
        return (rewards[..., ~self.is_shaping] if self.shaping else rewards).sum(axis=-1)

    @cached_property
    def is_shaping(self) -> np.ndarray:
        """`[terms]`"""
        return np.array([term in self.shaping for term in self.rewards], np.bool_)

    def teams_from(self, seats: np.ndarray) -> np.ndarray:
        """Return `[seats, teams]`: all the teams in order, starting with each seat's own."""
        return self._teams_from.take(seats, axis=0)

    @cached_property
    def _teams_from(self) -> np.ndarray:
        return (self.team_of[:, None] + np.arange(self.teams)) % self.teams

    def role_of(self, seat: int) -> Role:
        return self.roles[self.seats[seat].role]

    @cached_property
    def observations(self) -> dict[str, Observation]:
        """The observations of all roles together."""
        return {name: space for role in self.roles.values() for name, space in role.observations.items()}

    @property
    def feature_count(self) -> int:
        return sum(space.size for space in self.observations.values())

    @property
    def real_time(self) -> bool:
        """Whether time passes for every seat with each step, and not only on its own turn."""
        return self.simultaneous or len(self.seats) == 1

    @cached_property
    def action_width(self) -> int:
        return max(role.action_width for role in self.roles.values())

    @cached_property
    def mask_width(self) -> int:
        return max(role.mask_width for role in self.roles.values())

    @cached_property
    def plain_moves(self) -> bool:
        """Whether seats take turns and an action is one whole number: a *move*."""
        heads = [list(role.heads.values()) for role in self.roles.values()]
        return not self.simultaneous and all(
            len(group) == 1 and group[0].kind != "continuous" for group in heads
        )

    @cached_property
    def uniform_moves(self) -> bool:
        """Whether moves are plain and all seats have the same spaces."""
        return not self.simultaneous and self._uniform_choices

    @property
    def _uniform_choices(self) -> bool:
        first = self.role_of(0)
        is_one_choice = len(first.heads) == 1 and not first.continuous_width
        return is_one_choice and all(role == first for role in self.roles.values())

    def move_names(self, seat: int = 0) -> tuple[str, ...]:
        """Return the names of the choices of that seat's first head."""
        return next(iter(self.role_of(seat).heads.values())).names

    @cached_property
    def symmetry_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The symmetries as index tables, `[symmetries, features]` and `[symmetries, moves]`.

        Each entry says where that entry of the transformed position comes from. Features are the observations
        flattened and concatenated. The first symmetry is the identity.
        """
        spans = _spans({name: space.size for name, space in self.observations.items()})
        places = {name: np.arange(span.start, span.stop) for name, span in spans.items()}
        features, moves = [np.concatenate(list(places.values()))], [np.arange(self.mask_width)]
        for symmetry in self.symmetries:
            transforms = symmetry.observation
            transformed = []
            for name, space in self.observations.items():
                transform = (
                    transforms.get(name, np.asarray) if isinstance(transforms, Mapping) else transforms
                )
                transformed.append(np.ravel(transform(places[name].reshape(space.shape))))
            features.append(np.concatenate(transformed))
            moves.append(np.ravel(symmetry.moves))
            sizes_kept = features[-1].shape == features[0].shape and moves[-1].shape == moves[0].shape
            _require(sizes_kept, "a symmetry must keep the size of the observation and the number of moves")
        return np.array(features, np.int32), np.array(moves, np.int32)

    @cached_property
    def target_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each target, in the order of a row of targets: those of cells, then the numbers."""
        board = next(iter(self.observations.values())).shape[1:]
        names = sorted(self.targets, key=lambda name: self.targets[name] != "cells")
        return {name: board if self.targets[name] == "cells" else () for name in names}

    @cached_property
    def target_columns(self) -> dict[str, slice]:
        return _spans({name: math.prod(shape) for name, shape in self.target_shapes.items()})

    @cached_property
    def target_width(self) -> int:
        return sum(math.prod(shape) for shape in self.target_shapes.values())

    @cached_property
    def cell_target_width(self) -> int:
        return sum(math.prod(shape) for shape in self.target_shapes.values() if shape)

    @cached_property
    def target_symmetry_table(self) -> np.ndarray:
        """Like `symmetry_tables`, for a row of targets: `[symmetries, target_width]`."""
        table = np.tile(np.arange(self.target_width, dtype=np.int32), (1 + len(self.symmetries), 1))
        for name, span in self.target_columns.items():
            cells = span.stop - span.start
            if self.target_shapes[name]:
                table[:, span] = span.start + self.symmetry_tables[0][:, :cells] % cells
        return table

    def spaces(self) -> dict[str, Any]:
        """Return the seats and roles as JSON values."""
        return _plain({"seats": [asdict(seat) for seat in self.seats], "roles": asdict(self)["roles"]})


def turn_based(
    observation: Observation | Sequence[int],
    moves: int | Iterable[object],
    seats: int = 2,
    **traits: Any,
) -> Spec:
    """Build the spec of a game whose seats take turns, each playing for itself.

    `observation` may be just a shape, where three axes mean planes. `moves` is a list of moves or a count.
    `traits` are other fields of `Spec`.
    """
    if not isinstance(observation, Observation):
        observation = Observation(tuple(observation), kind="planes" if len(observation) == 3 else "vector")
    names = tuple(map(move_name, moves)) if isinstance(moves, Iterable) else ()
    head = Head(len(names), names=names) if isinstance(moves, Iterable) else Head(moves)
    role = Role({"board": observation}, {"move": head})
    return Spec([Seat(team) for team in range(min(seats, MAX_SEATS + 1))], {"player": role}, **traits)


def move_name(move: object) -> str:
    """Return a move's name with no space or comma, since those separate the moves of a position."""
    if isinstance(move, tuple):
        return "-".join(map(move_name, move))
    return "_".join(str(move).replace(",", " ").split())


def _spans(sizes: Mapping[str, int]) -> dict[str, slice]:
    spans, start = {}, 0
    for name, size in sizes.items():
        spans[name] = slice(start, start + size)
        start += size
    return spans


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise InputError(rule)
