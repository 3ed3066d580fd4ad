"""Games written as an ordinary Python class. They are slow, but the easiest to write."""

import inspect
import random
import warnings
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import get_ident
from typing import Any, Self

import numpy as np

from sparring.errors import GameError, InputError, SparringWarning
from sparring.games.blame import place_in
from sparring.games.controls import Spot
from sparring.games.copying import copy_state
from sparring.games.drawing import Picture
from sparring.games.faults import FaultContext, failure, with_command, with_seed
from sparring.games.hangs import CALLS, CallTimeout, start_watching, take_limit
from sparring.games.interface import Batch, Game, status_dtype
from sparring.games.masks import masks_of
from sparring.games.options import declared_defaults
from sparring.games.sampled_games import SampledGames, Sighting
from sparring.games.seeds import derive
from sparring.games.spec import turn_based

REQUIRED = ("legal_moves", "apply", "outcome", "observe")
RNG_PARAMETER = "rng"
_TRAITS = (
    "seats",
    "max_steps",
    "perfect_information",
    "secret_steps",
    "symmetries",
    "version",
    "scored",
    "decision_cost",
)
_MOST_BELIEFS = 1024

# A history is empty at the start, and then `(earlier history, move, chance seed)`. Copies share their past.
_History = tuple[Any, ...]


class ClassGame(Game):
    def __init__(self, name: str, rules: type, options: Mapping[str, Any], sources: Sequence[Path]) -> None:
        self.name, self.rules, self.options, self.sources = name, rules, options, sources
        self.defaults = declared_defaults(rules)
        self._starts_by_chance = RNG_PARAMETER in inspect.signature(rules).parameters
        self.moves_by_chance = RNG_PARAMETER in inspect.signature(rules.apply).parameters  # type: ignore[attr-defined]
        sample = self.start(0)
        take_limit(self, sample)
        for attribute, meaning in (("moves", "every move there is"), ("seat", "who is to move, from 0")):
            if not hasattr(sample, attribute):
                raise InputError(f"{rules.__name__} needs an attribute `{attribute}`: {meaning}")
        if any(isinstance(value, random.Random) for value in getattr(sample, "__dict__", {}).values()):
            raise InputError(
                f"{rules.__name__} keeps a random generator, so search would foresee its dice. "
                f"Give `apply` a parameter `{RNG_PARAMETER}`, and use that"
            )
        self.moves = list(sample.moves)
        self.move_index = {move: index for index, move in enumerate(self.moves)}
        self.traits = {trait: getattr(sample, trait) for trait in _TRAITS if hasattr(sample, trait)}
        kinds = getattr(sample, "target_kinds", {})
        if kinds and not callable(getattr(rules, "targets", None)):
            raise InputError(f"{rules.__name__} declares `target_kinds`, so define `targets(self, seat)`")
        self.spec = turn_based(
            np.shape(sample.observe(0)),
            self.moves,
            deterministic=not (self._starts_by_chance or self.moves_by_chance),
            targets=kinds,
            **{"scored": getattr(sample, "seats", 2) == 1} | self.traits,
        )

    def start(self, seed: int) -> Any:
        return self.start_with(random.Random(seed) if self._starts_by_chance else None)

    def start_with(self, generator: random.Random | None) -> Any:
        return self.rules(**self.options, **({RNG_PARAMETER: generator} if self._starts_by_chance else {}))

    def apply_with(self, state: Any, move: Any, generator: random.Random | None) -> None:
        state.apply(move, **({RNG_PARAMETER: generator} if self.moves_by_chance else {}))

    def batch(self, size: int) -> "ClassBatch":
        return ClassBatch(self, size)

    @property
    def compiled(self) -> bool:
        return False

    @property
    def has_baseline(self) -> bool:
        return hasattr(self.rules, "scripted")

    @property
    def can_redeal(self) -> bool:
        return True

    @property
    def can_parse(self) -> bool:
        return hasattr(self.rules, "parse")


