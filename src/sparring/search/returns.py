"""What a search needs in a scored game, where the aim is the return and not the outcome."""

from typing import Protocol

import numpy as np

from sparring.games.interface import Batch
from sparring.search.cache import NetworkEvaluator
from sparring.search.rollouts import Rollouts

# A network's value of ±1 stands for a return of sinh(this) scales, which is about 74.
REACH = 5.0
# A tree's values are in units of this share of the return that is expected at its root.
RESOLUTION = 0.25


class ReturnEstimator(Protocol):
    def to_come(self, pool: Batch, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Do as an evaluator does, with the returns that are still to come as the values."""

    def usual_returns(self, pool: Batch, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the return to expect from each root, and a difference that is large: `[roots, teams]`."""


def as_network_values(returns: np.ndarray, scale: float) -> np.ndarray:
    """Returns can grow many times over in training, so a network learns something like their logarithm."""
    return (np.arcsinh(returns / scale) / REACH).clip(-1, 1).astype(np.float32)


class NetworkReturns:
    """Reads the values of a network for a scored game of one team."""

    def __init__(self, evaluator: NetworkEvaluator, scale: float) -> None:
        self._evaluator, self._scale = evaluator, scale

    def to_come(self, pool: Batch, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        outputs, width = self._evaluator(pool, slots, seats), pool.spec.mask_width
        outputs[:, width] = self._scale * np.sinh(REACH * outputs[:, width])
        return outputs

    def usual_returns(self, pool: Batch, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected = self.to_come(pool, roots, pool.seat[roots].astype(np.int64))[:, [pool.spec.mask_width]]
        return expected, RESOLUTION * (self._scale + np.abs(expected))


class ReturnValues:
    """Gives each node a value, from the return between its tree's root and the end of the game.

    Returns are normalised by what is usual from the root, so rewards may have any size. `ended` holds the
    values of finished games: `[nodes, teams]`.
    """

    def __init__(self, pool: Batch, estimator: ReturnEstimator, trees: int, discount: float) -> None:
        spec = pool.spec
        self._pool, self._estimator, self._trees, self._discount = pool, estimator, trees, discount
        self._earned, self._weights = np.zeros((pool.size, spec.teams)), np.zeros((pool.size, 1))
        self._first_move = np.zeros(pool.size, np.int64)
        self._centre, self._scale = np.zeros((2, trees, spec.teams))
        self._best_return, self._best_move = np.zeros(trees), np.zeros(trees, np.int64)
        # With no opponent and no chance, any line that a rollout has played can be played again.
        self._is_puzzle = spec.teams == 1 and spec.deterministic and isinstance(estimator, Rollouts)
        self.ended = np.zeros((pool.size, spec.teams), np.float32)

    def planted(self, roots: np.ndarray) -> None:
        trees = roots % self._trees
        self._centre[trees], self._scale[trees] = self._estimator.usual_returns(self._pool, roots)
        self._earned[roots], self._weights[roots] = 0, 1
        self._first_move[roots], self._best_return[trees] = -1, -np.inf

    def branched(self, leaves: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        pool, before, weights = self._pool, self._first_move[parents], self._weights[parents]
        rewards = pool.spec.by_team(pool.spec.earned(pool.rewards[leaves]))
        self._earned[leaves] = self._earned[parents] + weights * rewards
        self._weights[leaves] = self._discount * weights
        self._first_move[leaves] = np.where(before < 0, moves, before)
        over = leaves[pool.over(leaves)]
        self.ended[over] = self._values(over, self._earned[over])

    def __call__(self, pool: Batch, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        spec, outputs = pool.spec, self._estimator.to_come(pool, slots, seats)
        rows, teams = np.arange(len(slots))[:, None], spec.teams_from(seats)
        columns, returns = slice(spec.mask_width, spec.mask_width + spec.teams), self._earned[slots]
        returns[rows, teams] += self._weights[slots] * outputs[:, columns]
        outputs[:, columns] = self._values(slots, returns)[rows, teams]
        return outputs

    def choose(self, trees: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """In a puzzle, replace each of `moves` with the first move of the best line that was seen."""
        return np.where(
            self._is_puzzle & np.isfinite(self._best_return[trees]), self._best_move[trees], moves
        )

    def as_returns(self, trees: np.ndarray | int, values: np.ndarray) -> np.ndarray:
        """Turn the values of the teams to move at these trees' roots back into returns."""
        pool = self._pool
        teams = pool.spec.team_of[pool.seat[trees]]  # No such tree is reused, so its root is its first node.
        spread = values / (1 - np.abs(values)).clip(1e-6) if pool.spec.deterministic else values
        return (self._centre[trees, teams] + self._scale[trees, teams] * spread).astype(np.float32)

    def _values(self, nodes: np.ndarray, returns: np.ndarray) -> np.ndarray:
        trees = nodes % self._trees
        if self._is_puzzle:
            for row in np.flatnonzero(returns[:, 0] > self._best_return[trees]).tolist():
                tree, move = trees[row], self._first_move[nodes[row]]
                if move >= 0 and returns[row, 0] > self._best_return[tree]:
                    self._best_return[tree], self._best_move[tree] = returns[row, 0], move
        values = (returns - self._centre[trees]) / self._scale[trees]
        # A value of ±1 would prove a win or a loss. With chance nothing is proven, and means stay unbiased.
        return values / (1 + np.abs(values)) if self._pool.spec.deterministic else values
