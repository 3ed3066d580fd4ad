"""The compiled steps of a simulation. They never call the game or the network.

`nodes` is `[nodes]`, `edges` is `[nodes, blocks]` and `root_edges` is `[trees, blocks]`; see `layout.py`.
`scores` is scratch space with a number for each of a node's edges: `[blocks, LANES]`. Each walk has its own.
`by_team` is None with up to two teams, and Numba then compiles none of the code in `many_sides.py`.

A wave of simulations, each in a tree of its own, moves one level at a time, and each step of a level has a
short loop of its own. So the processor overlaps their arithmetic, and each one's next records are fetched
while the others work.
"""

import math
from typing import Any

import numpy as np
from numpy import float32, ndarray

from sparring.games.jit import njit
from sparring.search.compiling import FLAGS, inlined, kernel
from sparring.search.layout import LOSS, NONE, SETTLED, UNPROVEN, WIN
from sparring.search.many_sides import BACKED_UP, proof_of, start_node, summarise_teams
from sparring.search.prefetching import prefetch
from sparring.search.simd import (
    LANES,
    broadcast,
    exp,
    first,
    highest,
    lane_numbers,
    larger,
    load,
    store,
    total,
    where,
)

_WITH_GIL: dict[str, Any] = FLAGS | {"nogil": False}
GUMBEL_VISITS = float32(50)
LOWEST, ONE = float32(-1e30), float32(1)
# Where an edge has led a simulation: to a node, a missing leaf, a known result, or nowhere.
DEEPER, NEW, KNOWN, STUCK = range(4)


@inlined
def _blocks(node: Any) -> Any:
    return np.uint32(node.edges + LANES - 1) // LANES


