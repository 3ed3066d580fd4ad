"""Doom behind the batched interface. Each batch has a process of its own, which runs its slots' engines."""

import math
import os
import warnings
import weakref
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from sparring.errors import GameError, InputError, SparringWarning
from sparring.games.drawing import SEAT_COLOURS, Bitmap, Label, Picture, Secret, Shape, as_jpeg
from sparring.games.interface import Batch, Game, status_dtype
from sparring.games.outside.arguments import OutsideArgument
from sparring.games.outside.doom.buttons import Press
from sparring.games.outside.doom.server import EngineServer
from sparring.games.outside.doom.setup import HEIGHT, TICS_PER_SECOND, WIDTH, EngineSetup
from sparring.games.outside.game import too_few_copies
from sparring.games.outside.pool import MOST_FAILURES_IN_A_ROW
from sparring.games.outside.tasks import CopyFailure
from sparring.games.screens import FrameStacks, Screen
from sparring.games.spec import Head, Observation, Role, Seat, Spec

_SCREEN = Observation((HEIGHT, WIDTH, 3), "uint8", "image")
_CAPTION_HEIGHT = 16
# These variables are given as bytes. Beside one float, a rollout would hold every pixel as a float too.
_COUNTS = ("AMMO", "ARMOR", "HEALTH", "KILLCOUNT", "SELECTED_WEAPON", "WEAPON")


