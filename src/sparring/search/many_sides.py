"""The steps of a simulation where three or more teams each play for themselves (max^n: Luckhardt, 1986).

One team's gain is then not simply another's loss, so a node has a value for every team, in
`by_team: [nodes, (RAW, BACKED_UP), teams]`. Its `side` is the team to move. Its `value`, and those of its
edges, are that team's, so moves are selected as they are with two sides.
"""

from typing import Any

import numpy as np
from numpy import float32, ndarray

from sparring.search.compiling import inlined, kernel
from sparring.search.layout import LOSS, NONE, SETTLED, UNPROVEN, WIN
from sparring.search.simd import LANES

RAW, BACKED_UP = 0, 1
# Undoing a discount leaves rounding errors.
CERTAIN = 0.999


@inlined
def start_node(by_team: ndarray, node: int, values: ndarray, start: int, first_team: int) -> None:
    """Give a new node the values from `start` on, which begin with those of `first_team`."""
    teams = by_team.shape[2]
    for place in range(teams):
        team = (first_team + place) % teams
        by_team[node, RAW, team] = by_team[node, BACKED_UP, team] = values[start + place]


@inlined
def proof_of(value: float32, distance: int, discount: float32) -> int:
    """Say what a proven node's discounted value means for the team that it belongs to."""
    outcome = value / discount**distance
    return WIN if outcome >= CERTAIN else LOSS if outcome <= -CERTAIN else SETTLED


@inlined
def _edge_value(nodes: ndarray, by_team: ndarray, child: int, team: int) -> float32:
    total, samples = float32(0), 0
    while child != NONE:
        total += by_team[child, BACKED_UP, team]
        samples += 1
        child = nodes[child].sibling
    return total / float32(max(samples, 1))


@inlined
def summarise_teams(nodes: ndarray, edges: ndarray, by_team: ndarray, index: int, discount: float32) -> None:
    """Give every team the value that the mover's choices leave to it. The mover's own is already set.

    In a proven node, a mover that has several equal moves is taken to pick one at random.
    """
    node = nodes[index]
    for team in range(by_team.shape[2]):
        is_open = node.proof == UNPROVEN
        total, weights = by_team[index, RAW, team] * is_open, float32(is_open)
        for choice in range(node.edges):
            block, lane = edges[index, choice // LANES], choice % LANES
            if is_open:
                weight = block.visits[lane] * (block.proof[lane] != LOSS)
            else:
                weight = _is_best(node, block, lane, discount)
            if weight:
                total += weight * discount * _edge_value(nodes, by_team, block.child[lane], team)
                weights += weight
        by_team[index, BACKED_UP, team] = total / max(weights, float32(1))


@inlined
def _is_best(node: Any, block: Any, lane: int, discount: float32) -> Any:
    is_alike = block.proof[lane] == node.proof and block.distance[lane] == node.distance
    return np.int32(is_alike and discount * block.value[lane] >= node.value - 1e-6)


@kernel
def read_rivals(
    nodes: ndarray,
    edges: ndarray,
    by_team: ndarray,
    roots: ndarray,
    moves: ndarray,
    discount: float,
    out: ndarray,
) -> None:
    """Fill `out: [roots, teams − 1]` with what each root's move is worth to the teams after the mover."""
    for row, root in enumerate(roots):
        child = NONE
        for choice in range(nodes[root].edges):
            block, lane = edges[root, choice // LANES], choice % LANES
            child = block.child[lane] if block.move[lane] == moves[row] else child
        for place in range(out.shape[1]):
            team = (nodes[root].side + 1 + place) % by_team.shape[2]
            if child == NONE:
                out[row, place] = by_team[root, BACKED_UP, team]
            else:
                out[row, place] = discount * _edge_value(nodes, by_team, child, team)
