"""A small OpenSpiel game stepped from its tree. A seed gives the same game as OpenSpiel itself would."""

from functools import cached_property
from typing import Any

import numpy as np

from sparring.games import kit
from sparring.games.adapters.spiel import CHANCE, OBSERVATION, TERMINAL, SpielBatch, SpielGame
from sparring.games.adapters.spiel_tree import NONE, GameTree
from sparring.games.adapters.teams import outcomes
from sparring.games.interface import status_dtype
from sparring.games.jit import njit
from sparring.games.seeds import derive, uniform
from sparring.games.spec import Spec

# A state is 64-bit words. Those after the seed depend only on the node, so a step copies them from a table.
_RNG, _SEED, _NODE = 0, 1, -1
_scramble = njit(kit.scramble)


class TabledGame(SpielGame):
    tree: GameTree

    def __init__(self, live: SpielGame, tree: GameTree, views: np.ndarray, view_of: np.ndarray) -> None:
        vars(self).update(vars(live))
        self.tree, self.views, self.view_of = tree, views, view_of
        self.state_dtype = _state_dtype(self.spec)
        self.records = _words(self._records(tree))
        self.ranks = np.where(tree.masks, tree.masks.cumsum(axis=1) - 1, NONE)
        """`[information sets, moves]`: each legal move's index among the legal moves."""
        self.choices = tree.masks.sum(axis=1)

    @property
    def compiled(self) -> bool:
        return True

    @property
    def can_redeal(self) -> bool:
        return True

    @cached_property
    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes in order of their information sets, and where each one's share of the chance ends.

        The shares of set `n` run from `n` to `n + 1`.
        """
        tree, reach = self.tree, self.tree.chance.astype(np.float64)
        for depth in range(1, tree.depth.max() + 1):
            level = tree.depth == depth
            reach[level] *= reach[tree.parent[level]]
        sets = tree.information.max(axis=1)
        nodes = np.flatnonzero(sets != NONE)
        nodes = nodes[sets[nodes].argsort(kind="stable")]
        shares = reach[nodes] / np.bincount(sets[nodes], reach[nodes])[sets[nodes]]
        return nodes, shares.cumsum()

    def batch(self, size: int) -> "TabledBatch":
        return TabledBatch(self, size)

    def _records(self, tree: GameTree) -> np.ndarray:
        """Return the state record of a game that has just reached each node."""
        records = np.zeros(len(tree.parent), self.state_dtype)
        before = tree.parent.copy()  # The node at which a seat last acted.
        while (by_chance := (before != NONE) & (tree.player[before] == CHANCE)).any():
            before[by_chance] = tree.parent[before[by_chance]]
        over = tree.children == 0
        _words(records)[:, _NODE] = np.arange(len(records))
        records["steps"] = tree.steps
        records["rewards"][:, :, 0] = tree.returns - np.where(
            before[:, None] == NONE, 0, tree.returns[before]
        )
        records["outcome"][over] = outcomes(tree.returns[over], self.spec.team_of)
        records["seat"] = np.maximum(tree.player, 0)
        records["terminated"] = tree.player == TERMINAL
        records["truncated"] = over & (tree.player != TERMINAL)
        records["active"] = tree.information != NONE
        return records


class TabledBatch(SpielBatch):
    game: TabledGame

    def __init__(self, game: TabledGame, size: int) -> None:
        super().__init__(game, np.zeros(size, game.state_dtype))
        tree = game.tree
        self._words = _words(self.states)
        self._nodes = self._words[:, _NODE].view(np.int64)
        self._tables = (game.records, tree.player, tree.first_child, tree.children, tree.chance)

    def state(self, slot: int) -> Any:
        return self.game.replay(self.game.tree, self._nodes.item(slot))

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._start(slots, np.zeros(len(slots), np.int64), seeds)

    def place(self, slots: np.ndarray, tree: GameTree, nodes: np.ndarray) -> None:
        self._start(slots, nodes, slots)

    def _start(self, slots: np.ndarray, nodes: np.ndarray, seeds: np.ndarray) -> None:
        seeds = np.ascontiguousarray(seeds, np.uint64)
        _start_games(self._words, _indices(slots), _indices(nodes), seeds, *self._tables)

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        game, actions = self.game, np.require(actions, np.float32, ["C", "W"])
        rules = game.tree.information, game.ranks, game.choices
        row = _step_games(self._words, _indices(slots), actions, *rules, *self._tables)
        if row != NONE:
            raise self.fault(slots[row], f"the moves {actions[row, :, 0].tolist()} are not legal")

    def redeal(self, slots: np.ndarray, seats: np.ndarray) -> None:
        (nodes, ends), sets = self.game.members, self.game.tree.information[self._nodes[slots], seats]
        # The margin keeps rounding errors from reaching into the next set.
        within = uniform(derive(self._words[slots, _RNG], 0)).clip(1e-7, 1 - 1e-7)
        self._words[slots, _SEED + 1 :] = self.game.records[
            nodes[ends.searchsorted(sets + within)], _SEED + 1 :
        ]

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        return {OBSERVATION: self.game.views.take(self.game.view_of[self._nodes[slots], seats], axis=0)}

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        tree = self.game.tree
        sets = tree.information[self._nodes[slots], seats]
        if len(sets) and sets.min() == NONE:
            raise self._no_legal_action(slots[sets.argmin()], seats[sets.argmin()])
        return tree.masks.take(sets, axis=0)


def _state_dtype(spec: Spec) -> np.dtype:
    """Add an unnamed word for the node. A critic reads named fields, and a node's number would be noise."""
    status = status_dtype(spec)
    names = list(status.names or ())
    return np.dtype(
        {"names": names, "formats": [status[name] for name in names], "itemsize": status.itemsize + 8},
        align=True,
    )


