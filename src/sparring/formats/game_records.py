"""The results of games as files hold them, and the collector that the readers of those files fill."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_PLAYERS = 100_000
MAX_NAME_LENGTH = 500
MAX_PAIRS = 20_000_000

UNFINISHED, UNPLAYED, UNNAMED = "unfinished", "unplayed", "unnamed"
SELF_PLAY, CONTRADICTORY, UNREADABLE = "self_play", "contradictory", "unreadable"
Outcome = float | str
"""The first side's score, which is 1, 0.5 or 0, or else the reason why the game is skipped."""

# Word processors curl the quotes and lengthen the dashes in the rows that someone retyped.
_TYPEWRITER = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212", "''\"\"-----")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_BYE = re.compile(
    r"[-(\[*<_ ]*((half|full|zero)[- ]point )?(bye|spielfrei|freilos)[-)\]*>_, ]*", re.IGNORECASE
)
_NOBODY = re.compile(r"([-?][-?, ]*)?|n\. ?n\.|#?n/a|tb[ad]", re.IGNORECASE)
_ROWS_AT_ONCE = 1 << 16


class RecordError(ValueError):
    """One game's record is wrong. The reader adds the file and the line to the message."""


@dataclass(frozen=True)
class Lineups:
    """Games of teams, or of more than two sides. Each array is `[games, most players in a game]`.

    players: indices into the names, side after side, and then -1.
    sides: the number of each player's side, from 0.
    places: lower is better.
    """

    players: NDArray[np.integer]
    sides: NDArray[np.integer]
    places: NDArray[np.float64]


