"""AlphaZero's actor: plays itself and its rivals with search, and turns the games into training samples."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sparring.agents.interface import Agent, Decision, Turn
from sparring.agents.searching import network_agent
from sparring.games.interface import Batch, Game, features
from sparring.games.seeds import derive, pick, uniform
from sparring.learn.places import LEARNER, Places
from sparring.learn.settings import SelfPlaySettings
from sparring.learn.window import ILLEGAL, Samples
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


class Moves(NamedTuple):
    """The learner's moves in one step of a table. All arrays start with `[moves]`."""

    slots: np.ndarray
    samples: Samples
    """With the search's own values."""
    teams: np.ndarray
    trusts_future: np.ndarray
    """Whether what followed tells more about the position than its search did."""


@dataclass(eq=False)
class Step:
    """The games that moved at once, whoever moved in them. All arrays start with `[games]`."""

    slots: np.ndarray
    over: np.ndarray
    outcomes: np.ndarray
    """`[games, 2]`, by team."""
    own: Moves | None
    dropped: list[int] = field(default_factory=list)
    """The slots whose game was given up after this step, with no result."""


class SelfPlay(Agent):
    """The learner's seat at its own table, and that table's recorder."""

    name = "self-play"

    def __init__(
        self,
        game: Game,
        predict: Predictor,
        search: SearchSettings,
        settings: SelfPlaySettings,
        discount: float,
        generator: np.random.Generator,
        opponents: Mapping[str, Agent] | None = None,
    ) -> None:
        self.game, self._settings, self._generator = game, settings, generator
        self._searcher = network_agent(self.name, game, search, predict, discount)
        self.places = Places(game, settings.games, generator, opponents or {})
        self._played: list[Step] = []
        self._pending: Moves | None = None
        self._begun = False
        self._steps = self._games = 0
        self.turnover = 0.0

    def begin(self) -> None:
        """Start a game in every slot. Any that were under way are dropped, but for the moves made so far."""
        self.close()
        self.turnover, self._pending = 0.0, None
        self._forest = self._searcher.remember(self._settings.games)
        self._table, self._begun = self.places.table(self, self), True
        self._start(np.arange(self._settings.games))

    def close(self) -> None:
        if self._begun:
            self._table.close()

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
            self.places.welcome(self._table, self._steps / (moves * self._settings.games))
            self._seat_rivals()
            ended = self._table.advance()
            self.places.count(self._table, ended)
            self._games += len(ended)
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
        opening = self._in_opening(turn.slots)
        at_random = opening & (self._generator.random(len(turn)) < self._settings.random_share)
        moves = np.where(at_random, pick(turn.masks, turn.seeds), found.moves)
        on_policy = found.policies[np.arange(len(turn)), moves] >= OFF_POLICY_SHARE * found.policies.max(
            axis=1
        )
        policies = np.where(turn.masks, found.policies, np.float32(ILLEGAL))
        self._pending = Moves(
            turn.slots,
            Samples(features(turn.observations), policies, found.values),
            self.game.spec.team_of[turn.seats],
            on_policy & (found.proofs == UNPROVEN),
        )
        return self._searcher.commit(turn, self._forest, moves, found.values, found.policies), memory

    def decided(self, turn: Turn, decision: Decision) -> None:
        """`act` has kept all that is needed, including what a decision does not hold."""

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        self._steps += len(slots)
        self._played.append(Step(slots, batch.over(slots), batch.outcome[slots], self._pending))
        self._pending = None

    def _start(self, slots: np.ndarray) -> None:
        if self._played:
            self._played[-1].dropped += slots[~self._table.batch.over(slots)].tolist()
        self.places.draw(slots)
        self._table.start(slots, self._generator.integers(2**63, size=len(slots), dtype=np.uint64), LEARNER)

    def _in_opening(self, slots: np.ndarray | slice) -> np.ndarray:
        batch = self._table.batch
        return uniform(derive(batch.seeds[slots], 0)) * self._settings.opening_moves > batch.steps[slots]

    def _seat_rivals(self) -> None:
        """The learner plays both sides of an opening, since its random moves would else be a handicap."""
        if self.places.seating.any():
            self._table.seating[:] = self.places.seating * ~self._in_opening(slice(None))[:, None]

    def _ripe_samples(self) -> Samples | None:
        """Hand over the moves that have a round of later moves behind them."""
        sizes, settings = np.array([len(step.slots) for step in self._played]), self._settings
        ripe = int((sizes.sum() - sizes.cumsum() >= settings.round_moves * settings.games).sum())
        values = value_targets(self._played, settings.games, self._searcher.discount, settings.value_lambda)
        done, self._played = (
            [step.own.samples for step in self._played[:ripe] if step.own],
            self._played[ripe:],
        )
        if not done:
            return None
        return Samples(
            np.concatenate([samples.features for samples in done]),
            np.concatenate([samples.policies for samples in done]),
            np.concatenate(values[: len(done)]),
        )


def value_targets(steps: list[Step], slots: int, discount: float, value_lambda: float) -> list[np.ndarray]:
    """TD(λ) over the searches' values, for each step with moves of the learner's.

    An exploring move or a proof cuts the chain, and a rival's move passes it on.
    """
    future, targets = np.full((slots, 2), np.nan, np.float32), []
    for step in reversed(steps):
        future[step.dropped] = np.nan
        if step is not steps[-1]:
            future[step.slots] = discount * np.where(step.over[:, None], step.outcomes, future[step.slots])
        if own := step.own:
            values, later = own.samples.values.astype(np.float32), future[own.slots, own.teams]
            values += value_lambda * own.trusts_future * np.nan_to_num(later - values)
            future[own.slots, own.teams], future[own.slots, 1 - own.teams] = values, -values
            targets.append(values)
    return targets[::-1]
