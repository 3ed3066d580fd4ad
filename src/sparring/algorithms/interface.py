"""What an algorithm is, and the registry of those that are built in.

An `Algorithm` makes a `Learner`, which turns experience into weights, and `Actor`s, which turn weights into
experience. Neither knows whether the other is in its process, so every algorithm runs on a cluster too.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from sparring.agents.interface import Agent
from sparring.agents.saved import PolicySettings
from sparring.algorithms.optim.process_group import ALONE, ProcessGroup
from sparring.algorithms.presets import Defaults, Situation
from sparring.algorithms.seating import Lineup, Rival
from sparring.algorithms.settings import SelfPlayRun, TrainSettings
from sparring.errors import unknown
from sparring.games.interface import Game
from sparring.games.survey import Survey
from sparring.league.settings import LeagueSettings
from sparring.nets.hardware import Placement
from sparring.nets.inference import Inference
from sparring.nets.network import Networks
from sparring.runners.local import LocalRunner
from sparring.search.settings import SearchSettings
from sparring.store.records import MAIN, Counts

# Each is `module:class` under `sparring.algorithms`, and is imported when it is first used.
ALGORITHMS = {
    "alphazero": "alphazero.algorithm:AlphaZero",
    "ppo": "imitation.gail:PPOWithGail",
    "vtrace": "imitation.gail:VTraceWithGail",
    "dqn": "off_policy.dqn:DQN",
    "ddpg": "off_policy.td3:DDPG",
    "td3": "off_policy.td3:TD3",
    "sac": "off_policy.sac:SAC",
    "imitation": "imitation.algorithm:BehaviourCloning",
}
# A run that names no algorithm gets the first of these that has no objection to it.
DEFAULT_ALGORITHMS = ("imitation", "alphazero", "ppo")

# These are the uses for which a learner can publish networks to its actors.
POLICY, CRITIC, REFERENCE = "policy", "critic", "reference"

Run = TypeVar("Run", bound=TrainSettings)
Frozen = Mapping[str, Inference]
"""Frozen copies of networks, by role."""
Scalars = Mapping[str, Mapping[str, float]]
"""Numbers that a learner publishes beside its networks, such as an exploration rate, by role and name."""
Stop = Callable[[], bool]
"""Tells whether work should end early."""
Schedule = Callable[[float], float]
"""Gives the share of the run's budget that is used at a given step."""


def never() -> bool:
    return False


@dataclass(frozen=True, eq=False)
class Setup(Generic[Run]):
    """What a run gives to its algorithm."""

    game: Game
    settings: Run
    survey: Survey
    """What random play showed of the game."""
    placement: Placement
    networks: Networks
    """The policy's networks. The learner trains them in place."""
    critics: Networks = field(default_factory=dict)
    """Networks that the actors run beside the policy, if `Algorithm.prepare` added any."""
    prepared: Any = None
    """Anything else that `Algorithm.prepare` loaded, such as a teacher or datasets."""


class LearnerState(NamedTuple):
    """A learner's part of a checkpoint. `values` must be fit for JSON."""

    arrays: dict[str, np.ndarray]
    values: dict[str, Any]


class Update(NamedTuple):
    """The report of one gradient step."""

    metrics: dict[str, float] | None
    """None means that the step was refused as not finite. No metrics mean that it had nothing to learn."""
    prefix: str = ""
    """Goes before each metric's name, to tell roles apart."""


class ActorReport(NamedTuple):
    """What an actor did in one round. It is small, because the experience is not in it."""

    steps: int
    games: int
    sums: Mapping[str, float]
    """Totals from which `Algorithm.metrics` makes rates and means."""
    results: Sequence[tuple[Rival, Counts]]


class Weights:
    """A learner's newest weights, as its actors see them. They change only between rounds, and in place."""

    def __init__(self) -> None:
        self.networks: dict[str, dict[str, Inference]] = defaultdict(dict)
        """By use, and then by role."""
        self.scalars: dict[str, Mapping[str, float]] = {}

    def refresh(self, networks: Mapping[str, Frozen], scalars: Scalars) -> None:
        for use, frozen in networks.items():
            self.networks[use].update(frozen)
        self.scalars.update(scalars)


