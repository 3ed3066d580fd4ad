"""The compiled steps of a simulation. They never call the game or the network.

`nodes` is `[nodes]`, `edges` is `[nodes, moves]`, `root_edges` is `[trees, moves]`; see `layout.py`.
Kernels that call each other share this file, because Numba's disk cache notices edits in one file only.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy import float32, ndarray

from sparring.search.layout import LOSS, NONE, SETTLED, UNPROVEN, WIN
from sparring.search.prefetching import prefetch

# No kernel allocates, so reference counting is off: it would cost more than the arithmetic.
_FLAGS = {"nogil": True, "error_model": "numpy", "_nrt": False, "fastmath": {"arcp", "contract", "nsz"}}
kernel = njit(cache=True, **_FLAGS)
part = njit(forceinline=True, **_FLAGS)

GUMBEL_VISITS = 50
# Records are asked for this many trees before they are needed.
AHEAD = 2
LOWEST = float32(-1e30)


@kernel
def plant_roots(
    trees: ndarray, nodes: ndarray, edges: ndarray, settings: ndarray, which: ndarray, queue: ndarray
) -> None:
    """Start a search in each tree: keep what fits below its root, and free all other nodes."""
    rules = settings[0]
    room = rules.capacity - rules.sims
    for index in which:
        tree = trees[index]
        tree.epoch += 1
        tree.cursor = index * rules.capacity
        tree.spent = 0
        if tree.root == NONE:
            tree.root = tree.cursor
            nodes[tree.root].edges = 0
        nodes[tree.root].parent = NONE
        queue[0] = tree.root
        done, kept = 0, 1
        while done < kept:
            node = queue[done]
            done += 1
            nodes[node].epoch = tree.epoch
            for choice in range(nodes[node].edges):
                edge = edges[node, choice]
                if edge.child != NONE and kept < room:
                    queue[kept] = edge.child
                    kept += 1
                elif edge.child != NONE:
                    edge.child = NONE
                    edge.visits = edge.visits if edge.proof != UNPROVEN else 0


@kernel
def bias_roots(
    trees: ndarray,
    nodes: ndarray,
    edges: ndarray,
    root_edges: ndarray,
    settings: ndarray,
    which: ndarray,
    noise: ndarray,
) -> None:
    """Mix `noise: [which, moves]` into the roots' priors: Gumbel variates, or gamma ones for PUCT."""
    rules = settings[0]
    for row, index in enumerate(which):
        root = trees[index].root
        total = 0.0
        for choice in range(nodes[root].edges):
            total += noise[row, choice]
        for choice in range(nodes[root].edges):
            prior = edges[root, choice].prior
            if rules.gumbel:
                prior = math.log(prior) + noise[row, choice]
            elif total > 0:
                prior += rules.noise_share * (noise[row, choice] / total - prior)
            root_edges[index, choice].bias = prior
            root_edges[index, choice].spent = 0


@kernel
def select_leaves(
    trees: ndarray,
    nodes: ndarray,
    edges: ndarray,
    root_edges: ndarray,
    settings: ndarray,
    halving: ndarray,
    which: ndarray,
    scratch: ndarray,
    out: ndarray,
) -> int:
    """Walk down each tree to new leaves. Fills `out: [(leaf, parent, move), leaves]`, returns the count."""
    rules = settings[0]
    count = 0
    for place, index in enumerate(which):
        coming, later = (
            which[min(place + AHEAD, len(which) - 1)],
            which[min(place + 2 * AHEAD, len(which) - 1)],
        )
        prefetch(nodes, trees[later].root)
        prefetch(edges, trees[later].root)
        prefetch(root_edges, later)
        prefetch(nodes, trees[later].cursor)
        for choice in range(min(edges.shape[1], 8)):
            prefetch(nodes, edges[trees[coming].root, choice].child)
            prefetch(edges, edges[trees[coming].root, choice].child)
        tree = trees[index]
        found = 0
        while found < rules.leaves and tree.spent < rules.sims:
            node, choice = _descend(tree, index, nodes, edges, root_edges, rules, halving, scratch)
            if node == NONE:
                break
            if choice == NONE:
                continue
            while nodes[tree.cursor].epoch == tree.epoch:
                tree.cursor += 1
            leaf = tree.cursor
            tree.cursor += 1
            nodes[leaf].parent, nodes[leaf].edge = node, choice
            out[0, count], out[1, count], out[2, count] = leaf, node, edges[node, choice].move
            count += 1
            found += 1
    return count


