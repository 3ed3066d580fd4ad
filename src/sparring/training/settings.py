"""A run's settings, and the defaults that depend on its game."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sparring.errors import InputError
from sparring.formats.settings import Settings, overlay, validate
from sparring.games.checking import random_play
from sparring.games.interface import Game
from sparring.learn.settings import LearnSettings, SelfPlaySettings
from sparring.learn.window import bytes_per_position
from sparring.nets.settings import Device, NetworkSettings, Precision
from sparring.search.settings import SearchSettings

DEFAULT_MINUTES = 5.0
DEFAULT_WINDOW_BYTES = 256 << 20
MAX_WINDOW_BYTES = 64 << 30
MLP_CELLS = 48
SELF_PLAY_SEARCH = {"method": "gumbel", "sims": 16, "prior_temperature": 1.3}


class EvaluationSettings(Settings):
    seconds: float = Field(10, gt=0)
    """The least time between evaluations, each of which saves an agent. It grows with the run's age."""
    games: int = Field(64, ge=0, le=100_000)
    """Games against each opponent: random, a baseline, and the agent saved before."""
    sims: int = Field(0, ge=0, le=100_000)
    """Simulations in these games. With 0, they measure the network alone."""


class TrainSettings(Settings):
    game: str
    """The GAME to learn. In a settings file, a game file's path starts from that file."""
    algo: Literal["alphazero"] = "alphazero"
    """The learning algorithm."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The same seed and `steps` give the same run on one machine."""
    minutes: float | None = Field(None, gt=0, le=1e9)
    """Wall time for this call, all work included. 5 if there are no `steps` either."""
    steps: int | None = Field(None, gt=0, lt=2**63)
    """Stop once the run has made this many steps in all."""
    cores: int | None = Field(None, ge=1, le=1024)
    """Cores to use. By default, all."""
    device: Device = "auto"
    """Where the network runs. `auto` takes CUDA when present."""
    precision: Precision = "auto"
    """`auto` takes bf16 where the hardware has it."""
    checkpoint_seconds: float = Field(30, gt=0)
    """Time between checkpoints: the most learning that a crash can cost."""
    network: NetworkSettings = NetworkSettings()
    search: SearchSettings = SearchSettings.model_validate(SELF_PLAY_SEARCH)
    self_play: SelfPlaySettings = SelfPlaySettings()
    learn: LearnSettings = LearnSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _searches(self) -> Self:
        if self.search.sims < 2:
            raise ValueError("search.sims is at least 2: self-play learns from what search finds")
        return self


def resolve(game: Game, given: Mapping[str, Any], where: str) -> TrainSettings:
    """`given` laid over the defaults for this game."""
    first_reading = validate(TrainSettings, overlay({"search": SELF_PLAY_SEARCH}, given), where)
    kind = first_reading.network.kind if "kind" in first_reading.network.model_fields_set else None
    settings = validate(TrainSettings, overlay(defaults_for(game, kind), given), where)
    if settings.learn.window * bytes_per_position(game.spec) > MAX_WINDOW_BYTES:
        raise InputError(f"{where}: learn.window would pass the limit of {MAX_WINDOW_BYTES >> 30} GB")
    return settings.model_copy(update={"game": game.reference})


def defaults_for(game: Game, network_kind: str | None) -> dict[str, Any]:
    board, length = game.spec.board_shape, random_play(game)[0]
    convolves = network_kind == "conv" if network_kind else bool(board and board[1] * board[2] > MLP_CELLS)
    defaults: dict[str, Any] = {
        "search": SELF_PLAY_SEARCH,
        "self_play.opening_moves": round(length),
        "learn.discount": round(1 - min(0.5 / length, 0.05), 4),
        "learn.window": max(
            1, min(LearnSettings().window, DEFAULT_WINDOW_BYTES // bytes_per_position(game.spec))
        ),
    }
    if convolves:
        defaults |= {
            "network": {"kind": "conv", "width": 24, "depth": 2},
            "self_play.games": 64,
            "learn.batch": 256,
        }
    if not game.compiled:
        defaults |= {"self_play.games": 64, "learn.batch": 256, "learn.sample_reuse": 16}
    return overlay({}, defaults)
