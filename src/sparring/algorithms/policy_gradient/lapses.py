"""An opponent whose attention lapses, so that even a flawless defence rewards a hard attack."""

from typing import Any

import numpy as np

from sparring.agents.interface import Turn
from sparring.agents.policy import PolicyAgent
from sparring.games.seeds import derive, uniform

LONGEST_LAPSE = 8


class LapsingAgent(PolicyAgent):
    """With that `chance`, a new action sticks for 1 to `LONGEST_LAPSE` further decisions."""

    def __init__(self, chance: float, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._chance, self.holds_actions, self.recurrent = chance, True, True

    def steps_to_hold(self, turn: Turn) -> np.ndarray:
        dice = uniform(derive(turn.seeds, 0)) / self._chance
        return self.frame_skip * np.where(dice < 1, 2 + (dice * LONGEST_LAPSE).astype(np.int64), 1)
