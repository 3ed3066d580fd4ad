"""Three runners. `runner_0` drops out on its second turn, `runner_2` joins after that, and time runs out.

Every turn pays its runner 1, and dropping out costs 10. A runner sees the clock and its own number.
"""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

AGENTS = ["runner_0", "runner_1", "runner_2"]


class Track:
    possible_agents = AGENTS

    def __init__(self, length=4):
        self.length, self.metadata = length, {}
        self.screen = np.zeros((3, 2), np.float32)  # Written in place, as many games do.
        self.glass = np.zeros(2, np.float32)

    def observation_space(self, agent):
        return spaces.Box(0, 100, (2,))

    def action_space(self, agent):
        return spaces.Discrete(3, start=5)

    def look(self, agent):
        self.screen[:] = [[self.clock, number + 1] for number in range(3)]
        return self.screen[AGENTS.index(agent)]

    def info(self):
        return {"action_mask": np.array([1, 0, 1], np.int8)}


class parallel_env(Track, ParallelEnv):
    def reset(self, seed=None, options=None):
        self.clock, self.agents = 0, AGENTS[:2]
        return {agent: self.look(agent) for agent in self.agents}, dict.fromkeys(self.agents, self.info())

    def step(self, actions):
        assert list(actions) == self.agents and set(actions.values()) <= {5, 7}
        self.clock += 1
        # It goes on reporting the runner that dropped out, as sloppy games do.
        rewards = dict.fromkeys(self.agents, 1) | ({"runner_0": -10} if self.clock >= 2 else {})
        told = AGENTS if self.clock >= 2 else AGENTS[:2]
        out_of_time = self.clock == self.length
        self.agents = [] if out_of_time else AGENTS[1:] if self.clock >= 2 else AGENTS[:2]
        return (
            {agent: self.look(agent) for agent in told},
            rewards,
            {agent: agent == "runner_0" and self.clock >= 2 for agent in told},
            dict.fromkeys(told, out_of_time),
            dict.fromkeys(told, self.info()),
        )


class env(Track, AECEnv):
    def reset(self, seed=None, options=None):
        self.clock, self.agents, self.agent_selection = 0, [], "runner_0"
        self.rewards, self._cumulative_rewards = {}, {}
        self.terminations, self.truncations, self.infos = {}, {}, {}
        self.join("runner_0")
        self.join("runner_1")

    def join(self, agent):
        self.agents.append(agent)
        self.rewards[agent] = self._cumulative_rewards[agent] = 0
        self.terminations[agent] = self.truncations[agent] = False
        self.infos[agent] = self.info()

    def observe(self, agent):
        self.glass[:] = self.look(agent)
        return self.glass

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        assert action in (5, 7)
        self.clock += 1
        self._clear_rewards()
        self._cumulative_rewards[agent] = 0
        self.rewards[agent] = 1
        if self.clock == 3:
            self.rewards[agent], self.terminations[agent] = -10, True
            self.join("runner_2")
        if self.clock == self.length + 2:
            self.truncations = dict.fromkeys(self.agents, True)
        self._accumulate_rewards()
        self.agent_selection = self.agents[(self.agents.index(agent) + 1) % len(self.agents)]
        self._deads_step_first()
