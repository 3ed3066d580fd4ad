"""Agents that answer later, while other games go on."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from sparring.agents.interface import Agent, Decision, Turn
from sparring.agents.scoresheet import MoveReport
from sparring.errors import InputError
from sparring.processes.waiting import Waiter

LONGEST_WAIT = 0.1
"""Seconds after which a wait returns with no answer, so that its caller can show progress."""


class MoveAnswer(NamedTuple):
    """The answer to a turn of one row: a legal action `[action_width]`, or the reason for a forfeit."""

    turn: Turn
    action: list[float]
    forfeit: str | None = None
    report: MoveReport = MoveReport()


class SeatEnding(NamedTuple):
    """How a game ended for one seat. `outcome` is its team's, from −1 to 1, or None if abandoned."""

    outcome: float | None
    reason: str


class Session(Protocol):
    """A slow agent's part in the games of one table."""

    def ask(self, turn: Turn) -> None:
        """Start on a turn of one row. Exactly one answer follows, unless the game is finished first."""

    def check_clocks(self) -> float:
        """Answer with a forfeit wherever time has run out, and return the seconds until the next deadline."""

    def finish(self, slot: int, seat: int, ending: SeatEnding) -> str:
        """End that seat's game, and return its log."""

    @property
    def spares(self) -> int:
        """The number of processes that the session keeps for later games."""

    def drop_spare(self) -> None: ...

    def close(self) -> None: ...


class SlowAgent(Agent):
    trusted = True
    role: str = ""
    """The only role that the agent plays, if it declares one."""
    per_match: bool = False
    """Whether the agent's processes must end with each match, and not be kept for its next opponent."""
    takes_its_time: bool = False
    """Whether it is never so quick that waiting for it awake would pay."""

    @abstractmethod
    def open(self, waiter: Waiter, deliver: Callable[[MoveAnswer], None]) -> Session:
        """Open a session that works while `waiter` waits, and passes each answer to `deliver`."""

    def answer(self, *_: Any) -> NoReturn:
        raise InputError(f"{self.name} is an outside program, which needs whole games. Use `match`")

    def act(self, turn: Turn, memory: Any) -> tuple[Decision, Any]:
        """Answer the rows in order, each as a separate game. A table uses `open` instead."""
        answers: list[MoveAnswer] = []
        waiter = Waiter()
        session = self.open(waiter, answers.append)
        try:
            for row in range(len(turn)):
                session.ask(turn.rows(slice(row, row + 1)))
                while len(answers) == row:
                    waiter.wait(min(session.check_clocks(), LONGEST_WAIT))
                session.finish(int(turn.slots[row]), int(turn.seats[row]), SeatEnding(None, "abandoned"))
        finally:
            session.close()
            waiter.close()
        actions = np.array([answer.action for answer in answers], np.float32)
        forfeits = {row: answer.forfeit for row, answer in enumerate(answers) if answer.forfeit}
        return Decision(actions, forfeits), memory