@dataclass(frozen=True)
class GameRecords:
    """The usable games of some files.

    first, second: [rows] indices into `names`.
    score: [rows] 1, 0.5 or 0 for the first player.
    count: [rows] how many games each row stands for, if any stands for more than one.
    skipped: how many games were left out, by reason.
    seated: whether the order of the sides is that of their seats.
    lineups: all of the games instead, if any was not between two single players.
    """

    names: Sequence[str]
    first: NDArray[np.integer]
    second: NDArray[np.integer]
    score: NDArray[np.float64]
    count: NDArray[np.integer] | None = None
    skipped: Mapping[str, int] = field(default_factory=dict)
    seated: bool = True
    lineups: Lineups | None = None

    def rows(self) -> Iterator[tuple[int, int, float]]:
        """Yield each game between two single players."""
        for start in range(0, len(self.score), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            rows = zip(
                *(column[block].tolist() for column in (self.first, self.second, self.score)), strict=True
            )
            if self.count is None:
                yield from rows
            else:
                yield from (row for row, n in zip(rows, self.count[block], strict=True) for _ in range(n))


class RecordCollector:
    """Gathers games from their text. Each distinct spelling of a name is parsed once."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.seated = True
        self._names: list[str] = []
        self._players: dict[str, int] = {}
        self._spellings: dict[str, int] = {}
        self._first, self._second, self._score = array("i"), array("i"), array("d")
        self._counts: dict[int, int] = {}
        self._sizes, self._members, self._sides, self._places = array("i"), array("i"), array("i"), array("d")
        self._pairs = 0

    def __len__(self) -> int:
        return len(self._score) + len(self._sizes)

    def add(self, first: str, second: str, outcome: Outcome, count: int = 1) -> None:
        """Add `count` games between two players, or count them as skipped."""
        a, b = self._spellings.get(first), self._spellings.get(second)
        if a is None or b is None or a == b or isinstance(outcome, str):
            if reason := _reason_to_skip([[first], [second]], outcome):
                self.skipped[reason] += count
                return
            a, b = self._player(first), self._player(second)
        if count != 1:
            self._counts[len(self._score)] = count
        self._first.append(a)
        self._second.append(b)
        self._score.append(float(outcome))

    def add_finish(
        self, sides: Sequence[Sequence[str]], places: Sequence[float] | str, count: int = 1
    ) -> None:
        """Add games among any sides, each a list of its members. `places` may be a reason to skip them."""
        if reason := _reason_to_skip(sides, places):
            self.skipped[reason] += count
            return
        assert not isinstance(places, str)
        size = sum(map(len, sides))
        if size == 2:
            self.add(sides[0][0], sides[1][0], score_of(places[1], places[0]), count)
            return
        self._pairs += count * size * (size - 1) // 2
        if self._pairs > MAX_PAIRS:
            raise RecordError(f"the games hold more than the limit of {MAX_PAIRS:,} pairs of players")
        self._sizes.extend([size] * count)
        self._members.extend([self._player(name) for side in sides for name in side] * count)
        self._sides.extend([number for number, side in enumerate(sides) for _ in side] * count)
        self._places.extend([place for place, side in zip(places, sides, strict=True) for _ in side] * count)

    def records(self) -> GameRecords:
        first, second, score = map(np.asarray, (self._first, self._second, self._score))
        count = np.ones(len(score), np.int64)
        count[list(self._counts)] = list(self._counts.values())
        names, skipped = tuple(self._names), dict(self.skipped.most_common())
        if not self._sizes:
            return GameRecords(
                names, first, second, score, count if self._counts else None, skipped, self.seated
            )
        if (int(count.sum()) + len(self._sizes)) * max(self._sizes) > MAX_PAIRS:
            raise RecordError(f"the games, if all were of the largest size, have over {MAX_PAIRS:,} seats")
        players, places = (
            np.repeat(np.column_stack(two), count, axis=0).ravel()
            for two in ((first, second), (-score, score - 1))
        )
        sizes = np.append(np.full(count.sum(), 2), self._sizes)
        lineups = Lineups(
            _padded(np.append(players, self._members), sizes, -1),
            _padded(np.append(np.tile([0, 1], count.sum()), self._sides), sizes, -1),
            _padded(np.append(places, self._places), sizes, np.inf),
        )
        return GameRecords(names, first[:0], second[:0], score[:0], None, skipped, self.seated, lineups)

    def _player(self, spelling: str) -> int:
        if spelling in self._spellings:
            return self._spellings[spelling]
        name = clean_text(spelling)
        player = self._players.setdefault(name.translate(_TYPEWRITER), len(self._names))
        if player == MAX_PLAYERS:
            raise RecordError(f"more than the limit of {MAX_PLAYERS:,} players")
        if player == len(self._names):
            self._names.append(name)
        self._spellings[spelling] = player
        return player


def clean_text(text: str) -> str:
    """Remove differences that nobody can see, so that they do not split one player into two."""
    return unicodedata.normalize("NFC", " ".join(text.translate(_INVISIBLE).split()))


def plain_text(text: str) -> str:
    """Return the form in which two spellings of one name are equal."""
    return " ".join(text.split()) if text.isascii() else clean_text(text).translate(_TYPEWRITER)


def name_fault(name: str) -> str:
    """Say what is wrong with a name, if anything."""
    if len(name) > MAX_NAME_LENGTH:
        return f"a name is longer than the limit of {MAX_NAME_LENGTH} characters"
    return f"the name {name!r:.60} holds a control character" if _CONTROL.search(name) else ""


def score_of(ours: float, theirs: float) -> float:
    """Return the score of a side that made `ours` points against `theirs`."""
    return 0.5 if ours == theirs else float(ours > theirs)


def _reason_to_skip(sides: Sequence[Sequence[str]], outcome: object) -> str:
    teams = [set(map(plain_text, side)) for side in sides]
    names = set().union(*teams)
    for fault in filter(None, map(name_fault, names)):
        raise RecordError(fault)
    if len(teams) < 2 or outcome == UNPLAYED or any(map(_BYE.fullmatch, names)):
        return UNPLAYED
    if isinstance(outcome, str):
        return outcome
    if not all(teams) or any(map(_NOBODY.fullmatch, names)):
        return UNNAMED
    return SELF_PLAY if all(team == teams[0] for team in teams) else ""


def _padded(values: NDArray[Any], sizes: NDArray[np.integer], filler: float) -> NDArray[Any]:
    padded = np.full((len(sizes), sizes.max()), filler, values.dtype)
    padded[np.arange(sizes.max()) < sizes[:, None]] = values
    return padded
