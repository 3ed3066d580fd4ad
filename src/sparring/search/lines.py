"""Read the candidate moves and the principal variations out of a finished tree."""

import numpy as np

from sparring.search.layout import LOSS, NONE, SETTLED, UNPROVEN
from sparring.search.results import RootMoves, as_outcomes

LONGEST_LINE = 64


def root_moves(
    nodes: np.ndarray, edges: np.ndarray, root: int, width: int, discount: float, has_chance: bool
) -> RootMoves:
    """With chance, a line ends after its first move, since the rest depends on the dice."""
    own = _edges_of(nodes, edges, root)
    visits, proofs = np.zeros((2, width), np.int64)
    values, priors = np.full(width, np.nan), np.zeros(width)
    moves, tried = own["move"], own["visits"] > 0
    visits[moves], priors[moves], proofs[moves] = own["visits"], own["prior"], own["proof"]
    values[moves[tried]] = as_outcomes(discount * own["value"], own["proof"])[tried]
    lines = {
        move: [move, *([] if has_chance else _line_from(nodes, edges, child))]
        for move, child in zip(moves[tried].tolist(), own["child"][tried].tolist(), strict=True)
    }
    return RootMoves(visits, values, priors, proofs, lines)


def _edges_of(nodes: np.ndarray, edges: np.ndarray, node: int) -> dict[str, np.ndarray]:
    count, blocks = nodes["edges"][node], edges[node]
    return {name: blocks[name].ravel()[:count] for name in edges.dtype.names or ()}


def _line_from(nodes: np.ndarray, edges: np.ndarray, node: int) -> list[int]:
    line: list[int] = []
    while node != NONE and len(line) < LONGEST_LINE:
        own, proof = _edges_of(nodes, edges, node), nodes["proof"][node]
        if not own["visits"].any():
            break
        if proof == UNPROVEN:
            merits = np.where(own["proof"] == LOSS, -1, own["visits"] + own["value"] / 4)
        else:
            attains = own["proof"] == proof
            attains &= (own["distance"] == nodes["distance"][node]) | (proof == SETTLED)
            merits = np.where(attains, own["value"] + own["prior"] / 1000, -np.inf)
        best = merits.argmax()
        line.append(int(own["move"][best]))
        node = int(own["child"][best])
    return line
