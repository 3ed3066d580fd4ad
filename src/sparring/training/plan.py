"""Everything that a run needs, built and checked before anything is written."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, field

from sparring.agents.interface import Agent
from sparring.agents.loading import load_agent, open_saved
from sparring.errors import InputError, missing_extra, unknown
from sparring.games.interface import Game
from sparring.games.survey import Survey
from sparring.learn.critic import build_critic
from sparring.learn.window import bytes_per_position
from sparring.nets.hardware import Placement, place
from sparring.nets.networks import Networks, build_networks, seeded
from sparring.training.carry_over import CarriedOver, carry_over
from sparring.training.settings import PolicyRun, RunSettings, SearchRun

MAX_EXPERIENCE_BYTES = 64 << 30


@dataclass(frozen=True, eq=False)
class Plan:
    game: Game
    settings: RunSettings
    placement: Placement
    networks: Networks
    reason: str = ""
    """Why the algorithm was chosen, if the user did not name one."""
    carried: CarriedOver | None = None
    critics: Networks = field(default_factory=dict)
    teacher: Networks = field(default_factory=dict)
    opponents: Sequence[Agent] = ()


def make_plan(
    game: Game, settings: RunSettings, survey: Survey, reason: str = "", fresh: bool = True
) -> Plan:
    """Unless it is `fresh`, the networks' weights are about to be read from a checkpoint."""
    spec = game.spec
    if settings.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise missing_extra("TensorBoard output", "tensorboard")
    placement = place(settings.device, settings.precision)
    _require_room(game, settings)
    networks = build_networks(
        spec, settings.network, settings.algo == "alphazero", settings.seed, survey.largest
    )
    carried = carry_over(settings.start_from, networks) if settings.start_from and fresh else None
    if isinstance(settings, SearchRun):
        return Plan(game, settings, placement, networks, reason, carried)
    _require_suited(game, settings)
    learn = settings.learn
    with seeded(settings.seed):
        critics = {role: build_critic(spec, survey) for role in spec.roles if learn.critic == "all_seeing"}
    teacher = open_saved(learn.teacher, game).networks if learn.teacher else {}
    opponents = [load_agent(opponent, game) for opponent in settings.league.opponents]
    return Plan(game, settings, placement, networks, reason, carried, critics, teacher, opponents)


def _require_suited(game: Game, settings: PolicyRun) -> None:
    spec = game.spec
    for term in settings.learn.reward_weights:
        if term not in spec.rewards:
            raise unknown("reward term", term, spec.rewards, "learn.reward_weights")
    if settings.self_play.frame_skip > 1 and not spec.real_time:
        raise InputError(f"self_play.frame_skip does not suit {game.label}, whose seats take turns")
    if settings.league.opponents and spec.teams == 1:
        raise InputError(f"{game.label} has one team, so there is no seat for an opponent")


def _require_room(game: Game, settings: RunSettings) -> None:
    if isinstance(settings, SearchRun):
        key, size = "learn.window", settings.learn.window * bytes_per_position(game.spec)
    else:
        steps = settings.self_play.games * settings.self_play.round_moves
        key, size = (
            "self_play.games × round_moves",
            steps * 4 * (game.spec.feature_count + game.spec.mask_width),
        )
    if size > MAX_EXPERIENCE_BYTES:
        raise InputError(f"{key} would pass the limit of {MAX_EXPERIENCE_BYTES >> 30} GB")
