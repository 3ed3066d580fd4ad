"""Evaluators that play on from a position: at random to the end, or by a policy for one round."""

import numpy as np

from sparring.games.interface import Batch, Game, features
from sparring.games.seeds import derive, pick
from sparring.games.spec import Spec
from sparring.search.cache import Predictor
from sparring.search.cores import Spread

_ROLLOUTS_FOR_SCALE = 16


class _Scratch:
    """A batch in which to play on, which grows as it is needed."""

    def __init__(self, game: Game) -> None:
        self._batch = game.batch(0)

    def copies(self, pool: Batch, slots: np.ndarray, seeds: np.ndarray) -> tuple[Batch, np.ndarray]:
        if self._batch.size < len(slots):
            self._batch = pool.game.batch(len(slots))
        self._batch.copy(rows := np.arange(len(slots)), pool, slots, seeds)
        return self._batch, rows


class Rollouts:
    """An evaluator with no network."""

    def __init__(self, game: Game, cores: int = 1) -> None:
        self.cores = cores if game.compiled else 1
        self._spread = Spread(self.cores)
        self._scratch = [_Scratch(game) for _ in range(self._spread.cores)]

    def __call__(self, pool: Batch, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        def play(core: int, part: slice) -> np.ndarray:
            batch, rows = self._scratch[core].copies(pool, slots[part], pool.states["rng"][slots[part]])
            batch.play_out(rows)
            return batch.outcome[rows]

        outcomes = self._spread(play, len(slots)) if self._spread.cores > 1 else play(0, slice(None))
        return _outputs(pool.spec, outcomes, seats)

    def to_come(self, pool: Batch, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return _outputs(pool.spec, self._returns(pool, slots, pool.states["rng"][slots]), seats)

    def usual_returns(self, pool: Batch, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        repeated = roots.repeat(_ROLLOUTS_FOR_SCALE)
        seeds = derive(pool.states["rng"][repeated], np.arange(len(repeated)) % _ROLLOUTS_FOR_SCALE)
        returns = self._returns(pool, repeated, seeds).reshape(len(roots), _ROLLOUTS_FOR_SCALE, -1)
        std = returns.std(axis=1)
        return returns.mean(axis=1), np.where(std > 1e-9, 2 * std, 1)

    def _returns(self, pool: Batch, slots: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        batch, rows = self._scratch[0].copies(pool, slots, seeds)
        earned = np.zeros((len(rows), len(pool.spec.seats)))
        while len(rows := rows[~batch.over(rows)]):
            masks = batch.legal(rows, batch.seat[rows].astype(np.int64))
            batch.branch(rows, rows, pick(masks, derive(batch.states["rng"][rows], batch.steps[rows])))
            earned[rows] += batch.spec.earned(batch.rewards[rows])
        return pool.spec.by_team(earned)


class PolicyRound:
    """An evaluator for a network that knows only the value of the team to move.

    The policy plays on until every team has had a turn, and has thus said what it expects. `predict` gives
    the logits and then that value, which in a scored game is the return that is still to come.
    """

    def __init__(self, game: Game, predict: Predictor) -> None:
        self._scratch, self._predict = _Scratch(game), predict

    def __call__(self, pool: Batch, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        spec, width = pool.spec, pool.spec.mask_width
        batch, rows = self._scratch.copies(pool, slots, pool.states["rng"][slots])
        values, unknown = np.zeros((len(rows), spec.teams)), np.ones((len(rows), spec.teams), np.bool_)
        logits = None
        for _ in range(2 * len(spec.seats)):  # A seat may be out of the game, or wait for a long time.
            movers = batch.seat[rows].astype(np.int64)
            outputs, own = self._predict(features(batch.observe(rows, movers))), (rows, spec.team_of[movers])
            logits = outputs[:, :width] if logits is None else logits
            values[own] += unknown[own] * outputs[:, width]
            unknown[own] = False
            going = unknown[rows].any(axis=1)
            if not len(rows := rows[going]):
                break
            legal = np.where(batch.legal(rows, movers[going]), outputs[going, :width], -np.inf)
            weights = np.exp(legal - legal.max(axis=1, keepdims=True))
            batch.branch(rows, rows, pick(weights, derive(batch.states["rng"][rows], batch.steps[rows])))
            over = batch.over(rows)
            paid = (
                spec.by_team(batch.spec.earned(batch.rewards[rows])) if spec.scored else batch.outcome[rows]
            )
            values[rows] += unknown[rows] * paid * (over[:, None] | spec.scored)
            if not len(rows := rows[~over]):
                break
        outputs = _outputs(spec, values, seats)
        outputs[:, :width] = logits
        return outputs


def _outputs(spec: Spec, values: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """Lay out `values: [rows, teams]` as an evaluator's outputs, with a uniform prior over the moves."""
    outputs = np.zeros((len(seats), spec.mask_width + spec.teams), np.float32)
    outputs[:, spec.mask_width :] = values[np.arange(len(seats))[:, None], spec.teams_from(seats)]
    return outputs
