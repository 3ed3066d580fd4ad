"""A fox runs for its den, and a hound for the fox, with the habits of PettingZoo's tutorials.

The den is placed by the global generator. Observations are tuples, and the last cell is past their space.
With `masked` there is a mask, which the space omits, and which is empty when the den corners the hound.
"""

import random

from gymnasium import spaces
from pettingzoo import ParallelEnv

SIDE, MOVES = 4, (-1, 1, -1j, 1j)


class Chase(ParallelEnv):
    metadata = {"name": "chase_v0"}  # noqa: RUF012

    def __init__(self, masked=False):
        self.possible_agents, self.masked = ["fox", "hound"], masked

    def observation_space(self, agent):
        return spaces.MultiDiscrete([SIDE * SIDE - 1] * 3)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        self.agents, self.clock = self.possible_agents[:], 0
        self.at = {"fox": 0j, "hound": (SIDE - 1) * (1 + 1j)}
        self.den = complex(random.randint(1, 2), random.randint(1, 2))
        return self.look(), {agent: {} for agent in self.agents}

    def step(self, actions):
        for agent, action in actions.items():
            self.at[agent] += MOVES[action] * on_board(self.at[agent] + MOVES[action])
        self.clock += 1
        fox, names = self.at["fox"], self.agents
        won = -1 if fox == self.at["hound"] else int(fox == self.den)
        self.agents = [] if won or self.clock == 20 else names
        ends = dict.fromkeys(names, bool(won)), dict.fromkeys(names, self.clock == 20)
        return self.look(), {"fox": won, "hound": -won}, *ends, {agent: {} for agent in names}

    def look(self):
        cells = tuple(int(place.real + SIDE * place.imag) for place in (*self.at.values(), self.den))
        return {
            agent: {"observation": cells, "action_mask": self.mask(agent)} if self.masked else cells
            for agent in self.possible_agents
        }

    def mask(self, agent):
        places = [self.at[agent] + move for move in MOVES]
        return [int(on_board(place) and (agent == "fox" or abs(place - self.den) > 1)) for place in places]


def on_board(place):
    return 0 <= place.real < SIDE and 0 <= place.imag < SIDE
