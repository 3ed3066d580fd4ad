"""An outside game behind the batched interface. Each slot in play has its own copy of the program."""

from collections.abc import Mapping
from itertools import count
from typing import Any, Self

import numpy as np

from sparring.errors import GameError, InputError
from sparring.games.drawing import Picture
from sparring.games.interface import Batch, Game, status_dtype
from sparring.games.outside.arguments import OutsideArgument
from sparring.games.outside.frames import Frame, View
from sparring.games.outside.pool import CopyHolder, CopyPool
from sparring.games.spec import OUTCOME_TERM, Spec

_ONLY = np.zeros(1, np.int64)
_batch_numbers = count()


class OutsideGame(Game):
    """An outside game. `name` and `options` say what it is, and only `reference` says how to run it."""

    most_slots: int
    steps_wait = True

    def __init__(
        self,
        argument: OutsideArgument,
        pool: CopyPool,
        name: str,
        options: Mapping[str, Any],
        spec: Spec,
        reproducible: bool = False,
        has_baseline: bool = False,
    ) -> None:
        self.argument, self.pool = argument, pool
        self.name, self.options, self.spec = name, options, spec
        self.most_slots, self.reproducible, self._has_baseline = pool.size, reproducible, has_baseline

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    def batch(self, size: int) -> "OutsideBatch":
        if size > self.most_slots:
            raise too_few_copies(self.argument, size, self.most_slots)
        return OutsideBatch(self, size)

    @property
    def compiled(self) -> bool:
        return False

    @property
    def has_baseline(self) -> bool:
        return self._has_baseline

    @property
    def reference(self) -> str:
        return str(self.argument)


def too_few_copies(argument: OutsideArgument, size: int, copies: int) -> InputError:
    return InputError(
        f"{argument.title}: {size} games at once need {size} copies, and it has "
        f"copies={copies}. Raise that option, or play fewer games at once"
    )


class OutsideBatch(Batch):
    game: OutsideGame

    def __init__(self, game: OutsideGame, size: int) -> None:
        spec = game.spec
        super().__init__(game, np.zeros(size, status_dtype(spec)))
        number, seats = next(_batch_numbers), (size, len(spec.seats))
        self._holders = [CopyHolder(number, slot) for slot in range(size)]
        self._blank = np.zeros(1, self.states.dtype).view(self._raw.dtype)
        self._masks = np.zeros((*seats, spec.mask_width), np.bool_)
        self._seen = {
            name: np.zeros((*seats, *space.shape), space.dtype) for name, space in spec.observations.items()
        }
        self._mirrors: dict[int, Batch | None] = {}
        self._views: dict[int, View] = {}
        self._losses: dict[int, str] = {}

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._raw[slots] = self._blank
        self.seeds[slots] = seeds
        for seen in self._seen.values():
            seen[slots] = 0
        listed = slots.tolist()
        frames = self.game.pool.reset({self._holders[slot]: self.seeds.item(slot) for slot in listed})
        for slot, frame in zip(listed, frames, strict=True):
            self._losses.pop(slot, None)
            self._accept(slot, frame)

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        rows = zip(slots.tolist(), actions, strict=True)
        asked = {self._holders[slot]: action for slot, action in rows if slot not in self._losses}
        for (_, slot), frame in zip(asked, self.game.pool.step(asked), strict=True):
            self.steps[slot] += 1
            if isinstance(frame, str):
                self._lose(slot, frame)
            else:
                self._accept(slot, frame)

    def why_lost(self, slot: int) -> str | None:
        return self._losses.get(slot)

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        return {name: seen[slots, seats] for name, seen in self._seen.items()}

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return self._masks[slots, seats]

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        actions = np.zeros((len(slots), self.spec.action_width), np.float32)
        for row, slot in enumerate(slots.tolist()):
            if (mirror := self._mirrors[slot]) is None:
                raise GameError(f"{self.game.label} has no scripted agent")
            actions[row] = mirror.baseline(_ONLY, seats[row : row + 1], seeds[row : row + 1])[0]
        return actions

    def describe(self, slot: int, seat: int) -> Any:
        mirror = self._mirrors.get(slot)
        return mirror and mirror.describe(0, seat)

    def text(self, slot: int) -> str:
        return self._view(slot).text or f"{self.game.name}, step {self.steps[slot]}"

    def picture(self, slot: int) -> Picture | None:
        return self._view(slot).picture

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        raise GameError(f"{self.game.label}: its states cannot be copied")

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        raise GameError(f"{self.game.label}: its states cannot be copied")

    def _accept(self, slot: int, frame: Frame) -> None:
        spec = self.spec
        self._views.pop(slot, None)
        self._mirrors[slot], self._masks[slot], self.rewards[slot] = frame.mirror, frame.masks, frame.rewards
        for seat, observations in frame.observations.items():
            for name, values in observations.items():
                self._seen[name][slot, seat] = values
        if not (frame.terminated or frame.truncated or self.steps[slot] >= spec.max_steps):
            self.active[slot], self.seat[slot] = frame.active, frame.active.argmax()
            return
        (self.terminated if frame.terminated else self.truncated)[slot] = True
        self.active[slot], self.outcome[slot] = False, frame.outcome
        if OUTCOME_TERM in spec.rewards:
            self.rewards[slot, :, spec.rewards.index(OUTCOME_TERM)] = frame.outcome[spec.team_of]
        self.game.pool.release(self._holders[slot], finished=True)

    def _lose(self, slot: int, reason: str) -> None:
        """Truncate a game whose copy failed, which teaches a learner nothing false."""
        self._losses[slot] = reason
        self.truncated[slot], self.active[slot], self.rewards[slot] = True, False, 0
        self.game.pool.release(self._holders[slot], finished=False)

    def _view(self, slot: int) -> View:
        if slot not in self._views:
            self._views[slot] = self.game.pool.show(self._holders[slot])
        return self._views[slot]
