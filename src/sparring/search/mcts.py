"""Many search trees, grown side by side so that their leaves are evaluated in one batch."""

import math
from collections.abc import Callable

import numpy as np

from sparring.errors import InputError
from sparring.games.interface import Batch, Game, features
from sparring.search import kernels
from sparring.search.cache import NetworkEvaluator
from sparring.search.layout import EDGES, NODE, NONE, ROOT_EDGES, RULES, TREE, WALK, records
from sparring.search.lines import root_moves
from sparring.search.many_sides import read_rivals
from sparring.search.margins import final_values, has_margin
from sparring.search.pace import MOST_LEAVES, Pace
from sparring.search.results import RootMoves, SearchResult
from sparring.search.returns import NetworkReturns, ReturnEstimator, ReturnValues
from sparring.search.rollouts import Rollouts
from sparring.search.settings import SearchSettings
from sparring.search.simd import LANES

# An evaluator maps (pool, slots, seats) to float32 `[slots, moves + teams]`: the logits, then a value for
# each team. Values start with the team to move, and go on in team order.
Evaluator = Callable[[Batch, np.ndarray, np.ndarray], np.ndarray]

ALL_TREES_BYTES = 256 << 20
MAX_TREE_BYTES = 1 << 30
CLASS_STATE_BYTES = 2048
GOOD_BATCH = 32
# This many simulations advance together, which keeps their records in the L1 cache.
WAVE = 32
# In each of AlphaZero's games, Dirichlet alpha times the usual number of legal moves is about this.
TOTAL_ALPHA = 10


def why_unsearchable(game: Game, deals_again: bool = False) -> str | None:
    """With `deals_again`, a search that can cope with secrets is meant."""
    spec = game.spec
    if not spec.plain_moves:
        return "its seats do not take turns at single moves"
    if not spec.copyable:
        return "its states cannot be copied"
    if spec.perfect_information or (deals_again and game.can_redeal):
        return None
    return "it has hidden information" + ", and no `redeal` to deal that again" * deals_again


