"""What PPO and V-trace share as algorithms. They differ only in their `Objective`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from sparring.agents.loading import open_saved
from sparring.algorithms.interface import (
    CRITIC,
    POLICY,
    REFERENCE,
    ActorContext,
    Frozen,
    Learner,
    LearnerContext,
    Setup,
    freeze,
)
from sparring.algorithms.policy_gradient.critic import build_critic
from sparring.algorithms.policy_gradient.equivariance import can_tie, tie
from sparring.algorithms.policy_gradient.lag import without_lag
from sparring.algorithms.policy_gradient.learner import MakeObjective, PerRoleLearner, PolicyLearner
from sparring.algorithms.policy_gradient.presets import policy_defaults
from sparring.algorithms.policy_gradient.rollout_algorithm import RolloutAlgorithm
from sparring.algorithms.policy_gradient.rollout_buffer import Rollout, blank_rollout
from sparring.algorithms.policy_gradient.settings import PolicyRun
from sparring.algorithms.presets import Defaults, Situation
from sparring.algorithms.settings import SURVIVOR
from sparring.errors import InputError, unknown
from sparring.games.interface import Game
from sparring.games.spec import OUTCOME_TERM
from sparring.nets.engines import suits_forks
from sparring.nets.network import Networks, seeded

REWARD_WEIGHT = "learn.reward_weights."
REWARD_MUTATION_FACTOR = 4.0

Run = TypeVar("Run", bound=PolicyRun)


class Prepared(NamedTuple):
    teacher: Networks
    demonstrations: Any = None
    """What GAIL adds."""


class PolicyGradientLearner(PerRoleLearner[PolicyLearner]):
    """Trains a `PolicyLearner` for each role.

    Args:
        further_terms: Reward terms that a subclass adds to the game's, each with its default weight.
    """

    def __init__(
        self, context: LearnerContext[Any], objective: MakeObjective, further_terms: Mapping[str, float] = {}
    ) -> None:
        setup, spec, learn = context.setup, context.setup.game.spec, context.setup.settings.learn
        is_paid = context.league_role != SURVIVOR
        rewards = {
            "reward_weights": {**further_terms, **(learn.reward_weights if is_paid else {})},
            "decision_cost": learn.decision_cost_in(spec) if is_paid else 0,
        }
        learners = {
            name: PolicyLearner(
                role,
                [*spec.rewards, *further_terms],
                setup.networks[name],
                setup.critics.get(name),
                objective,
                learn.model_copy(update=rewards),
                setup.placement,
                context.threads.shared,
                context.group,
                spec,
            )
            for name, role in spec.roles.items()
        }
        if all(learner.uses_threads for learner in learners.values()):
            context.threads.keep_to_one_thread()
        super().__init__(context, learners)

    def add(self, parts: Sequence[Mapping[str, Rollout]]) -> None:
        super().add(without_lag(parts, self.roles, self.context))

    @property
    def published(self) -> Mapping[str, Networks]:
        setup = self.context.setup
        copies = {role: learner.moving_copy for role, learner in self.roles.items() if learner.moving_copy}
        return {POLICY: setup.networks, CRITIC: setup.critics, REFERENCE: copies}


class PolicyGradient(RolloutAlgorithm[Run]):
    objective: MakeObjective
    settings: type[Any] = PolicyRun
    fixed_settings: Sequence[str] = ("learn.critic", "learn.optimiser")
    headline_metrics = ("entropy", "explained_variance")

    def defaults(self, situation: Situation, defaults: Defaults) -> None:
        policy_defaults(situation, defaults)

    def check(self, game: Game, settings: Run) -> None:
        super().check(game, settings)
        for term in settings.learn.reward_weights:
            if term not in game.spec.rewards:
                raise unknown("reward term", term, game.spec.rewards, "learn.reward_weights")

    def mutable(self, game: Game, settings: Run) -> dict[str, float]:
        learn = settings.learn
        weights = {REWARD_WEIGHT + term: learn.reward_weights.get(term, 1.0) for term in game.spec.rewards}
        cost = {"learn.decision_cost": float(learn.decision_cost_in(game.spec))}
        return super().mutable(game, settings) | cost | weights

    def mutation_factors(self, game: Game) -> dict[str, float]:
        terms = game.spec.rewards
        shaping = [REWARD_WEIGHT + term for term in terms if term != OUTCOME_TERM and len(terms) > 1]
        factors = super().mutation_factors(game) | {"learn.entropy_weight": 5.0}
        return factors | dict.fromkeys(shaping, REWARD_MUTATION_FACTOR)

    def prepare(self, setup: Setup[Run]) -> Setup[Run]:
        spec, learn = setup.game.spec, setup.settings.learn
        with seeded(setup.settings.seed):
            critics = {
                role: build_critic(spec, setup.survey) for role in spec.roles if learn.critic != "shared"
            }
        for network in setup.networks.values() if learn.symmetries else ():
            if not (spec.symmetries and can_tie(network)):
                raise InputError("learn.symmetries needs a game that declares symmetries, and an MLP")
            if not setup.settings.start_from:
                tie(network, spec)
        teacher = open_saved(learn.teacher, setup.game).networks if learn.teacher else {}
        return replace(setup, critics=critics, prepared=Prepared(teacher))

    def notes(self, setup: Setup[Run]) -> list[str]:
        learn, game = setup.settings.learn, setup.game
        if not (cost := learn.decision_cost_in(game.spec)):
            return []
        whose = f"{game.name} declares" if learn.decision_cost is None else "learn.decision_cost sets"
        return [
            f"{whose} a cost of {cost:g} for each decision. It shapes training, and decides no match. "
            "To train without it: --set learn.decision_cost=0"
        ]

    def can_fork(self, setup: Setup[Run]) -> bool:
        networks = [*setup.networks.values(), *setup.critics.values()]
        return all(suits_forks(network, setup.placement) for network in networks)

    def made_up_experience(self, setup: Setup[Run]) -> dict[str, Rollout] | None:
        spec, learn = setup.game.spec, setup.settings.learn
        if setup.critics or setup.prepared.demonstrations:
            return None
        has_reference = bool(learn.kl_weight or learn.final_kl_weight)
        return {
            name: blank_rollout(role, setup.networks[name], len(spec.rewards), has_reference, learn.batch)
            for name, role in spec.roles.items()
        }

    def learner(self, context: LearnerContext[Run]) -> Learner:
        return PolicyGradientLearner(context, self.objective)

    def references(self, context: ActorContext[Run]) -> Frozen:
        setup = context.setup
        return freeze(setup.prepared.teacher, setup.placement) or context.weights.networks[REFERENCE]