class ClassBatch(Batch):
    game: ClassGame

    def __init__(self, game: ClassGame, size: int) -> None:
        super().__init__(game, np.zeros(size, status_dtype(game.spec)))
        self.objects: list[Any] = [None] * size
        self._clone = getattr(game.rules, "copy", copy_state)
        self._rng_states = self.states["rng"]
        self._histories: list[_History | None] = [None] * size
        """Each slot's history. It is None for an adopted game, whose past is unknown."""
        self._slot = 0
        """The slot whose rules are running."""
        self._call_details: dict[str, Any] = {}
        self._beliefs: dict[tuple[int, int], tuple[_History, SampledGames]] = {}
        """By game seed and seat: the latest history, and the games that fit it."""
        start_watching()

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._clear(slots, seeds, ())
        with self._rules("__init__", call="reset"):
            for slot, seed in zip(self._each(slots), seeds.tolist(), strict=True):
                self.objects[slot] = self.game.start(seed)
        self._settle(slots)

    def adopt(self, slots: np.ndarray, objects: Sequence[Any], seeds: np.ndarray) -> None:
        """Put games that are already under way into slots."""
        self._clear(slots, seeds, None)
        for slot, game in zip(slots.tolist(), objects, strict=True):
            self.objects[slot] = game
        self._settle(slots)

    def restore(self, context: FaultContext) -> None:
        """Put the position of a recorded fault in slot 0, by replaying its moves."""
        if not all(0 <= move < len(self.game.moves) for move, _ in context.moves):
            raise InputError(f"the fault was recorded with other moves than {self.game.label} has")
        only = np.zeros(1, np.int64)
        self.reset(only, np.array([context.seed], np.uint64))
        for move, dice in context.moves:
            self._rng_states[0] = dice
            self._play(only, np.array([move]))

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        self._apply(slots, actions[np.arange(len(slots)), self.seat[slots], 0].astype(np.int64))

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        dice = self._rng_states[parents] = derive(self._rng_states[parents], 1)
        self.copy(slots, self, parents, derive(dice, slots - parents))
        self._apply(slots, moves)

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        super().copy(slots, source, source_slots, dice)
        with self._rules("copy"):
            for slot, original in zip(self._each(slots), source_slots.tolist(), strict=True):
                if source is not self or slot != original:
                    self._histories[slot] = source._histories[original]
                    self.objects[slot] = self._clone(source.objects[original])

    def redeal(self, slots: np.ndarray, seats: np.ndarray) -> None:
        has_rule, listed = hasattr(self.game.rules, "redeal"), self._rng_states[slots].tolist()
        with self._rules("redeal"):
            for slot, seat, dice in zip(self._each(slots), seats.tolist(), listed, strict=True):
                if has_rule:
                    self.objects[slot].redeal(seat, random.Random(dice))
                else:
                    samples = self._fitting_games(slot, seat, dice).samples
                    self.objects[slot] = self._clone(samples[dice % len(samples)])
                self._histories[slot] = None
        if not has_rule:
            self._settle(slots)

    def _fitting_games(self, slot: int, seat: int, dice: int) -> SampledGames:
        game, seed, history = self.game, self.seeds.item(slot), self._histories[slot]
        if history is None:
            raise GameError(f"{game.label} has no `redeal`, so search needs a State, which knows the moves")
        known, belief = self._beliefs.pop((seed, seat), (None, None))
        belief = belief or SampledGames(game, seat, dice)
        if known is not history:
            belief.update(self._sightings(seed, history, seat))
            if not belief.is_exact:
                message = (
                    f"no sampled game of {game.label} fits what a seat has seen, so search used near ones"
                )
                warnings.warn(f"{message}. Give the class a `redeal`", SparringWarning, stacklevel=1)
        self._beliefs[seed, seat] = history, belief
        if len(self._beliefs) > _MOST_BELIEFS:
            del self._beliefs[next(iter(self._beliefs))]
        return belief

    def _sightings(self, seed: int, history: _History, seat: int) -> list[Sighting]:
        """Play the game again, and keep only what that seat saw and did."""
        game, state, sightings = self.game, self.game.start(seed), []
        for index, dice in [*_moves_in(history), (None, 0)]:
            move = None if index is None else game.moves[index]
            if state.seat == seat:
                seen = np.array(state.observe(seat), np.float32)
                sightings.append(Sighting(seen, frozenset(state.legal_moves()), move))
            if index is not None:
                game.apply_with(state, move, random.Random(dice))
        return sightings

    def parse(self, slot: int, board: str) -> None:
        self._histories[slot] = None
        try:
            self.objects[slot].parse(board)
        except (ValueError, InputError):
            raise
        except Exception as error:
            raise failure(self.game, error, place_in(error, self.game.sources), "parse") from error
        self._settle(np.array([slot]))

    def scores(self, slots: np.ndarray) -> np.ndarray:
        with self._rules("outcome"):
            given = [self.objects[slot].outcome() for slot in self._each(slots)]
        return np.array([[0] * self.spec.teams if points is None else points for points in given], np.float64)

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        ((name, space),) = self.spec.observations.items()
        seen = []
        with self._rules("observe"):
            for slot, seat in zip(self._each(slots), seats.tolist(), strict=True):
                self._call_details["seat"] = seat
                seen.append(self.objects[slot].observe(seat))
        try:
            values = np.array(seen, np.float32).reshape(len(slots), *space.shape)
        except (ValueError, TypeError):
            raise GameError(
                f"{self.game.name}: `observe` must always give numbers shaped {space.shape}"
            ) from None
        return self._finite(slots, seats, {name: values})

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        moves, counts, index = array("q"), [], self.game.move_index.__getitem__
        with self._rules("legal_moves"):
            for slot, seat in zip(self._each(slots), seats.tolist(), strict=True):
                legal = list(self.objects[slot].legal_moves())
                if not legal:
                    raise self._no_legal_action(slot, seat)
                try:
                    moves.fromlist(list(map(index, legal)))
                except KeyError as error:
                    raise self._unknown_move(slot, error.args[0]) from None
                counts.append(len(legal))
        return masks_of(moves, counts, self.spec.mask_width)

    def targets(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        rows = np.zeros((len(slots), self.spec.target_width), np.float32)
        if not rows.size:
            return rows
        with self._rules("targets"):
            for row, slot, seat in zip(rows, self._each(slots), seats.tolist(), strict=True):
                given = self.objects[slot].targets(seat)
                for name, shape in self.spec.target_shapes.items():
                    if not isinstance(given, Mapping) or name not in given or np.shape(given[name]) != shape:
                        wanted = f"numbers shaped {shape}" if shape else "one number"
                        raise self.fault(slot, f"`targets` must give a dict in which {name!r} is {wanted}")
                    row[self.spec.target_columns[name]] = np.ravel(given[name])
        return self._in_range(slots, seats, rows)

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        moves = []
        with self._rules("scripted", call="baseline"):
            for slot, seed in zip(self._each(slots), seeds.tolist(), strict=True):
                self._call_details["dice"] = seed
                moves.append(self._index(slot, self._clone(self.objects[slot]).scripted(random.Random(seed))))
        return np.array(moves, np.float32).reshape(-1, 1)

    def describe(self, slot: int, seat: int) -> Any:
        with self._rules("describe", slot):
            return self.objects[slot].describe(seat) if hasattr(self.game.rules, "describe") else None

    def text(self, slot: int) -> str:
        game = self.objects[slot]
        with self._rules("__str__", slot):
            return str(game if type(game).__str__ is not object.__str__ else game.observe(0))

    def picture(self, slot: int) -> Picture | None:
        with self._rules("picture", slot):
            return self.objects[slot].picture() if hasattr(self.game.rules, "picture") else None

    def spots(self, slot: int, seat: int) -> Sequence[Spot]:
        """Return the clickable spots. A class may identify a spot by one of its moves, or by the name."""
        names, index = self.spec.move_names(seat), self.game.move_index
        with self._rules("spots", slot):
            given = self.objects[slot].spots() if hasattr(self.game.rules, "spots") else ()
            return [
                spot._replace(move=names[index[spot.move]]) if spot.move in index else spot for spot in given
            ]

    def progress(self) -> object:
        return self._slot

    def fault(self, slot: int, problem: str) -> GameError:
        return self._with_command(super().fault(slot, problem), slot)

    def _clear(self, slots: np.ndarray, seeds: np.ndarray, history: _History | None) -> None:
        self.states[slots] = np.zeros((), self.states.dtype)
        self.seeds[slots] = self._rng_states[slots] = seeds
        for slot in slots.tolist():
            self._histories[slot] = history

    def _each(self, slots: np.ndarray) -> Iterator[int]:
        for self._slot in slots.tolist():
            yield self._slot

    def _index(self, slot: int, move: Any) -> int:
        if move not in self.game.move_index:
            raise self._unknown_move(slot, move)
        return self.game.move_index[move]

    def _unknown_move(self, slot: int, move: Any) -> GameError:
        return self.fault(slot, f"the move {move!r} is not among `moves`")

    def _apply(self, slots: np.ndarray, moves: np.ndarray) -> None:
        if self.game.moves_by_chance:
            self._rng_states[slots] = derive(self._rng_states[slots], 0)
        self._play(slots, moves)

    def _play(self, slots: np.ndarray, moves: np.ndarray) -> None:
        game, histories = self.game, self._histories
        with self._rules("apply"):
            for slot, move, seed in zip(
                self._each(slots), moves.tolist(), self._rng_states[slots].tolist(), strict=True
            ):
                if histories[slot] is not None:
                    histories[slot] = histories[slot], move, seed
                if game.moves_by_chance:
                    self.objects[slot].apply(game.moves[move], **{RNG_PARAMETER: random.Random(seed)})
                else:
                    self.objects[slot].apply(game.moves[move])
        self.steps[slots] += 1
        self._settle(slots)

    def _settle(self, slots: np.ndarray) -> None:
        seats = len(self.spec.seats)
        with self._rules("outcome"):
            for slot in self._each(slots):
                game = self.objects[slot]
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
        """Convert scores to outcomes: the fraction of rivals beaten minus the fraction lost to."""
        points = np.asarray(scores, np.float64)
        if points.shape != (self.spec.teams,) or not np.isfinite(points).all():
            raise self.fault(slot, f"`outcome` must give None or one finite score a seat, not {scores!r}")
        if len(points) == 1:
            return points.clip(-1, 1)
        return np.sign(points[:, None] - points).sum(axis=1) / (len(points) - 1)

    @contextmanager
    def _rules(self, method: str, slot: int = 0, **details: Any) -> Iterator[None]:
        self._slot, self._call_details, thread = slot, details, get_ident()
        try:
            try:
                CALLS[thread] = self, False
                yield
            finally:
                CALLS.pop(thread, None)
        except GameError:
            raise
        except (Exception, CallTimeout) as error:
            game, slot = self.game, self._slot
            problem = failure(game, error, place_in(error, game.sources), method)
            raise self._with_command(with_seed(problem, self.seeds[slot], self.steps[slot]), slot) from error

    def _with_command(self, error: GameError, slot: int) -> GameError:
        if (history := self._histories[slot]) is None:
            return error
        context = FaultContext(
            seed=int(self.seeds[slot]),
            steps=int(self.steps[slot]),
            moves=tuple(_moves_in(history)),
            **self._call_details,
        )
        return with_command(error, self.game, context)


def _moves_in(history: _History) -> list[tuple[Any, int]]:
    """List each move's index with the seed of its chance, from the first."""
    moves = []
    while history:
        history, move, dice = history
        moves.append((move, dice))
    return moves[::-1]
