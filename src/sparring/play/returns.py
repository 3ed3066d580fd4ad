"""Many games with no record kept, for their outcomes and rewards alone."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from sparring.agents.interface import Agent, Decision, Turn
from sparring.agents.loading import AgentArgument, GameArgument, load_agent
from sparring.agents.slow import SlowAgent
from sparring.errors import GameError, InputError, SparringWarning
from sparring.games.interface import Batch, Game
from sparring.games.seeds import derive
from sparring.play.table import Table
from sparring.store.records import forfeit_outcomes

MAX_GAMES = 1_000_000
MOST_SLOTS = 256
SLOTS_WITH_BOTS = 2
MOST_FRUITLESS_TRIES = 5


class _Earnings:
    def __init__(self, slots: int, seats: int) -> None:
        self.totals = np.zeros((slots, seats))

    def decided(self, turn: Turn, decision: Decision) -> None:
        """Only rewards are kept."""

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        self.totals[slots] += batch.rewards[slots].sum(axis=2)


def play_games(
    agents: Sequence[Agent], seating: np.ndarray, seed: int = 0, game: Game | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A game for each row of `seating: [games, seats]`. Gives outcomes by team, and returns by seat.

    Games that are lost to a failure are played again with other seeds, for as long as some still finish.
    """
    game, fruitless = game or agents[0].game, 0
    outcomes, returns = np.full((len(seating), game.spec.teams), np.nan), np.zeros(seating.shape)
    has_bots = any(isinstance(agent, SlowAgent) for agent in agents)
    size = game.slots_for(min(len(seating), SLOTS_WITH_BOTS if has_bots else MOST_SLOTS))
    for attempt in count():
        if not len(missing := np.flatnonzero(np.isnan(outcomes[:, 0]))):
            break
        try:
            seeds = derive(seed, np.arange(len(seating)) + attempt * len(seating))
            for numbers, outcome, earned in _finishes(game, agents, size, missing.tolist(), seating, seeds):
                outcomes[numbers], returns[numbers], fruitless = outcome, earned, 0
        except GameError as error:
            if (fruitless := fruitless + 1) >= MOST_FRUITLESS_TRIES:
                raise
            size = max(1, size // 4)  # Then the next failure costs fewer games.
            warnings.warn(f"unfinished games are played again. {error}", SparringWarning, stacklevel=1)
    return outcomes, returns


def _finishes(
    game: Game, agents: Sequence[Agent], size: int, waiting: list[int], seating: np.ndarray, seeds: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The numbers, outcomes and returns of games, as they end."""
    spec, earnings, numbers = game.spec, _Earnings(size, seating.shape[1]), np.zeros(size, np.int64)
    with Table(game, agents, size, earnings) as table:
        while waiting or table.playing.any():
            if len(free := np.flatnonzero(~table.playing)[: len(waiting)]):
                numbers[free], earnings.totals[free] = [waiting.pop() for _ in free], 0
                table.start(free, seeds[numbers[free]], seating[numbers[free]])
            ended = table.advance()
            lost = table.lost(ended)
            waiting += numbers[ended[lost]].tolist()
            if len(ended := ended[~lost]):
                outcomes = table.batch.outcome[ended]
                for slot, forfeit in table.forfeits.items():
                    outcomes[ended == slot] = forfeit_outcomes(spec.seats[forfeit.seat].team, spec.teams)
                yield numbers[ended], outcomes, earnings.totals[ended]


def mean_return(agent: AgentArgument, game: GameArgument = None, games: int = 100, seed: int = 0) -> float:
    """The sum of a seat's rewards in a game, with the agent in every seat."""
    if not 0 < games <= MAX_GAMES:
        raise InputError(f"games must be from 1 to {MAX_GAMES:,}, not {games}")
    player = load_agent(agent, game)
    return float(
        play_games([player], np.zeros((games, len(player.game.spec.seats)), np.int64), seed)[1].mean()
    )
