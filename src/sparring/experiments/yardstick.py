"""One number for an agent's strength, where more is better."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from sparring.agents.loading import absolute_agent, load_agent, split_agent
from sparring.agents.positions import SolvedPositions, bundled_positions
from sparring.arena.match import match
from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.formats.settings import Settings, validate
from sparring.games.interface import Game, with_options
from sparring.play.returns import mean_return
from sparring.search.settings import MAX_SIMS
from sparring.training.evaluator import baseline_of

# A match's openings go by its players' names, so with one name all agents meet the same.
MEASURED = "measured"


class Yardstick(Settings):
    positions: str | None = None
    against: str | None = None
    games: int = Field(200, ge=2, le=1_000_000)
    sims: int | None = Field(None, ge=0, le=MAX_SIMS)

    @model_validator(mode="after")
    def _is_one_measure(self) -> Self:
        if self.positions and self.against:
            raise ValueError("give either --positions or --against")
        return self


class Measure(NamedTuple):
    name: str
    is_share: bool
    of: Callable[[str], float]
    """This function scores an AGENT argument."""


def pinned_yardstick(**given: object) -> Yardstick:
    """The result means the same from any directory, and after the opponent's run has gone on."""
    given = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in given.items()
        if value is not None
    }
    asked = validate(Yardstick, given, "measure", "option")
    places = {
        "positions": asked.positions and str(user_path(asked.positions).resolve()),
        "against": asked.against and absolute_agent(asked.against, Path.cwd()),
    }
    return asked.model_copy(update=places)


def measure_for(game: Game, yardstick: Yardstick) -> Measure:
    """By default, measure by the game's solved positions, or else by its return, or against its baseline."""

    def thinking(agent: str) -> str:
        name, options = split_agent(agent)
        return with_options(name, options if yardstick.sims is None else {"sims": yardstick.sims} | options)

    path = Path(yardstick.positions) if yardstick.positions else bundled_positions(game)
    if path and not yardstick.against:
        solved = SolvedPositions(game, path)
        return Measure(
            "move accuracy",
            True,
            lambda agent: solved.accuracy(load_agent(thinking(agent), game)).move_accuracy,
        )
    if game.spec.teams == 1:
        if yardstick.against:
            raise InputError(f"{game.label} has one team, so it has no matches: leave out --against")
        return Measure(
            "mean return", False, lambda agent: mean_return(thinking(agent), game, yardstick.games)
        )
    opponent = yardstick.against or baseline_of(game)
    name = load_agent(opponent, game).name
    return Measure(
        f"score against {name}",
        True,
        lambda agent: match(game, f"{MEASURED}={thinking(agent)}", opponent, yardstick.games, seed=0).score,
    )
