"""Games whose rewards a test dictates."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Clock:
    def observation_space(self, agent):
        return spaces.Box(0, 99, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return np.float32([self.time])


class Tug(Clock, ParallelEnv):
    """All get a bonus that grows with time. At the end, one of the `sides` is drawn, and wins the `prize`."""

    def __init__(
        self, names=("player_0", "player_1"), sides=(0, 1), prize=1, length=50, says=None, meta=None
    ):
        self.possible_agents, self.sides, self.prize, self.length = list(names), sides, prize, length
        self.says, self.metadata = says, meta or {}

    def reset(self, seed=None, options=None):
        self.agents, self.time = self.possible_agents[:], 0
        self.side = np.random.default_rng(seed).choice([side for side in self.sides if side >= 0])
        return dict.fromkeys(self.agents, self.observe(None)), {}

    def step(self, actions):
        self.time += 1
        names, over = self.agents, self.time == self.length
        won = {name: side == self.side for name, side in zip(names, self.sides, strict=True)}
        paid = {name: self.time / 1024 + over * self.prize * (2 * won[name] - 1) for name in names}
        told = {name: {"won": won[name]} if self.says == "each" else {"won": self.says} for name in names}
        self.agents = [] if over else names
        ends = dict.fromkeys(names, over), dict.fromkeys(names, False)
        return dict.fromkeys(names, self.observe(None)), paid, *ends, told

    def champion(self):
        return self.says


class Ledger(Clock, AECEnv):
    """Pays the rows of `paid` in turn. It may clear `rewards` too early, and never zero a mover's total."""

    def __init__(self, paid=((0, 0),), clears=False, zeroes=True):
        self.possible_agents, self.paid, self.clears, self.zeroes = ["a_0", "a_1"], paid, clears, zeroes

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.agent_selection = self.possible_agents[:], 0, "a_0"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        if self.zeroes:
            self._cumulative_rewards[self.agent_selection] = 0
        self.rewards = dict(zip(self.agents, self.paid[self.time], strict=True))
        self.time += 1
        self.terminations = dict.fromkeys(self.agents, self.time == len(self.paid))
        self.agent_selection = self.agents[self.time % 2]
        self._accumulate_rewards()
        if self.clears:
            self._clear_rewards()

    def action_masks(self, agent):
        return [agent == "a_0", agent == "a_1"]


class Purse(Ledger):
    """Keeps its rewards in a place that only its own `last` knows."""

    def reset(self, seed=None, options=None):
        super().reset()
        self.owed = dict.fromkeys(self.agents, 0)

    def _accumulate_rewards(self):
        self.owed = {agent: owed + self.rewards[agent] for agent, owed in self.owed.items()}

    def last(self, observe=True):
        seen, _, *rest = super().last(observe)
        reward, self.owed[self.agent_selection] = self.owed[self.agent_selection], 0
        return seen, reward, *rest
