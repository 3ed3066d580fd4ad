"""Turn a source of results into standings: ratings, a cross-table, and warnings about their limits."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparring.arena.score import warn_of_repeats
from sparring.arena.sides import role_labels, stored_first_side
from sparring.errors import InputError, SparringWarning
from sparring.formats.game_records import UNFINISHED, GameRecords
from sparring.formats.paths import user_path
from sparring.formats.readable import Readable
from sparring.formats.results import read_results, results_format, write_results
from sparring.formats.table import parse_columns
from sparring.ratings import (
    DEFAULT_PRIOR,
    Comparison,
    CrossTable,
    Finishes,
    Rating,
    Ratings,
    Results,
    as_evidence,
    count_repeats,
    cross_table,
    find_cycle,
    fit_ratings,
    nash_mixture,
)
from sparring.ratings.lineups import seats_fit_in_memory
from sparring.store.files import output_file
from sparring.store.records import EVENT_FACT, Result

MAX_CROSS_TABLE_PLAYERS = 200
MAX_EXPORTED_GAMES = 100_000_000
_TOO_MANY_FIRST_WINS = 20


@dataclass(frozen=True)
class Standings(Readable):
    """Ratings, with the games behind them.

    With more than `MAX_CROSS_TABLE_PLAYERS` players there is no cross-table, Nash mixture or cycle.

    players: each player's `name`, `elo`, and 95% interval from `low` to `high`, best first.
    unranked: the same for the players with fewer than `min_games` games, who are not among `players`.
    nash: each player's weight in the Nash mixture, or None unless every two players have met.
    cycle: players who each clearly beat the next, while the last beats the first. It may be empty.
    skipped: how many games in the source were left out, by reason.
    seated: whether the source says who had which seat.
    by_role: if the sides have different roles, each player's rating in each role, named `NAME as ROLE`.
    """

    results: Results | Finishes
    ratings: Ratings
    cross_table: CrossTable | None
    nash: dict[str, float] | None
    cycle: tuple[str, ...]
    anchor: str | None = None
    skipped: Mapping[str, int] = field(default_factory=dict)
    by_role: Ratings | None = None
    min_games: int = 0
    seated: bool = True

    @property
    def players(self) -> tuple[Rating, ...]:
        return tuple(player for player in self.ratings.players if player.games >= self.min_games)

    @property
    def unranked(self) -> tuple[Rating, ...]:
        return tuple(player for player in self.ratings.players if player.games < self.min_games)

    @property
    def unfinished(self) -> int:
        """How many games in the source had no result."""
        return self.skipped.get(UNFINISHED, 0)

    def _shown(self) -> Any:
        return self.players

    @property
    def seat_advantage(self) -> float | None:
        """The advantage of the seat that moves first, in Elo, or None if none was fitted."""
        return self.ratings.seat_advantage if self.ratings.seat_error else None

    @property
    def seat_wins(self) -> list[int]:
        """How many games each seat won outright, starting with the seat that moves first."""
        return self.results.seat_wins().tolist() if self.seated else []

    @property
    def games(self) -> int:
        if isinstance(self.results, Finishes):
            return len(self.results.players)
        return len(self.results.score) if self.results.count is None else int(self.results.count.sum())

    def compare(self, a: str, b: str) -> Comparison:
        """Return A's lead over B, its expected score, and the chance that it is the stronger."""
        comparison = self.ratings.compare(a, b)
        if self.ratings[a].group != self.ratings[b].group:
            raise InputError(f"'{a}' and '{b}' cannot be compared: no chain of games joins them")
        return comparison

    def export(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the games to a `.csv` or `.pgn` file. An existing file is replaced only with `force`."""
        if isinstance(self.results, Finishes):
            raise InputError(f"{path}: CSV and PGN results hold only games between two players")
        if self.games > MAX_EXPORTED_GAMES:
            raise InputError(f"{path}: more than the limit of {MAX_EXPORTED_GAMES:,} games")
        games = self.results.without_self_play()
        results_format(target := user_path(path))
        with output_file(target, force) as draft:
            write_results(
                draft, GameRecords(games.names, games.first, games.second, games.score, games.count)
            )
        if not self.seated:
            _warn(f"the source does not say who moved first, so rate {path} with --no-seat-advantage")
        if games.returns is not None:
            _warn(f"{path} says only who won each game. Ratings by return need the games' own directory")

    def to_json(self) -> dict[str, Any]:
        return {
            "players": [player.to_json() for player in self.players],
            "unranked": [player.to_json() for player in self.unranked],
            "seat_advantage": self.seat_advantage,
            "seat_advantages": list(self.ratings.seat_advantages) or None,
            "seat_wins": self.seat_wins,
            "games": self.games,
            "unfinished": self.unfinished,
            "skipped": dict(self.skipped),
            "approximate": self.ratings.approximate,
            "cross_table": self._cross_table_json(),
            "nash": self.nash,
            "cycle": list(self.cycle),
            "by_role": self.by_role and [player.to_json() for player in self.by_role.players],
        }

    def _cross_table_json(self) -> dict[str, Any] | None:
        if self.cross_table is None:
            return None
        names = [player.name for player in self.players]
        cells = np.ix_(*[[self.ratings.index(name) for name in names]] * 2)
        wins, draws = self.cross_table.wins[cells].astype(int), self.cross_table.draws[cells].astype(int)
        table = {"names": names, "wins": wins.tolist(), "draws": draws.tolist()}
        returns = self.cross_table.mean_returns
        return table if returns is None else table | {"returns": returns[cells].tolist()}


def rate(
    source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    anchor: str | None = None,
    seat_advantage: bool = True,
    prior: float = DEFAULT_PRIOR,
    *,
    columns: str | Mapping[str, str] | None = None,
    codes: str | Sequence[str] | None = None,
    encoding: str | None = None,
    min_games: int = 0,
) -> Standings:
    """Rate the players in one or more `.csv` or `.pgn` files, or in the directory of a tournament or a run.

    anchor: the player to put at 0 Elo. By default the mean is 0, or in a run `random` is.
    seat_advantage: whether to fit an advantage for each seat.
    prior: virtual draws for each player, which keep ratings finite. 0 is plain maximum likelihood.
    columns: a table's headings, where they are not recognised, such as `{"first": "H", "second": "A"}`.
    codes: how a table writes the first player's win, a draw and its loss, such as `("2", "1", "0")`.
    encoding: the files' encoding. By default it is detected.
    min_games: the least number of games for a rank. The games of other players still count.
    """
    paths = [user_path(each) for each in ([source] if isinstance(source, str | os.PathLike) else source)]
    if not paths:
        raise InputError("there are no files to rate")
    if directory := next(filter(Path.is_dir, paths), None):
        if len(paths) > 1 or columns or codes or encoding:
            raise InputError(
                f"{directory}: a directory is rated alone, with no --columns, --codes or --encoding"
            )
        standings = _rate_directory(directory, anchor, seat_advantage, prior)
    else:
        records = read_results(
            *paths,
            columns=parse_columns(columns) if isinstance(columns, str) else columns,
            codes=codes.split(",") if isinstance(codes, str) else codes and list(map(str, codes)),
            encoding=encoding,
        )
        standings = _rate_records(records, anchor, seat_advantage, prior)
    if min_games > (most := standings.ratings.games.max()):
        raise InputError(f"nobody has {min_games:,} games, as --min-games asks. The most is {most:,}")
    return replace(standings, min_games=min_games)


def _rate_records(records: GameRecords, anchor: str | None, seat_advantage: bool, prior: float) -> Standings:
    results: Results | Finishes
    if lineups := records.lineups:
        results = Finishes(records.names, lineups.players, lineups.places, sides=lineups.sides)
    else:
        results = Results(records.names, records.first, records.second, records.score, records.count)
    standings = rate_results(results, anchor, seat_advantage and records.seated, prior)
    first, *others = results.seat_wins()
    if standings.seat_advantage and first >= _TOO_MANY_FIRST_WINS and not any(others):
        _warn("only the first seat ever wins. If the winner is listed first, give --no-seat-advantage")
    return replace(standings, skipped=records.skipped, seated=records.seated)


def _rate_directory(directory: Path, anchor: str | None, seat_advantage: bool, prior: float) -> Standings:
    # SQLAlchemy is slow to import, and files do not need it.
    from sparring.agents.snapshots import RUN_ANCHOR, run_evidence
    from sparring.arena.returns import results_with_returns
    from sparring.store.store import Store

    with Store(directory, read_only=True) as store:
        games, event, first = results_with_returns(store), store.fact(EVENT_FACT), stored_first_side(store)
        run = run_evidence(store, first) if store.snapshots() else None
    if not (games or (run and run[0].games_played().any())):
        raise InputError(f"{directory}: no games have been played yet")
    if run:
        results, links = run
        return rate_results(
            results, RUN_ANCHOR if anchor is None else anchor, seat_advantage, prior, links=links
        )
    roles, fixed_roles = (event["roles"], event["plan"]["format"] == "roles") if event else ((), False)
    return rate_games(games, roles, fixed_roles, anchor, seat_advantage, prior, first)


def rate_games(
    games: Sequence[Result],
    roles: Sequence[str],
    fixed_roles: bool,
    anchor: str | None = None,
    seat_advantage: bool = True,
    prior: float = DEFAULT_PRIOR,
    first: int = 0,
) -> Standings:
    """Rate stored games, as `rate` does. `first` is the side that moves first.

    With `fixed_roles`, the sides were never swapped, so each player is rated separately in each role.
    """
    evidence = as_evidence(games, (), role_labels(roles, first) if fixed_roles else (), first)
    warn_of_repeats(count_repeats(evidence))
    standings = rate_results(evidence, anchor, seat_advantage and not fixed_roles, prior)
    if fixed_roles:
        return replace(standings, by_role=standings.ratings)
    if len(set(roles)) < 2:
        return standings
    by_role = fit_ratings(as_evidence(games, roles=roles), seat_advantage=False, prior=prior or DEFAULT_PRIOR)
    return replace(standings, by_role=by_role)


def rate_results(
    results: Results | Finishes,
    anchor: str | None = None,
    seat_advantage: bool = True,
    prior: float = DEFAULT_PRIOR,
    links: Sequence[tuple[str, str]] = (),
) -> Standings:
    """Rate games in memory, with the same warnings as `rate`. For live standings, `fit_ratings` is enough."""
    ratings = fit_ratings(results, anchor=anchor, seat_advantage=seat_advantage, prior=prior, links=links)
    if (groups := ratings.group.max()) > 1:
        _warn(f"the players form {groups} groups that never met. Ratings compare only within a group")
    # With many sides, the fit of returns allows for the seats but reports no advantage.
    if (
        seat_advantage
        and not ratings.seat_error
        and (isinstance(results, Results) or results.returns is None)
    ):
        too_large = isinstance(results, Finishes) and not seats_fit_in_memory(results)
        cause = "there are too many players or seats" if too_large else "the seats were not varied"
        _warn(f"{cause}, so any seat advantage is counted as strength")
    if len(results.names) > MAX_CROSS_TABLE_PLAYERS:
        return Standings(results, ratings, None, None, (), anchor)
    pairs = results.pairwise()
    table, cycle = cross_table(pairs), find_cycle(cross_table(pairs, weighted=True))
    if cycle:
        circle = " beats ".join(f"'{name}'" for name in (*cycle, cycle[0]))
        _warn(f"results go in a cycle ({circle}), which no single rating can show")
    return Standings(results, ratings, table, _nash(table), cycle, anchor)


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