def _words(records: np.ndarray) -> np.ndarray:
    return records.view(np.uint64).reshape(len(records), records.itemsize // 8)


def _indices(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.int64)


@njit(cache=True, nogil=True, inline="always")
def _arrive(
    words: np.ndarray,
    slot: int,
    node: int,
    records: np.ndarray,
    player: np.ndarray,
    first_child: np.ndarray,
    children: np.ndarray,
    chance: np.ndarray,
) -> None:
    while player[node] == CHANCE:
        words[slot, _RNG] += np.uint64(0x9E3779B97F4A7C15)
        left = float(_scramble(words[slot, _RNG]) >> np.uint64(11)) * 2.0**-53
        node, last = first_child[node], first_child[node] + children[node] - 1
        while node < last and left >= chance[node]:
            left -= chance[node]
            node += 1
    for word in range(_SEED + 1, words.shape[1]):
        words[slot, word] = records[node, word]


@njit(cache=True, nogil=True, boundscheck=True)
def _start_games(
    words: np.ndarray,
    slots: np.ndarray,
    nodes: np.ndarray,
    seeds: np.ndarray,
    records: np.ndarray,
    player: np.ndarray,
    first_child: np.ndarray,
    children: np.ndarray,
    chance: np.ndarray,
) -> None:
    for row, slot in enumerate(slots):
        words[slot, _RNG] = words[slot, _SEED] = seeds[row]
        _arrive(words, slot, nodes[row], records, player, first_child, children, chance)


@njit(cache=True, nogil=True, boundscheck=True)
def _step_games(
    words: np.ndarray,
    slots: np.ndarray,
    actions: np.ndarray,
    information: np.ndarray,
    ranks: np.ndarray,
    choices: np.ndarray,
    records: np.ndarray,
    player: np.ndarray,
    first_child: np.ndarray,
    children: np.ndarray,
    chance: np.ndarray,
) -> int:
    """Step the games, and return the first row with an illegal move, or `NONE`."""
    for row, slot in enumerate(slots):
        node, child = np.int64(words[slot, _NODE]), 0
        if not children[node]:
            return row
        for seat in range(information.shape[1]):
            known = information[node, seat]
            if known != NONE:
                move = int(actions[row, seat, 0])
                if not 0 <= move < ranks.shape[1] or ranks[known, move] == NONE:
                    return row
                child = child * choices[known] + ranks[known, move]
        _arrive(words, slot, first_child[node] + child, records, player, first_child, children, chance)
    return NONE
