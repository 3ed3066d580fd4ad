import textwrap

import numpy as np
import pytest

from sparring.games.actions import random_actions
from sparring.games.seeds import derive

CORRIDOR = """\
import random
import gymnasium
import numpy as np
from gymnasium import spaces


class Corridor(gymnasium.Env):
    observation_space = {space}
    action_space = spaces.Discrete(2)

    def __init__(self, length=5, label=None):
        self.length, self.label = length, label

    def reset(self, seed=None, options=None):
        self.place, self.seed = 0, seed
        {on_reset}
        return {seen}, {{}}

    def step(self, action):
        self.place += 1
        {on_step}
        return {seen}, {reward}, self.place == self.length, False, {{}}
"""
PLAIN = {
    "space": "spaces.Box(0, 9, (1,))",
    "seen": "np.float32([self.place])",
    "reward": "1.0",
    "on_reset": "pass",
    "on_step": "pass",
}


@pytest.fixture
def corridor(tmp_path):
    """Writes a small Gymnasium environment with some of its parts changed, and gives its GAME argument."""

    def write(extra="", **changes):
        path = tmp_path / "corridor.py"
        path.write_text(CORRIDOR.format(**PLAIN | changes) + textwrap.dedent(extra))
        return f"gymnasium:{path}"

    return write


@pytest.fixture(scope="session")
def play():
    """Plays random games from these seeds, and yields the batch at the start and after each step."""

    def steps(game, seeds=(0,)):
        spec, batch = game.spec, game.batch(len(seeds))
        batch.reset(np.arange(len(seeds)), np.array(seeds, np.uint64))
        yield batch
        while batch.active.any():
            slots, seats = np.nonzero(batch.active)
            actions = np.zeros((batch.size, len(spec.seats), spec.action_width), np.float32)
            batch.observe(slots, seats)
            dice = derive(batch.seeds[slots], batch.steps[slots], seats)
            actions[slots, seats] = random_actions(spec, seats, batch.legal(slots, seats), dice)
            batch.step(np.unique(slots), actions[np.unique(slots)])
            yield batch

    return steps
