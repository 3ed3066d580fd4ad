"""Information-set search (Cowling et al., 2012), for games that hide something from the mover.

Each simulation plays in a new deal of what the mover cannot see. A node stands for what one seat has seen
since the root, so every seat's choices rest on its own knowledge alone.
"""

import math

import numpy as np

from sparring.errors import InputError
from sparring.games.dealing import Dealer
from sparring.games.interface import Game, features
from sparring.games.keys import row_keys
from sparring.games.seeds import derive
from sparring.search import set_kernels as kernels
from sparring.search.layout import NONE
from sparring.search.mcts import ALL_TREES_BYTES, MAX_TREE_BYTES, Evaluator
from sparring.search.pace import BATCH_SHARE, Pace
from sparring.search.results import RootMoves, SearchResult
from sparring.search.rollouts import Rollouts
from sparring.search.settings import SearchSettings

# More simulations at once would push their observations out of the cache.
MOST_AT_ONCE = 512
# Random deals and rollouts are so noisy that a few results say little about where to look next.
ROLLOUT_BATCH_SHARE = 1 / 4


class InformationSetSearch:
    """It is called as `BatchedMCTS` is, with a `Dealer` in place of the states."""

    reuses = False

    def __init__(self, game: Game, trees: int, settings: SearchSettings, evaluator: Evaluator) -> None:
        spec, self._is_timed, self.simulations = game.spec, bool(settings.seconds), 0
        node_bytes = kernels.SET.itemsize + spec.mask_width * kernels.SET_EDGE.itemsize
        self._sims = min(settings.sims, MAX_TREE_BYTES // node_bytes)
        if self._sims < settings.sims and not self._is_timed:
            raise InputError(f"the limit for {game.label} is {self._sims} simulations, not {settings.sims}")
        self._has_priors = not isinstance(evaluator, Rollouts)
        batch_share = BATCH_SHARE if self._has_priors else ROLLOUT_BATCH_SHARE
        share = MOST_AT_ONCE if self._is_timed else int(self._sims * batch_share)
        self._wave = settings.leaves or max(1, min(share, MOST_AT_ONCE))
        fitting = ALL_TREES_BYTES // ((1 + self._sims) * node_bytes)
        self.size = max(1, min(trees, MOST_AT_ONCE // self._wave, fitting))
        self._plays_in_place = isinstance(evaluator, Rollouts) and evaluator.cores == 1 and not spec.scored
        self._evaluate = evaluator.to_come if isinstance(evaluator, Rollouts) and spec.scored else evaluator

        capacity = self.size * (1 + self._sims)
        self._pool = game.batch(self.size * self._wave + 1)  # Numba types a batch of one slot differently.
        self._totals = np.zeros(1, kernels.TOTALS)
        for name in ("cpuct", "first_play_urgency", "prior_temperature"):
            self._totals[name] = getattr(settings, name)
        self._nodes = np.zeros(capacity, kernels.SET)
        self._edges = np.zeros(capacity * spec.mask_width, kernels.SET_EDGE)
        self._tree = self._totals, self._nodes, self._edges
        self._table = np.zeros(2 << capacity.bit_length(), kernels.ENTRY)
        self._bounds = np.zeros((self.size, spec.teams, 2))
        self._simulations = np.zeros(self._pool.size, kernels.SIMULATION)
        self._known = np.zeros((self._pool.size, len(spec.seats)), np.uint64)

    def search(
        self,
        trees: np.ndarray,
        states: Dealer,
        slots: np.ndarray,
        seeds: np.ndarray,
        *,
        deadline: float = math.inf,
    ) -> SearchResult:
        """`trees` must count from 0."""
        pace, pool, spent = Pace(deadline), self._pool, 0
        seats, masks = states.turns(slots)
        kernels.plant(*self._tree, masks, pool.spec.team_of[seats])
        self._bounds[:] = np.inf, -np.inf
        if self._has_priors:
            states.deal(pool, trees, slots, derive(seeds, self._sims))
            if len(live := trees[~pool.over(trees) & (pool.seat[trees] == seats)]):
                kernels.set_priors(*self._tree, live, self._evaluate(pool, live, seats[live]))
        while spent < self._sims:
            wave = min(
                pace.next_batch(spent) if self._is_timed else self._wave, self._wave, self._sims - spent
            )
            dice = derive(seeds[:, None], np.arange(spent, spent + wave)).ravel()
            states.deal(pool, np.arange(len(dice)), slots.repeat(wave), dice)
            self._simulate(trees.repeat(wave), seats.repeat(wave))
            spent += wave
            if not pace.has_time(wave, int(self._is_timed)):
                break
        self.simulations += spent * len(trees)
        return self._result(len(trees))

    def root_moves(self, tree: int) -> RootMoves:
        """A line ends after its first move, since the rest depends on the deal."""
        root, width = self._nodes[tree], self._pool.spec.mask_width
        own = self._edges[root["first"] :][: root["edges"]]
        visits, values, priors = np.zeros(width, np.int64), np.full(width, np.nan), np.zeros(width)
        visits[own["move"]], priors[own["move"]] = own["visits"], own["prior"]
        tried = own[own["visits"] > 0]
        values[tried["move"]] = tried["total"] / tried["visits"]
        lines = {move: [move] for move in tried["move"].tolist()}
        return RootMoves(visits, values, priors, np.zeros(width, np.int64), lines)

    def _simulate(self, trees: np.ndarray, root_seats: np.ndarray) -> None:
        pool, spec, every = self._pool, self._pool.spec, np.arange(len(trees))
        kernels.begin(self._simulations, self._known, trees)
        values, keys = np.zeros((len(trees), spec.teams)), np.zeros(0, np.uint64)
        # A sampled game that only comes near to what the seat sees may have another seat to move.
        rows = every[~pool.over(every) & (pool.seat[every] == root_seats)]
        arrays = *self._tree, self._table, self._bounds, self._simulations, self._known, spec.team_of
        is_root = True
        while len(rows):
            seats, moves = pool.seat[rows].astype(np.int64), np.empty(len(rows), np.int64)
            if not is_root:
                keys = row_keys(features(pool.observe(rows, seats)))
            kernels.descend(*arrays, rows, seats, keys, pool.legal(rows, seats), moves)
            is_root, going = False, moves != NONE
            if len(rows := rows[going]):
                pool.branch(rows, rows, moves[going])
                if spec.scored:
                    values[rows] += spec.by_team(spec.earned(pool.rewards[rows]))
                rows = rows[~pool.over(rows)]
        over = pool.over(every)
        if not spec.scored:
            values[over] = pool.outcome[every[over]]
        if len(leaves := every[~over]) and self._plays_in_place:
            pool.play_out(leaves)  # These deals are not needed again, so they are played on in place.
            values[leaves] = pool.outcome[leaves]
        elif len(leaves):
            seats = pool.seat[leaves].astype(np.int64)
            outputs = self._evaluate(pool, leaves, seats)
            values[leaves[:, None], spec.teams_from(seats)] += outputs[:, spec.mask_width :][:, : spec.teams]
            if self._has_priors:
                kernels.set_priors(*self._tree, self._simulations["leaf"][leaves].astype(np.int64), outputs)
        kernels.back_up(self._nodes, self._edges, self._bounds, self._simulations, values)

    def _result(self, count: int) -> SearchResult:
        found = [self.root_moves(tree) for tree in range(count)]
        visits, values, priors = (np.array([root[part] for root in found]) for part in range(3))
        weights = visits + priors / 1000 + (priors > 0) * 1e-6
        moves = np.lexsort((priors, np.nan_to_num(values, nan=-np.inf), visits))[:, -1]
        best = np.nan_to_num(values[np.arange(count), moves]).astype(np.float32)
        policies, none = weights / weights.sum(axis=1, keepdims=True), np.zeros(count, np.int64)
        return SearchResult(moves, policies.astype(np.float32), best, none, none, np.zeros((count, 0)))
