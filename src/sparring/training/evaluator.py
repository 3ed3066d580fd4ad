"""Describe the agents that a run saves, and measure them."""

import time
import warnings
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np

from sparring.agents.exploitability import exact_nash_conv
from sparring.agents.interface import Agent
from sparring.agents.loading import load_agent
from sparring.agents.positions import SolvedPositions, bundled_positions
from sparring.agents.saved import AgentCard, as_agent, read_saved
from sparring.agents.searching import SearchAgent
from sparring.arena.evaluation import play_evaluation, record_alone
from sparring.arena.returns import recover_returns
from sparring.arena.score import count_score
from sparring.errors import GameError, SparringWarning
from sparring.games.identity import GameIdentity
from sparring.games.interface import Game
from sparring.games.seeds import derive
from sparring.games.workers.hosting import hosted
from sparring.play.returns import play_alone
from sparring.ratings.means import estimate_mean
from sparring.search.mcts import why_unsearchable
from sparring.store.records import SCORED_FACT, Snapshot
from sparring.store.runs import AGENT_DIRECTORY, EVALUATION_PREFIX, MEAN_RETURN
from sparring.store.store import Store
from sparring.training.below_random import BelowRandom
from sparring.training.setup.league import by_name
from sparring.training.setup.plan import Plan

RETURN_FIGURES = (MEAN_RETURN, f"{MEAN_RETURN}_low", f"{MEAN_RETURN}_high")
# The games against a searching baseline may take this long, or this share of the run's age if that is more.
SEARCH_SECONDS, SEARCH_AGE_SHARE = 1.0, 0.0025
FEWEST_GAMES = 4
_TIMED_ROLLOUTS = 4


def agent_card(plan: Plan) -> AgentCard:
    game, settings, spec, algorithm = plan.game, plan.settings, plan.game.spec, plan.algorithm
    file = settings.network.file
    return AgentCard(
        algo=algorithm.name,
        game=GameIdentity.of(game),
        spaces=spec.spaces(),
        rewards=list(spec.rewards),
        network=settings.network.model_copy(update={"file": file and Path(file).name}),
        discount=settings.learn.discount,
        search=algorithm.search_settings(plan) if algorithm.searches else None,
        policy=None if algorithm.searches else algorithm.policy_settings(plan),
    )


def baseline_of(game: Game) -> str:
    """Name the best AGENT that needs no training, and is quick."""
    if game.has_baseline:
        return "scripted"
    return "random" if why_unsearchable(game) else "mcts:sims=64" if game.compiled else "mcts:sims=8"


class Evaluator:
    def __init__(self, store: Store, plan: Plan, stack: ExitStack) -> None:
        settings = plan.settings
        game = stack.enter_context(hosted(plan.game, settings.workers, settings.hang_seconds))
        self._store, self._plan, self._game = store, plan, game
        self._seed = settings.seed
        if game.spec.scored and game.spec.teams > 1:
            recover_returns(store, game)
            store.set_fact(SCORED_FACT, True)
        names = ["random", baseline_of(game)]
        self._baselines = {name: load_agent(name, game) for name in names} if game.spec.teams > 1 else {}
        self._searching = self._baselines.get(names[1])
        self._baselines |= by_name(plan.opponents)
        self.below_random = BelowRandom(plan.algorithm.searches, settings.evaluation.sims)
        solved = bundled_positions(game)
        self._positions = SolvedPositions(game, solved) if solved else None

    def measure(self, snapshot: Snapshot) -> dict[str, float]:
        try:
            figures = {EVALUATION_PREFIX + name: value for name, value in self._figures(snapshot).items()}
        except GameError as error:
            warnings.warn(f"an evaluation is left out. {error}", SparringWarning, stacklevel=1)
            return {}
        self._store.add_metrics(snapshot.point, figures)
        return figures

    def _figures(self, snapshot: Snapshot) -> dict[str, float]:
        games, agent, teams = (
            self._plan.settings.evaluation.games,
            self._load(snapshot.name),
            self._game.spec.teams,
        )
        opponents = {name: (name, opponent) for name, opponent in self._baselines.items()}
        if teams > 1 and (parent := snapshot.parent) and self._directory(parent).exists():
            opponents["previous"] = parent, self._load(parent)
        figures = {}
        for label, opponent in opponents.items() if games else ():
            if not (count := self._affordable(games, opponent[1], snapshot.point.seconds)):
                continue
            played = play_evaluation(self._store, (snapshot.name, agent), opponent, count, seed=self._seed)
            if label == "random":
                self.below_random.note(snapshot, played)
            figures[f"score_vs_{label}"] = count_score(played, snapshot.name).score
            if self._game.spec.scored:
                figures[f"return_vs_{label}"] = fmean(game.outcomes_of(snapshot.name)[0] for game in played)
        if games and teams == 1:
            # The same few games every time would flatter an agent, or wrong it, all through a run.
            seed = derive(self._seed, snapshot.point.steps).item()
            earned = estimate_mean(play_alone(agent, games=games, seed=seed))
            figures |= zip(RETURN_FIGURES, earned, strict=True)
            if self._game.step_seconds:  # A game that has a pace is worth watching.
                record_alone(self._store, snapshot.name, agent, self._seed)
        if self._positions and not agent.recurrent:
            figures["move_accuracy"] = self._positions.accuracy(agent).move_accuracy
        if (nash_conv := exact_nash_conv(agent, walks=False)) is not None:
            figures["exploitability"] = nash_conv / len(self._game.spec.seats)
        return figures

    def _affordable(self, games: int, opponent: Agent, age: float) -> int:
        """Give fewer games, or none, to a searching baseline whose rollouts are slow."""
        if opponent is not self._searching or not isinstance(opponent, SearchAgent):
            return games
        seconds = max(SEARCH_SECONDS, SEARCH_AGE_SHARE * age)
        most = int(seconds / (opponent.settings.sims * self._seconds_per_simulation)) // 2 * 2
        return min(games, most) if most >= min(games, FEWEST_GAMES) else 0

    @cached_property
    def _seconds_per_simulation(self) -> float:
        """Estimate the time of one rollout from each of a player's positions in a game."""
        batch, slots, times = self._game.batch(_TIMED_ROLLOUTS), np.arange(_TIMED_ROLLOUTS), []
        for _ in range(2):  # The first may have to compile.
            batch.reset(slots, derive(0, slots))
            # Other programs' load must not count, but a worker's time does not show in this thread's.
            clock = time.perf_counter if self._plan.settings.workers else time.thread_time
            began = clock()
            batch.play_out(slots)
            times.append(clock() - began)
        # A player makes half of the moves, and the mean rollout is half a game.
        return max(min(times) / len(slots) * float(batch.steps.mean()) / 4, 1e-9)

    def _directory(self, name: str) -> Path:
        return self._store.fetch(f"{AGENT_DIRECTORY}/{name}")

    def _load(self, name: str) -> Agent:
        saved = read_saved(self._directory(name), name, self._game, self._store.directory)
        return as_agent(
            saved, name, {"sims": self._plan.settings.evaluation.sims}, self._plan.placement.device
        )
