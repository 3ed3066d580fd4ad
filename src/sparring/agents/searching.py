"""Agents that search: with rollouts, or with a network."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np

from sparring.agents.interface import Agent, Decision, PredictMemory, Turn
from sparring.agents.scoresheet import safely_within
from sparring.errors import InputError, SparringWarning
from sparring.games.interface import Batch, Game
from sparring.games.own_spaces import Shown
from sparring.processes.machine import available_cores
from sparring.search.cache import NetworkEvaluator, Predictor
from sparring.search.cores import Spread
from sparring.search.forest import Forest, Searcher
from sparring.search.information_sets import InformationSetSearch
from sparring.search.mcts import BatchedMCTS, Evaluator, why_unsearchable
from sparring.search.results import RootMoves, SearchResult
from sparring.search.rollouts import PolicyRound, Rollouts
from sparring.search.settings import SearchSettings, changed_search

# The cache has room for this many searches in every slot.
CACHED_SEARCHES = 16
# Reading the result and freeing the tree take about this long.
CLOSING_SECONDS = 0.0005
_ONLY = np.zeros(1, np.int64)


class SearchAgent(Agent):
    """An agent that runs tree search. Its memory holds a tree for each slot, if that many fit.

    `make_evaluator` takes the game, the number of positions to cache, and the cores that it may use.
    `network_alone` is the agent that answers when there is an observation, but no position to search.
    """

    trusted = searches = True
    explores = False
    """Whether noise is added to the priors at the root, as it is in self-play."""

    def __init__(
        self,
        name: str,
        game: Game,
        settings: SearchSettings,
        make_evaluator: Callable[[Game, int, int], Evaluator],
        discount: float = 1.0,
        weights_hash: str = "",
    ) -> None:
        if reason := why_unsearchable(game, deals_again=True):
            raise InputError(f"{name} cannot search {game.label}: {reason}. It can search connect4, for one")
        self.name, self.game, self.settings, self.discount = name, game, settings, discount
        self._make_evaluator, self._weights_hash = make_evaluator, weights_hash
        self.repeats_itself = False
        """Whether a search with a given number of simulations always finds the same in a position."""
        self.network_alone: Agent | None = None
        self._clock, self._most_cores = math.inf, available_cores()
        self._spare: dict[object, Any] = {}

    @property
    def fingerprint(self) -> str:
        # Stored tournaments resume by fingerprints that have no such keys, so they are left out unless set.
        later = "dirichlet_alpha", "margin_weight", "seconds", "cores", "return_scale"
        unset = {name for name in later if not getattr(self.settings, name)}
        return f"{self._weights_hash}{self.settings.model_dump_json(exclude=unset)}"

    def with_sims(self, sims: int) -> Self:
        changed = copy.copy(self)
        changed.settings = changed_search(self.settings.model_dump(), {"sims": sims}, self.name)
        return changed

    def within(self, seconds: float | None, cores: int | None = None) -> Self:
        changed = copy.copy(self)
        changed._clock = safely_within(seconds) if seconds else math.inf
        changed._most_cores = cores or self._most_cores
        return changed

    def on(self, game: Game) -> Self:
        changed = copy.copy(self)
        changed.game = game
        return changed

    def warmed_up(self) -> Self:
        """Load the compiled code of a search by time now, so that its first move is not late."""
        if self.settings.seconds:
            batch, brief = self.game.batch(1), copy.copy(self)
            batch.reset(_ONLY, _ONLY.astype(np.uint64))
            brief.settings = self.settings.model_copy(
                update={"sims": min(64, self.settings.sims), "seconds": 1e3}
            )
            brief.act(Turn.of(batch, _ONLY), brief.remember(1))
            self._spare = {(self.settings, self.game, self._most_cores): self.remember(1)}
        return self

    def remember(self, slots: int) -> Any:
        """A search by time has the machine to itself, so it takes one game after another."""
        is_timed, cores = (
            self.settings.seconds,
            min(self.settings.cores or self._most_cores, available_cores()),
        )
        if is_timed and cores > 1 and self.game.compiled and not self.repeats_itself:
            return Forest([self._searcher(1, 1) for _ in range(cores)])
        searcher = self._searcher(1 if is_timed else slots, cores if is_timed or slots == 1 else 1)
        searcher.reuses &= slots <= searcher.size
        return searcher

    def answer(self, seat: int, shown: Shown, memory: PredictMemory | None) -> tuple[np.ndarray, Any]:
        if not self.network_alone:
            raise InputError(f"{self.name} needs the whole state, and not only an observation. Use `choose`")
        return self.network_alone.answer(seat, shown, memory)

    def _move_in(self, batch: Batch, memory: Any = None, moves: Sequence[tuple[int, int]] = ()) -> int:
        """A search by time keeps its trees for the next call, as new memory is slow to touch and free."""
        if not self.settings.seconds:
            return super()._move_in(batch, memory, moves)
        memory = self._spare.pop((self.settings, self.game, self._most_cores), None) or self.remember(1)
        move = super()._move_in(batch, memory, moves)
        self._spare = {(self.settings, self.game, self._most_cores): memory}
        return move

    def _searcher(self, trees: int, cores: int) -> Searcher:
        settings = self.settings
        evaluator = self._make_evaluator(
            self.game, CACHED_SEARCHES * trees * settings.sims * settings.cache, cores
        )
        if self.game.spec.perfect_information:
            return BatchedMCTS(self.game, trees, settings, evaluator, self.discount)
        return InformationSetSearch(self.game, trees, settings, evaluator)

    def act(self, turn: Turn, memory: Any) -> tuple[Decision, Any]:
        noise = np.random.default_rng(turn.seeds[0]) if self.explores else None
        found = self.search(turn, memory, noise)
        return self.commit(turn, memory, found.moves, found.outcomes.clip(-1, 1), found.policies), memory

    def search(
        self, turn: Turn, mcts: Any, noise: np.random.Generator | None = None, caps: np.ndarray | None = None
    ) -> SearchResult:
        parts = [found for _, found in self._searches(turn, mcts, noise, caps)]
        return parts[0] if len(parts) == 1 else SearchResult.joined(parts)

    def examine(self, turn: Turn, mcts: Any) -> tuple[SearchResult, list[RootMoves]]:
        """Search, and also give what was learned of each move."""
        parts, roots = [], list[RootMoves]()
        for trees, found in self._searches(turn, mcts, None, None):
            parts.append(found)
            roots += map(mcts.root_moves, trees.tolist())
        return SearchResult.joined(parts), roots

    def _searches(
        self, turn: Turn, mcts: Any, noise: np.random.Generator | None, caps: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, SearchResult]]:
        """Search as many rows at a time as there are trees, and yield those trees with their results."""
        states, seconds = turn.states or turn.dealer, min(self.settings.seconds or math.inf, self._clock)
        if mcts.reuses:
            # Where one other move has been played since ours, it may be in the tree too.
            behind = mcts.root_steps(turn.slots) + 1 == turn.steps
            mcts.follow(turn.slots[behind], turn.last_moves[behind])
        for start in range(0, len(turn), mcts.size):
            slots = turn.slots[rows := slice(start, start + mcts.size)]
            trees, deadline = slots if mcts.reuses else np.arange(len(slots)), math.inf
            sheets = [
                (turn.sheet(row), turn.seats.item(row)) for row in range(len(turn))[rows] if turn.sheets
            ]
            allowed = min([seconds, *(sheet.allowance(seat) for sheet, seat in sheets if sheet)])
            if allowed < math.inf:
                deadline = perf_counter() + len(slots) * allowed - CLOSING_SECONDS
            exploring = (noise, None if caps is None else caps[rows]) if noise else ()
            yield trees, mcts.search(trees, states, slots, turn.seeds[rows], *exploring, deadline=deadline)
            if not self.settings.seconds and allowed == seconds and perf_counter() > deadline:
                message = f"{self.name} ran into the clock, and searched less than it was asked to"
                warnings.warn(
                    f"{message}. Raise --move-time, or use --no-clock", SparringWarning, stacklevel=1
                )

    def commit(
        self, turn: Turn, mcts: Any, moves: np.ndarray, values: np.ndarray, policies: np.ndarray
    ) -> Decision:
        if mcts.reuses:
            mcts.follow(turn.slots, moves)
        return Decision(moves.astype(np.float32)[:, None], values=values, policies=policies)


def rollout_agent(name: str, game: Game, settings: SearchSettings) -> SearchAgent:
    return SearchAgent(name, game, settings, lambda searched, _, cores: Rollouts(searched, cores))


def network_agent(
    name: str,
    game: Game,
    settings: SearchSettings,
    predict: Predictor,
    discount: float,
    weights_hash: str = "",
    *,
    values_every_team: bool = True,
    uses_one_core: bool = False,
) -> SearchAgent:
    """`uses_one_core` says that `predict` gains from being called on several cores at once."""

    def evaluator(searched: Game, cached: int, cores: int) -> Evaluator:
        spread = partial(_on_cores, predict, Spread(cores)) if uses_one_core and cores > 1 else predict
        if values_every_team:
            return NetworkEvaluator(searched.spec, spread, cached)
        return PolicyRound(searched, spread)

    agent = SearchAgent(name, game, settings, evaluator, discount, weights_hash)
    agent.repeats_itself = game.spec.deterministic and game.spec.perfect_information and values_every_team
    agent.deterministic = agent.repeats_itself
    return agent


def _on_cores(predict: Predictor, spread: Spread, features: np.ndarray) -> np.ndarray:
    return spread(lambda _, rows: predict(features[rows]), len(features))
