"""Generate a pairing's openings. Each is a seed and a few random moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparring.errors import InputError
from sparring.formats.gtp import PASS
from sparring.games.actions import random_actions
from sparring.games.interface import Batch, Game
from sparring.games.seeds import derive, secret_seed

_DRAWN_AT_ONCE = 64
_DEEPEST_BY_DEFAULT = 8
_TRIES = 16


@dataclass(frozen=True, eq=False)
class Opening:
    """The start of a game.

    actions: `[steps, seats, action_width]`, after which the game is not over.
    any_seed: whether the game has no chance events, so that only the agents' choices depend on the seed.
    board: the position before the actions, if it is not the game's own start.
    """

    seed: int
    actions: np.ndarray
    any_seed: bool
    board: str = ""

    def seed_of(self, number: int) -> int:
        """Return the seed of game `number`. Games of one opening share a seed only if the game has dice."""
        return (self.seed + number) % (1 << 64) if self.any_seed else self.seed


def has_secrets(game: Game) -> bool:
    """Tell whether a game hides information or rolls dice, even if it declares that it does not."""
    spec = game.spec
    return not (spec.perfect_information and spec.deterministic and Openings(game, 0)[0].any_seed)


def default_seed(game: Game, has_bot: bool) -> int:
    """Return 0, or a secret seed where a bot could have memorised the deals or dice of a known one."""
    return secret_seed() if has_bot and has_secrets(game) else 0


class Openings:
    """An endless list of openings. Its items do not depend on how many of them are read.

    Random moves give one side an advantage, so by default there are as few as possible. A game of chance has
    none. Other games have one for each side, and one more whenever the distinct positions run out. When no
    new positions are left, the same openings repeat.
    """

    def __init__(self, game: Game, seed: int, moves: int | None = None) -> None:
        spec = game.spec
        if moves and not game.reproducible:
            raise InputError(f"{game.label} cannot repeat a game from its seed, so it takes no opening moves")
        self._game, self._seed, self._fixed = game, seed, moves is not None
        default = min(_DEEPEST_BY_DEFAULT, spec.max_steps // 4) if spec.deterministic else 0
        self._deepest = default if moves is None else moves
        self._depth = min(spec.teams, default) if moves is None else moves
        self._distinct = spec.deterministic and spec.perfect_information
        self._exhausted = False
        self._reached: set[bytes] = set()
        self._found: list[Opening] = []
        self._draws = 0

    def has(self, count: int) -> bool:
        """Tell whether there are that many before they repeat."""
        while len(self._found) < count and not self._exhausted:
            self._find_more()
        return len(self._found) >= count

    def __getitem__(self, index: int) -> Opening:
        if self.has(index + 1):
            return self._found[index]
        # A position is always reached by the same moves, so that a repeated game can be recognised by its
        # moves.
        return replace(self._found[index % len(self._found)], seed=derive(self._seed, index).item())

    def first_of_each(self, seeds: Sequence[int]) -> list[Opening | None]:
        """Return the first opening of each seed's own list, or None where the first try gives none.

        A large field has many pairings with one opening each, and finding those together is far quicker.
        """
        tried = derive(seeds, 0, 0)
        # Pad to as many games as a list tries at once, so that undeclared dice are as likely to be noticed.
        padding = derive(self._seed, np.arange(-len(seeds) % _DRAWN_AT_ONCE * self._game.spec.deterministic))
        found = {opening.seed: opening for opening, _ in self._draw_from(np.append(tried, padding))}
        return [found.get(seed) for seed in tried.tolist()]

    def _find_more(self) -> None:
        drawn = next(filter(None, (self._draw() for _ in range(_TRIES))), [])
        if not drawn:
            if self._fixed or not self._depth:
                raise InputError(
                    f"{self._game.label} is nearly always over within {self._depth} random opening moves"
                )
            self._depth = self._deepest = self._depth - 1
            return
        fresh = [opening for opening, position in drawn if self._admits(opening, position)]
        self._found += fresh
        if not fresh and self._depth < self._deepest:
            self._depth += 1
        elif not fresh:
            self._exhausted = True

    def _admits(self, opening: Opening, position: bytes) -> bool:
        is_new = position not in self._reached
        self._reached.add(position)
        return is_new or not (self._distinct and opening.any_seed)

    def _draw(self) -> list[tuple[Opening, bytes]]:
        """Return random openings that leave the game unfinished, each with the position that it reaches."""
        self._draws += 1
        return self._draw_from(derive(self._seed, self._draws - 1, np.arange(_DRAWN_AT_ONCE)))

    def _draw_from(self, seeds: np.ndarray) -> list[tuple[Opening, bytes]]:
        size = self._game.slots_for(_DRAWN_AT_ONCE)
        is_heavy = self._game.most_slots or size < _DRAWN_AT_ONCE
        if is_heavy and not (self._depth or self._game.spec.deterministic):
            # There is nothing to find out, and such a game may take seconds to begin.
            spec = self._game.spec
            none = np.zeros((0, len(spec.seats), spec.action_width), np.float32)
            return [(Opening(seed, none, False), b"") for seed in seeds.tolist()]
        return [
            drawn for start in range(0, len(seeds), size) for drawn in self._try(seeds[start : start + size])
        ]

    def _try(self, seeds: np.ndarray) -> list[tuple[Opening, bytes]]:
        batch, actions = self._play(seeds, seeds)
        alive = np.flatnonzero(batch.active.any(axis=1))
        any_seed = self._game.spec.deterministic
        if any_seed:  # `deterministic` is the default, so a game with dice may declare it by mistake.
            twin, twin_actions = self._play(derive(seeds, 0), seeds)
            any_seed = np.array_equal(actions, twin_actions) and np.array_equal(batch.active, twin.active)
        openings = [Opening(int(seeds[slot]), actions[slot].copy(), any_seed) for slot in alive]
        return list(zip(openings, self._positions(batch, alive), strict=True))

    def _play(self, game_seeds: np.ndarray, move_seeds: np.ndarray) -> tuple[Batch, np.ndarray]:
        spec, batch = self._game.spec, self._game.batch(len(game_seeds))
        batch.reset(np.arange(batch.size), game_seeds)
        actions = np.zeros((batch.size, self._depth, len(spec.seats), spec.action_width), np.float32)
        for step in range(self._depth):
            slots, seats = np.nonzero(batch.active)
            if not len(slots):
                break
            dice = derive(move_seeds[slots], step, seats)
            masks = batch.legal(slots, seats)
            if self._distinct and spec.uniform_moves:
                masks = _without_passes(masks, self._is_no_pass)
            actions[slots, step, seats] = random_actions(spec, seats, masks, dice)
            moving = np.unique(slots)
            batch.step(moving, actions[moving, step])
        return batch, actions

    @cached_property
    def _is_no_pass(self) -> np.ndarray:
        return np.array([name.lower() != PASS for name in self._game.spec.move_names()])

    def _positions(self, batch: Batch, slots: np.ndarray) -> list[bytes]:
        if not self._distinct or not len(slots):
            return [b""] * len(slots)
        active = batch.active[slots]
        seen = [active, *batch.observe(slots, active.argmax(axis=1)).values()]
        return [
            b"%d:" % self._depth + b"".join(part[row].tobytes() for part in seen) for row in range(len(slots))
        ]


def _without_passes(masks: np.ndarray, is_no_pass: np.ndarray) -> np.ndarray:
    """Rule out a pass that is not forced, because in Go a second pass would win on the spot."""
    others = masks & is_no_pass
    return np.where(others.any(axis=1, keepdims=True), others, masks)