@part
def _descend(
    tree: Any,
    index: int,
    nodes: ndarray,
    edges: ndarray,
    root_edges: ndarray,
    rules: Any,
    halving: ndarray,
    scratch: ndarray,
) -> tuple[int, int]:
    """One simulation's way down, to the node and edge that need a new leaf.

    The edge is NONE if it ended at a known result. The node is NONE too if there was nowhere to go.
    """
    node, first = int(tree.root), NONE
    if nodes[node].proof == WIN and nodes[node].distance == 1:
        return NONE, NONE
    while True:
        at_root = first == NONE
        if not rules.gumbel:
            choice = _puct_choice(nodes, edges, node, root_edges, index if at_root else NONE, rules)
        else:
            _advantages(nodes, edges, node, rules, scratch)
            if at_root:
                turn = halving[min(nodes[node].edges, len(halving) - 1), tree.spent]
                choice = _halving_choice(nodes, edges, node, root_edges, index, turn, rules, scratch)
            else:
                choice = _gumbel_choice(nodes, edges, node, rules, scratch)
        if choice == NONE:
            while nodes[node].parent != NONE:
                edges[nodes[node].parent, nodes[node].edge].pending -= 1
                node = nodes[node].parent
            return NONE, NONE
        first = choice if at_root else first
        edge = edges[node, choice]
        child = _sampled_child(nodes, edge) if rules.chance else edge.child
        edge.pending += 1
        known = edge.proof != UNPROVEN or (child != NONE and nodes[child].edges == 0)
        if known or child == NONE:
            tree.spent += 1
            root_edges[index, first].spent += 1
            if known:
                _climb(nodes, edges, node, choice, rules)
            return node, NONE if known else choice
        node = child


@part
def _sampled_child(nodes: ndarray, edge: Any) -> int:
    """A move with dice keeps √visits sampled results, and visits them in turn. NONE asks for one more."""
    samples, child = 0, edge.child
    while child != NONE:
        samples += 1
        child = nodes[child].sibling
    visits = edge.visits + edge.pending
    if samples * samples <= visits:
        return NONE
    child = edge.child
    for _ in range(visits % samples):
        child = nodes[child].sibling
    return child


@part
def _is_open(edge: Any, node: Any) -> bool:
    """Whether a simulation may take the edge. A proven root goes on looking, for a faster win."""
    if edge.proof != UNPROVEN:
        return edge.proof == SETTLED and node.proof == UNPROVEN
    return edge.child != NONE or edge.pending == 0


@part
def _pending_value(edge: Any) -> float32:
    """Virtual loss: a pending simulation counts as lost for whoever chooses here."""
    if edge.pending == 0:
        return edge.value
    return (edge.value * float32(edge.visits) - float32(edge.pending)) / float32(edge.visits + edge.pending)


@part
def _puct_choice(
    nodes: ndarray, edges: ndarray, node: int, root_edges: ndarray, tree: int, rules: Any
) -> int:
    visits = 1
    for choice in range(nodes[node].edges):
        visits += edges[node, choice].visits + edges[node, choice].pending
    curiosity = rules.cpuct * math.sqrt(float32(visits))
    untried = nodes[node].value - rules.first_play_urgency
    best, best_score = NONE, LOWEST
    for choice in range(nodes[node].edges):
        edge = edges[node, choice]
        prior = edge.prior if tree == NONE else root_edges[tree, choice].bias
        value = _pending_value(edge) if edge.visits else untried
        score = value + curiosity * prior / float32(1 + edge.visits + edge.pending)
        if score > best_score and _is_open(edge, nodes[node]):
            best, best_score = choice, score
    return best


