"""AlphaZero's actor: plays itself with search, and turns the games into training samples."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparring.agents.interface import Agent, Decision, Turn
from sparring.agents.searching import network_agent
from sparring.games.interface import Batch, Game, features
from sparring.games.seeds import derive, pick, uniform
from sparring.learn.settings import SelfPlaySettings
from sparring.learn.window import ILLEGAL, Samples
from sparring.play.table import Table
from sparring.search.cache import NetworkEvaluator, Predictor
from sparring.search.layout import UNPROVEN
from sparring.search.settings import SearchSettings

# A move that search rates below this share of its favourite says little about best play.
OFF_POLICY_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Searched:
    """What an actor did in one round. The samples lag behind the steps, until their targets are known."""

    samples: Samples | None
    steps: int
    games: int
    simulations: int
    evaluations: int
    """Positions that the network was shown."""
    seconds: float


@dataclass(eq=False)
class Move:
    """One move in each of an actor's games. All arrays start with `[games]`."""

    samples: Samples
    """With the search's own values."""
    teams: np.ndarray
    trusts_future: np.ndarray
    """Whether what followed tells more about the position than its search did."""
    over: np.ndarray
    outcomes: np.ndarray
    """For the team that moved."""


class SelfPlay(Agent):
    """The agent in every seat of its own table, and that table's recorder."""

    name = "self-play"

    def __init__(
        self,
        game: Game,
        predict: Predictor,
        search: SearchSettings,
        settings: SelfPlaySettings,
        discount: float,
        generator: np.random.Generator,
    ) -> None:
        self.game, self._settings, self._generator = game, settings, generator
        self._searcher = network_agent(self.name, game, search, predict, discount)
        self._moves: list[Move] = []
        self._steps = self._games = 0
        self.turnover = 0.0

    def begin(self) -> None:
        """Start a game in every slot. Any that were under way are dropped, but for the moves made so far."""
        self.turnover = 0.0
        if self._moves:
            self._moves[-1].trusts_future &= self._moves[-1].over
        self._forest = self._searcher.remember(self._settings.games)
        self._table = Table(self.game, [self], self._settings.games, self)
        self._start(np.arange(self._settings.games))

    def close(self) -> None:
        """It holds nothing that needs closing."""

    @property
    def evaluator(self) -> NetworkEvaluator:
        assert isinstance(self._forest.evaluator, NetworkEvaluator)
        return self._forest.evaluator

    def play(self, moves: int, stop: Callable[[], bool] = bool) -> Searched:
        """Make that many moves in each game with the present weights, or fewer if told to `stop`."""
        began = time.perf_counter()
        self.evaluator.clear()
        self._forest.simulations = self.evaluator.predicted = 0
        while self._steps < moves * self._settings.games:
            ended = self._table.advance()
            self._steps, self._games = self._steps + self._settings.games, self._games + len(ended)
            self.turnover += len(ended) / self._settings.games
            self._start(ended)
            if stop():
                break
        steps, games, self._steps, self._games = self._steps, self._games, 0, 0
        return Searched(
            self._ripe_samples(),
            steps,
            games,
            self._forest.simulations,
            self.evaluator.predicted,
            time.perf_counter() - began,
        )

    def act(self, turn: Turn, memory: None) -> tuple[Decision, None]:
        found = self._searcher.search(turn, self._forest, self._generator)
        opening = uniform(derive(self._table.batch.seeds, 0)) * self._settings.opening_moves > turn.steps
        at_random = opening & (self._generator.random(len(turn)) < self._settings.random_share)
        moves = np.where(at_random, pick(turn.masks, turn.seeds), found.moves)
        on_policy = found.policies[np.arange(len(turn)), moves] >= OFF_POLICY_SHARE * found.policies.max(
            axis=1
        )
        policies = np.where(turn.masks, found.policies, np.float32(ILLEGAL))
        self._pending = (
            Samples(features(turn.observations), policies, found.values),
            self.game.spec.team_of[turn.seats],
            on_policy & (found.proofs == UNPROVEN),
        )
        return self._searcher.commit(turn, self._forest, moves, found.values, found.policies), memory

    def decided(self, turn: Turn, decision: Decision) -> None:
        """`act` has kept all that is needed, including what a decision does not hold."""

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        samples, teams, trusts_future = self._pending
        self._moves.append(
            Move(samples, teams, trusts_future, batch.over(slots), batch.outcome[slots, teams])
        )

    def _start(self, slots: np.ndarray) -> None:
        self._table.start(slots, self._generator.integers(2**63, size=len(slots), dtype=np.uint64), 0)

    def _ripe_samples(self) -> Samples | None:
        """Hand over the moves that have a round of later moves behind them."""
        ripe = len(self._moves) - self._settings.round_moves
        if ripe <= 0:
            return None
        values = value_targets(self._moves, self._searcher.discount, self._settings.value_lambda)[:ripe]
        done, self._moves = self._moves[:ripe], self._moves[ripe:]
        return Samples(
            np.concatenate([move.samples.features for move in done]),
            np.concatenate([move.samples.policies for move in done]),
            values.ravel(),
        )


def value_targets(moves: list[Move], discount: float, value_lambda: float) -> np.ndarray:
    """TD(λ) over the searches' values: `[moves, games]`. An exploring move or a proof cuts the chain."""
    targets = np.array([move.samples.values for move in moves], np.float32)
    for index in reversed(range(len(moves) - 1)):
        move, later = moves[index], targets[index + 1]
        later = np.where(moves[index + 1].teams == move.teams, later, -later)
        future = discount * np.where(move.over, move.outcomes, later)
        targets[index] += value_lambda * move.trusts_future * (future - targets[index])
    return targets