class Learner(Protocol):
    """Holds one set of weights with its optimiser, and improves them from the actors' experience."""

    @property
    def networks(self) -> Networks:
        """The networks to save as the agent."""

    @property
    def published(self) -> Mapping[str, Networks]:
        """The live networks that actors need, by use: `POLICY`, and perhaps `CRITIC` and `REFERENCE`."""

    @property
    def scalars(self) -> Scalars: ...

    def share(self, parts: int) -> range:
        """Say which of a round's parts this process needs. The rest of its process group takes the others."""

    def add(self, parts: Sequence[Any]) -> None:
        """Take that share of a round's experience. Each part is one actor's."""

    def learn(self, steps: tuple[int, int], schedule: Schedule, stop: Stop) -> Iterator[Update]:
        """Make the updates for the round that was added last, which spans those steps of the run."""

    def metrics(self) -> dict[str, float]:
        """Measure what is not tied to one update, such as the size of a buffer."""

    def state(self) -> LearnerState: ...


class Actor(Protocol):
    """Gathers experience on one core. `ActorLoop` is the base of every actor that plays games."""

    experience: Any
    """The last round's, in the form that the algorithm's learner takes."""
    turnover: float
    """How many games it has finished for each slot, since it last started all of them anew."""

    def play(self, moves: int, lineup: Lineup, stop: Stop) -> ActorReport:
        """Make about that many steps in each slot with the present weights."""

    def close(self) -> None:
        """Drop the games under way, and end their bots. A later `play` starts new games."""


@dataclass(frozen=True, eq=False)
class LearnerContext(Generic[Run]):
    setup: Setup[Run]
    threads: LocalRunner
    state: LearnerState | None = None
    """The checkpoint to carry on from, if any."""
    league_role: str = MAIN
    group: ProcessGroup = ALONE
    """The processes that share each update."""
    overlaps: bool = False
    """Whether the actors play while it learns, so that every round begins with older weights."""


@dataclass(frozen=True, eq=False)
class ActorContext(Generic[Run]):
    setup: Setup[Run]
    game: Game
    """The copy of the game that this actor plays. It may live in a worker process."""
    weights: Weights
    slots: int
    """How many games the actor plays side by side."""
    generator: np.random.Generator
    opponents: Mapping[str, Agent] = field(default_factory=dict)
    learner: LearnerContext[Run] | None = None
    """Only an actor that plays no games gets this, as it always runs in the learner's process."""
    steps: tuple[int, int | None] = (0, None)
    """The step at which the actor joins the run, and the budget's last step if there is one."""


