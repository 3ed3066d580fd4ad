"""A game whose batches live in a worker process."""

import math
import threading
import weakref
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.errors import GameError, InputError
from sparring.games.drawing import Picture
from sparring.games.interface import Batch, Game, status_dtype
from sparring.games.own_spaces import OwnSpaces
from sparring.games.workers.wire import WorkerReply, unpack_picture
from sparring.games.workers.worker import GameWorker

_batch_numbers = count()


class WorkerGame(Game):
    """The same game, played in one other process, which starts at once. The first `batch` waits for it.

    If the game raises, crashes, or spends `timeout` seconds in one call, a GameError says so and every batch
    is lost. The next `batch` starts a fresh worker. Other threads run while a call waits.
    """

    def __init__(self, game: Game, timeout: float = 30.0) -> None:
        if not 0 < timeout < math.inf:
            raise InputError(f"a worker's time-out is a positive number of seconds, not {timeout}")
        self.original: Game = game.original if isinstance(game, WorkerGame) else game
        self.name, self.options, self.spec, self.sources = game.name, game.options, game.spec, game.sources
        self.most_slots, self.reproducible = game.most_slots, game.reproducible
        self._timeout, self._directory = timeout, Path.cwd()
        self._lock, self._closed = threading.Lock(), False
        self._worker = GameWorker(self.original, timeout, self._directory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the worker for good. Any thread may call this, and a waiting call then raises GameError."""
        with self._lock:
            self._closed = True
        self._worker.end("it was closed")

    def batch(self, size: int) -> "WorkerBatch":
        with self._lock:
            if self._closed:
                raise GameError(f"{self.label}: its worker is closed")
            if self._worker.lost:
                self._worker = GameWorker(self.original, self._timeout, self._directory)
        return WorkerBatch(self, size, self._worker)

    @property
    def compiled(self) -> bool:
        return False

    @property
    def has_baseline(self) -> bool:
        return self.original.has_baseline

    @property
    def can_redeal(self) -> bool:
        return self.original.can_redeal

    @property
    def step_seconds(self) -> float:
        return self.original.step_seconds

    def slots_for(self, wanted: int) -> int:
        return self.original.slots_for(wanted)

    def own_spaces(self, seat: int) -> OwnSpaces:
        return self.original.own_spaces(seat)

    @property
    def label(self) -> str:
        return self.original.label

    @property
    def reference(self) -> str:
        return self.original.reference


class _Leaves(NamedTuple):
    """The active seats after a `branch`, with the answers to calls about them. Any request makes it stale."""

    slots: np.ndarray
    seats: np.ndarray
    answers: dict[str, Sequence[np.ndarray]]


class WorkerBatch(Batch):
    """A proxy for a batch in the worker.

    `states` mirrors the status fields. `reset` and `step` also prefetch the active seats' masks and
    observations. So does `branch`, once the batch has been seen to hold the trees of a network's search.
    """

    game: WorkerGame

    def __init__(self, game: WorkerGame, size: int, worker: GameWorker) -> None:
        spec = game.spec
        super().__init__(game, np.zeros(size, status_dtype(spec)))
        self._worker, self._number = worker, next(_batch_numbers)
        self._call("batch", int(size))
        weakref.finalize(self, worker.freed.append, self._number)
        self._known = np.zeros((size, len(spec.seats)), np.bool_)
        self._leaves: _Leaves | None = None
        self._has_branched = self._observes_leaves = False

    @cached_property
    def _masks(self) -> np.ndarray:
        """The prefetched masks by slot and seat, valid where `_known`. A search never allocates them."""
        return np.zeros((*self._known.shape, self.spec.mask_width), np.bool_)

    @cached_property
    def _seen(self) -> dict[str, np.ndarray]:
        spaces = self.spec.observations.items()
        return {name: np.zeros((*self._known.shape, *space.shape), space.dtype) for name, space in spaces}

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._advance("reset", slots, np.asarray(seeds, np.uint64))

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        self._advance("step", slots, actions)

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        call = "expand" if self._observes_leaves else "branch"
        self._raw[slots], self._raw[parents], *turn = self._fetch(call, slots, parents, moves)
        self._known[slots], self._has_branched = False, True
        if turn:
            rows, seats = np.nonzero(self.active[slots])
            self._leaves = _Leaves(slots[rows], seats, {"legal": turn[:1], "observe": turn[1:]})

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        if not isinstance(source, WorkerBatch) or source.game is not self.game:
            raise GameError(f"{self.game.label}: games can be copied only between batches of one worker")
        source._worker.require_alive()
        arrays = slots, source_slots, np.asarray(dice, np.uint64)
        (self._raw[slots],) = self._call("copy", source._number, arrays=arrays).arrays
        # The originals are fetched again too, so that `check_game` can detect a copy that shares their state.
        self._known[slots] = source._known[source_slots] = False

    def play_out(self, slots: np.ndarray) -> None:
        (self._raw[slots],) = self._fetch("play_out", slots)
        self._known[slots] = False

    def redeal(self, slots: np.ndarray, seats: np.ndarray) -> None:
        (self._raw[slots],) = self._fetch("redeal", slots, seats)
        self._known[slots] = False

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        if self._knows(slots, seats):
            return {name: values[slots, seats] for name, values in self._seen.items()}
        self._observes_leaves = self._has_branched
        return dict(zip(self.spec.observations, self._look("observe", slots, seats), strict=True))

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return (
            self._masks[slots, seats] if self._knows(slots, seats) else self._look("legal", slots, seats)[0]
        )

    def targets(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return self._fetch("targets", slots, seats)[0] if self.spec.targets else super().targets(slots, seats)

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        return self._fetch("baseline", slots, seats, seeds)[0]

    def eliminated(self, slots: np.ndarray) -> np.ndarray:
        return self._fetch("eliminated", slots)[0] if len(slots) else super().eliminated(slots)

    def why_lost(self, slot: int) -> str | None:
        can_be_lost = self.game.most_slots and self.truncated[slot]
        return self._call("why_lost", int(slot)).value if can_be_lost else None

    def describe(self, slot: int, seat: int) -> Any:
        return self._call("describe", int(slot), int(seat)).value

    def text(self, slot: int) -> str:
        return self._call("text", int(slot)).value

    def labels(self, slot: int, seat: int) -> dict[str, str]:
        return self._call("labels", int(slot), int(seat)).value

    def picture(self, slot: int) -> Picture | None:
        return unpack_picture(self._call("picture", int(slot)).value)

    def _advance(self, name: str, slots: np.ndarray, values: np.ndarray) -> None:
        if not len(slots):
            self._worker.require_alive()
            return
        self._raw[slots], *turn = self._fetch(name, slots, values)
        self._known[slots] = active = self.active[slots]
        if turn:
            rows, seats = np.nonzero(active)
            places = slots[rows], seats
            for kept, fresh in zip((self._masks, *self._seen.values()), turn, strict=True):
                kept[places] = fresh

    def _knows(self, slots: np.ndarray, seats: np.ndarray) -> bool:
        self._worker.require_alive()
        return bool(self._known[slots, seats].all())

    def _look(self, name: str, slots: np.ndarray, seats: np.ndarray) -> Sequence[np.ndarray]:
        leaves = self._leaves
        if leaves and np.array_equal(leaves.slots, slots) and np.array_equal(leaves.seats, seats):
            return leaves.answers.pop(name, None) or self._fetch(name, slots, seats)
        return self._fetch(name, slots, seats)

    def _fetch(self, name: str, *arrays: np.ndarray) -> Sequence[np.ndarray]:
        self._leaves = None
        return self._worker.call(f"{name} {self._number}", arrays).arrays

    def _call(self, name: str, *numbers: int, arrays: Sequence[np.ndarray] = ()) -> WorkerReply:
        self._leaves = None
        return self._worker.call(" ".join(map(str, (name, self._number, *numbers))), arrays)
