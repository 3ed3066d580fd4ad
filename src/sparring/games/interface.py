"""The batched interface that every game implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparring.errors import GameError
from sparring.games.controls import Controls, Pad, Spot
from sparring.games.drawing import Picture
from sparring.games.options import shown_options
from sparring.games.own_spaces import OwnSpaces
from sparring.games.seeds import derive, pick
from sparring.games.spec import Spec

_STARTS_TRIED = 12


def status_fields(spec: Spec) -> list[tuple[Any, ...]]:
    """List the fields that every game's state record starts with."""
    seats = len(spec.seats)
    return [
        ("rng", np.uint64),
        ("seed", np.uint64),
        ("steps", np.int32),
        ("outcome", np.float32, (spec.teams,)),
        ("rewards", np.float32, (seats, len(spec.rewards))),
        ("seat", np.int16),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("active", np.uint8, (seats,)),  # Numba has no arrays of bools inside records.
    ]


class Game(ABC):
    """One set of rules with its options. `make_game` returns one."""

    name: str
    options: Mapping[str, Any]
    defaults: Mapping[str, Any] = {}
    """The options' defaults. It is empty if `options` holds only the options that were given."""
    spec: Spec
    sources: Sequence[Path] = ()
    """A user's game file, then the files beside it that it imports. Empty for a built-in game."""
    most_slots: int | None = None
    """The largest batch size, if there is a limit. Each copy of an outside program plays only one game."""
    reproducible: bool = True
    """Whether a seed and actions always give the same game. Only an outside game may set this to False."""
    steps_wait: bool = False
    """Whether a step is mostly spent waiting for another program, which leaves the run's cores idle."""
    return_bounds: tuple[float, float] | None = None
    """The lowest and highest return that a seat can get in a game, if the rules declare them."""

    @abstractmethod
    def batch(self, size: int) -> "Batch":
        """Return a batch of `size` empty slots."""

    @property
    @abstractmethod
    def compiled(self) -> bool:
        """Whether batches step at compiled speed, and let other threads run meanwhile."""

    @property
    @abstractmethod
    def has_baseline(self) -> bool:
        """Whether there is a `scripted` agent."""

    @property
    def can_redeal(self) -> bool:
        """Whether its batches can deal again what a seat does not see."""
        return False

    @property
    def can_parse(self) -> bool:
        """Whether its batches can read a position from a board that is written as text."""
        return False

    @property
    def controls(self) -> Controls | None:
        """The game's real-time controls, or None if a person cannot play it in real time."""
        return None

    @property
    def step_seconds(self) -> float:
        """The pace at which its replays play, or 0 if it has no pace of its own."""
        return self.controls.step_seconds if self.controls else 0.0

    @cached_property
    def first_seat(self) -> int:
        """The seat that always moves first. It is 0 where chance decides that, or where seats act at once."""
        if self.spec.real_time or self.most_slots:
            return 0
        batch = self.batch(_STARTS_TRIED)
        batch.reset(slots := np.arange(batch.size), derive(0, slots))
        movers = set(batch.seat.tolist())
        return movers.pop() if len(movers) == 1 else 0

    def own_spaces(self, seat: int) -> OwnSpaces:
        """Return the converter between our arrays and the game's own observations and actions."""
        return OwnSpaces(self.spec, seat)

    @property
    def seat_names(self) -> list[str]:
        """What PettingZoo calls the agent in each seat."""
        return [f"{seat.role}_{number}" for number, seat in enumerate(self.spec.seats)]

    def slots_for(self, wanted: int) -> int:
        """Return the allowed batch size that is nearest to `wanted`."""
        return min(wanted, self.most_slots or wanted)

    def __repr__(self) -> str:
        return f"<game {self.label}>"

    def interpreted(self) -> "Game":
        """Return the same game in plain Python, whose errors can name a line."""
        return self

    @property
    def label(self) -> str:
        """The name with its options, as in `mnk:m=3,n=3,k=3`. Of more than six, only changed ones show."""
        return with_options(self.name, shown_options(self.options, self.defaults))

    @property
    def reference(self) -> str:
        """The argument with which `make_game` loads this game again."""
        return with_options(str(self.sources[0]) if self.sources else self.name, self.options)


def status_dtype(spec: Spec) -> np.dtype:
    return np.dtype(status_fields(spec), align=True)


def with_options(name: str, options: Mapping[str, Any]) -> str:
    listed = ",".join(f"{key}={value}" for key, value in options.items())
    return f"{name}:{listed}" if listed else name


