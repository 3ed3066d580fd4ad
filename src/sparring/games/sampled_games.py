"""Deal again in a class that has no `redeal`, by sampling whole games that fit what one seat has seen.

A sampled game is played from its start, by a *script* of random numbers and of the other seats' moves. The
script is changed a little at a time, first until its game fits, and then among the games that do, which is
Metropolis sampling over a program's random choices (Wingate et al., 2011). Nothing of the true game is used
but the seat's own observations, legal moves and choices.
"""

import math
import random
from collections.abc import Iterator, MutableSequence, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from sparring.games.spec import Spec

# These count the changes that are tried: for a fit at each turn, and between one sample and the next.
MOST_TRIES, TRIES_BETWEEN_SAMPLES = 20_000, 12
SAMPLES = 64
# A search for a fit takes a change that makes one number differ about once in e ** (1 / this) tries.
TEMPERATURE = 0.15
# Shuffles of up to this many items are scripted item by item.
MOST_SHUFFLED = 512
MISSED_TURN = 1e6


class Rules(Protocol):
    spec: Spec
    moves: list[Any]

    def start_with(self, generator: random.Random) -> Any: ...

    def apply_with(self, state: Any, move: Any, generator: random.Random) -> None: ...


class Sighting(NamedTuple):
    """One of the seat's own turns. `move` is None for the present one."""

    observation: np.ndarray
    legal: frozenset[Any]
    move: Any


class _Step(NamedTuple):
    """The numbers that one call of the rules draws, and how another seat chooses there.

    `taste` puts all moves in a random order, and it plays the first legal one. So each legal move is equally
    likely, and a choice mostly survives a change to the rest of a hand.
    """

    draws: tuple[float, ...]
    taste: int


class _ScriptedRandom(random.Random):
    """Gives out a script's numbers, and then new ones. To swap two of them is to swap two shuffled items."""

    def __init__(self, source: random.Random) -> None:
        self._source, self.used = source, 0
        self.draws: tuple[float, ...] = ()

    def begin(self, draws: tuple[float, ...]) -> "_ScriptedRandom":
        self.draws, self.used = draws, 0
        return self

    def _take(self, count: int) -> tuple[float, ...]:
        self.used += count
        if (missing := self.used - len(self.draws)) > 0:
            self.draws += tuple(self._source.random() for _ in range(missing))
        return self.draws[self.used - count : self.used]

    def random(self) -> float:
        return self._take(1)[0]

    def getrandbits(self, k: int) -> int:
        return random.Random(self.random()).getrandbits(k)

    def _randbelow(self, n: int) -> int:
        return int(self.random() * n)

    def shuffle(self, x: MutableSequence[Any]) -> None:
        for place, item in enumerate(self._ordered(list(x))):
            x[place] = item

    def sample(self, population: Sequence[Any], k: int, *, counts: Any = None) -> list[Any]:
        if counts is not None or not 0 <= k <= len(population) <= MOST_SHUFFLED:
            return super().sample(population, k, counts=counts)
        return self._ordered(population)[:k]

    def _ordered(self, items: Sequence[Any]) -> list[Any]:
        return [items[index] for index in sorted(range(len(items)), key=self._take(len(items)).__getitem__)]


class SampledGames:
    """What one seat believes in one game. It keeps its script from turn to turn."""

    def __init__(self, game: Rules, seat: int, seed: int) -> None:
        self._game, self._seat, self._source = game, seat, random.Random(seed)
        self._random = _ScriptedRandom(self._source)
        self._numbers = {move: number for number, move in enumerate(game.moves)}
        self._script: list[_Step] = []
        self._sightings: Sequence[Sighting] = ()
        self._first_misfit = 0
        """The length of the script up to the first turn that does not fit."""
        self.samples: list[Any] = []
        self.is_exact = True

    def update(self, sightings: Sequence[Sighting]) -> None:
        """Draw `samples` anew. If no game is found that fits, they come as near as was found."""
        self._sightings, self.samples = sightings, []
        misfit, state = self._try(self._script, math.inf) or (math.inf, None)
        for _ in range(MOST_TRIES):
            if not misfit:
                break
            limit = misfit - TEMPERATURE * math.log(1 - self._source.random())
            misfit, state = self._try(self._changed(self._first_misfit), limit) or (misfit, state)
        self.is_exact = not misfit
        for _ in range(SAMPLES):
            for _ in range(TRIES_BETWEEN_SAMPLES):
                misfit, state = self._try(self._changed(len(self._script)), misfit) or (misfit, state)
            self.samples.append(state)

    def _changed(self, length: int) -> list[_Step]:
        """Give the script with one change, within its first `length` steps."""
        source, script = self._source, self._script.copy()
        length, kind = min(max(length, 1), len(script)), source.random()
        if kind < 0.03:
            return []
        drawing = [index for index in range(length) if script[index].draws]
        if drawing and (kind < 0.6 or length == 1):
            (index,) = source.choices(drawing, [len(script[index].draws) for index in drawing])
            draws = list(script[index].draws)
            one, other = source.randrange(len(draws)), source.randrange(len(draws))
            if one == other or source.random() < 0.2:
                draws[one] = source.random()
            else:
                draws[one], draws[other] = draws[other], draws[one]
            script[index] = script[index]._replace(draws=tuple(draws))
        if length > 1 and (kind > 0.4 or not drawing):
            # Most misfits come from the moves just before them.
            recent = min(length - 1, 2 * len(self._game.spec.seats)) if source.random() < 0.7 else length - 1
            index = length - 1 - source.randrange(recent)
            script[index] = script[index]._replace(taste=source.getrandbits(60))
        return script

    def _try(self, script: list[_Step], limit: float) -> tuple[float, Any] | None:
        """Adopt the script, and give its misfit and its game, unless the misfit is above `limit`."""
        misfit, first_misfit, state, used = 0.0, 0, None, list[_Step]()
        for more, state in self._play(script, used):  # noqa: B007
            misfit += more
            first_misfit = first_misfit or (len(used) if more else 0)
            if misfit > limit:
                return None
        self._script, self._first_misfit = used, first_misfit
        return misfit, state

    def _favourite(self, legal: list[Any], taste: int) -> Any:
        return max(legal, key=lambda move: hash((self._numbers[move], taste, taste)))

    def _play(self, script: list[_Step], used: list[_Step]) -> Iterator[tuple[float, Any]]:
        """Yield how far each of the seat's turns is from its sighting. `used` gets the steps as played."""
        game, scripted, source = self._game, self._random, self._source

        def next_step() -> _Step:
            step = script[len(used)] if len(used) < len(script) else _Step((), source.getrandbits(60))
            scripted.begin(step.draws)
            return step

        def note(step: _Step) -> None:
            is_same = scripted.used == len(step.draws)
            used.append(step if is_same else step._replace(draws=scripted.draws[: scripted.used]))

        step = next_step()
        state, turn = game.start_with(scripted), 0
        note(step)
        while state.outcome() is None and len(used) <= game.spec.max_steps:
            legal, step = list(state.legal_moves()), next_step()
            move = self._favourite(legal, step.taste)
            if state.seat == self._seat:
                seen = self._sightings[turn]
                apart = np.abs(np.asarray(state.observe(self._seat), np.float32) - seen.observation)
                yield float(apart.clip(max=1).sum()) + len(seen.legal.symmetric_difference(legal)) / 2, state
                if (turn := turn + 1) == len(self._sightings):
                    return
                move = seen.move if seen.move in legal else move
            game.apply_with(state, move, scripted)
            note(step)
        yield MISSED_TURN * (len(self._sightings) - turn), state
