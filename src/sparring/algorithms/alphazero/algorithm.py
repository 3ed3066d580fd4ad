"""AlphaZero as an `Algorithm`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.agents.interface import Agent
from sparring.agents.searching import network_agent
from sparring.algorithms.alphazero.learner import AlphaZeroLearner
from sparring.algorithms.alphazero.loss import Targets
from sparring.algorithms.alphazero.presets import is_scored_solo, search_defaults
from sparring.algorithms.alphazero.replay_buffer import (
    Samples,
    bytes_per_position,
    feature_dtype,
    value_shape,
)
from sparring.algorithms.alphazero.self_play import SelfPlay
from sparring.algorithms.alphazero.settings import AlphaZeroRun
from sparring.algorithms.interface import (
    POLICY,
    Actor,
    ActorContext,
    Algorithm,
    Frozen,
    Learner,
    LearnerContext,
    Setup,
    Weights,
)
from sparring.algorithms.presets import Defaults, Situation
from sparring.algorithms.settings import SURVIVOR
from sparring.errors import InputError
from sparring.games.interface import Game
from sparring.league.settings import LeagueSettings
from sparring.nets.engines import suits_forks
from sparring.nets.growing import add_cell_targets, add_value_terms
from sparring.search.cache import Predictor
from sparring.search.mcts import why_unsearchable
from sparring.search.settings import SearchSettings
from sparring.store.records import role_of

# A small budget of steps is spent on fewer games, so that each gets this far and has something to teach.
FEWEST_MOVES = 64


class AlphaZero(Algorithm[AlphaZeroRun]):
    name = "alphazero"
    method = "AlphaZero with Gumbel search (Silver et al., 2018; Danihelka et al., 2022)"
    settings = AlphaZeroRun
    searches = True
    fixed_settings = ("learn.reply_head", "learn.moves_left_head", "search.return_scale")
    headline_metrics = ("policy_loss", "value_loss")
    default_reason = "the seats take turns, and hide nothing"
    # Its threads may be torch's, which spin when an actor holds the core of one of them.
    learner_core_share = 0.5

    def why_unsuited(self, game: Game) -> str | None:
        return why_unsearchable(game) or (None if game.spec.uniform_moves else "its seats have unlike spaces")

    def why_not_default(self, game: Game, given: Mapping[str, Any], league: LeagueSettings) -> str | None:
        if unsuited := super().why_not_default(game, given, league):
            return unsuited
        if game.spec.teams == 1:
            return "it has one team, and ppo learns most such games sooner"
        if game.spec.scored:
            return "its aim is its return, and alphazero searches for the outcome"
        if "gail" in given:
            return "alphazero takes no GAIL"
        if league.preset == "fixed":
            return "search expects the best replies, and so would not learn the opponents' habits"
        return "alphazero has no survivor" if SURVIVOR in league.learners else None

    def successor(self) -> None:
        """Its agents are a good start for any algorithm, so the choice is made as for a new run."""

    def defaults(self, situation: Situation, defaults: Defaults) -> None:
        search_defaults(situation, defaults)

    def check(self, game: Game, settings: AlphaZeroRun) -> None:
        if SURVIVOR in map(role_of, settings.league.learners):
            raise InputError(
                "alphazero searches for the outcome alone, so it has no survivor. ppo and vtrace do"
            )
        if settings.self_play.retry_share and game.spec.teams != 2:
            raise InputError("self_play.retry_share needs a game of two teams")
        if bool(settings.search.return_scale) != is_scored_solo(game.spec):
            raise InputError("search.return_scale is for a scored game of one team, which needs it")

    def check_resume(self, before: AlphaZeroRun, after: AlphaZeroRun) -> None:
        if bool(before.learn.target_weight) != bool(after.learn.target_weight):
            raise InputError(
                "'learn.target_weight' cannot change to or from 0 when a run resumes. Use --from"
            )

    def check_cluster(self, settings: AlphaZeroRun) -> None:
        if settings.learn.batch < (learners := settings.cluster.learners):
            raise InputError(f"{learners} learners cannot share a learn.batch of {settings.learn.batch}")

    def experience_bytes(self, game: Game, settings: AlphaZeroRun) -> tuple[str, int]:
        positions = settings.learn.window * len(settings.league.learners)
        return "learn.window", positions * bytes_per_position(game.spec, settings.learn)

    def mutable(self, game: Game, settings: AlphaZeroRun) -> dict[str, float]:
        # These decide the shapes of the replay buffer and the network, and what the values mean.
        fixed = "learn.window", "learn.target_weight", "search.return_scale"
        return {key: value for key, value in super().mutable(game, settings).items() if key not in fixed}

    def mutation_factors(self, game: Game) -> dict[str, float]:
        return super().mutation_factors(game) | {"search.prior_temperature": 1.5, "search.value_scale": 3.0}

    def prepare(self, setup: Setup[AlphaZeroRun]) -> Setup[AlphaZeroRun]:
        spec, network = setup.game.spec, next(iter(setup.networks.values()))
        layout = Targets.of(spec, setup.settings.learn)
        add_value_terms(network, layout.auxiliary)
        add_cell_targets(network, list(spec.targets.values()).count("cells") if layout.cells else 0)
        return setup

    def search_settings(self, setup: Setup[AlphaZeroRun]) -> SearchSettings:
        return SearchSettings(**setup.settings.search.model_dump(include={"margin_weight", "return_scale"}))

    def can_fork(self, setup: Setup[AlphaZeroRun]) -> bool:
        return all(suits_forks(network, setup.placement) for network in setup.networks.values())

    def made_up_experience(self, setup: Setup[AlphaZeroRun]) -> Samples:
        spec, learn = setup.game.spec, setup.settings.learn
        rows = 1 + math.ceil(learn.batch / learn.sample_reuse)
        return Samples(
            np.zeros((rows, spec.feature_count), feature_dtype(spec)),
            np.zeros((rows, sum(Targets.of(spec, learn))), np.float32),
            np.zeros((rows, *value_shape(spec)), np.float32),
        )

    def fewest_moves(self, settings: AlphaZeroRun) -> int:
        return max(FEWEST_MOVES, 2 * settings.self_play.lookahead)

    def learner(self, context: LearnerContext[AlphaZeroRun]) -> Learner:
        return AlphaZeroLearner(context)

    def actor(self, context: ActorContext[AlphaZeroRun]) -> Actor:
        return SelfPlay(context, _newest(context.weights))

    def opponent(self, setup: Setup[AlphaZeroRun], name: str, networks: Frozen, temperature: float) -> Agent:
        search = setup.settings.search
        search = search.model_copy(update={"prior_temperature": search.prior_temperature * temperature})
        return _exploring(setup, name, search, next(iter(networks.values())))

    def live_opponent(self, setup: Setup[AlphaZeroRun], weights: Weights) -> Agent:
        """It has no cache, because another learner's table would not know when to clear one."""
        search = setup.settings.search.model_copy(update={"cache": False})
        return _exploring(setup, "learner", search, _newest(weights))

    def metrics(self, setup: Setup[AlphaZeroRun], sums: Mapping[str, float]) -> dict[str, float]:
        if not sums["steps"]:
            return {}
        return {
            "simulations_per_second": sums["simulations"] / sums["playing"],
            "evaluations_per_simulation": sums["evaluations"] / max(sums["simulations"], 1),
        }


def _newest(weights: Weights) -> Predictor:
    """All roles share one network, which each round replaces."""
    networks = weights.networks[POLICY]
    role = next(iter(networks))

    def predict(features: np.ndarray) -> np.ndarray:
        return networks[role](features)

    return predict


def _exploring(setup: Setup[AlphaZeroRun], name: str, search: SearchSettings, predict: Predictor) -> Agent:
    """An opponent gets the learner's noise too, so that equal weights score ½ and no two games are alike."""
    agent = network_agent(name, setup.game, search, predict, setup.settings.learn.discount)
    agent.explores = True
    return agent