@njit(inline="always")  # A call would return a copy of the record.
def _edge(edges: ndarray, node: int, choice: int) -> tuple[Any, int]:
    """Return the block that holds an edge, and the edge's lane in that block."""
    return edges[np.uint32(node), np.uint32(choice) // LANES], choice & (LANES - 1)


@inlined
def _fetch(nodes: ndarray, edges: ndarray, node: int) -> None:
    prefetch(nodes, node)
    prefetch(edges, node)


@kernel
def plant_roots(
    trees: ndarray, nodes: ndarray, edges: ndarray, settings: ndarray, which: ndarray, queue: ndarray
) -> None:
    """Start a search in each tree: keep what fits below its root, and free all other nodes."""
    rules = settings[0]
    most_kept = rules.capacity - rules.sims
    for index in which:
        tree = trees[index]
        tree.epoch += 1
        tree.cursor = index
        tree.spent = 0
        if tree.root == NONE:
            tree.root = index
            nodes[tree.root].edges = 0
        nodes[tree.root].parent = NONE
        queue[0] = tree.root
        done, kept = 0, 1
        while done < kept:
            node = queue[done]
            done += 1
            nodes[node].epoch = tree.epoch
            for choice in range(nodes[node].edges):
                block, lane = _edge(edges, node, choice)
                if block.child[lane] != NONE and kept < most_kept:
                    queue[kept] = block.child[lane]
                    _fetch(nodes, edges, queue[kept])
                    kept += 1
                elif block.child[lane] != NONE:
                    block.child[lane] = NONE
                    block.visits[lane] *= block.proof[lane] != UNPROVEN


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
        all_noise = 0.0
        for choice in range(nodes[root].edges):
            all_noise += noise[row, choice]
        for choice in range(nodes[root].edges):
            (block, lane), (extra, _) = _edge(edges, root, choice), _edge(root_edges, index, choice)
            prior = block.prior[lane]
            if rules.gumbel:
                prior = math.log(prior) + noise[row, choice]
            elif all_noise > 0:
                prior += rules.noise_share * (noise[row, choice] / all_noise - prior)
            extra.bias[lane], extra.spent[lane] = prior, 0


@kernel
def select_leaves(
    trees: ndarray,
    nodes: ndarray,
    edges: ndarray,
    root_edges: ndarray,
    settings: ndarray,
    halving: ndarray,
    which: ndarray,
    scores: ndarray,
    walks: ndarray,
    out: ndarray,
    by_team: Any,
) -> int:
    """Walk down each tree to new leaves. Fill `out: [(leaf, parent, move), leaves]`, and return the count."""
    rules, count = settings[0], 0
    for start in range(0, len(which), len(walks)):
        walking: Any = np.intp(0)  # With a literal 0, Numba would compile its callees twice.
        for place in range(start, min(start + len(walks), len(which))):
            later = trees[which[min(place + len(walks), len(which) - 1)]]
            _fetch(nodes, edges, later.root)
            prefetch(nodes, later.cursor)
            walk, tree = walks[walking], trees[which[place]]
            walk.tree, walk.node, walk.leaves = which[place], tree.root, 0
            walking += _goes_on(tree, nodes)
        while walking:
            _choose_edges(trees, nodes, edges, root_edges, rules, halving, scores, walks, walking)
            kept = 0
            for place in range(walking):
                walks[kept] = walks[place]
                walk = walks[kept]
                tree = trees[walk.tree]
                reached = _take_edge(walk, tree, nodes, edges, rules)
                goes_on = reached == DEEPER
                if reached in (NEW, KNOWN):
                    extra, lane = _edge(root_edges, walk.tree, walk.first)
                    extra.spent[lane] += 1
                    tree.spent += 1
                    if reached == KNOWN:
                        _climb(nodes, edges, np.int32(walk.node), walk.choice, rules, by_team)
                    else:
                        block, lane = _edge(edges, walk.node, walk.choice)
                        out[0, count] = _new_leaf(walk, tree, nodes, len(trees))
                        out[1, count], out[2, count] = walk.node, block.move[lane]
                        count += 1
                    walk.node = tree.root
                    goes_on = walk.leaves < rules.leaves and _goes_on(tree, nodes)
                kept += goes_on
            walking = kept
    return count


@inlined
def _goes_on(tree: Any, nodes: ndarray) -> bool:
    """Tell whether the search continues. A proven root is searched further, in case it has a faster win."""
    return tree.spent < tree.sims and not (nodes[tree.root].proof == WIN and nodes[tree.root].distance == 1)


@inlined
def _take_edge(walk: Any, tree: Any, nodes: ndarray, edges: ndarray, rules: Any) -> int:
    """Follow the chosen edge. Unless the result is `DEEPER`, the walk stays at the edge where it ended."""
    node = nodes[walk.node]
    if node.edges == 0:
        walk.node, walk.choice = node.parent, node.edge
        return KNOWN
    if walk.choice == NONE:
        while node.parent != NONE:
            block, lane = _edge(edges, node.parent, node.edge)
            block.pending[lane] -= 1
            node = nodes[node.parent]
        return STUCK
    walk.first = walk.choice if walk.node == tree.root else walk.first
    block, lane = _edge(edges, walk.node, walk.choice)
    child = _sampled_child(nodes, block, lane) if rules.chance else block.child[lane]
    block.pending[lane] += 1
    if block.proof[lane] != UNPROVEN:
        return KNOWN
    if child == NONE:
        return NEW
    walk.node = child
    _fetch(nodes, edges, child)
    return DEEPER


@inlined
def _new_leaf(walk: Any, tree: Any, nodes: ndarray, spacing: int) -> int:
    while nodes[tree.cursor].epoch == tree.epoch:
        tree.cursor += spacing
    leaf = tree.cursor
    nodes[leaf].parent, nodes[leaf].edge = walk.node, walk.choice
    tree.cursor += spacing
    walk.leaves += 1
    return leaf


@inlined
def _sampled_child(nodes: ndarray, block: Any, lane: int) -> int:
    """Pick one of a chance move's √visits sampled results, in rotation, or NONE to ask for a new sample."""
    samples, child = 0, block.child[lane]
    while child != NONE:
        samples += 1
        child = nodes[child].sibling
    visits = block.visits[lane] + block.pending[lane]
    if samples * samples <= visits:
        return NONE
    child = block.child[lane]
    for _ in range(visits % samples):
        child = nodes[child].sibling
    return child


@inlined
def _choose_edges(
    trees: ndarray,
    nodes: ndarray,
    edges: ndarray,
    root_edges: ndarray,
    rules: Any,
    halving: ndarray,
    scores: ndarray,
    walks: ndarray,
    walking: int,
) -> None:
    """Set the `choice` of the first `walking` walks."""
    if rules.gumbel:
        for place in range(walking):
            walk = walks[place]
            walk.untried = _untried_value(nodes[walk.node], edges[walk.node], rules)
        for place in range(walking):
            walk = walks[place]
            _advantages(nodes[walk.node], edges[walk.node], walk.untried, rules, scores[place])
    for place in range(walking):
        walk, out = walks[place], scores[place]
        tree, node, extras = trees[walk.tree], nodes[walk.node], root_edges[walk.tree]
        if not rules.gumbel:
            _puct_scores(node, edges[walk.node], extras, walk.node == tree.root, rules, out)
        elif walk.node == tree.root:
            _halving_scores(node, extras, halving[min(node.edges, len(halving) - 1), tree.spent], out)
        else:
            _gumbel_scores(node, edges[walk.node], out)
    for place in range(walking):
        walk = walks[place]
        walk.choice = _best_edge(nodes[walk.node], edges[walk.node], scores[place])


@inlined
def _best_edge(node: Any, blocks: ndarray, scores: ndarray) -> int:
    """Return the edge with the best score among those that a simulation may take, or NONE."""
    best, best_score = NONE, LOWEST
    for at in range(_blocks(node)):
        block, proof = blocks[at], load(blocks[at].proof)
        is_open = (proof == UNPROVEN) & ((load(block.child) != NONE) | (load(block.pending) == 0))
        score = where(is_open | (proof == SETTLED) & (node.proof == UNPROVEN), load(scores[at]), LOWEST)
        top = highest(score)
        if top > best_score:
            best, best_score = at * LANES + first(score == top), top
    return best


@inlined
def _completed_values(block: Any, untried: float32) -> Any:
    """Return each edge's value with virtual loss: a pending simulation counts as a loss for the chooser."""
    value, visits, pending = load(block.value), load(block.visits), load(block.pending)
    return where(visits > 0, value - (value + 1) * (pending / (visits + pending)), untried)


@inlined
def _started_visits(block: Any) -> Any:
    return load(block.visits) + load(block.pending)


@inlined
def _total_started_visits(node: Any, blocks: ndarray) -> float32:
    started = broadcast(0)
    for at in range(_blocks(node)):
        started += _started_visits(blocks[at])
    return total(started)


@inlined
def _puct_scores(
    node: Any, blocks: ndarray, extras: ndarray, at_root: bool, rules: Any, out: ndarray
) -> None:
    exploration = rules.cpuct * math.sqrt(ONE + _total_started_visits(node, blocks))
    for at in range(_blocks(node)):
        prior = load(extras[at].bias) if at_root else load(blocks[at].prior)
        value = _completed_values(blocks[at], node.value - rules.first_play_urgency)
        store(out[at], value + exploration * prior / (1 + _started_visits(blocks[at])))


@inlined
def _untried_value(node: Any, blocks: ndarray, rules: Any) -> float32:
    """Return Gumbel search's value of an untried move: a mix of the node's own and those of tried moves."""
    visits, tried, tried_value = broadcast(0), broadcast(1e-20), broadcast(0)
    for at in range(_blocks(node)):
        block = blocks[at]
        counted = where(load(block.proof) != LOSS, load(block.visits), 0)
        prior = where(counted > 0, load(block.prior), 0)
        visits += counted
        tried += prior
        tried_value += prior * load(block.value)
    count, weight = total(visits), total(tried)
    return (node.raw_value / rules.discount * weight + count * total(tried_value)) / ((ONE + count) * weight)


@inlined
def _advantages(node: Any, blocks: ndarray, untried: float32, rules: Any, out: ndarray) -> None:
    """Compute what Gumbel search adds to each log-prior: the completed values, scaled with the best at 0."""
    high = negated_low = most = broadcast(-2)
    for at in range(_blocks(node)):
        value, exists = _completed_values(blocks[at], untried), load(blocks[at].prior) > 0
        store(out[at], value)
        most = larger(most, load(blocks[at].visits))
        high, negated_low = (
            larger(high, where(exists, value, -2)),
            larger(negated_low, where(exists, 0 - value, -2)),
        )
    best = highest(high)
    scale = (
        (GUMBEL_VISITS + highest(most))
        * rules.value_scale
        / max(best + highest(negated_low), rules.value_floor)
    )
    for at in range(_blocks(node)):
        store(out[at], (load(out[at]) - best) * scale)


@inlined
def _improve(node: Any, blocks: ndarray, advantages: ndarray) -> float32:
    """Turn advantages into the weights of Gumbel search's improved policy, and return their sum."""
    weights = broadcast(0)
    for at in range(_blocks(node)):
        weight = load(blocks[at].prior) * exp(larger(load(advantages[at]), -40))
        store(advantages[at], where(load(blocks[at].proof) != LOSS, weight, 0))
        weights += load(advantages[at])
    return total(weights)


@inlined
def _gumbel_scores(node: Any, blocks: ndarray, advantages: ndarray) -> None:
    """Score each move by how far its fraction of the visits lags behind the improved policy."""
    due = (ONE + _total_started_visits(node, blocks)) / _improve(node, blocks, advantages)
    for at in range(_blocks(node)):
        store(advantages[at], load(advantages[at]) * due - _started_visits(blocks[at]))


@inlined
def _halving_scores(root: Any, extras: ndarray, considered_visits: int, advantages: ndarray) -> None:
    """Score for sequential halving: the moves with `considered_visits` simulations come before all others."""
    for at in range(_blocks(root)):
        score = load(extras[at].bias) + load(advantages[at])
        store(advantages[at], where(load(extras[at].spent) == considered_visits, score, score - 1e4))


@njit(cache=True, **_WITH_GIL)  # This is too quick to be worth releasing the GIL.
def find_live(leaves: ndarray, terminated: ndarray, truncated: ndarray, seats: ndarray, out: ndarray) -> int:
    """Fill `out: [(leaf, seat), leaves]` with the leaves whose game is not over, and return their count."""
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
    walks: ndarray,
    leaves: ndarray,
    live: ndarray,
    seats: ndarray,
    team_of: ndarray,
    outcomes: ndarray,
    masks: ndarray,
    outputs: ndarray,
    by_team: Any,
) -> None:
    """Fill in new leaves and carry their values to the root.

    Each `live` leaf has a row in `seats`, `masks` and the evaluator's `outputs`. The other leaves are
    terminal, with their result in `outcomes: [nodes, teams]`.
    """
    rules, row = settings[0], 0
    for start in range(0, len(leaves), len(walks)):
        climbing, end = np.intp(0), min(start + len(walks), len(leaves))
        for place in range(start, end):
            _fetch(nodes, edges, leaves[min(place + len(walks), len(leaves) - 1)])
            leaf = np.uint32(leaves[place])
            node, tree = nodes[leaf], trees[leaf % np.uint32(len(trees))]
            _fetch(nodes, edges, node.parent)
            node.proof, node.distance, node.edges, node.side = UNPROVEN, 0, 0, 1
            if row < len(live) and live[row] == leaf:
                team = team_of[seats[row]]
                if node.parent == NONE:
                    tree.team = team
                node.side = 1 if team == tree.team else -1
                column = tree.team - team + outcomes.shape[1] * (tree.team < team)
                node.raw_value = node.value = float32(node.side) * outputs[row, masks.shape[1] + column]
                if by_team is not None:
                    node.side, node.value = team, outputs[row, masks.shape[1]]
                    node.raw_value = node.value
                    start_node(by_team, leaf, outputs[row], masks.shape[1], team)
                _list_moves(node, edges[leaf], masks[row], outputs[row])
                row += 1
            else:
                node.value = outcomes[leaf, tree.team]
                if by_team is not None:
                    start_node(by_team, leaf, outcomes[leaf], 0, 0)
                if rules.proofs:
                    node.proof = WIN if node.value >= 1 else LOSS if node.value <= -1 else SETTLED
        for place in range(start, end):
            leaf = np.uint32(leaves[place])
            node = nodes[leaf]
            _start_edges(node, edges[leaf], rules)
            if node.parent != NONE:
                block, lane = _edge(edges, node.parent, node.edge)
                node.sibling, block.child[lane] = block.child[lane], leaf
                walks[climbing].node = leaf
                climbing += 1
        for place in range(start, end):
            leaf = np.uint32(leaves[place])
            _normalise_priors(nodes[leaf], edges[leaf])
        _climb_together(nodes, edges, walks, climbing, rules, by_team)


