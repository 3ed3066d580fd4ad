"""An agent that draws one of several for each game."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from sparring.agents.interface import Agent, Decision, Turn
from sparring.games.interface import Game
from sparring.games.seeds import derive, uniform

# This label keeps the draw independent of a game's other random numbers.
_LABEL = 1 << 62


class MixtureAgent(Agent):
    """A mixture of network agents. Each team draws one from the game's seed, and keeps it to the end."""

    trusted = True

    def __init__(self, name: str, agents: Sequence[Agent], weights: Sequence[float]) -> None:
        self.name, self.game, self.agents = name, agents[0].game, list(agents)
        self.weights = np.array(weights) / sum(weights)
        self.deterministic = len(agents) == 1 and agents[0].deterministic
        self.recurrent = any(agent.recurrent for agent in agents)

    @property
    def fingerprint(self) -> str:
        weighted = zip(self.agents, self.weights, strict=True)
        return " + ".join(f"{weight:.4f} {agent.fingerprint}" for agent, weight in weighted)

    def with_sims(self, sims: int) -> Agent:
        return MixtureAgent(
            self.name, [agent.with_sims(sims) for agent in self.agents], self.weights.tolist()
        )

    def within(self, seconds: float | None, cores: int | None = None) -> Self:
        limited = copy.copy(self)
        limited.agents = [agent.within(seconds, cores) for agent in self.agents]
        return limited

    def on(self, game: Game) -> Self:
        moved = copy.copy(self)
        moved.game, moved.agents = game, [agent.on(game) for agent in self.agents]
        return moved

    def remember(self, slots: int) -> list[Any]:
        return [agent.remember(slots) for agent in self.agents]

    def forget(self, memory: list[Any], slots: np.ndarray) -> None:
        for agent, agent_memory in zip(self.agents, memory, strict=True):
            agent.forget(agent_memory, slots)

    def act(self, turn: Turn, memory: list[Any]) -> tuple[Decision, list[Any]]:
        spec, count = self.game.spec, len(turn)
        chance = uniform(derive(turn.seed_parts[0][turn.slots], _LABEL + spec.team_of[turn.seats]))
        drawn = self.weights.cumsum()[:-1].searchsorted(chance, "right")
        shapes = (count, spec.action_width), count, (count, spec.mask_width)
        actions, values, policies = (np.zeros(shape, np.float32) for shape in shapes)
        for index in np.unique(drawn).tolist():
            rows = np.flatnonzero(drawn == index)
            decision, memory[index] = self.agents[index].act(turn.rows(rows), memory[index])
            actions[rows], values[rows], policies[rows] = decision.actions, decision.values, decision.policies
        return Decision(actions, values=values, policies=policies), memory
