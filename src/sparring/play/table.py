"""The one play loop: a batch of games, with an agent in each seat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparring.agents.interface import NO_MOVE, Agent, Decision, Turn
from sparring.games.actions import are_legal
from sparring.games.interface import Batch, Game


@dataclass(frozen=True)
class Forfeit:
    seat: int
    reason: str


class Recorder(Protocol):
    """Watches a table. Training keeps experience with one, and the arena keeps replays."""

    def decided(self, turn: Turn, decision: Decision) -> None:
        """An agent has answered; its games have not moved yet."""

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        """These games took `actions: [slots, seats, action_width]`, and some may now be over."""


class Table:
    """Slots in which any of `agents` can be seated. A finished game stays until its slot is started again."""

    def __init__(
        self, game: Game, agents: Sequence[Agent], size: int, recorder: Recorder | None = None
    ) -> None:
        spec = game.spec
        self.batch = game.batch(size)
        self.agents = agents
        self.playing = np.zeros(size, np.bool_)
        self.seating = np.zeros((size, len(spec.seats)), np.int64)
        self.forfeits: dict[int, Forfeit] = {}
        """The slots whose game ended in a forfeit. Their `batch.outcome` means nothing."""
        self._recorder = recorder
        self._memories = [agent.remember(size) for agent in agents]
        self._actions = np.zeros((size, len(spec.seats), spec.action_width), np.float32)
        self._last_moves = np.full(size, NO_MOVE)

    def start(self, slots: np.ndarray, seeds: np.ndarray, seating: np.ndarray | int) -> None:
        """Begin games. `seating: [slots, seats]` holds each seat's index into `agents`."""
        self.batch.reset(slots, seeds)
        self.seating[slots] = seating
        self.playing[slots] = True
        self._last_moves[slots] = NO_MOVE
        for slot in slots.tolist() if self.forfeits else ():
            self.forfeits.pop(slot, None)

    def advance(self) -> np.ndarray:
        """Ask each agent once and step the games. Returns the slots whose game has now ended."""
        was_playing = self.playing.copy()
        asked = self.batch.active & was_playing[:, None]
        for index in np.unique(self.seating[asked]).tolist():
            slots, seats = np.nonzero(asked & (self.seating == index))
            turn = Turn(self.batch, slots, seats, self._last_moves[slots])
            decision, self._memories[index] = self.agents[index].act(turn, self._memories[index])
            self._accept(self.agents[index], turn, decision)
        self._step(np.flatnonzero(self.playing & asked.any(axis=1)))
        self.playing &= ~(self.batch.terminated | self.batch.truncated)
        return np.flatnonzero(was_playing & ~self.playing)

    def _accept(self, agent: Agent, turn: Turn, decision: Decision) -> None:
        forfeits = dict(decision.forfeits)
        if not agent.trusted:
            for row in np.flatnonzero(~are_legal(self.batch.spec, turn.seats, turn.masks, decision.actions)):
                forfeits.setdefault(int(row), f"illegal action {decision.actions[row].tolist()}")
        for row, reason in forfeits.items():
            self.forfeits.setdefault(int(turn.slots[row]), Forfeit(int(turn.seats[row]), reason))
            self.playing[turn.slots[row]] = False
        self._actions[turn.slots, turn.seats] = decision.actions
        if self._recorder:
            self._recorder.decided(turn, decision)

    def _step(self, slots: np.ndarray) -> None:
        spec = self.batch.spec
        actions = self._actions[slots] * self.batch.active[slots, :, None]
        if spec.plain_moves and spec.perfect_information:
            self._last_moves[slots] = actions.sum(axis=(1, 2))
        self.batch.step(slots, actions)
        if self._recorder:
            self._recorder.stepped(self.batch, slots, actions)