@inlined
def _list_moves(node: Any, blocks: ndarray, mask: ndarray, logits: ndarray) -> None:
    """Give a node an edge for each legal move, with the move's logit in place of its prior."""
    count = 0
    for move in range(len(mask)):
        block, lane = blocks[np.uint32(count) // LANES], count & (LANES - 1)
        block.move[lane], block.prior[lane] = move, logits[move]
        count += mask[move]
    node.edges = count


@inlined
def _start_edges(node: Any, blocks: ndarray, rules: Any) -> None:
    """Mark a new node's edges as untried, and turn their logits into the weights of a softmax."""
    count, top = node.edges, broadcast(LOWEST)
    for at in range(_blocks(node)):
        top = larger(top, where(count - at * LANES > lane_numbers(), load(blocks[at].prior), LOWEST))
    best = highest(top)
    for at in range(_blocks(node)):
        block, exists = blocks[at], count - at * LANES > lane_numbers()
        logits = (load(block.prior) - best) / rules.prior_temperature
        store(block.prior, where(exists, exp(larger(logits, -20)), 0))
        store(block.value, 0)
        store(block.visits, 0)
        store(block.child, NONE)
        store(block.pending, 0)
        store(block.distance, 0)
        store(block.proof, where(exists, UNPROVEN, LOSS))


@inlined
def _normalise_priors(node: Any, blocks: ndarray) -> None:
    weights = broadcast(0)
    for at in range(_blocks(node)):
        weights += load(blocks[at].prior)
    all_weight = total(weights)
    for at in range(_blocks(node)):
        store(blocks[at].prior, load(blocks[at].prior) / all_weight)


@inlined
def _climb_together(
    nodes: ndarray, edges: ndarray, walks: ndarray, climbing: int, rules: Any, by_team: Any
) -> None:
    """Do what `_climb` does for the first `climbing` walks at once, from the edges above their nodes."""
    while climbing:
        for place in range(climbing):
            below = nodes[walks[place].node]
            _refresh_edge(nodes, edges, below.parent, below.edge, rules, by_team)
            _fetch(nodes, edges, nodes[np.uint32(below.parent)].parent)
            walks[place].node = below.parent
        kept = 0
        for place in range(climbing):
            index = walks[place].node
            _summarise(nodes, edges, index, rules)
            if by_team is not None:
                summarise_teams(nodes, edges, by_team, index, rules.discount)
            walks[kept].node = index
            kept += nodes[index].parent != NONE
        climbing = kept


@njit(**FLAGS)
def _climb(nodes: ndarray, edges: ndarray, node: int, choice: int, rules: Any, by_team: Any) -> None:
    """End a simulation: refresh each edge and node from this edge up to the root."""
    while node != NONE:
        _refresh_edge(nodes, edges, node, choice, rules, by_team)
        _summarise(nodes, edges, np.uint32(node), rules)
        if by_team is not None:
            summarise_teams(nodes, edges, by_team, np.uint32(node), rules.discount)
        node, choice = nodes[node].parent, nodes[node].edge


@inlined
def _refresh_edge(nodes: ndarray, edges: ndarray, node: int, choice: int, rules: Any, by_team: Any) -> None:
    block, lane = _edge(edges, node, choice)
    block.visits[lane] += 1
    block.pending[lane] -= 1
    values, samples, child = float32(0), 0, block.child[lane]
    while child != NONE:
        below = nodes[np.uint32(child)]
        # Values follow the side to move, not the depth: a seat may move twice running.
        flip = below.side * nodes[np.uint32(node)].side
        value = float32(flip) * below.value
        if by_team is not None:
            value = by_team[child, BACKED_UP, nodes[node].side]
        values += value
        samples += 1
        if below.proof != UNPROVEN:
            block.proof[lane] = SETTLED if below.proof == SETTLED else flip * below.proof
            if by_team is not None:
                block.proof[lane] = proof_of(value, below.distance, rules.discount)
            block.distance[lane] = below.distance + 1
        child = below.sibling
    if samples:
        block.value[lane] = values / float32(samples)


@inlined
def _summarise(nodes: ndarray, edges: ndarray, index: int, rules: Any) -> None:
    """Set a node's value. Unless it is proven, it is the mean over visits to moves not proven to lose."""
    node, values, visits, has_unproven, has_win = nodes[index], broadcast(0), broadcast(0), False, False
    for at in range(_blocks(node)):
        block = edges[index, at]
        proof = load(block.proof)
        counted = where(proof != LOSS, load(block.visits), 0)
        values += counted * load(block.value)
        visits += counted
        has_unproven |= first(proof == UNPROVEN) < LANES
        has_win |= first(proof == WIN) < LANES
    if has_unproven and not has_win:
        node.value = (node.raw_value + rules.discount * total(values)) / (ONE + total(visits))
        return
    best = -np.inf
    for choice in range(node.edges):
        block, lane = _edge(edges, index, choice)
        proof, distance = block.proof[lane], block.distance[lane]
        # The fastest win comes first, then other results by value, then the slowest loss.
        merit = block.value[lane] if proof == SETTLED else proof * (1e5 - distance)
        if merit > best and proof != UNPROVEN:
            best, node.proof, node.distance = merit, proof, distance
            node.value = rules.discount * block.value[lane]


@kernel
def read_roots(
    trees: ndarray,
    nodes: ndarray,
    edges: ndarray,
    root_edges: ndarray,
    settings: ndarray,
    which: ndarray,
    scores: ndarray,
    policies: ndarray,
    moves: ndarray,
    values: ndarray,
) -> None:
    """Write out each search's improved policy, its chosen move, and the value of its best move."""
    rules = settings[0]
    for row, index in enumerate(which):
        root, blocks = nodes[trees[index].root], edges[trees[index].root]
        chosen = _chosen_move(root, blocks, root_edges[index], rules, scores)
        if rules.gumbel:
            _improve(root, blocks, scores)
        best, best_merit, all_weight = (0, 0), (-ONE, -ONE), 0.0
        for choice in range(root.edges):
            at, lane = divmod(choice, LANES)
            block = blocks[at]
            if root.proof != UNPROVEN:
                scores[at, lane] = _attains(block, lane, root, rules)
            elif not rules.gumbel:
                scores[at, lane] = (block.visits[lane] + 1e-3 * block.prior[lane]) * (
                    block.proof[lane] != LOSS
                )
            all_weight += scores[at, lane]
            merit = scores[at, lane], block.prior[lane]
            if merit > best_merit:
                best, best_merit = (at, lane), merit
        for choice in range(root.edges):
            at, lane = divmod(choice, LANES)
            policies[row, blocks[at].move[lane]] = scores[at, lane] / all_weight
        block, lane = blocks[best[0]], best[1]
        moves[row] = chosen if root.proof == UNPROVEN else block.move[lane]
        values[row] = rules.discount * block.value[lane] if block.visits[lane] else root.value


@inlined
def _chosen_move(root: Any, blocks: ndarray, extras: ndarray, rules: Any, advantages: ndarray) -> int:
    """Return the most searched move that is not proven to lose. Gumbel search also fills in `advantages`."""
    if rules.gumbel:
        _advantages(root, blocks, _untried_value(root, blocks, rules), rules, advantages)
    chosen, chosen_score = blocks[0].move[0], -np.inf
    for choice in range(root.edges):
        at, lane = divmod(choice, LANES)
        block, extra = blocks[at], extras[at]
        if rules.gumbel:
            score = 1e4 * extra.spent[lane] + extra.bias[lane] + advantages[at, lane]
        else:
            score = block.visits[lane] + (
                block.value[lane] / 4 if block.visits[lane] else block.prior[lane] / 2
            )
        if score > chosen_score and block.proof[lane] != LOSS:
            chosen, chosen_score = block.move[lane], score
    return chosen


@inlined
def _attains(block: Any, lane: int, root: Any, rules: Any) -> bool:
    """Tell whether the move attains a proven root's result: the fastest win, or the slowest loss."""
    if block.proof[lane] != root.proof:
        return False
    if root.proof == SETTLED:
        return rules.discount * block.value[lane] >= root.value - 1e-6
    return block.distance[lane] == root.distance


@kernel
def follow_moves(trees: ndarray, nodes: ndarray, edges: ndarray, which: ndarray, moves: ndarray) -> None:
    """Make each move's child the root. The root becomes NONE if there is no child to search from."""
    for row, index in enumerate(which):
        root, child = trees[index].root, NONE
        for choice in range(nodes[root].edges if root != NONE else 0):
            block, lane = _edge(edges, root, choice)
            if block.move[lane] == moves[row]:
                child = block.child[lane]
        trees[index].root = child if child != NONE and nodes[child].edges > 0 else NONE
