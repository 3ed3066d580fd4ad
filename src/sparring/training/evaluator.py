"""Save the learner's weights as an agent, and measure that agent."""

import shutil

import torch

from sparring.agents.analysis import SolvedPositions, bundled_positions
from sparring.agents.loading import load_agent
from sparring.agents.saved import AgentCard, load_saved, save_agent
from sparring.arena.evaluation import play_evaluation
from sparring.games.identity import GameIdentity
from sparring.games.interface import Game
from sparring.search.settings import SearchSettings
from sparring.store.records import Point, Snapshot
from sparring.store.runs import AGENT_DIRECTORY
from sparring.store.store import Store
from sparring.training.settings import TrainSettings

EVALUATION_PREFIX = "eval/"


class Evaluator:
    def __init__(self, store: Store, game: Game, settings: TrainSettings) -> None:
        self._store, self._game, self._settings = store, game, settings
        rollouts = "mcts:sims=64" if game.compiled else "mcts:sims=8"
        names = ("random", "scripted" if game.has_baseline else rollouts)
        self._baselines = {name: load_agent(name, game) for name in names}
        solved = bundled_positions(game)
        self._positions = SolvedPositions(game, solved) if solved else None

    def save(self, network: torch.nn.Module, point: Point, reason: str) -> Snapshot:
        """The newest snapshot is always the weights saved last, even where a resumed run repeats a step."""
        earlier = self._store.snapshots()
        taken = {snapshot.name for snapshot in earlier}
        name = f"step-{point.steps}"
        while name in taken:
            name += "+"
        parent = next((old.name for old in reversed(earlier) if old.point.steps <= point.steps), None)
        card = AgentCard(
            game=GameIdentity.of(self._game),
            spaces=self._game.spec.spaces(),
            network=self._settings.network,
            discount=self._settings.learn.discount,
            search=SearchSettings(),
            lineage={"run": self._store.directory.resolve().name, "name": name, "parent": parent}
            | vars(point),
        )
        snapshot = Snapshot(name, f"{AGENT_DIRECTORY}/{name}", parent, reason, point)
        # A kill between the files and their row leaves a directory that no snapshot owns.
        shutil.rmtree(self._store.directory / snapshot.directory, ignore_errors=True)
        save_agent(self._store.directory / snapshot.directory, card, network)
        self._store.add_snapshot(snapshot)
        return snapshot

    def measure(self, snapshot: Snapshot) -> dict[str, float]:
        settings, search = self._settings.evaluation, {"sims": self._settings.evaluation.sims}
        agents = self._store.directory / AGENT_DIRECTORY
        agent = load_saved(agents / snapshot.name, snapshot.name, self._game, search)
        opponents = {f"score_vs_{name}": (name, opponent) for name, opponent in self._baselines.items()}
        if (parent := snapshot.parent) and (agents / parent).exists():
            opponents["score_vs_previous"] = parent, load_saved(agents / parent, parent, self._game, search)
        figures = {
            metric: play_evaluation(self._store, (snapshot.name, agent), opponent, settings.games).score
            for metric, opponent in (opponents.items() if settings.games else ())
        }
        if self._positions:
            figures["move_accuracy"] = self._positions.accuracy(agent).move_accuracy
        figures = {EVALUATION_PREFIX + name: value for name, value in figures.items()}
        self._store.add_metrics(snapshot.point, figures)
        return figures
