"""A library's game with its images resized or grey, and its observations stacked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from sparring.errors import InputError
from sparring.games.adapters.game import AdaptedGame
from sparring.games.drawing import Picture
from sparring.games.interface import Batch
from sparring.games.options import Option
from sparring.games.own_spaces import OwnSpaces, Shown
from sparring.games.screens import ObservationStacks, Screen
from sparring.games.spec import Role, Symmetry


def screened(game: AdaptedGame, options: Mapping[str, Option]) -> AdaptedGame:
    """Apply the frame options that are among `options`. If they change nothing, it is the same game."""
    options = {key: value for key, value in options.items() if key in game.screen_options}
    return game if Screen.of(options) == Screen() else ScreenedGame(game, options)


class ScreenedGame(AdaptedGame):
    """`plain` is the game as its library shows it. It answers for any attribute that this class lacks."""

    def __init__(self, plain: AdaptedGame, options: Mapping[str, Option]) -> None:
        self.plain, self.screen = plain, Screen.of(options)
        self.argument = plain.argument.given(options)
        self.name, self.options = plain.name, dict(sorted({**plain.options, **options}.items()))
        self.sources, self.return_bounds, self.notes = plain.sources, plain.return_bounds, [*plain.notes]
        screen, spec = self.screen, plain.spec
        has_image = any(space.kind == "image" for space in spec.observations.values())
        if (screen.resize or screen.grey) and not has_image:
            key = "resize" if screen.resize else "grey"
            raise InputError(f"option '{key}' needs an image of uint8 pixels, and this game shows none")
        spaces = {name: screen.space(space) for name, space in spec.observations.items()}
        self.spec = replace(
            spec,
            roles={
                name: Role({key: spaces[key] for key in role.observations}, role.heads)
                for name, role in spec.roles.items()
            },
            symmetries=[
                Symmetry(partial(_by_frame, each.observation, screen.frame_stack), each.moves)
                for each in spec.symmetries
            ],
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "plain"), name)

    def frames(self, seen: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Convert the images among the plain game's observations."""
        spaces = self.plain.spec.observations
        return {
            name: self.screen.convert(rows) if spaces[name].kind == "image" else rows
            for name, rows in seen.items()
        }

    def stacks(self, slots: int) -> ObservationStacks | None:
        screen, spec = self.screen, self.plain.spec
        if screen.frame_stack == 1:
            return None
        frames = {name: screen.frame_space(space) for name, space in spec.observations.items()}
        return ObservationStacks(frames, screen.frame_stack, slots, len(spec.seats))

    @property
    def can_parse(self) -> bool:
        return self.plain.can_parse

    @property
    def seat_names(self) -> list[str]:
        return self.plain.seat_names

    @property
    def step_seconds(self) -> float:
        return self.plain.step_seconds

    def slots_for(self, wanted: int) -> int:
        return self.plain.slots_for(wanted)

    def own_spaces(self, seat: int) -> OwnSpaces:
        return _ScreenedSpaces(self, seat)

    def batch(self, size: int) -> "ScreenedBatch":
        return ScreenedBatch(self, self.plain.batch(size))


def _by_frame(transform: Any, depth: int, stack: np.ndarray) -> np.ndarray:
    return np.concatenate([transform(frame) for frame in np.split(stack, depth)])


class ScreenedBatch(Batch):
    """A seat's stack gains a frame each time that the seat is to act."""

    game: ScreenedGame

    def __init__(self, game: ScreenedGame, plain: Batch) -> None:
        super().__init__(game, plain.states)
        self.plain, self._stacks = plain, game.stacks(plain.size)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "plain"), name)

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self.plain.reset(slots, seeds)
        self._stack(slots, is_start=True)

    def parse(self, slot: int, board: str) -> None:
        self.plain.parse(slot, board)
        self._stack(np.array([slot]), is_start=True)

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        self.plain.step(slots, actions)
        self._stack(slots)

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        self.plain.branch(slots, parents, moves)
        if self._stacks:
            self._stacks.copy(slots, self._stacks, parents)
        self._stack(slots)

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        self.plain.copy(slots, source.plain, source_slots, dice)
        if self._stacks and source._stacks:
            self._stacks.copy(slots, source._stacks, source_slots)

    def _stack(self, slots: np.ndarray, is_start: bool = False) -> None:
        if not self._stacks:
            return
        if is_start:
            self._stacks.clear(slots)
        rows, seats = np.nonzero(self.active[slots])
        if len(rows):
            self._stacks.push(slots[rows], seats, self._frames(slots[rows], seats))

    def _frames(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        return self.game.frames(self.plain.observe(slots, seats))

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        if not self._stacks:
            return self._frames(slots, seats)
        seen = self._stacks.read(slots, seats)
        # A seat that waits, or whose game is over, sees the stack that it would have if it were to act now.
        if len(rows := np.flatnonzero(~self.active[slots, seats])):
            slots, seats, places = slots[rows], seats[rows], np.arange(len(rows))
            trial = self.game.stacks(len(rows))
            assert trial
            trial.copy(places, self._stacks, slots)
            trial.push(places, seats, self._frames(slots, seats))
            for name, stacks in trial.read(places, seats).items():
                seen[name][rows] = stacks
        return seen

    def play_out(self, slots: np.ndarray) -> None:
        self.plain.play_out(slots)

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return self.plain.legal(slots, seats)

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        return self.plain.baseline(slots, seats, seeds)

    def eliminated(self, slots: np.ndarray) -> np.ndarray:
        return self.plain.eliminated(slots)

    def describe(self, slot: int, seat: int) -> Any:
        return self.plain.describe(slot, seat)

    def text(self, slot: int) -> str:
        return self.plain.text(slot)

    def picture(self, slot: int) -> Picture | None:
        return self.plain.picture(slot)

    def labels(self, slot: int, seat: int) -> Mapping[str, str]:
        return self.plain.labels(slot, seat)

    def later_labels(self, slot: int, seat: int) -> Callable[[Iterable[str]], Mapping[str, str]]:
        return self.plain.later_labels(slot, seat)

    def move_written(self, slot: int, text: str) -> int | None:
        return self.plain.move_written(slot, text)


class _ScreenedSpaces(OwnSpaces):
    """It reads the library's own observations, and also the finished ones that `observation` gives."""

    def __init__(self, game: ScreenedGame, seat: int) -> None:
        super().__init__(game.spec, seat)
        self._game, self._plain = game, game.plain.own_spaces(seat)
        self.depends_on_seat = self._plain.depends_on_seat

    def read(self, observation: Any, mask: Any) -> Shown:
        if self._is_finished(observation):
            return super().read(observation, mask)
        shown = self._plain.read(observation, mask)
        needs_stacking = self._game.screen.frame_stack > 1
        return shown._replace(seen=self._game.frames(shown.seen), needs_stacking=needs_stacking)

    def _is_finished(self, observation: Any) -> bool:
        spaces = self.role.observations
        if spaces == self._plain.role.observations:  # Three grey frames look like one in colour.
            return False
        named = observation if isinstance(observation, Mapping) else dict.fromkeys(spaces, observation)
        return all(
            isinstance(array := named.get(name), np.ndarray)
            and (array.shape, array.dtype) == (space.shape, space.dtype)
            for name, space in spaces.items()
        )

    def stacks(self, rows: int) -> ObservationStacks | None:
        return self._game.stacks(rows)

    def action(self, row: list[float]) -> Any:
        return self._plain.action(row)

    def row(self, action: Any) -> list[float]:
        return self._plain.row(action)
