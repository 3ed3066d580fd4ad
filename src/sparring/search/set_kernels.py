"""The compiled steps of information-set search. They never call the game or the network."""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from sparring.games import kit
from sparring.search.compiling import inlined, kernel
from sparring.search.layout import NONE

_scramble = inlined(kit.scramble)
MOST_DEPTH = 64

# An open-addressed table finds a node by its key. An entry from an earlier search counts as empty.
ENTRY = np.dtype([("key", np.uint64), ("node", np.int32), ("search", np.int32)], align=True)
# What one seat knows at one of its turns. Its edges, one for each legal move, lie together.
SET = np.dtype(
    [
        ("first", np.int32),
        ("edges", np.int32),
        ("team", np.int32),
        ("visits", np.int32),
        ("total", np.float64),
    ],
    align=True,
)
SET_EDGE = np.dtype(
    [
        ("move", np.int32),
        ("started", np.int32),  # This includes the simulations whose result is still to come.
        ("visits", np.int32),
        ("prior", np.float32),
        ("total", np.float64),
    ],
    align=True,
)
SIMULATION = np.dtype(
    [
        ("tree", np.int32),
        ("depth", np.int32),
        ("leaf", np.int32),
        ("nodes", np.int32, (MOST_DEPTH,)),
        ("edges", np.int32, (MOST_DEPTH,)),
    ],
    align=True,
)
TOTALS = np.dtype(
    [
        ("search", np.int32),
        ("nodes", np.int32),
        ("edges", np.int32),
        ("cpuct", np.float64),
        ("first_play_urgency", np.float64),
        ("prior_temperature", np.float64),
    ],
    align=True,
)


@inlined
def _new_node(totals: Any, nodes: ndarray, edges: ndarray, mask: ndarray, team: int) -> int:
    node, count = nodes[totals.nodes], 0
    for move in range(len(mask)):
        if mask[move]:
            edge = edges[totals.edges + count]
            edge.move, edge.started, edge.visits, edge.total = move, 0, 0, 0.0
            count += 1
    node.first, node.edges, node.team, node.visits, node.total = totals.edges, count, team, 0, 0.0
    for index in range(node.first, node.first + count):
        edges[index].prior = 1 / count
    totals.nodes, totals.edges = totals.nodes + 1, totals.edges + count
    return totals.nodes - 1


@kernel
def plant(all_totals: ndarray, nodes: ndarray, edges: ndarray, masks: ndarray, teams: ndarray) -> None:
    """Begin a search, whose first nodes are the roots."""
    totals = all_totals[0]
    totals.search, totals.nodes, totals.edges = totals.search + 1, 0, 0
    for tree in range(len(masks)):
        _new_node(totals, nodes, edges, masks[tree], teams[tree])


@kernel
def begin(simulations: ndarray, known: ndarray, trees: ndarray) -> None:
    """Start a simulation in each of `trees`. `known: [simulations, seats]` hashes what each seat has seen."""
    for row, tree in enumerate(trees):
        simulations[row].tree, simulations[row].depth, simulations[row].leaf = tree, 0, NONE
        for seat in range(known.shape[1]):
            known[row, seat] = _scramble(np.uint64(1 + tree * known.shape[1] + seat))


@kernel
def descend(
    all_totals: ndarray,
    nodes: ndarray,
    edges: ndarray,
    table: ndarray,
    bounds: ndarray,
    simulations: ndarray,
    known: ndarray,
    team_of: ndarray,
    rows: ndarray,
    seats: ndarray,
    keys: ndarray,
    masks: ndarray,
    moves: ndarray,
) -> None:
    """Choose the next move of each of these simulations, or `NONE` where it has reached a new node.

    `keys` hash what the seats see now. `bounds: [trees, teams, 2]` holds the lowest and highest values yet.
    """
    totals = all_totals[0]
    for place, row in enumerate(rows):
        simulation, seat, moves[place] = simulations[row], seats[place], NONE
        if simulation.depth == MOST_DEPTH:
            continue
        index = simulation.tree
        if simulation.depth:
            key = known[row, seat] = _scramble(known[row, seat] ^ keys[place])
            at = key & np.uint64(len(table) - 1)
            while table[at].search == totals.search and table[at].key != key:
                at = (at + np.uint64(1)) & np.uint64(len(table) - 1)
            if table[at].search != totals.search:
                simulation.leaf = _new_node(totals, nodes, edges, masks[place], team_of[seat])
                table[at].search, table[at].key, table[at].node = totals.search, key, simulation.leaf
                continue
            index = table[at].node
        node = nodes[index]
        lowest, highest = bounds[simulation.tree, node.team, 0], bounds[simulation.tree, node.team, 1]
        chosen = _best_edge(totals, node, edges, masks[place], 2 / max(highest - lowest, 1e-9))
        if chosen != NONE:
            edges[chosen].started += 1
            simulation.nodes[simulation.depth], simulation.edges[simulation.depth] = index, chosen
            simulation.depth += 1
            moves[place] = edges[chosen].move
            known[row, seat] = _scramble(known[row, seat] + np.uint64(1 + moves[place]))


@inlined
def _best_edge(totals: Any, node: Any, edges: ndarray, mask: ndarray, scale: float) -> int:
    """Apply PUCT to the moves that this deal allows. `scale` brings the values to a range of 2."""
    started, best, best_score = 1, NONE, -np.inf
    for index in range(node.first, node.first + node.edges):
        started += edges[index].started
    exploration, mean = totals.cpuct * math.sqrt(started), node.total / max(node.visits, 1)
    for index in range(node.first, node.first + node.edges):
        edge = edges[index]
        lead = (edge.total / edge.visits - mean) * scale if edge.visits else -totals.first_play_urgency
        score = lead + exploration * edge.prior / (1 + edge.started)
        if score > best_score and mask[edge.move]:
            best, best_score = index, score
    return best


@kernel
def set_priors(all_totals: ndarray, nodes: ndarray, edges: ndarray, which: ndarray, logits: ndarray) -> None:
    for row, index in enumerate(which):
        if index == NONE:
            continue
        first, end = nodes[index].first, nodes[index].first + nodes[index].edges
        top, weights = -np.inf, 0.0
        for edge in range(first, end):
            top = max(top, logits[row, edges[edge].move])
        for edge in range(first, end):
            edges[edge].prior = math.exp(
                (logits[row, edges[edge].move] - top) / all_totals[0].prior_temperature
            )
            weights += edges[edge].prior
        for edge in range(first, end):
            edges[edge].prior /= weights


@kernel
def back_up(nodes: ndarray, edges: ndarray, bounds: ndarray, simulations: ndarray, values: ndarray) -> None:
    """Credit each choice of each simulation with the chooser's share of `values: [simulations, teams]`."""
    for row in range(len(values)):
        simulation = simulations[row]
        for depth in range(simulation.depth):
            node, edge = nodes[simulation.nodes[depth]], edges[simulation.edges[depth]]
            value, limits = values[row, node.team], bounds[simulation.tree, node.team]
            node.visits, node.total = node.visits + 1, node.total + value
            edge.visits, edge.total = edge.visits + 1, edge.total + value
            limits[0], limits[1] = min(limits[0], value), max(limits[1], value)
