"""What the algorithms that play straight from their networks share: actor, opponents and sizes."""

from collections.abc import Mapping
from typing import Any, TypeVar

from sparring.agents.interface import Agent
from sparring.agents.policy import PolicyAgent
from sparring.agents.saved import PolicySettings
from sparring.algorithms.interface import POLICY, Actor, ActorContext, Algorithm, Frozen, Setup
from sparring.algorithms.policy_gradient.actor import PolicyActor, reward_metrics
from sparring.algorithms.policy_gradient.lapses import LapsingAgent
from sparring.algorithms.policy_gradient.settings import RolloutRun, RolloutSettings
from sparring.algorithms.presets import (
    BOTS_REASON,
    GPU_DEPTH,
    GPU_REASON,
    GPU_WIDTH,
    Defaults,
    Situation,
    is_large_board,
)
from sparring.algorithms.settings import EvaluationSettings
from sparring.errors import InputError
from sparring.games.interface import Game
from sparring.games.spec import Spec
from sparring.league.history import PAST_PREFIX
from sparring.nets.bodies import MOST_PIXELS, board_shape

# A small budget of steps is spent on fewer games, so that it still makes this many rounds.
FEWEST_ROUNDS = 16
DEFAULT_ROUND_BYTES = 128 << 20
# An evaluation against one opponent should take this many steps, by whether the game is compiled.
EVALUATION_STEPS = {True: 6000, False: 2000}
WITH_BOTS = {"self_play.games": 4, "self_play.round_moves": 256, "learn.batch": 512, "evaluation.games": 8}

Run = TypeVar("Run", bound=RolloutRun)


class RolloutAlgorithm(Algorithm[Run]):
    """Its actors hand over `Rollout`s, and its saved agents are `PolicyAgent`s."""

    def defaults(self, situation: Situation, defaults: Defaults) -> None:
        fit_network(situation, defaults)
        fit_rounds(situation, defaults)
        if situation.has_bots:
            defaults.fit(BOTS_REASON, WITH_BOTS)
        fit_slots(situation, defaults)

    def check(self, game: Game, settings: Run) -> None:
        holds = {"self_play.frame_skip": settings.self_play.frame_skip > 1}
        for key, is_set in (holds | {"league.past_lapses": settings.league.past_lapses > 0}).items():
            if is_set and not game.spec.real_time:
                raise InputError(f"{key} does not suit {game.label}, whose seats take turns")

    def experience_bytes(self, game: Game, settings: Run) -> tuple[str, int]:
        steps = settings.self_play.games * settings.self_play.round_moves
        return "self_play.games × round_moves", steps * 4 * (game.spec.feature_count + game.spec.mask_width)

    def policy_settings(self, setup: Setup[Run]) -> PolicySettings:
        chosen = getattr(setup.settings.learn, "temperature", None)
        temperature = must_mix(setup.game.spec) if chosen is None else chosen
        return PolicySettings(temperature=temperature, frame_skip=setup.settings.self_play.frame_skip)

    def fewest_moves(self, settings: Run) -> int:
        return settings.self_play.round_moves * FEWEST_ROUNDS

    def actor(self, context: ActorContext[Run]) -> Actor:
        networks, frame_skip = context.weights.networks[POLICY], context.setup.settings.self_play.frame_skip
        policy = PolicyAgent(PolicyActor.name, context.game, networks, frame_skip=frame_skip)
        return PolicyActor(context, policy, self.references(context))

    def references(self, context: ActorContext[Run]) -> Frozen:
        """Give the networks whose outputs the actor records beside the policy's."""
        return {}

    def opponent(self, setup: Setup[Run], name: str, networks: Frozen, temperature: float) -> Agent:
        lapses = setup.settings.league.past_lapses if name.startswith(PAST_PREFIX) else 0
        arguments = name, setup.game, networks, temperature, setup.settings.self_play.frame_skip
        return LapsingAgent(lapses, *arguments) if lapses else PolicyAgent(*arguments)

    def metrics(self, setup: Setup[Run], sums: Mapping[str, float]) -> dict[str, float]:
        return reward_metrics(setup.game.spec, sums)


def must_mix(spec: Spec) -> bool:
    """Tell whether others could exploit a predictable policy, so that a saved agent should sample."""
    return spec.teams > 1 and (spec.simultaneous or not spec.perfect_information)


def fit_network(situation: Situation, defaults: Defaults) -> None:
    """Choose the network, its precision and the length of evaluations."""
    game, spaces = situation.game, situation.game.spec.observations
    kind, reason = _network_kind(situation)
    width = 24 if kind == "conv" and board_shape(spaces) else 64 if kind == "transformer" else 128
    defaults.fit(reason, {"network": {"kind": kind, "width": width, "depth": 2}})
    if kind == "conv" and situation.convolves_on_gpu:
        defaults.fit(GPU_REASON, {"network": {"width": GPU_WIDTH, "depth": GPU_DEPTH}})
    defaults.fit("bf16's rounding would add noise to the policy's outputs", {"precision": "fp32"})
    # A lone team plays one series of evaluation games, where others play three.
    steps = EVALUATION_STEPS[game.compiled] * (3 if game.spec.teams == 1 else 1)
    games = max(8, min(EvaluationSettings().games, 2 * round(steps / situation.survey.length / 2)))
    defaults.fit(f"a random game lasts {situation.survey.length:.0f} steps", {"evaluation.games": games})


def fit_rounds(situation: Situation, defaults: Defaults) -> None:
    """Choose how many games a round has, and how large an update is."""
    game, spec = situation.game, situation.game.spec
    games, batch = (512, 2048) if game.compiled else (32, 512)
    deciders = len(spec.seats) if spec.real_time else 1
    games = max(32, games // deciders)
    reason = "the game is compiled, so its steps are quick" if game.compiled else "the game's steps are slow"
    defaults.fit(reason, {"self_play.games": games, "learn.batch": batch})
    if defaults.get("network.kind") == "conv" and not situation.convolves_on_gpu:
        games = min(games, 128)
        defaults.fit("convolutions are slow", {"self_play.games": games, "learn.batch": min(batch, 1024)})
    fitting = DEFAULT_ROUND_BYTES // (4 * spec.feature_count * deciders * RolloutSettings().round_moves)
    if fitting < games:
        defaults.fit("the observations are large", {"self_play.games": max(1, fitting)})


def fit_slots(situation: Situation, defaults: Defaults) -> None:
    """Keep a round's size where an outside game has fewer copies than the round has games."""
    games = defaults.get("self_play.games")
    if (slots := situation.game.slots_for(games)) < games:
        steps = games * defaults.get("self_play.round_moves", RolloutSettings().round_moves)
        values: dict[str, Any] = {"games": slots, "round_moves": min(steps // slots, 256)}
        defaults.fit("the game runs only so many copies at once", {"self_play": values})


def _network_kind(situation: Situation) -> tuple[str, str]:
    spec = situation.game.spec
    kinds = {space.kind for space in spec.observations.values()}
    if situation.network_kind:
        return situation.network_kind, f"the network is `{situation.network_kind}`"
    # Trained play may bring more onto the screen than random play did.
    if 0 < situation.survey.moving_pixels <= MOST_PIXELS * 2 // 3:
        return "pixels", "few pixels of the image move"
    if "entities" in kinds:
        return "entity", "the game shows a set of entities"
    if "image" in kinds or is_large_board(spec):
        return "conv", "the game shows an image or a large board"
    return "mlp", "the observations are small"
