"""A league's evaluation games: many between two snapshots, of which only the counts are kept."""

from typing import NamedTuple

import numpy as np

from sparring.agents.interface import Agent
from sparring.games.interface import Game
from sparring.play.returns import play_games
from sparring.store.records import Counts

BOUT_STEPS = 2048
FEWEST_GAMES, MOST_GAMES = 16, 512
# Each step of a table costs about as much again as this many games of a compiled game do.
OVERHEAD_GAMES = 32


class Bout(NamedTuple):
    first: str
    second: str
    each_way: int
    seed: int


def bout_size(game: Game, length: float) -> tuple[int, float]:
    """For games of that mean length: how many a bout has each way round, and its cost in steps."""
    each_way = min(max(FEWEST_GAMES, round(BOUT_STEPS / length)), MOST_GAMES) // 2
    return each_way, length * (2 * each_way + OVERHEAD_GAMES * game.compiled)


def play_bout(game: Game, first: Agent, second: Agent, each_way: int, seed: int) -> tuple[Counts, Counts]:
    """Each one's results when it has team 0, and the other all the rest.

    Margins are in outcomes. An OpenSpiel game's are in its returns, as its exploitability is.
    """
    spec, games = game.spec, np.arange(2 * each_way)
    seating = ((spec.team_of > 0) != (games >= each_way)[:, None]).astype(np.int64)
    outcomes, returns = play_games([first, second], seating, seed, game)
    in_returns = game.name.startswith("openspiel:")
    stakes = returns @ (spec.team_of[:, None] == np.arange(spec.teams)) if in_returns else outcomes
    other = 1 + games % (spec.teams - 1)
    signs = np.sign(outcomes[:, 0] - outcomes[games, other]).reshape(2, -1)
    margins = (stakes[:, 0] - stakes[games, other]).reshape(2, -1).sum(axis=1) / 2
    own, others = (
        Counts(int((way > 0).sum()), int((way == 0).sum()), int((way < 0).sum()), float(margin))
        for way, margin in zip(signs, margins, strict=True)
    )
    return own, others
