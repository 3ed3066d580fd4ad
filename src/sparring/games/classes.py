"""Games written as an ordinary Python class: slow, and the easiest way in."""

import copy
import inspect
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparring.errors import GameError, InputError
from sparring.games.blame import explain
from sparring.games.controls import Spot
from sparring.games.drawing import Picture
from sparring.games.interface import Batch, Game, status_dtype
from sparring.games.options import declared_defaults
from sparring.games.seeds import derive
from sparring.games.spec import turn_based

REQUIRED = ("legal_moves", "apply", "outcome", "observe")
DICE = "rng"
_TRAITS = ("seats", "max_steps", "perfect_information", "symmetries", "version", "scored")


class ClassGame(Game):
    def __init__(self, name: str, rules: type, options: Mapping[str, Any], sources: Sequence[Path]) -> None:
        self.name, self.rules, self.options, self.sources = name, rules, options, sources
        self.defaults = declared_defaults(rules)
        self._starts_by_chance = DICE in inspect.signature(rules).parameters
        self.moves_by_chance = DICE in inspect.signature(rules.apply).parameters  # type: ignore[attr-defined]
        sample = self.start(0)
        for attribute, meaning in (("moves", "every move there is"), ("seat", "who is to move, from 0")):
            if not hasattr(sample, attribute):
                raise InputError(f"{rules.__name__} needs an attribute `{attribute}`: {meaning}")
        if any(isinstance(value, random.Random) for value in getattr(sample, "__dict__", {}).values()):
            raise InputError(
                f"{rules.__name__} keeps a random generator, so search would foresee its dice. "
                f"Give `apply` a parameter `{DICE}`, and use that"
            )
        self.moves = list(sample.moves)
        self.move_index = {move: index for index, move in enumerate(self.moves)}
        self.spec = turn_based(
            np.shape(sample.observe(0)),
            self.moves,
            deterministic=not (self._starts_by_chance or self.moves_by_chance),
            **{"scored": getattr(sample, "seats", 2) == 1}
            | {trait: getattr(sample, trait) for trait in _TRAITS if hasattr(sample, trait)},
        )

    def start(self, seed: int) -> Any:
        dice = {DICE: random.Random(seed)} if self._starts_by_chance else {}
        return self.rules(**self.options, **dice)

    def batch(self, size: int) -> "ClassBatch":
        return ClassBatch(self, size)

    @property
    def compiled(self) -> bool:
        return False

    @property
    def has_baseline(self) -> bool:
        return hasattr(self.rules, "scripted")


