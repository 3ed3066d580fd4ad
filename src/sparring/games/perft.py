"""Count a game's positions by depth, which is the usual test of a board game's rules."""

import numpy as np

from sparring.errors import InputError
from sparring.games.loading import GameSource, make_game
from sparring.games.state import START, read_position

MOST_DEPTH = 64
_AT_ONCE = 2048


def perft(game: GameSource, depth: int, position: str = START) -> list[int]:
    """Return how many sequences of legal moves there are of each length from 1 to `depth`.

    They begin at `position`, which is moves or a board. A finished game has no further moves.
    """
    rules = make_game(game)
    if not (rules.spec.plain_moves and rules.spec.copyable and rules.spec.deterministic):
        raise InputError(f"perft needs turns, no chance, and states that can be copied, unlike {rules.label}")
    if not 1 <= depth <= MOST_DEPTH:
        raise InputError(f"perft's depth is from 1 to {MOST_DEPTH}, not {depth}")
    state = read_position(rules, position)
    pool, counts, root = rules.batch(1 + (depth - 1) * _AT_ONCE), [0] * depth, np.zeros(1, np.int64)
    pool.copy(root, state.batch, root, root.astype(np.uint64))

    def count(slots: np.ndarray, level: int) -> None:
        """Each level has its own stretch of the pool, so memory does not grow with the count."""
        slots = slots[~pool.over(slots)]
        masks = pool.legal(slots, pool.seat[slots].astype(np.int64))
        counts[level] += int(np.count_nonzero(masks))
        if level + 1 < depth:
            rows, moves = np.nonzero(masks)
            for start in range(0, len(rows), _AT_ONCE):
                part = slice(start, start + _AT_ONCE)
                children = 1 + level * _AT_ONCE + np.arange(len(rows[part]))
                pool.branch(children, slots[rows[part]], moves[part])
                count(children, level + 1)

    count(root, 0)
    return counts
