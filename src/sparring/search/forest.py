"""Root parallelisation (Chaslot et al., 2008): each core grows its own tree, and their visits are added up.

It suits a search that draws random rollouts or deals. With a network alone, all the trees would be the same.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from sparring.games.seeds import derive
from sparring.search.cores import side_by_side
from sparring.search.layout import UNPROVEN
from sparring.search.results import RootMoves, SearchResult


class Searcher(Protocol):
    """`BatchedMCTS` documents these."""

    size: int
    reuses: bool

    def search(
        self,
        trees: np.ndarray,
        states: Any,
        slots: np.ndarray,
        seeds: np.ndarray,
        *,
        deadline: float = math.inf,
    ) -> SearchResult: ...

    def root_moves(self, tree: int) -> RootMoves: ...

    @property
    def simulations(self) -> int: ...


class Forest:
    """Searches one position at a time."""

    size, reuses = 1, False

    def __init__(self, searchers: Sequence[Searcher]) -> None:
        self._searchers = searchers

    @property
    def simulations(self) -> int:
        return sum(searcher.simulations for searcher in self._searchers)

    def search(
        self,
        trees: np.ndarray,
        states: Any,
        slots: np.ndarray,
        seeds: np.ndarray,
        *,
        deadline: float = math.inf,
    ) -> SearchResult:
        def grow(core: int) -> SearchResult:
            return self._searchers[core].search(trees, states, slots, derive(seeds, core), deadline=deadline)

        found = side_by_side(len(self._searchers), grow)
        if proven := [result for result in found if result.proofs[0] != UNPROVEN]:
            return proven[0]
        policies = np.array([result.policies[0] for result in found])
        # A tree gives no weight to a move that it has proved to lose.
        weights = policies.sum(axis=0) * (policies > 0).all(axis=0)
        best = int((weights if weights.any() else policies[0]).argmax())
        believer = found[policies[:, best].argmax()]
        policy = (weights / weights.sum() if weights.any() else policies[0])[None]
        parts = believer.values, believer.proofs, believer.distances, believer.rivals
        return SearchResult(np.array([best]), policy, *parts)

    def root_moves(self, tree: int) -> RootMoves:
        each = [searcher.root_moves(tree) for searcher in self._searchers]
        visits, values, proofs = (
            np.array([getattr(part, name) for part in each]) for name in ("visits", "values", "proofs")
        )
        with np.errstate(invalid="ignore"):
            means = np.nansum(visits * values, axis=0) / visits.sum(axis=0)
        surest = (visits + (proofs != UNPROVEN) * visits.sum()).argmax(axis=0)
        moves = np.arange(len(surest))
        proof = proofs[surest, moves]
        lines = {move: each[surest[move]].lines[move] for move in np.flatnonzero(visits.any(axis=0)).tolist()}
        value = np.where(proof == UNPROVEN, means, values[surest, moves])
        return RootMoves(visits.sum(axis=0), value, each[0].priors, proof, lines)
