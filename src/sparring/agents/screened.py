"""An agent that resizes and stacks its own frames, so that it can play a game that does neither."""

from typing import Any

import numpy as np

from sparring.agents.interface import Agent, Decision, Turn
from sparring.errors import InputError
from sparring.games.adapters.screened import ScreenedGame
from sparring.games.interface import Game


def playing(game: Game | None, agent: Agent) -> Agent:
    """Give an agent that was loaded for `with_stored_screen(game)` as one for `game` itself."""
    if game is None or agent.game is game or not isinstance(agent.game, ScreenedGame):
        return agent
    if agent.searches:
        raise InputError(f"{agent.name} searches, so it needs the game that it learned: {agent.game.label}")
    return ScreenedAgent(agent, agent.game, game)


class ScreenedAgent(Agent):
    def __init__(self, agent: Agent, learned: ScreenedGame, game: Game) -> None:
        self._agent, self._learned, self.game, self.name = agent, learned, game, agent.name
        self.recurrent = agent.recurrent or learned.screen.frame_stack > 1
        self.deterministic, self.trusted = agent.deterministic, agent.trusted

    @property
    def fingerprint(self) -> str:
        return self._agent.fingerprint

    def with_sims(self, sims: int) -> Agent:
        return super().with_sims(sims) if sims else self

    def remember(self, slots: int) -> Any:
        return self._learned.stacks(slots), self._agent.remember(slots)

    def forget(self, memory: Any, slots: np.ndarray) -> None:
        stacks, inner = memory
        if stacks:
            stacks.clear(slots)
        self._agent.forget(inner, slots)

    def act(self, turn: Turn, memory: Any) -> tuple[Decision, Any]:
        stacks, inner = memory
        seen = self._learned.frames(turn.observations)
        if stacks:
            stacks.push(turn.slots, turn.seats, seen)
            seen = stacks.read(turn.slots, turn.seats)
        decision, inner = self._agent.act(turn.seeing(seen), inner)
        return decision, (stacks, inner)