class Algorithm(ABC, Generic[Run]):
    """All that a run needs to know of a way to learn. It has no state, so one object serves every run."""

    name: str
    method: str
    """The method's published name, with its authors and year."""
    settings: type[Run]
    files: Sequence[Path] = ()
    """The source files of an algorithm that a user wrote."""
    searches = False
    """Whether its agents are networks for tree search, with one value from −1 to 1, shared by all roles."""
    fixed_settings: Sequence[str] = ()
    """The dotted keys that shape its checkpoint, and so cannot change when a run resumes."""
    headline_metrics: Sequence[str] = ()
    """The metrics that the progress line shows. By default it shows the losses."""
    default_reason = ""
    """Why a run that names no algorithm gets this one."""
    learner_core_share = 1.0
    """The share of its node's cores that a learner on a cluster takes by default."""

    @property
    def plays_games(self) -> bool:
        return issubclass(self.settings, SelfPlayRun)

    # These methods decide whether the algorithm is used, and with which settings.

    def why_unsuited(self, game: Game) -> str | None:
        """Say why it cannot learn this game, as a clause such as "it needs two teams"."""
        return None

    def why_not_default(self, game: Game, given: Mapping[str, Any], league: LeagueSettings) -> str | None:
        """Say why a run that names no algorithm, with the settings `given`, should not get this one."""
        unsuited = self.why_unsuited(game)
        return unsuited and f"{self.name} does not suit this game: {unsuited}"

    def successor(self) -> tuple[str, str] | None:
        """Name the default algorithm of a run that starts from one of its agents, and give the reason."""
        return self.name, "the agent that it starts from was trained so"

    def defaults(self, situation: Situation, defaults: Defaults) -> None:
        """Add the settings and the presets that suit this game, budget and league."""

    def check(self, game: Game, settings: Run) -> None:
        """Raise `InputError` for settings that do not suit the game. Nothing has been built yet."""

    def check_resume(self, before: Run, after: Run) -> None:
        """Raise `InputError` for a change that a run cannot resume with, beside `fixed_settings`."""

    def check_cluster(self, settings: Run) -> None:
        """Raise `InputError` for settings that cannot run on a cluster."""

    def experience_bytes(self, game: Game, settings: Run) -> tuple[str, int]:
        """Estimate the memory that experience will take, and name the settings that decide it."""
        return "", 0

    def mutable(self, game: Game, settings: Run) -> dict[str, float]:
        """List the settings that `pbt` may vary, with the values that they start from."""
        starts: dict[str, float] = {}
        for group in ("learn", "search"):
            for key, value in getattr(settings, group, ()):
                if type(value) in (int, float):
                    is_whole = type(getattr(settings, group)).model_fields[key].annotation is int
                    starts[f"{group}.{key}"] = value if is_whole else float(value)
        return starts

    def mutation_factors(self, game: Game) -> dict[str, float]:
        """List what `pbt` varies by default, each from its start value over the factor to that times it."""
        return {"learn.learning_rate": 3.0}

    # These methods build what a run needs.

    def prepare(self, setup: Setup[Run]) -> Setup[Run]:
        """Extend the networks, and load what the settings name. The run has not been written to yet."""
        return setup

    def notes(self, setup: Setup[Run]) -> list[str]:
        """Give the sentences that a run prints as it starts."""
        return []

    def policy_settings(self, setup: Setup[Run]) -> PolicySettings | None:
        """Say how its saved agents act. An algorithm that `searches` gives None."""
        return None

    def search_settings(self, setup: Setup[Run]) -> SearchSettings:
        """Say how its saved agents search, if it `searches`."""
        return SearchSettings()

    def can_fork(self, setup: Setup[Run]) -> bool:
        """Tell whether a local run may give each core a forked process, with its own copy of the learner."""
        return False

    def made_up_experience(self, setup: Setup[Run]) -> Any:
        """Give one actor's experience with the types of a real round's, and enough of it for an update.

        While a first run starts, another core learns from it to compile the learner. None leaves that out.
        """
        return None

    def fewest_moves(self, settings: Run) -> int:
        """A small budget of steps is spent on fewer games, so that each slot still makes this many moves."""
        return 1

    @abstractmethod
    def learner(self, context: LearnerContext[Run]) -> Learner: ...

    @abstractmethod
    def actor(self, context: ActorContext[Run]) -> Actor: ...

    def opponent(self, setup: Setup[Run], name: str, networks: Frozen, temperature: float) -> Agent:
        """Make an agent that plays with those weights as the learner does in training."""
        raise NotImplementedError(f"{self.name} plays no games")

    def live_opponent(self, setup: Setup[Run], weights: Weights) -> Agent:
        """Make the agent that other learners of a league meet. It follows `weights` as they change."""
        return self.opponent(setup, "learner", weights.networks[POLICY], 1.0)

    def metrics(self, setup: Setup[Run], sums: Mapping[str, float]) -> dict[str, float]:
        """Make rates and means from the actors' `sums` since the last call. A missing sum reads as 0."""
        return {}


@cache
def find_algorithm(name: str, where: str = "") -> Algorithm[Any]:
    """Give the built-in algorithm of that name."""
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS, where)
    module, _, attribute = ALGORITHMS[name].partition(":")
    return getattr(import_module(f"{__package__}.{module}"), attribute)()


def freeze(networks: Networks, placement: Placement) -> Frozen:
    """Copy networks for inference. Roles that share a network share its copy."""
    copy = cache(lambda network: Inference(network, placement))
    return {role: copy(network) for role, network in networks.items()}
