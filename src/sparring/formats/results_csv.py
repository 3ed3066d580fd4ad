"""Game results as a table: a row for each game, for each pair of players, or for each player of a game."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from sparring.errors import InputError, SparringWarning
from sparring.formats.game_records import (
    UNFINISHED,
    UNPLAYED,
    GameRecords,
    Outcome,
    RecordCollector,
    RecordError,
    plain_text,
)
from sparring.formats.outcomes import (
    chess_outcome,
    is_draw,
    place,
    standing_by,
)
from sparring.formats.results_columns import (
    USAGE,
    find_columns,
    is_against_opponent,
    known_headings,
)
from sparring.formats.results_winner import choose_judge
from sparring.formats.table import (
    Columns,
    Row,
    Table,
    find_table,
    heading_key,
    named_keys,
    safe_cell,
    unguarded,
)
from sparring.formats.text import TextFile

MAX_COUNT = 10**9
_COUNT = re.compile(r"(\d{1,3}(?:[ ,.']\d{3})+|\d{1,12})(?:[.,]0{1,2})?")


def read_csv(
    file: TextFile, games: RecordCollector, named: Mapping[str, str], codes: Mapping[str, Outcome]
) -> str:
    """Add the file's games, and return the place of the first one that was skipped, if any.

    named: the headings that the user gave for some kinds of column.
    codes: the user's own spellings of results.
    """
    wanted = named_keys(named)
    table = find_table(
        file.lines, str(file.path), lambda keys: 1000 * len(wanted.intersection(keys)) + known_headings(keys)
    )
    reader = _Reader(table, find_columns(table, named), games, codes, "count" in named)
    first_skipped, skipped = "", games.skipped.total()
    try:
        for line in reader.read():
            if not first_skipped and games.skipped and games.skipped.total() > skipped:
                first_skipped = f"line {line:,}"
    except RecordError as error:
        raise table.error(error) from None
    return first_skipped


class _Reader:
    """Reads each shape of table. The methods add the games, and yield the line of each."""

    def __init__(
        self,
        table: Table,
        columns: Columns,
        games: RecordCollector,
        codes: Mapping[str, Outcome],
        counts: bool,
    ) -> None:
        self.table, self.columns, self.games, self.codes = table, columns, games, codes
        self.count_was_named, self._warned = counts, False

    def read(self) -> Iterator[int]:
        has = self.columns.keys()
        if has >= {"first", "second"}:
            if has & {"result", "winner", "rank", "score"} or has >= {"first_score", "second_score"}:
                return self._games_of_two_sides()
            if has >= {"wins", "losses"}:
                return self._totals()
        elif has >= {"winner", "loser"}:
            return self._winners_and_losers()
        elif "order" in has:
            return self._orders()
        elif "players" in has:
            return self._games_of_many_sides()
        elif has >= {"game", "player"} and has & {"rank", "score", "result"}:
            return self._players_of_games()
        raise self.table.lacks("columns for the players and the result", USAGE)

    def _games_of_two_sides(self) -> Iterator[int]:
        table, add = self.table, self._adder("first", "second")
        judge = choose_judge(table, self.columns, self.codes, self.count_was_named)
        counted = "count" in self.columns
        for row in table.rows():
            add(row, judge(row), self._count(row) if counted else 1)
            yield table.line
        if is_against_opponent(table, self.columns):
            self.games.seated = False
            self._warn_of_mirrors()

    def _totals(self) -> Iterator[int]:
        add = self._adder("first", "second")
        self.games.seated = self.games.seated and self.table.keys[self.columns["wins"][0]].startswith(
            ("white", "home", "first", "winner")
        )
        kinds = [
            (kind, score)
            for kind, score in (("wins", 1), ("draws", 0.5), ("losses", 0))
            if kind in self.columns
        ]
        for row in self.table.rows():
            counts = [_parse_count(row[self.columns[kind][0]], "0") for kind, _ in kinds]
            for (_, score), count in zip(kinds, counts, strict=True):
                add(row, score, count)
            yield self.table.line

    def _winners_and_losers(self) -> Iterator[int]:
        add, self.games.seated = self._adder("winner", "loser"), False
        flags, results = self.columns.get("draws", ()), self.columns.get("result", ())
        for row in self.table.rows():
            drawn = any(is_draw(row[column]) for column in flags + results) or any(
                heading_key(row[column]) in ("1", "10", "true", "yes", "y") for column in flags
            )
            unplayed = any(chess_outcome(row[column]) == UNPLAYED for column in results)
            add(row, UNPLAYED if unplayed else 0.5 if drawn else 1.0, self._count(row))
            yield self.table.line

    def _orders(self) -> Iterator[int]:
        self.games.seated = False
        for row in self.table.rows():
            sides = [[name] for name in _names(row, self.columns["order"])]
            if count := self._count(row):
                self.games.add_finish(sides, range(len(sides)), count)
            yield self.table.line

    def _games_of_many_sides(self) -> Iterator[int]:
        table, players = self.table, self.columns["players"]
        kind = next(
            (kind for kind in ("rank", "score") if len(self.columns.get(kind, ())) == len(players)), ""
        )
        if not kind and "winner" not in self.columns:
            raise self._doubt_of_partners()
        for row in table.rows():
            seats = [seat for seat, column in enumerate(players) if row[column].strip()]
            names = _names(row, players)
            if kind:
                places = [standing_by(kind, row[self.columns[kind][seat]]) for seat in seats]
            elif (winner := plain_text(row[self.columns["winner"][0]])) in map(plain_text, names):
                places = [float(plain_text(name) != winner) for name in names]
            elif is_draw(winner) or isinstance(chess_outcome(winner), str):
                places = [0.0 if is_draw(winner) else UNFINISHED] * len(names)
            else:
                raise self._doubt_of_partners()
            self._add_finish([[name] for name in names], places, self._count(row))
            yield table.line

    def _players_of_games(self) -> Iterator[int]:
        """Read a row for each player of each game. The rows of a game need not be together."""
        table, columns = self.table, self.columns
        kind = next(kind for kind in ("rank", "result", "score") if kind in columns)
        kind = "score" if columns.get("score") == columns[kind] else kind
        self.games.seated = self.games.seated and "seat" in columns
        entries: dict[tuple[str, ...], list[tuple[float, int, str, str, float | str]]] = {}
        game: tuple[str, ...] = ()
        for row in table.rows():
            # Merged cells leave a game's name on its first row only.
            named = tuple(plain_text(row[column]) for column in columns["game"])
            game = named if any(named) else game
            name, cell = plain_text(unguarded(row[columns["player"][0]])), row[columns[kind][0]]
            standing = standing_by(kind, cell, self.codes)
            team = plain_text(row[columns["team"][0]]) if "team" in columns else ""
            seat = place(row[columns["seat"][0]]) if "seat" in columns else 0.0
            if isinstance(seat, str):
                raise RecordError("the seat is missing")
            entries.setdefault(game, []).append((seat, table.line, name, team, standing))
        for rows in entries.values():
            sides: dict[object, tuple[list[str], float | str]] = {}
            seen = set()
            for seat, table.line, name, team, standing in sorted(rows):
                if name and (seat, name) in seen:
                    raise RecordError(
                        f"{name!r:.40} is in this game twice. Either more columns tell the games apart, "
                        "as with --columns game=A+B, or it held two seats, as with --columns seat=C"
                    )
                seen.add((seat, name))
                members, shared = sides.setdefault(team or table.line, ([], standing))
                if shared != standing:
                    raise RecordError(
                        f"the players of {team!r:.40} have different results. If they are rivals, give "
                        "--columns team=. If they are partners, give their result as --columns rank=A"
                    )
                members.append(name)
            self._add_finish([side[0] for side in sides.values()], [side[1] for side in sides.values()])
            yield rows[0][1]

    def _add_finish(
        self, sides: Sequence[Sequence[str]], places: Sequence[float | str], count: int = 1
    ) -> None:
        """Add a game among the sides that have a place. If fewer than two have one, it is skipped."""
        placed = {side: value for side, value in enumerate(places) if not isinstance(value, str)}
        reasons = [value for value in places if isinstance(value, str)]
        if count and len(placed) < 2 and reasons:
            self.games.add_finish(sides, reasons[0], count)
        elif count:
            if reasons and not self._warned:
                message = (
                    f"{self.table.where}, line {self.table.line}: players with no rank or score are left out"
                )
                warnings.warn(message, SparringWarning, stacklevel=2)
                self._warned = True
            self.games.add_finish([sides[side] for side in placed], list(placed.values()), count)

    def _adder(self, *kinds: str) -> Callable[[Row, Outcome, int], None]:
        games, (first, second) = self.games, (self.columns[kind] for kind in kinds)
        if set(first) & set(second):
            raise InputError(f"--columns: {' and '.join(kinds)} are the same column")

        def add_players(row: Row, outcome: Outcome, count: int) -> None:
            if count:
                games.add(unguarded(row[first[0]]), unguarded(row[second[0]]), outcome, count)

        def add_teams(row: Row, outcome: Outcome, count: int) -> None:
            places = outcome if isinstance(outcome, str) else (-outcome, outcome - 1)
            if count:
                games.add_finish([_names(row, first), _names(row, second)], places, count)

        return add_players if len(first) == len(second) == 1 else add_teams

    def _count(self, row: Row) -> int:
        return _parse_count(row[self.columns["count"][0]]) if "count" in self.columns else 1

    def _doubt_of_partners(self) -> InputError:
        table, players = self.table, self.columns["players"]
        half = len(players) // 2
        teams = f"{table.option('first', *players[:half])},{table.option('second', *players[half:])}"
        return table.header_error(
            f"these {len(players)} players may be two teams, or all rivals. For teams, give --columns "
            f"{teams}. For rivals in their finishing order, give --columns {table.option('order', *players)}"
        )

    def _warn_of_mirrors(self) -> None:
        first, second = self.columns["first"][0], self.columns["second"][0]
        pairs = Counter((row[first], row[second]) for row in self.table.rows())
        if pairs and all(pairs[b, a] == count for (a, b), count in pairs.items()):
            message = "each game may be listed once for each player, which makes the intervals too narrow"
            warnings.warn(f"{self.table.where}: {message}", SparringWarning, stacklevel=2)


def csv_lines(records: GameRecords) -> Iterator[str]:
    cells = [safe_cell(name) for name in records.names]
    yield "first,second,result\n"
    for first, second, score in records.rows():
        yield f"{cells[first]},{cells[second]},{score:g}\n"


def _names(row: Row, columns: Sequence[int]) -> list[str]:
    return [unguarded(row[column]) for column in columns if row[column].strip()]


def _parse_count(cell: str, if_empty: str = "") -> int:
    text = plain_text(cell).casefold() or if_empty
    found = _COUNT.fullmatch({"true": "1", "false": "0"}.get(text, text))
    if not found or (count := int(re.sub(r"\D", "", found[1]))) > MAX_COUNT:
        raise RecordError(
            f"{cell.strip()!r:.40} is not a count of games from 0 to {MAX_COUNT:,}. "
            "If its column counts something else, give --columns count="
        )
    return count
