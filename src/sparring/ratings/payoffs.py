"""Build the cross-table of results, and find its Nash mixture and its cycles."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph
from scipy.special import bdtrc, ndtr

from sparring.errors import SparringError
from sparring.ratings.results import Results
from sparring.ratings.scale import ELO_PER_LOG_ODDS, Floats

LEAST_NASH_WEIGHT = 1e-3
MOST_CONTENDERS = 128
_FALSE_ALARM = 0.05


@dataclass(frozen=True)
class CrossTable:
    """Each player's results against each other player, in `[players, players]` arrays.

    wins, draws: the row's wins and draws against the column, over both seats. Losses are `wins.T`.
    earned, squared_leads: in a scored game, the sums of the row's returns and of the squares of its leads.
    """

    names: tuple[str, ...]
    wins: Floats
    draws: Floats
    earned: Floats | None = None
    squared_leads: Floats | None = None

    @property
    def games(self) -> Floats:
        return self.wins + self.draws + self.wins.T

    @property
    def payoff(self) -> Floats:
        """The row's mean score against the column, or ½ for two players who have not met.

        In a scored game it follows the mean lead, scaled so that the largest lead gives 1.
        """
        games = self.games
        if self.mean_returns is not None:
            gaps = self.mean_returns - self.mean_returns.T
            return 0.5 + gaps / (2 * np.abs(gaps).max() or 1)
        return np.divide(self.wins + self.draws / 2, games, out=np.full_like(games, 0.5), where=games > 0)

    @property
    def mean_returns(self) -> Floats | None:
        """In a scored game, the row's mean return against the column, or 0 if they have not met."""
        return None if self.earned is None else self.earned / np.where(self.games > 0, self.games, 1)


def cross_table(results: Results, weighted: bool = False) -> CrossTable:
    """Count the games of each pair. If `weighted`, each counts for what it is worth as evidence."""
    results = results.without_self_play()
    players = len(results.names)
    outcome = (2 * results.score).astype(np.intp)
    cell = (outcome * players + results.first) * players + results.second
    worth = results.evidence() if weighted else results.count
    lost, drawn, won = np.bincount(cell, worth, 3 * players**2).astype(float).reshape(3, players, players)
    table = CrossTable(tuple(results.names), won + lost.T, drawn + drawn.T)
    if results.returns is None:
        return table

    def summed(values: Floats) -> Floats:
        weights = values if worth is None else values * worth
        return np.bincount(cell % players**2, weights, players**2).astype(float).reshape(players, players)

    first, second = results.returns.T
    squares = summed(np.square(first - second) / 4)
    return replace(table, earned=summed(first) + summed(second).T, squared_leads=squares + squares.T)


def nash_mixture(payoff: Floats) -> Floats:
    """Return the mixture of rows whose worst mean payoff against any column is highest.

    The table need not be square. For the columns' mixture, pass `-payoff.T`. Identical rows share their
    weight equally.
    """
    from scipy.optimize import linprog  # It is slow to import, and large fields never need it.

    distinct, original, copies = np.unique(payoff, axis=0, return_inverse=True, return_counts=True)
    rows, columns = distinct.shape
    # The variables are the mixture and, last, the payoff that it guarantees.
    solved = linprog(
        c=np.append(np.zeros(rows), -1),
        A_ub=np.column_stack([-distinct.T, np.ones(columns)]),
        b_ub=np.zeros(columns),
        A_eq=[np.append(np.ones(rows), 0)],
        b_eq=[1],
        bounds=[(0, None)] * rows + [(None, None)],
    )
    if not solved.success:
        raise SparringError(f"no Nash mixture was found: {solved.message}")
    mixture = (np.maximum(solved.x[:-1], 0) / copies)[original.ravel()]
    return mixture / mixture.sum()


def nash_among(margins: Floats, games: Floats, elo: Floats, wary: bool = True) -> Floats:
    """Return the Nash mixture of a field in which some pairs have met seldom, or never.

    Each pair also gets one virtual game that goes as their ratings predict. Tiny weights become 0.

    margins, games: [players, players] the sum of the row's leads over the column, and their number.
    wary: whether to lower a player's payoffs for its unplayed pairs, by the ratings' error on the played
        ones. Otherwise, in a cyclic game, a player that has met nobody would seem the safest of all.
    """
    predicted = np.tanh((elo[:, None] - elo) / ELO_PER_LOG_ODDS / 2)
    payoff, guessed = (margins + predicted) / (games + 1), (1 - np.eye(len(elo))) / (games + 1)
    if wary and games.any():
        miss = np.square(payoff - predicted)[games > 0].mean()
        payoff -= np.sqrt(miss * guessed.mean(axis=1, keepdims=True))
    mixture = nash_mixture(payoff)
    mixture[mixture < min(LEAST_NASH_WEIGHT, mixture.max())] = 0
    return mixture / mixture.sum()


def find_cycle(table: CrossTable) -> tuple[str, ...]:
    """Return a shortest cycle of players who each beat the next by more than luck explains, or `()`.

    If the players have a true order, any cycle holds a pair that came out the wrong way round. Each pair gets
    a sign test, or in a scored game a test of its summed leads, with `_FALSE_ALARM` divided among the pairs.
    """
    wins = np.rint(table.wins).astype(int)
    decisive = wins + wins.T
    pairs = max(int(np.count_nonzero(decisive)) // 2, 1)
    if table.earned is None or table.squared_leads is None:
        by_luck = np.where(wins > wins.T, bdtrc(wins - 1, decisive, 0.5), 1)
    else:
        by_luck = ndtr((table.earned.T - table.earned) / 2 / np.sqrt(np.maximum(table.squared_leads, 1e-300)))
    beats = by_luck < _FALSE_ALARM / pairs
    return tuple(table.names[player] for player in _shortest_cycle(beats))


def _shortest_cycle(edges: NDArray[np.bool_]) -> list[int]:
    steps, previous = csgraph.shortest_path(
        sparse.csr_array(edges), unweighted=True, return_predecessors=True
    )
    closed = np.where(edges.T, steps, np.inf)
    if not np.isfinite(closed).any():
        return []
    start, end = np.unravel_index(closed.argmin(), closed.shape)
    path = [int(end)]
    while path[-1] != start:
        path.append(int(previous[start, path[-1]]))
    return path[::-1]