class ClassBatch(Batch):
    game: ClassGame

    def __init__(self, game: ClassGame, size: int) -> None:
        super().__init__(game, np.zeros(size, status_dtype(game.spec)))
        self._objects: list[Any] = [None] * size
        self._clone = getattr(game.rules, "copy", copy.deepcopy)
        self._dice = self.states["rng"]

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        with self._rules():
            self.adopt(slots, [self.game.start(seed) for seed in seeds.tolist()], seeds)

    def adopt(self, slots: np.ndarray, objects: Sequence[Any], seeds: np.ndarray) -> None:
        """Put games that are already under way into slots."""
        self.states[slots] = np.zeros((), self.states.dtype)
        self.seeds[slots] = self._dice[slots] = seeds
        for slot, game in zip(slots.tolist(), objects, strict=True):
            self._objects[slot] = game
        self._settle(slots)

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        self._apply(slots, actions[np.arange(len(slots)), self.seat[slots], 0].astype(np.int64))

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        dice = self._dice[parents] = derive(self._dice[parents], 1)
        self.copy(slots, self, parents, derive(dice, slots - parents))
        self._apply(slots, moves)

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        super().copy(slots, source, source_slots, dice)
        with self._rules():
            for slot, original in zip(slots.tolist(), source_slots.tolist(), strict=True):
                if source is not self or slot != original:
                    self._objects[slot] = self._clone(source._objects[original])

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        ((name, space),) = self.spec.observations.items()
        with self._rules():
            seen = [
                self._objects[slot].observe(seat) for slot, seat in zip(slots, seats.tolist(), strict=True)
            ]
        try:
            values = np.array(seen, np.float32).reshape(len(slots), *space.shape)
        except (ValueError, TypeError):
            raise GameError(
                f"{self.game.name}: `observe` must always give numbers shaped {space.shape}"
            ) from None
        return self._finite(slots, seats, {name: values})

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        masks = np.zeros((len(slots), self.spec.mask_width), np.bool_)
        with self._rules():
            for mask, slot, seat in zip(masks, slots.tolist(), seats.tolist(), strict=True):
                moves = [self._index(slot, move) for move in self._objects[slot].legal_moves()]
                if not moves:
                    raise self._no_legal_action(slot, seat)
                mask[moves] = True
        return masks

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        with self._rules():
            moves = [
                self._index(slot, self._clone(self._objects[slot]).scripted(random.Random(seed)))
                for slot, seed in zip(slots.tolist(), seeds.tolist(), strict=True)
            ]
        return np.array(moves, np.float32).reshape(-1, 1)

    def describe(self, slot: int, seat: int) -> Any:
        with self._rules():
            return self._objects[slot].describe(seat) if hasattr(self.game.rules, "describe") else None

    def text(self, slot: int) -> str:
        game = self._objects[slot]
        with self._rules():
            return str(game if type(game).__str__ is not object.__str__ else game.observe(0))

    def picture(self, slot: int) -> Picture | None:
        with self._rules():
            return self._objects[slot].picture() if hasattr(self.game.rules, "picture") else None

    def spots(self, slot: int, seat: int) -> Sequence[Spot]:
        """A class may give a spot one of its own moves, in place of the move's name."""
        names, index = self.spec.move_names(seat), self.game.move_index
        with self._rules():
            given = self._objects[slot].spots() if hasattr(self.game.rules, "spots") else ()
            return [own._replace(move=names[index[own.move]]) if own.move in index else own for own in given]

    def _index(self, slot: int, move: Any) -> int:
        if move not in self.game.move_index:
            raise self.fault(slot, f"the move {move!r} is not among `moves`")
        return self.game.move_index[move]

    def _apply(self, slots: np.ndarray, moves: np.ndarray) -> None:
        if self.game.moves_by_chance:
            self._dice[slots] = derive(self._dice[slots], 0)
        with self._rules():
            for slot, move in zip(slots.tolist(), moves.tolist(), strict=True):
                dice = {DICE: random.Random(int(self._dice[slot]))} if self.game.moves_by_chance else {}
                self._objects[slot].apply(self.game.moves[move], **dice)
        self.steps[slots] += 1
        self._settle(slots)

    def _settle(self, slots: np.ndarray) -> None:
        seats = len(self.spec.seats)
        with self._rules():
            for slot in slots.tolist():
                game = self._objects[slot]
                if (scores := game.outcome()) is not None:
                    self.terminated[slot] = True
                    self.outcome[slot] = self._standings(slot, scores)
                    self.rewards[slot, :, 0] = scores if self.spec.scored else self.outcome[slot]
                elif game.seat in range(seats):
                    self.seat[slot] = game.seat
                else:
                    raise self.fault(slot, f"`seat` is {game.seat!r}, but seats run from 0 to {seats - 1}")
        self.truncated[slots] = ~self.terminated[slots] & (self.steps[slots] >= self.spec.max_steps)
        self.active[slots] = (self.seat[slots, None] == np.arange(seats)) & ~self.over(slots)[:, None]

    def _standings(self, slot: int, scores: Any) -> np.ndarray:
        """Scores on any scale, as the share of rivals beaten less the share lost to."""
        points = np.asarray(scores, np.float64)
        if points.shape != (self.spec.teams,) or not np.isfinite(points).all():
            raise self.fault(slot, f"`outcome` must give None or one finite score a seat, not {scores!r}")
        if len(points) == 1:
            return points.clip(-1, 1)
        return np.sign(points[:, None] - points).sum(axis=1) / (len(points) - 1)

    @contextmanager
    def _rules(self) -> Iterator[None]:
        try:
            yield
        except GameError:
            raise
        except Exception as error:
            raise GameError(f"{self.game.name}: {explain(error, self.game.sources)}") from error