class Batch(ABC):
    """Many games, held in arrays and stepped in place. Nothing resets itself.

    Methods take int64 arrays of `slots`. These attributes are live views:

    - `active: [size, seats]`, who acts now: nobody once a game is over.
    - `seat: [size]`, the seat to move in a turn-based game.
    - `rewards: [size, seats, terms]`, paid by the last step.
    - `outcome: [size, teams]`, from −1 to 1 once a game is over. A higher outcome is a better finish.
    - `terminated`, `truncated`, `steps`, `seeds`: `[size]`.
    """

    def __init__(self, game: Game, states: np.ndarray) -> None:
        self.game = game
        self.spec = game.spec
        self.size = len(states)
        self.states = states
        self.active = states["active"].view(np.bool_)
        self.seat = states["seat"]
        self.rewards = states["rewards"]
        self.outcome = states["outcome"]
        self.terminated = states["terminated"]
        self.truncated = states["truncated"]
        self.steps = states["steps"]
        self.seeds = states["seed"]
        # NumPy copies records field by field, but raw bytes all at once.
        self._raw = states.view(np.dtype((np.void, states.dtype.itemsize)))

    @abstractmethod
    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        """Start a game in each slot, from its own uint64 seed."""

    @abstractmethod
    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        """Apply legal float32 `actions: [slots, seats, action_width]`. Only active seats' rows are read."""

    @abstractmethod
    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        """Fill each slot with its parent after one move, and new randomness. A slot may be its own parent."""

    @abstractmethod
    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        """Return each seat's observations by name, `[slots, *shape]`. Arrays that its role lacks are zero."""

    @abstractmethod
    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Return the legal-action masks of active seats, `[slots, mask_width]`."""

    @abstractmethod
    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Return the scripted agent's actions, `[slots, action_width]`."""

    @abstractmethod
    def describe(self, slot: int, seat: int) -> Any:
        """Return what that seat may know, as JSON values, or None if the game has no description."""

    @abstractmethod
    def text(self, slot: int) -> str:
        """Return the whole state as text, for a spectator's terminal."""

    @abstractmethod
    def picture(self, slot: int) -> Picture | None:
        """Return the whole state as shapes, if the game can draw itself."""

    def targets(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Return the targets of finished games from those seats' sides, float32 `[slots, target_width]`."""
        return np.zeros((len(slots), 0), np.float32)

    def spots(self, slot: int, seat: int) -> Sequence[Spot]:
        """Return the places on the picture of that active seat's moves, if the game gives them."""
        return ()

    def labels(self, slot: int, seat: int) -> Mapping[str, str]:
        """Map the names of that active seat's legal moves to labels for people, if they need any.

        No two labels are alike, and none is the name of another legal move.
        """
        return {}

    def steer(self, slot: int, seat: int, pad: Pad) -> Sequence[float]:
        """Convert a person's pad to an action, in a game that has `controls`."""
        raise GameError(f"{self.game.label} has no controls for play in real time")

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        """Copy games from another batch.

        `dice` holds a new random state for each copy, so that a copy never predicts its original's chance
        events.
        """
        self._raw[slots] = source._raw[source_slots]
        self.states["rng"][slots] = dice

    def glance(self, slot: int, seat: int, observes: bool) -> tuple[list[bool], dict[str, Any]]:
        """Return one active seat's mask and, if it `observes`, its observations, as plain lists."""
        slots, seats = np.array([slot]), np.array([seat])
        seen = self.observe(slots, seats) if observes else {}
        return self.legal(slots, seats)[0].tolist(), {name: array[0].tolist() for name, array in seen.items()}

    def play_out(self, slots: np.ndarray) -> None:
        """Finish these games with random moves."""
        while len(slots := slots[~self.over(slots)]):
            seeds = derive(self.states["rng"][slots], self.steps[slots])
            self.branch(slots, slots, pick(self.legal(slots, self.seat[slots]), seeds))

    def redeal(self, slots: np.ndarray, seats: np.ndarray) -> None:
        """Replace all that each seat cannot see with a new deal, drawn from the slot's random state."""
        raise GameError(f"{self.game.label} cannot deal again what a seat does not see")

    def parse(self, slot: int, board: str) -> None:
        """Set up a game that has just been reset as the text says. A `ValueError` says what is wrong."""
        raise GameError(f"{self.game.label} cannot read a board")

    def later_labels(self, slot: int, seat: int) -> Callable[[Iterable[str]], Mapping[str, str]]:
        """Give a function that picks from the present `labels`, even after the game has moved on."""
        labels = self.labels(slot, seat)
        return lambda names: {name: labels[name] for name in names if name in labels}

    def move_written(self, slot: int, text: str) -> int | None:
        """Give the legal move that the text means, if the game has a notation with several spellings."""
        return None

    def scores(self, slots: np.ndarray) -> np.ndarray | None:
        """Return `[slots, teams]`: the points of finished games, if any are counted beside the rewards."""
        return None

    def eliminated(self, slots: np.ndarray) -> np.ndarray:
        """Return `[slots, seats]`: the seats that were out for good before the game was truncated."""
        return np.zeros((len(slots), len(self.spec.seats)), np.bool_)

    def why_lost(self, slot: int) -> str | None:
        """Return the reason if a failure of an outside program truncated that game, which has no result."""
        return None

    def over(self, slots: np.ndarray | int) -> np.ndarray:
        return self.terminated[slots] | self.truncated[slots]

    def fault(self, slot: int, problem: str) -> GameError:
        return GameError(
            f"{self.game.label}: {problem} (seed {self.seeds[slot]}, after {self.steps[slot]} steps)"
        )

    def _no_legal_action(self, slot: int, seat: int) -> GameError:
        return self.fault(slot, f"seat {seat} is active but has no legal action")

    def _finite(
        self, slots: np.ndarray, seats: np.ndarray, seen: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        for name, values in seen.items():
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                row = np.argwhere(~np.isfinite(values))[0, 0]
                raise self.fault(
                    slots[row], f"observation '{name}' of seat {seats[row]} holds NaN or infinity"
                )
        return seen

    def _in_range(self, slots: np.ndarray, seats: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if not (valid := np.abs(targets) <= 1).all():
            row, column = np.argwhere(~valid)[0]
            name = next(name for name, span in self.spec.target_columns.items() if column < span.stop)
            problem = (
                f"targets run from -1 to 1, but '{name}' of seat {seats[row]} held {targets[row, column]:g}"
            )
            raise self.fault(slots[row], problem)
        return targets


def features(observations: Mapping[str, np.ndarray]) -> np.ndarray:
    """Flatten and concatenate named observations into `[rows, features]`."""
    flat = [values.reshape(len(values), -1) for values in observations.values()]
    return np.ascontiguousarray(flat[0]) if len(flat) == 1 else np.concatenate(flat, axis=1)
