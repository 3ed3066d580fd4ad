"""An agent in one seat of games that somebody else runs."""

import numpy as np

from sparring.agents.interface import Agent, Turn
from sparring.agents.slow import LONGEST_WAIT, MoveAnswer, SeatEnding, SlowAgent
from sparring.processes.waiting import Waiter


class Seated:
    """Keeps an agent's memory or process from one turn to the next. Each turn has one row, in slot 0."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._memory = agent, agent.remember(1)
        self.value: float | None = None
        """What the agent expected at its last decision, if it said."""
        self._answers: list[MoveAnswer] = []
        self._waiter = Waiter()
        self._session = (
            agent.open(self._waiter, self._answers.append) if isinstance(agent, SlowAgent) else None
        )

    @property
    def is_program(self) -> bool:
        return self._session is not None

    def set_clock(self, seconds: float | None) -> None:
        """Give the agent at most that long for each move from now on."""
        self._agent = self._agent.within(seconds)

    def begin_game(self) -> None:
        self._agent.forget(self._memory, np.zeros(1, np.int64))
        if self._session:
            for seat in range(len(self._agent.game.spec.seats)):
                self._session.finish(0, seat, SeatEnding(None, "abandoned"))

    def decide(self, turn: Turn) -> tuple[list[float], str | None]:
        """Return the action, and the reason for a forfeit if there is one."""
        if self._session is None:
            decision, self._memory = self._agent.act(turn, self._memory)
            self.value = None if decision.values is None else decision.values.item(0)
            return decision.actions[0].tolist(), decision.forfeits.get(0)
        self._session.ask(turn)
        while not self._answers:
            self._waiter.wait(min(self._session.check_clocks(), LONGEST_WAIT))
        return self._answers.pop()[1:3]

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._waiter.close()
