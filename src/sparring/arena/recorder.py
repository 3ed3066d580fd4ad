"""Keep what happens at a table, to make replays of it."""

from dataclasses import dataclass, field

import numpy as np

from sparring.agents.interface import Decision, Turn
from sparring.games.drawing import Picture
from sparring.games.functions import FunctionGame
from sparring.games.interface import Batch, Game

_STATES_DRAWN_AT_ONCE = 64


@dataclass
class Recording:
    """The fields of `Replay` that grow as one game is played."""

    actions: list[list[list[float]]] = field(default_factory=list)
    values: list[list[float]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)


class ReplayRecorder:
    """`draws` is whether to keep each state's text and picture, which only a stored game needs.

    Where a state is one record, it is set aside and drawn later with others. That is quicker than drawing
    it between two moves, when a bot is waiting and the processor's caches are cold.
    """

    def __init__(self, game: Game, draws: bool) -> None:
        self._draws = draws
        self._easel = game.batch(_STATES_DRAWN_AT_ONCE) if draws and isinstance(game, FunctionGame) else None
        self._recordings: dict[int, Recording] = {}
        self._undrawn: dict[int, list[bytes]] = {}
        self._acting: dict[int, list[bool]] = {}

    def began(self, batch: Batch, slots: np.ndarray) -> None:
        for slot in slots.tolist():
            self._recordings[slot], self._undrawn[slot] = Recording(), []
            self._look(batch, slot)

    def decided(self, turn: Turn, decision: Decision) -> None:
        if decision.values is None or not self._draws:
            return
        rows = zip(turn.slots.tolist(), turn.seats.tolist(), decision.values.tolist(), strict=True)
        for slot, seat, value in rows:
            recording = self._recordings[slot]
            recording.values.append([len(recording.actions), seat, round(value, 3)])

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        for slot, row in zip(slots.tolist(), actions.tolist(), strict=True):
            if batch.spec.plain_moves:
                seat = self._acting[slot].index(True)
                acted: list[list[float]] = [[seat, int(row[seat][0])]]
            else:
                acted = [[seat, *row[seat]] for seat, acting in enumerate(self._acting[slot]) if acting]
            self._recordings[slot].actions.append(acted)
            self._look(batch, slot)

    def take(self, slot: int) -> Recording:
        """Once the slot's game has ended."""
        self._draw_undrawn(slot)
        return self._recordings.pop(slot)

    def _look(self, batch: Batch, slot: int) -> None:
        self._acting[slot] = batch.active[slot].tolist()
        if self._easel:
            self._undrawn[slot].append(batch.states[slot : slot + 1].tobytes())
            if len(self._undrawn[slot]) == self._easel.size:
                self._draw_undrawn(slot)
        elif self._draws:
            _draw(batch, slot, self._recordings[slot])

    def _draw_undrawn(self, slot: int) -> None:
        if self._easel:
            states, self._undrawn[slot] = self._undrawn[slot], []
            self._easel.states[: len(states)].view(np.uint8)[:] = np.frombuffer(b"".join(states), np.uint8)
            for row in range(len(states)):
                _draw(self._easel, row, self._recordings[slot])


def _draw(batch: Batch, slot: int, recording: Recording) -> None:
    recording.texts.append(batch.text(slot))
    if picture := batch.picture(slot):
        recording.pictures.append(picture)
