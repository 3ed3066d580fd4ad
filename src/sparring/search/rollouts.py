"""An evaluator with no network: play each position out at random."""

import numpy as np
from numba import njit

from sparring.games import kit
from sparring.games.interface import Batch, Game

_scramble = njit(kit.scramble)


class Rollouts:
    def __init__(self, game: Game) -> None:
        self._scratch = game.batch(0)

    def __call__(
        self, pool: Batch, slots: np.ndarray, seats: np.ndarray, masks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._scratch.size < len(slots):
            self._scratch = pool.game.batch(len(slots))
        games, spec = self._scratch, pool.spec
        going = everyone = np.arange(len(slots))
        dice = pool.states["rng"][slots]
        games.copy(going, pool, slots, dice)
        legal = masks
        while len(going):
            games.branch(going, going, _random_moves(legal, going, dice))
            going = going[~games.over(going)]
            legal = games.legal(going, games.seat[going])
        in_order = (spec.team_of[seats, None] + np.arange(spec.teams)) % spec.teams
        return np.zeros(masks.shape, np.float32), games.outcome[everyone[:, None], in_order]


@njit(cache=True, nogil=True)
def _random_moves(masks: np.ndarray, games: np.ndarray, dice: np.ndarray) -> np.ndarray:
    moves = np.zeros(len(games), np.int64)
    for row, game in enumerate(games):
        dice[game] = _scramble(dice[game] + np.uint64(1))
        legal = 0
        for move in range(masks.shape[1]):
            legal += masks[row, move]
        skip = (np.int64(dice[game] >> np.uint64(33)) * legal) >> 31
        for move in range(masks.shape[1]):
            skip -= masks[row, move]
            moves[row] += skip >= 0
    return moves