class DoomGame(Game):
    most_slots: int
    reproducible = False

    def __init__(
        self,
        argument: OutsideArgument,
        name: str,
        options: Mapping[str, Any],
        setup: EngineSetup,
        screen: Screen,
        presses: Mapping[str, Sequence[Press]],
        variables: Sequence[str],
    ) -> None:
        self.argument, self.name, self.options = argument, name, options
        self.setup, self.screen, self.presses, self.most_slots = setup, screen, presses, setup.copies
        observations = {"screen": screen.space(_SCREEN)}
        if variables:
            dtype = "uint8" if all(name.startswith(_COUNTS) for name in variables) else "float32"
            observations["variables"] = Observation((len(variables),), dtype)
        heads = {
            head: Head(1 + len(choices), names=("none", *(press.name for press in choices)))
            for head, choices in presses.items()
        }
        self.spec = Spec(
            [Seat(team) for team in range(setup.players)],
            {"player": Role(observations, heads)},
            max_steps=-(-setup.tics // setup.frame_skip),
            rewards=setup.terms,
            shaping=[term for term in setup.terms if term.startswith("damage")],
            simultaneous=setup.players > 1,
            perfect_information=False,
            deterministic=False,
            copyable=False,
            scored=True,
        )
        self._servers = weakref.WeakSet[EngineServer]()
        self._idle: dict[int, list[EngineServer]] = defaultdict(list)
        """The servers that no batch holds, by the process that started them. A fork cannot use those."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            server.close()

    def batch(self, size: int) -> "DoomBatch":
        if size > self.most_slots:
            raise too_few_copies(self.argument, size, self.most_slots)
        return DoomBatch(self, size)

    def lend_server(self, batch: Batch) -> EngineServer:
        """Give a server for as long as the batch lives. Its engines then serve a later batch."""
        idle = self._idle[os.getpid()]
        try:
            server = idle.pop()
        except IndexError:
            self._servers.add(server := EngineServer(self.setup))
        weakref.finalize(batch, idle.append, server)
        return server

    @property
    def compiled(self) -> bool:
        return False

    @property
    def has_baseline(self) -> bool:
        return False

    @property
    def step_seconds(self) -> float:
        return self.setup.frame_skip / TICS_PER_SECOND

    @property
    def reference(self) -> str:
        return str(self.argument)


class DoomBatch(Batch):
    game: DoomGame

    def __init__(self, game: DoomGame, size: int) -> None:
        super().__init__(game, np.zeros(size, status_dtype(game.spec)))
        setup, screen = game.setup, game.screen
        self._stacks = FrameStacks(screen.frame_space(_SCREEN), screen.frame_stack, size, setup.players)
        # Each choice of each head has a row here, and an action holds the sum of its choices' rows.
        self._first_rows = np.array([span.start for span in self.spec.role_of(0).mask_columns.values()])
        self._buttons = np.zeros((self.spec.mask_width, setup.buttons), np.float32)
        for first, choices in zip(self._first_rows, game.presses.values(), strict=True):
            for row, press in enumerate(choices, first + 1):
                self._buttons[row, press.button] = press.amount
        self._losses: dict[int, str] = {}
        self._failures = np.zeros(size, np.int64)
        """The failures in each slot since a game was last finished there."""
        self._has_worked = False

    @cached_property
    def _server(self) -> EngineServer:
        return self.game.lend_server(self)

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        if not len(slots):
            return
        self._raw[slots] = np.zeros(1, self._raw.dtype)
        self.seeds[slots] = seeds
        self._server.shared["seeds"][slots] = self.seeds[slots] % np.uint64(1 << 31)
        waiting = slots.tolist()
        while failures := self._ask("reset", waiting):
            for slot, why in failures.items():
                self._count_failure(slot, why, "It is started again")
            waiting = list(failures)
        for slot in slots.tolist() if self._losses else ():
            self._losses.pop(slot, None)
        self.active[slots], self._has_worked = True, True
        self._stacks.clear(slots)
        self._look(slots)

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        if self._losses:
            kept = [slot not in self._losses for slot in slots.tolist()]
            slots, actions = slots[kept], actions[kept]
        if not len(slots):
            return
        shared = self._server.shared
        shared["buttons"][slots] = self._buttons[actions.astype(np.int64) + self._first_rows].sum(axis=2)
        self.steps[slots] += 1
        if failures := self._ask("step", slots.tolist()):
            for slot, why in failures.items():
                self._lose(slot, why)
                self._count_failure(slot, why, "That game is lost, and the engine is started again")
            slots = slots[[slot not in failures for slot in slots.tolist()]]
        self.rewards[slots] = shared["rewards"][slots]
        self._look(slots)
        ended, is_late = shared["ended"][slots], self.steps[slots] >= self.spec.max_steps
        if len(over := slots[ended | is_late]):
            self.terminated[slots], self.truncated[slots] = ended, is_late & ~ended
            self.active[over], self._failures[over] = False, 0
            frags = shared["frags"][over]
            beaten = np.sign(frags[:, :, None] - frags[:, None, :]).sum(axis=2)
            self.outcome[over] = beaten / max(1, self.spec.teams - 1)

    def why_lost(self, slot: int) -> str | None:
        return self._losses.get(slot)

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        seen = {"screen": self._stacks.read(slots, seats)}
        if space := self.spec.observations.get("variables"):
            values = self._server.shared["variables"][slots, seats]
            seen["variables"] = values.clip(0, 255).astype(np.uint8) if space.dtype == "uint8" else values
        return seen

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return np.ones((len(slots), self.spec.mask_width), np.bool_)

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        raise GameError(f"{self.game.label} has no scripted agent")

    def describe(self, slot: int, seat: int) -> None:
        return None

    def text(self, slot: int) -> str:
        setup = self.game.setup
        seconds = min(self.steps.item(slot) * setup.frame_skip, setup.tics) / TICS_PER_SECOND
        frags = ", ".join(map(str, self._server.shared["frags"][slot].tolist()))
        return f"{self.game.name}, {seconds:.1f} s" + (f". Frags: {frags}" if setup.is_deathmatch else "")

    def picture(self, slot: int) -> Picture:
        """Show each player's screen in full colour, whatever the agents see of it."""
        setup, shared = self.game.setup, self._server.shared
        columns = math.ceil(math.sqrt(setup.players))
        high = HEIGHT + _CAPTION_HEIGHT * setup.is_deathmatch
        shapes: list[Shape | Secret] = []
        for seat in range(setup.players):
            x, y = WIDTH * (seat % columns), high * (seat // columns)
            shapes.append(
                Secret([seat], [Bitmap(x, y, WIDTH, HEIGHT, as_jpeg(shared["screens"][slot, seat]))])
            )
            if setup.is_deathmatch:
                words, colour = (
                    f"Frags: {shared['frags'][slot, seat]}",
                    SEAT_COLOURS[seat % len(SEAT_COLOURS)],
                )
                shapes.append(
                    Label(x + WIDTH / 2, y + (HEIGHT + high) / 2, words, colour, _CAPTION_HEIGHT / 2)
                )
        return Picture(WIDTH * columns, high * math.ceil(setup.players / columns), shapes)

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        raise GameError(f"{self.game.label}: its states cannot be copied")

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        raise GameError(f"{self.game.label}: its states cannot be copied")

    def _look(self, slots: np.ndarray) -> None:
        """Add the engines' screens to the stacks."""
        screens, players = self._server.shared["screens"], self.game.setup.players
        is_run = len(slots) and (np.diff(slots) == 1).all()  # A slice saves copying the screens.
        fresh = screens[slots[0] : slots[-1] + 1] if is_run else screens[slots]
        frames = self.game.screen.convert(fresh.reshape(-1, *_SCREEN.shape))
        self._stacks.push(slots.repeat(players), np.arange(len(frames)) % players, frames)

    def _ask(self, request: str, slots: list[int]) -> dict[int, str]:
        try:
            return self._server.ask(request, slots)
        except CopyFailure as error:
            return dict.fromkeys(slots, str(error))

    def _lose(self, slot: int, why: str) -> None:
        """Truncate a game whose engine failed, which teaches a learner nothing false."""
        self._losses[slot] = f"{self.game.name}: {why}"
        self.truncated[slot], self.active[slot], self.rewards[slot] = True, False, 0

    def _count_failure(self, slot: int, why: str, remedy: str) -> None:
        self._failures[slot] += 1
        if self._failures[slot] >= MOST_FAILURES_IN_A_ROW:
            self._failures[:] = 0
            kind = GameError if self._has_worked else InputError
            raise kind(f"{self.game.name}: {MOST_FAILURES_IN_A_ROW} failures running. Last, {why}")
        if self._has_worked:
            warnings.warn(f"{self.game.name}: {why}. {remedy}", SparringWarning, stacklevel=1)