@part
def _advantages(nodes: ndarray, edges: ndarray, node: int, rules: Any, out: ndarray) -> None:
    """What Gumbel search adds to each log-prior: the completed values, rescaled so that the best is 0."""
    count = nodes[node].edges
    visits, most = 0, 0
    tried, tried_value = float32(1e-30), float32(0)
    for choice in range(count):
        edge = edges[node, choice]
        if edge.visits and edge.proof != LOSS:
            visits += edge.visits
            tried += edge.prior
            tried_value += edge.prior * edge.value
        most = max(most, edge.visits)
    untried = (nodes[node].guess / rules.discount + float32(visits) * tried_value / tried) / float32(
        1 + visits
    )
    low, high = float32(2), float32(-2)
    for choice in range(count):
        value = _pending_value(edges[node, choice]) if edges[node, choice].visits else untried
        out[choice] = value
        low, high = min(low, value), max(high, value)
    scale = float32(GUMBEL_VISITS + most) * rules.value_scale / max(high - low, rules.value_floor)
    for choice in range(count):
        out[choice] = (out[choice] - high) * scale


@part
def _exp(power: float32) -> float32:
    """Within 4 parts in a million, for a power from −80 to 0. The library's costs a call."""
    twos = np.int32(power * float32(1.442695) + float32(127.5))  # Rounded, and biased as an exponent is.
    rest = power - float32(twos - 127) * float32(0.6931472)
    series = float32(1 / 6) + rest * (float32(1 / 24) + rest * float32(1 / 120))
    series = float32(1) + rest * (float32(1) + rest * (float32(0.5) + rest * series))
    return series * np.int32(twos << 23).view(float32)


@part
def _improve(nodes: ndarray, edges: ndarray, node: int, advantages: ndarray) -> float32:
    """Turn advantages into the weights of Gumbel search's improved policy, and return their sum."""
    total = float32(0)
    for choice in range(nodes[node].edges):
        edge = edges[node, choice]
        weight = edge.prior * _exp(max(advantages[choice], float32(-40)))
        advantages[choice] = float32(0) if edge.proof == LOSS else weight
        total += advantages[choice]
    return total


@part
def _gumbel_choice(nodes: ndarray, edges: ndarray, node: int, rules: Any, scratch: ndarray) -> int:
    """The move whose share of the visits lags furthest behind the improved policy."""
    total = _improve(nodes, edges, node, scratch)
    visits = 1
    for choice in range(nodes[node].edges):
        visits += edges[node, choice].visits + edges[node, choice].pending
    due = float32(visits) / total
    best, best_score = NONE, LOWEST
    for choice in range(nodes[node].edges):
        edge = edges[node, choice]
        score = scratch[choice] * due - float32(edge.visits + edge.pending)
        if score > best_score and _is_open(edge, nodes[node]):
            best, best_score = choice, score
    return best


@part
def _halving_choice(
    nodes: ndarray,
    edges: ndarray,
    root: int,
    root_edges: ndarray,
    tree: int,
    turn: int,
    rules: Any,
    advantages: ndarray,
) -> int:
    """Sequential halving: the best move with `turn` simulations so far, if proofs have left one open."""
    best, best_score = NONE, LOWEST
    for choice in range(nodes[root].edges):
        score = root_edges[tree, choice].bias + advantages[choice]
        if root_edges[tree, choice].spent != turn:
            score -= float32(1e4)
        if score > best_score and _is_open(edges[root, choice], nodes[root]):
            best, best_score = choice, score
    return best


@njit(cache=True, **_FLAGS | {"nogil": False})  # Too quick to be worth waiting for Python's lock again.
def find_live(leaves: ndarray, terminated: ndarray, truncated: ndarray, seats: ndarray, out: ndarray) -> int:
    """Fills `out: [(leaf, seat), leaves]` with the leaves whose game goes on, and returns their count."""
    count = 0
    for leaf in leaves:
        out[0, count], out[1, count] = leaf, seats[leaf]
        count += not (terminated[leaf] or truncated[leaf])
    return count


