"""Many games with no record kept, for their outcomes and rewards alone."""

from collections.abc import Sequence

import numpy as np

from sparring.agents.interface import Agent, Decision, Turn
from sparring.agents.loading import AgentArgument, GameArgument, load_agent
from sparring.agents.slow import SlowAgent
from sparring.errors import InputError
from sparring.games.interface import Batch
from sparring.games.seeds import derive
from sparring.play.table import Table
from sparring.store.records import forfeit_outcomes

MAX_GAMES = 1_000_000
MOST_SLOTS = 256
SLOTS_WITH_BOTS = 2


class _Earnings:
    def __init__(self, slots: int, seats: int) -> None:
        self.totals = np.zeros((slots, seats))

    def decided(self, turn: Turn, decision: Decision) -> None:
        """Only rewards are kept."""

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        self.totals[slots] += batch.rewards[slots].sum(axis=2)


def play_games(agents: Sequence[Agent], seating: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A game for each row of `seating: [games, seats]`. Gives outcomes by team, and returns by seat."""
    game, games = agents[0].game, len(seating)
    has_bots = any(isinstance(agent, SlowAgent) for agent in agents)
    size = game.slots_for(min(games, SLOTS_WITH_BOTS if has_bots else MOST_SLOTS))
    outcomes, returns = np.zeros((games, game.spec.teams)), np.zeros(seating.shape)
    earnings, numbers, free, started = (
        _Earnings(size, seating.shape[1]),
        np.zeros(size, int),
        np.arange(size),
        0,
    )

    def start(slots: np.ndarray) -> None:
        earnings.totals[slots] = 0
        table.start(slots, derive(seed, numbers[slots]), seating[numbers[slots]])

    with Table(game, agents, size, earnings) as table:
        while started < games or table.playing.any():
            if len(free := free[: games - started]):
                numbers[free], started = started + np.arange(len(free)), started + len(free)
                start(free)
            free = table.advance()
            if lost := [slot for slot in free.tolist() if table.batch.why_lost(slot)]:
                start(np.array(lost))
                free = np.setdiff1d(free, lost)
            outcomes[numbers[free]], returns[numbers[free]] = table.batch.outcome[free], earnings.totals[free]
            for slot in table.forfeits.keys() & set(free.tolist()):
                forfeiter = game.spec.seats[table.forfeits[slot].seat].team
                outcomes[numbers[slot]] = forfeit_outcomes(forfeiter, game.spec.teams)
    return outcomes, returns


def mean_return(agent: AgentArgument, game: GameArgument = None, games: int = 100, seed: int = 0) -> float:
    """The sum of a seat's rewards in a game, with the agent in every seat."""
    if not 0 < games <= MAX_GAMES:
        raise InputError(f"games must be from 1 to {MAX_GAMES:,}, not {games}")
    player = load_agent(agent, game)
    return float(
        play_games([player], np.zeros((games, len(player.game.spec.seats)), np.int64), seed)[1].mean()
    )
