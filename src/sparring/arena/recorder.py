"""Keep what happens at a table, to make replays of it."""

from dataclasses import dataclass, field

import numpy as np

from sparring.agents.interface import Decision, Turn
from sparring.games.drawing import Picture
from sparring.games.interface import Batch


@dataclass
class Recording:
    """The fields of `Replay` that grow as one game is played."""

    actions: list[list[list[float]]] = field(default_factory=list)
    values: list[list[float]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)


class ReplayRecorder:
    """`draws` is whether to keep each state's text and picture, which only a stored game needs."""

    def __init__(self, draws: bool) -> None:
        self.recordings: dict[int, Recording] = {}
        self._draws = draws
        self._acting: dict[int, list[bool]] = {}

    def began(self, batch: Batch, slots: np.ndarray) -> None:
        for slot in slots.tolist():
            self.recordings[slot] = Recording()
            self._look(batch, slot)

    def decided(self, turn: Turn, decision: Decision) -> None:
        if decision.values is None or not self._draws:
            return
        rows = zip(turn.slots.tolist(), turn.seats.tolist(), decision.values.tolist(), strict=True)
        for slot, seat, value in rows:
            recording = self.recordings[slot]
            recording.values.append([len(recording.actions), seat, round(value, 3)])

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        rows = (actions.astype(np.int64) if batch.spec.plain_moves else actions).tolist()
        for slot, row in zip(slots.tolist(), rows, strict=True):
            acted = [[seat, *row[seat]] for seat, acting in enumerate(self._acting[slot]) if acting]
            self.recordings[slot].actions.append(acted)
            self._look(batch, slot)

    def _look(self, batch: Batch, slot: int) -> None:
        self._acting[slot] = batch.active[slot].tolist()
        if self._draws:
            recording = self.recordings[slot]
            recording.texts.append(batch.text(slot))
            if picture := batch.picture(slot):
                recording.pictures.append(picture)