@kernel
def back_up(
    trees: ndarray,
    nodes: ndarray,
    edges: ndarray,
    settings: ndarray,
    leaves: ndarray,
    live: ndarray,
    seats: ndarray,
    team_of: ndarray,
    outcomes: ndarray,
    masks: ndarray,
    outputs: ndarray,
) -> None:
    """Fill in new leaves and carry their values to the root.

    The `live` ones have a row each in `seats`, `masks` and the evaluator's `outputs`. The others' games are
    over, with the result in `outcomes: [nodes, teams]`.
    """
    rules = settings[0]
    row = 0
    for index, leaf in enumerate(leaves):
        node, tree = nodes[leaf], trees[np.uint32(leaf) // np.uint32(rules.capacity)]
        coming, later = (
            leaves[min(index + AHEAD, len(leaves) - 1)],
            leaves[min(index + 2 * AHEAD, len(leaves) - 1)],
        )
        root = trees[np.uint32(later) // np.uint32(rules.capacity)].root
        for wanted in (later, np.int64(root), np.int64(nodes[coming].parent)):
            prefetch(nodes, wanted)
            prefetch(edges, wanted)
        team = team_of[seats[row]] if row < len(live) and live[row] == leaf else NONE
        node.proof, node.distance, node.edges, node.side = UNPROVEN, 0, 0, 1
        if team == NONE:
            node.value = outcomes[leaf, tree.team]
            if rules.proofs:
                node.proof = WIN if node.value >= 1 else LOSS if node.value <= -1 else SETTLED
        else:
            if node.parent == NONE:
                tree.team = team
            node.side = 1 if team == tree.team else -1
            node.guess = node.value = (
                node.side * outputs[row, masks.shape[1] + (tree.team - team) % outcomes.shape[1]]
            )
            node.edges = _open_edges(edges, leaf, masks, outputs, row, rules)
            row += 1
        if node.parent != NONE:
            edge = edges[node.parent, node.edge]
            node.sibling, edge.child = edge.child, leaf
            _climb(nodes, edges, node.parent, node.edge, rules)


@part
def _open_edges(edges: ndarray, leaf: int, masks: ndarray, logits: ndarray, row: int, rules: Any) -> int:
    """An edge for each legal move, with the softmax of their logits as priors."""
    count, highest = 0, LOWEST
    for move in range(masks.shape[1]):
        if masks[row, move]:
            edge = edges[leaf, count]
            edge.move, edge.prior, edge.child = move, logits[row, move] / rules.prior_temperature, NONE
            edge.value, edge.visits, edge.pending, edge.distance, edge.proof = 0, 0, 0, 0, UNPROVEN
            highest = max(highest, edge.prior)
            count += 1
    total = float32(0)
    for choice in range(count):
        edges[leaf, choice].prior = _exp(max(edges[leaf, choice].prior - highest, float32(-20)))
        total += edges[leaf, choice].prior
    for choice in range(count):
        edges[leaf, choice].prior /= total
    return count


@njit(**_FLAGS)
def _climb(nodes: ndarray, edges: ndarray, node: int, choice: int, rules: Any) -> None:
    """End a simulation: refresh each edge and node from this edge up to the root."""
    while node != NONE:
        edge = edges[node, choice]
        edge.visits += 1
        edge.pending -= 1
        total, samples, child = float32(0), 0, edge.child
        while child != NONE:
            below = nodes[child]
            # Values follow the side to move, not the depth: a seat may move twice running.
            flip = below.side * nodes[node].side
            total += float32(flip) * below.value
            samples += 1
            if below.proof != UNPROVEN:
                edge.proof = SETTLED if below.proof == SETTLED else flip * below.proof
                edge.distance = below.distance + 1
            child = below.sibling
        if samples:
            edge.value = total / float32(samples)
        _summarise(nodes, edges, node, rules)
        node, choice = nodes[node].parent, nodes[node].edge


@part
def _summarise(nodes: ndarray, edges: ndarray, index: int, rules: Any) -> None:
    """A node's value: exact if proven, else the mean over its visits, leaving out moves proven to lose."""
    node = nodes[index]
    total, visits, proven, best = float32(0), 0, 0, NONE
    for choice in range(node.edges):
        edge = edges[index, choice]
        if edge.proof != LOSS:
            total += edge.value * float32(edge.visits)
            visits += edge.visits
        if edge.proof != UNPROVEN:
            proven += 1
            if best == NONE or _merit(edge) > _merit(edges[index, best]):
                best = choice
    if best != NONE and (proven == node.edges or edges[index, best].proof == WIN):
        node.proof, node.distance = edges[index, best].proof, edges[index, best].distance
        node.value = rules.discount * edges[index, best].value
    else:
        node.value = (node.guess + rules.discount * total) / float32(1 + visits)


@part
def _merit(edge: Any) -> float:
    """Orders proven moves: the fastest win, then other results by value, then the slowest loss."""
    return edge.value if edge.proof == SETTLED else edge.proof * (1e5 - edge.distance)


@kernel
def read_roots(
    trees: ndarray,
    nodes: ndarray,
    edges: ndarray,
    root_edges: ndarray,
    settings: ndarray,
    which: ndarray,
    scratch: ndarray,
    policies: ndarray,
    moves: ndarray,
    values: ndarray,
) -> None:
    """Each search's improved policy, its chosen move, and the value of best play."""
    rules = settings[0]
    for row, index in enumerate(which):
        root = trees[index].root
        count = nodes[root].edges
        chosen, chosen_score = 0, -np.inf
        if rules.gumbel:
            _advantages(nodes, edges, root, rules, scratch)
        for choice in range(count):
            edge, extra = edges[root, choice], root_edges[index, choice]
            if rules.gumbel:
                score = 1e4 * extra.spent + extra.bias + scratch[choice]
            else:
                score = edge.visits + (edge.value / 4 if edge.visits else edge.prior / 2)
            if score > chosen_score and edge.proof != LOSS:
                chosen, chosen_score = choice, score
        if rules.gumbel:
            _improve(nodes, edges, root, scratch)
        best, total = 0, 0.0
        for choice in range(count):
            edge = edges[root, choice]
            if nodes[root].proof != UNPROVEN:
                scratch[choice] = _attains(edge, nodes[root], rules)
            elif not rules.gumbel:
                scratch[choice] = (edge.visits + 1e-3 * edge.prior) * (edge.proof != LOSS)
            total += scratch[choice]
            if scratch[choice] > scratch[best] or (
                scratch[choice] == scratch[best] and edge.prior > edges[root, best].prior
            ):
                best = choice
        for choice in range(count):
            policies[row, edges[root, choice].move] = scratch[choice] / total
        moves[row] = edges[root, chosen if nodes[root].proof == UNPROVEN else best].move
        values[row] = (
            rules.discount * edges[root, best].value if edges[root, best].visits else nodes[root].value
        )


@part
def _attains(edge: Any, root: Any, rules: Any) -> bool:
    """Whether the move gets a proven root its result: the fastest win, or the slowest loss."""
    if edge.proof != root.proof:
        return False
    if root.proof == SETTLED:
        return rules.discount * edge.value >= root.value - 1e-6
    return edge.distance == root.distance


@kernel
def follow_moves(trees: ndarray, nodes: ndarray, edges: ndarray, which: ndarray, moves: ndarray) -> None:
    """Make each move's child the root; NONE if it has none to search from."""
    for row, index in enumerate(which):
        root, child = trees[index].root, NONE
        for choice in range(nodes[root].edges if root != NONE else 0):
            if edges[root, choice].move == moves[row]:
                child = edges[root, choice].child
        trees[index].root = child if child != NONE and nodes[child].edges > 0 else NONE