class BatchedMCTS:
    """Holds up to `trees` trees, within `ALL_TREES_BYTES`. Each move discounts a value by `discount`."""

    def __init__(
        self, game: Game, trees: int, settings: SearchSettings, evaluator: Evaluator, discount: float = 1.0
    ) -> None:
        spec, self.settings, self.evaluator = game.spec, settings, evaluator
        estimator = _return_estimator(game, settings, evaluator)
        self.reuses = settings.reuse and spec.deterministic and spec.teams == 2 and not estimator
        state_bytes = game.batch(0).states.itemsize if game.compiled else CLASS_STATE_BYTES
        blocks = math.ceil(spec.mask_width / LANES)
        node_bytes = NODE.itemsize + blocks * EDGES.itemsize + state_bytes
        self._sims = sims = min(settings.sims, MAX_TREE_BYTES // node_bytes)
        if sims < settings.sims and not settings.seconds:
            raise InputError(f"the limit for {game.label} is {sims} simulations, not {settings.sims}")
        # A search by time has one tree, and only the nodes that it reaches take memory.
        self.reuses &= bool(settings.seconds) or trees * (2 * sims + 1) * node_bytes <= ALL_TREES_BYTES
        capacity = (2 if self.reuses else 1) * sims + 1
        self.size = max(1, min(trees, ALL_TREES_BYTES // (capacity * node_bytes)))
        self.simulations = 0

        self.pool = game.batch(self.size * capacity + 1)  # Numba types a batch of one slot differently.
        self._returns = ReturnValues(self.pool, estimator, self.size, discount) if estimator else None
        self._discount = 1.0 if estimator else discount
        self._margin_weight = 0 if estimator or not has_margin(spec) else settings.margin_weight
        self._outcomes = self._returns.ended if self._returns else self.pool.outcome
        self.trees = np.zeros(self.size, TREE)
        self.trees["root"] = NONE
        self.nodes = records((self.pool.size,), NODE)
        self.edges = records((self.pool.size, blocks), EDGES)
        self._root_edges = records((self.size, blocks), ROOT_EDGES)
        self._by_team = np.zeros((self.pool.size, 2, spec.teams), np.float32) if spec.teams > 2 else None

        leaves = max(1, min(math.ceil(GOOD_BATCH / self.size), sims // 32))
        self._leaves = leaves = settings.leaves or (MOST_LEAVES if settings.seconds else leaves)
        rules = settings.model_dump() | {
            "sims": sims,
            "leaves": leaves,
            "prior_temperature": settings.prior_temperature if sims else 1,
            "capacity": capacity,
            "discount": self._discount,
            "gumbel": settings.method == "gumbel",
            "proofs": settings.proofs and spec.deterministic,
            "chance": not spec.deterministic,
        }
        self._rules = np.array([tuple(rules[name] for name in RULES.names or ())], RULES)
        considered = range(1 + min(settings.considered, spec.mask_width)) if rules["gumbel"] else ()
        self._halving = np.array([halving_schedule(count, sims) for count in considered], np.int32, ndmin=2)
        self._scratch = records((WAVE, blocks, LANES), np.dtype(np.float32))
        self._walks = np.zeros(WAVE, WALK)
        self._queue = np.zeros(capacity, np.int64)
        self._selected = np.zeros((3, self.size * leaves), np.int64)
        self._live = np.zeros((2, self.size * leaves), np.int64)

    def search(
        self,
        trees: np.ndarray,
        states: Batch,
        slots: np.ndarray,
        seeds: np.ndarray,
        noise: np.random.Generator | None = None,
        caps: np.ndarray | None = None,
        *,
        deadline: float = math.inf,
    ) -> SearchResult:
        """Search those slots of `states`, one in each of `trees`. `seeds` seed the copies' chance events.

        A search whose entry in `caps` is below the settings' simulations stops there, and gets no noise.
        All stop by the `deadline`, which is a `time.perf_counter()`.
        """
        sims = self._sims
        self.trees["sims"][trees] = sims if caps is None else caps.clip(max=sims)
        self._plant(trees, states, slots, seeds)
        arrays = self.trees, self.nodes, self.edges, self._root_edges, self._rules
        is_full = self.trees["sims"][trees] == sims
        kernels.bias_roots(*arrays, trees, self._noise(trees, noise) * is_full[:, None])
        (self._grow_by_time if self.settings.seconds else self._grow)(trees, Pace(deadline))
        self.simulations += int(self.trees["spent"][trees].sum())

        policies = np.zeros((len(trees), self.pool.spec.mask_width), np.float32)
        moves, values = np.zeros(len(trees), np.int64), np.zeros(len(trees), np.float32)
        kernels.read_roots(*arrays, trees, self._scratch[0], policies, moves, values)
        roots, rivals = self.trees["root"][trees], np.zeros((len(trees), 0), np.float32)
        if self._by_team is not None:
            rivals = np.zeros((len(trees), self.pool.spec.teams - 1), np.float32)
            read_rivals(
                self.nodes, self.edges, self._by_team, roots, policies.argmax(1), self._discount, rivals
            )
        if self._returns:
            moves, values = self._returns.choose(trees, moves), self._returns.as_returns(trees, values)
        proofs, distances = self.nodes["proof"][roots], self.nodes["distance"][roots]
        return SearchResult(moves, policies, values, proofs, distances, rivals)

    def root_moves(self, tree: int) -> RootMoves:
        """Describe the moves at the root of that tree's last search."""
        spec, root = self.pool.spec, self.trees["root"][tree]
        found = root_moves(
            self.nodes, self.edges, root, spec.mask_width, self._discount, not spec.deterministic
        )
        return found._replace(values=self._returns.as_returns(tree, found.values)) if self._returns else found

    def follow(self, trees: np.ndarray, moves: np.ndarray) -> None:
        """Step the roots along moves that were played, so that the next search starts from that subtree."""
        kernels.follow_moves(self.trees, self.nodes, self.edges, trees, moves)

    def root_steps(self, trees: np.ndarray) -> np.ndarray:
        """Return how many steps into its game each root is."""
        return self.pool.steps[self.trees["root"][trees]]

    def _grow(self, trees: np.ndarray, pace: Pace) -> None:
        while self._add_leaves(trees) and pace.has_time(1, 0):
            pass

    def _grow_by_time(self, trees: np.ndarray, pace: Pace) -> None:
        """Simulations that end at known results add no leaf, so each batch has a limit on those too."""
        (tree,), counts, spent = trees, self.trees["spent"], 0
        while spent < self._sims:
            self._rules["leaves"] = batch = min(pace.next_batch(spent), self._leaves)
            self.trees["sims"][tree] = min(spent + batch, self._sims)
            self._add_leaves(trees)
            done, spent = counts.item(tree) - spent, counts.item(tree)
            if not (done and pace.has_time(done)):
                break

    def _add_leaves(self, trees: np.ndarray) -> int:
        arrays = self.trees, self.nodes, self.edges, self._root_edges, self._rules, self._halving
        scratch = self._scratch, self._walks, self._selected
        if count := kernels.select_leaves(*arrays, trees, *scratch, self._by_team):
            leaves, parents, moves = (part[:count] for part in self._selected)
            self.pool.branch(leaves, parents, moves)
            if self._returns:
                self._returns.branched(leaves, parents, moves)
            self._evaluate(leaves)
        return count

    def _plant(self, trees: np.ndarray, states: Batch, slots: np.ndarray, seeds: np.ndarray) -> None:
        fresh = ~self._holds(trees, states, slots)
        self.trees["root"][trees[fresh]] = NONE
        kernels.plant_roots(self.trees, self.nodes, self.edges, self._rules, trees, self._queue)
        roots = self.trees["root"][trees].astype(np.int64)
        self.pool.copy(roots, states, slots, seeds)
        if self._returns:
            self._returns.planted(roots)
        if fresh.any():
            self._evaluate(roots[fresh])

    def _holds(self, trees: np.ndarray, states: Batch, slots: np.ndarray) -> np.ndarray:
        """Tell which trees are already rooted at their slot's position."""
        roots = self.trees["root"][trees]
        holds = (roots != NONE) & (self.pool.steps[roots] == states.steps[slots]) & self.reuses
        holds &= self.pool.seat[roots] == states.seat[slots]
        if holds.any():
            seats = states.seat[slots[holds]]
            ours, theirs = self.pool.observe(roots[holds], seats), states.observe(slots[holds], seats)
            holds[holds] = (features(ours) == features(theirs)).all(axis=1)
        return holds

    def _evaluate(self, leaves: np.ndarray) -> None:
        pool = self.pool
        count = kernels.find_live(leaves, pool.terminated, pool.truncated, pool.seat, self._live)
        live, seats = self._live[0, :count], self._live[1, :count]
        if self._margin_weight and count < len(leaves):
            over = leaves[pool.over(leaves)]
            self._outcomes[over] = final_values(pool, over, self._margin_weight)
        masks = pool.legal(live, seats)
        outputs = (self._returns or self.evaluator)(pool, live, seats) if count else _NO_ROWS
        arrays = self.trees, self.nodes, self.edges, self._rules, self._walks
        results = self._outcomes, masks, outputs, self._by_team
        kernels.back_up(*arrays, leaves, live, seats, pool.spec.team_of, *results)

    def _noise(self, trees: np.ndarray, generator: np.random.Generator | None) -> np.ndarray:
        shape = (len(trees), self.pool.spec.mask_width)
        if generator is None:
            return np.zeros(shape)
        if self.settings.method == "gumbel":
            return generator.gumbel(size=shape)
        legal = self.nodes["edges"][self.trees["root"][trees]]
        # The kernel normalises these gamma draws over the legal moves, which makes them a Dirichlet draw.
        return generator.gamma(self.settings.dirichlet_alpha or TOTAL_ALPHA / legal[:, None], size=shape)


_NO_ROWS = np.zeros((0, 1), np.float32)


def _return_estimator(game: Game, settings: SearchSettings, evaluator: Evaluator) -> ReturnEstimator | None:
    """A network's values are of outcomes, unless it has learned a scored game of one team."""
    if isinstance(evaluator, Rollouts):
        return evaluator if game.spec.scored else None
    if isinstance(evaluator, NetworkEvaluator) and settings.return_scale:
        return NetworkReturns(evaluator, settings.return_scale)
    return None


def halving_schedule(moves: int, sims: int) -> list[int]:
    """Return the schedule of sequential halving, for `moves` moves.

    Each simulation goes to a move that has had as many visits as the schedule's entry says.
    """
    if moves <= 1:
        return list(range(sims))
    rounds = math.ceil(math.log2(moves))
    schedule: list[int] = []
    visited = 0
    while len(schedule) < sims:
        each = max(1, sims // (rounds * moves))
        schedule += [visits for visits in range(visited, visited + each) for _ in range(moves)]
        visited += each
        moves = max(2, moves // 2)
    return schedule[:sims]
