"""Odds and evens for five rounds, laid out as PettingZoo's two templates are, with their wrappers.

The action space is seeded from a value that only `reset` sets.
"""

import functools

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import AgentSelector, wrappers

UNSEEN, ROUNDS = 2, 5


class Hands:
    metadata = {"render_modes": [], "name": "showdown_v0"}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.possible_agents, self.render_mode = ["player_0", "player_1"], render_mode

    @functools.cache  # noqa: B019
    def observation_space(self, agent):
        return spaces.Discrete(3)

    @functools.cache  # noqa: B019
    def action_space(self, agent):
        return spaces.Discrete(2, seed=self.dice_seed)

    def begin(self, seed):
        if seed is not None:
            _, self.dice_seed = seeding.np_random(seed)
        self.agents, self.round = self.possible_agents[:], 0
        return dict.fromkeys(self.agents, np.int64(UNSEEN)), {agent: {} for agent in self.agents}

    def settle(self, shown):
        """Return the observations, the rewards and the truncations after a round."""
        self.round += 1
        won = 1 if sum(shown) % 2 else -1
        values = shown[::-1], (won, -won), [self.round == ROUNDS] * 2
        return [dict(zip(self.agents, pair, strict=True)) for pair in values]


class parallel_env(Hands, ParallelEnv):
    def reset(self, seed=None, options=None):
        return self.begin(seed)

    def step(self, actions):
        names = self.agents
        seen, rewards, truncations = self.settle([actions[agent] for agent in names])
        self.agents = [] if self.round == ROUNDS else names
        return seen, rewards, dict.fromkeys(names, False), truncations, {agent: {} for agent in names}


class raw_env(Hands, AECEnv):
    def reset(self, seed=None, options=None):
        self.seen, self.infos = self.begin(seed)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.order, self.shown = AgentSelector(self.agents), []
        self.agent_selection = self.order.next()

    def observe(self, agent):
        return np.array(self.seen[agent])

    def step(self, action):
        if self.truncations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self._cumulative_rewards[self.agent_selection] = 0
        self.shown.append(action)
        if self.order.is_last():
            self.seen, self.rewards, self.truncations = self.settle(self.shown[-2:])
        else:
            self._clear_rewards()
        self.agent_selection = self.order.next()
        self._accumulate_rewards()


def env(render_mode=None):
    return wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(raw_env(render_mode)))
