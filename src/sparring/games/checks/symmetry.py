"""Test a game's declared symmetries.

If a symmetry preserves a fixed start, the transformed moves must give exactly the transformed game. Otherwise
no transformed game can be played. A linear classifier then learns which move makes which change to the
observation, and must recognise the transformed moves from the transformed changes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from sparring.games.checks.trials import TrialStep, final_targets, moves_of, random_steps, repeats, started
from sparring.games.interface import Batch, Game, features
from sparring.games.seeds import derive

_GAMES_AT_ONCE, _MOST_ROUNDS = 32, 16
_MOST_SAMPLES, _FEWEST_SAMPLES, _MOST_NUMBERS = 3000, 100, 1 << 23
# A move that was played fewer times than this is not known well enough to use.
_FEWEST_PLAYS = 4
# The declared move table is wrong if another one explains this much more of the moves.
_CLEAR_LEAD = 0.25
# The table is confirmed if no other beats it by more than noise, and it is this far from chance to perfect.
_NOISE, _CONVINCING = 0.1, 0.25
# A target may differ by this much in the transformed game, where its terms are added in another order.
_ROUNDING = 1e-4

SymmetryTest = Callable[[np.ndarray, np.ndarray], bool | None]


def check_symmetries(batch: Batch, steps: Sequence[TrialStep]) -> Iterator[tuple[int, bool | None]]:
    """Yield each symmetry's number and whether it holds, or None if the test is inconclusive."""
    game = batch.game
    test = cache(lambda: _learn_moves(game))
    for number, (cells, moves) in list(enumerate(zip(*game.spec.symmetry_tables, strict=True)))[1:]:
        if _can_be_played(game, steps, number):
            yield number, _transformed_games(batch, steps, number) is not None
        else:
            yield number, test()(cells, np.argsort(moves))


def asymmetric_targets(
    batch: Batch, steps: Sequence[TrialStep], numbers: Sequence[int]
) -> Iterator[tuple[int, str]]:
    """Yield each target that does not follow those symmetries, with the first one that it breaks."""
    spec, original = batch.spec, final_targets(batch)
    unbroken = dict(spec.target_columns)
    for number in numbers:
        playable = unbroken and _can_be_played(batch.game, steps, number)
        if playable and (games := _transformed_games(batch, steps, number)):
            expected = original[:, spec.target_symmetry_table[number]]
            agree = np.isclose(final_targets(games), expected, atol=_ROUNDING)
            for name in [name for name, span in unbroken.items() if not agree[:, span].all()]:
                del unbroken[name]
                yield number, name


def _can_be_played(game: Game, steps: Sequence[TrialStep], number: int) -> bool:
    start, cells = steps[0].seen, game.spec.symmetry_tables[0][number]
    return game.spec.deterministic and np.array_equal(start[:, cells], start)


def _transformed_games(batch: Batch, steps: Sequence[TrialStep], number: int) -> Batch | None:
    """Play the transformed moves, and return the finished games if they were the transformed games."""
    cells, moves = (table[number] for table in batch.spec.symmetry_tables)
    move_map = np.argsort(moves)
    transformed = [
        replace(
            step,
            seen=step.seen[:, cells],
            masks=step.masks[:, moves],
            actions=move_map[step.actions.astype(int)].astype(np.float32),
        )
        for step in steps
    ]
    games = started(batch.game, batch.seeds)
    return games if repeats(games, transformed, batch) else None


def _learn_moves(game: Game) -> SymmetryTest:
    samples = list(_transitions(game))
    if sum(len(moves) for _, _, moves in samples) < _FEWEST_SAMPLES:
        return lambda *_: None
    before, after, moves = (np.concatenate(part) for part in zip(*samples, strict=True))
    changes = np.stack([np.sign(after - before), (before == 0) & (after != 0)], axis=1, dtype=np.float32)
    known, classes, plays = np.unique(moves, return_inverse=True, return_counts=True)
    used = changes.any(axis=0)
    weights = _ridge(changes[:, used], np.eye(len(known), dtype=np.float32)[classes])

    def test(cells: np.ndarray, move_map: np.ndarray) -> bool | None:
        rows = np.isin(move_map[moves], known[plays >= _FEWEST_PLAYS])
        if rows.sum() < _FEWEST_SAMPLES:
            return None
        predicted = (changes[rows][:, :, cells][:, used] @ weights).argmax(axis=1)
        return _agrees(np.searchsorted(known, move_map[moves[rows]]), predicted, len(known))

    return test


def _transitions(game: Game) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield what movers saw before and after their moves in random games, and those moves."""
    wanted = min(_MOST_SAMPLES, _MOST_NUMBERS // game.spec.feature_count)
    for number in range(_MOST_ROUNDS):
        batch = started(game, derive(2, number, np.arange(game.slots_for(_GAMES_AT_ONCE))))
        last = None
        for step in random_steps(batch):
            if last is not None:
                rows = np.isin(last.movers, step.slots)
                after = features(batch.observe(last.movers[rows], last.seats[rows]))
                yield last.seen[rows].astype(np.float32), after.astype(np.float32), moves_of(last)[rows]
                if (wanted := wanted - len(after)) <= 0:
                    return
            last = step


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the weights of a ridge regression, by solving the smaller of its two linear systems."""
    rows, columns = inputs.shape
    if columns <= rows:
        return np.linalg.solve(inputs.T @ inputs + np.eye(columns), inputs.T @ targets)
    return inputs.T @ np.linalg.solve(inputs @ inputs.T + np.eye(rows), targets)


def _agrees(declared: np.ndarray, predicted: np.ndarray, size: int) -> bool | None:
    """Fit the best move table to half of the samples, and compare it with the declared one on the rest."""
    from scipy.optimize import linear_sum_assignment  # SciPy is slow to import.

    counts = np.zeros((2, size, size), np.float32)
    np.add.at(counts, (np.arange(len(predicted)) % 2, declared, predicted), 1)
    fitted, tested = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    moves = np.count_nonzero(tested.any(axis=1))
    accuracy, best = (
        tested.trace() / moves,
        tested[linear_sum_assignment(fitted, maximize=True)].sum() / moves,
    )
    if best >= accuracy + _CLEAR_LEAD and best >= (1 + 1 / moves) * 0.4:
        return False
    return (
        True if accuracy >= best - _NOISE and accuracy > 1 / moves + _CONVINCING * (1 - 1 / moves) else None
    )
