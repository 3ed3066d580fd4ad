"""An evaluator with no network: play each position out at random."""

import numpy as np

from sparring.games.interface import Batch, Game


class Rollouts:
    def __init__(self, game: Game) -> None:
        self._scratch = game.batch(0)

    def __call__(self, pool: Batch, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        if self._scratch.size < len(slots):
            self._scratch = pool.game.batch(len(slots))
        rows, spec = np.arange(len(slots)), pool.spec
        self._scratch.copy(rows, pool, slots, pool.states["rng"][slots])
        self._scratch.play_out(rows)
        teams = (spec.team_of[seats, None] + np.arange(spec.teams)) % spec.teams
        outputs = np.zeros((len(slots), spec.mask_width + spec.teams), np.float32)
        outputs[:, spec.mask_width :] = self._scratch.outcome[rows[:, None], teams]
        return outputs
