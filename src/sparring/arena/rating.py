"""From a source of results to standings: ratings, the cross-table, and warnings about what they hide."""

import os
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparring.errors import InputError, SparringWarning
from sparring.formats.game_records import GameRecords
from sparring.formats.results import read_results, write_results
from sparring.ratings import (
    DEFAULT_PRIOR,
    Comparison,
    CrossTable,
    Finishes,
    Rating,
    Ratings,
    Results,
    cross_table,
    find_cycle,
    fit_ratings,
    nash_mixture,
)

MAX_CROSS_TABLE_PLAYERS = 200


@dataclass(frozen=True)
class Standings:
    """Ratings, with the games behind them. Above `MAX_CROSS_TABLE_PLAYERS` there is no table, Nash or cycle.

    nash: each player's weight in the Nash mixture; None unless every two players have met.
    cycle: players who each clearly beat the next, and the last the first; () if there are none.
    unfinished: games in the source that had no result.
    """

    results: Results | Finishes
    ratings: Ratings
    cross_table: CrossTable | None
    nash: dict[str, float] | None
    cycle: tuple[str, ...]
    anchor: str | None = None
    unfinished: int = 0

    @property
    def players(self) -> tuple[Rating, ...]:
        return self.ratings.players

    @property
    def seat_advantage(self) -> float:
        return self.ratings.seat_advantage

    @property
    def games(self) -> int:
        if isinstance(self.results, Finishes):
            return len(self.results.players)
        return len(self.results.score) if self.results.count is None else int(self.results.count.sum())

    def compare(self, a: str, b: str) -> Comparison:
        """A's lead over B, its expected score, and the chance that it is the stronger."""
        comparison = self.ratings.compare(a, b)
        if self.ratings[a].group != self.ratings[b].group:
            raise InputError(f"'{a}' and '{b}' cannot be compared: no chain of games joins them")
        return comparison

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the games to a `.csv` or `.pgn` file."""
        if isinstance(self.results, Finishes):
            raise InputError(f"{path}: CSV and PGN results hold only games between two sides")
        games = self.results.without_self_play()
        count = 1 if games.count is None else games.count
        first, second = np.repeat(games.first, count), np.repeat(games.second, count)
        write_results(Path(path), GameRecords(games.names, first, second, np.repeat(games.score, count)))

    def to_json(self) -> dict[str, Any]:
        return {
            "players": [asdict(player) for player in self.players],
            "seat_advantage": self.seat_advantage,
            "games": self.games,
            "unfinished": self.unfinished,
            "approximate": self.ratings.approximate,
            "cross_table": self._cross_table_json(),
            "nash": self.nash,
            "cycle": list(self.cycle),
        }

    def _cross_table_json(self) -> dict[str, Any] | None:
        if self.cross_table is None:
            return None
        names = [player.name for player in self.players]
        cells = np.ix_(*[[self.ratings.index(name) for name in names]] * 2)
        wins, draws = self.cross_table.wins[cells].astype(int), self.cross_table.draws[cells].astype(int)
        return {"names": names, "wins": wins.tolist(), "draws": draws.tolist()}


def rate(
    source: str | os.PathLike[str],
    anchor: str | None = None,
    seat_advantage: bool = True,
    prior: float = DEFAULT_PRIOR,
) -> Standings:
    """Rate the players in a `.csv` or `.pgn` file of results.

    anchor: the player to put at 0 Elo. Default: the mean is at 0.
    seat_advantage: whether to fit an advantage for the first seat.
    prior: virtual draws a player, which keep ratings finite. 0 is plain maximum likelihood.
    """
    results, unfinished = _load(Path(source))
    return rate_results(results, anchor, seat_advantage, prior, unfinished)


def _load(source: Path) -> tuple[Results | Finishes, int]:
    """The finished games in any kind of source, and the number of unfinished ones."""
    records = read_results(source)
    return Results(records.names, records.first, records.second, records.score), records.unfinished


def rate_results(
    results: Results | Finishes,
    anchor: str | None = None,
    seat_advantage: bool = True,
    prior: float = DEFAULT_PRIOR,
    unfinished: int = 0,
) -> Standings:
    """As `rate`, warnings included, for games in memory. For live standings, `fit_ratings` is enough."""
    ratings = fit_ratings(results, anchor=anchor, seat_advantage=seat_advantage, prior=prior)
    if (groups := ratings.group.max()) > 1:
        _warn(f"the players form {groups} groups that never met. Ratings compare only within a group")
    if seat_advantage and isinstance(results, Results) and not ratings.seat_error:
        _warn("the seats were not varied, so any seat advantage is counted as strength")
    if len(results.names) > MAX_CROSS_TABLE_PLAYERS:
        return Standings(results, ratings, None, None, (), anchor, unfinished)
    pairs = results.pairwise() if isinstance(results, Finishes) else results
    table, cycle = cross_table(pairs), find_cycle(cross_table(pairs, weighted=True))
    if cycle:
        circle = " beats ".join(f"'{name}'" for name in (*cycle, cycle[0]))
        _warn(f"results go in a cycle ({circle}), which no single rating can show")
    return Standings(results, ratings, table, _nash(table), cycle, anchor, unfinished)


def _nash(table: CrossTable) -> dict[str, float] | None:
    players = len(table.names)
    if np.count_nonzero(table.games) < players * (players - 1):
        return None
    # Where several mixtures are optimal, the one found should not depend on the order of the games.
    order = sorted(range(players), key=table.names.__getitem__)
    mixture = nash_mixture(table.payoff[np.ix_(order, order)])
    return dict(zip(sorted(table.names), mixture.tolist(), strict=True))


def _warn(message: str) -> None:
    warnings.warn(message, SparringWarning, stacklevel=4)
