"""The ways in which people write who won."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from sparring.formats.game_records import UNFINISHED, UNPLAYED, Outcome, RecordError, plain_text, score_of
from sparring.formats.table import heading_key

_MAX_LENGTH = 600
_MISSING = re.compile(
    r"|[-*?.]|#?n/?a|nan|null|none|\\n|tb[ad]|pending|scheduled|ongoing|unfinished|[-?]:[-?]"
)
_NOT_PLAYED = re.compile(
    r"[-+][-/:]?[-+]|[01]f?-[01](f+|\(?forfeit\)?)|1f-0|0f-1|p-p|w[/.]?o\.?|walk-?over|bye|(double)?forfeit"
    r"|postponed|cancell?ed|abandoned|aborted|void|noresult|nocontest|notplayed|unplayed|dns"
)
_DRAW = re.compile(r"d|t|x|draws?|drawn|drew|tie|tied|(tie)?both(bad|good)|remis|stalemate|equal")
_WORDS = dict.fromkeys(["w", "win", "wins", "won", "victory"], 1.0) | dict.fromkeys(
    ["l", "loss", "lose", "loses", "lost", "defeat"], 0.0
)
_WINS = re.compile(r" (wins?|won|victory)\b.*")
_DASH = re.compile("(?<!e)[-:]")
_GOALS = re.compile(r"(\d{1,6}(?:[.,]5|½)?|½) ?[-:] ?(\d{1,6}(?:[.,]5|½)?|½)")
_REMARK = re.compile(r"\([^()]*\)|\b(a\.?e\.?t|[2-9]?ot|so|ft)\b\.?")
_PLACE = re.compile(r"[=t#p]?(\d{1,9}(?:[.,]\d+)?)(?:st|nd|rd|th|[.=])?")
_GROUPED = re.compile(r"-?\d{1,3}([,.'])\d{3}(\1\d{3}){0,9}([,.]\d+)?")
_DID_NOT_FINISH = ("dnf", "dsq", "dq", "ret", "retired", "nc", "disqualified")


@dataclass(frozen=True)
class Notation:
    """How one column says who won.

    sides: the words for the first side, and those for the second, such as `home` and `h`.
    codes: what some cells mean in this file. They come before any other reading.
    names_winner: whether the column is headed as the winner, where a bare number is no score.
    """

    sides: tuple[Collection[str], Collection[str]]
    codes: Mapping[str, Outcome] = field(default_factory=dict)
    names_winner: bool = False

    def outcome(self, cell: str, first: str, second: str) -> Outcome:
        """Read a cell of the game between these two players."""
        text = plain_text(cell).removeprefix("'")
        if (code := code_key(text)) in self.codes:
            return self.codes[code]
        scored = None if code == "0-0" else chess_outcome(text)
        if scored is not None and not self.names_winner:
            return scored
        players = plain_text(first), plain_text(second)
        if text and text in players:
            return float(text == players[0])
        if scored is not None and number(text) is None:
            return scored
        if (outcome := self._from_words(text.casefold()[:_MAX_LENGTH], players)) is not None:
            return outcome
        raise RecordError(self._doubt(text))

    def is_fixed(self, cell: str) -> bool:
        """Tell whether a cell means the same in every game, whoever played."""
        return code_key(cell) in self.codes or (not self.names_winner and chess_outcome(cell) is not None)

    def _from_words(self, text: str, players: tuple[str, str]) -> Outcome | None:
        winner = _WINS.sub("", text)
        key = heading_key(text[0] if re.match(r"[bw]\+", text) else winner)
        for score, words in zip((1.0, 0.0), self.sides, strict=True):
            if key in words or key.removesuffix("win") in words:
                return score
        for name in (text, winner):
            if name and name in map(str.casefold, players):
                return float(name == players[0].casefold())
        if is_draw(text):
            return 0.5
        if key in _WORDS and "+" not in text and not self.names_winner:
            return _WORDS[key]
        return None if code_key(text) == "0-0" else _from_goals(text)

    def _doubt(self, text: str) -> str:
        if code_key(text) == "0-0":
            return (
                "0-0 may be a draw, or a game that nobody played. Give --codes 1-0,0-0,0-1, or write * for it"
            )
        if number(text) is None:
            known = "1, 0.5 or 0, a score such as 2-1, win, draw or loss, or the winner's name"
            return (
                f"unknown result {text!r:.40}. Use {known}, or give your own words with --codes WIN,DRAW,LOSS"
            )
        return (
            f"unknown result {text!r:.40}. Numbers may be the first player's points, as with --codes 2,1,0, "
            "or the winner's number, as with --codes 1,0,2. Give the codes of its win, a draw and its loss"
        )


def evident_codes(cells: Collection[str], names_winner: bool, sport: str) -> dict[str, Outcome]:
    """Return the codes that have only one meaning, given the other cells of their column.

    `sport` is `chess` or `goals` if the headings show it.
    """
    seen = {code_key(cell) for cell in cells if not isinstance(chess_outcome(cell), str) or "0" in cell}
    numbers = {code for code in seen if number(code) is not None}
    codes: dict[str, Outcome] = {}
    if not names_winner and "-1" in numbers and numbers <= {"1", "0", "-1"}:
        codes = {"1": 1.0, "0": 0.5, "-1": 0.0}
    elif "2" in numbers and numbers <= {"1", "2"} and (names_winner or "x" in seen):
        codes = {"1": 1.0, "2": 0.0}
    if sport == "goals" or any(chess_outcome(code) is None and _GOALS.match(code) for code in seen):
        codes["0-0"] = 0.5
    elif sport == "chess" or any(chess_outcome(code) == 0.5 for code in seen):
        codes["0-0"] = UNPLAYED
    return codes


def given_codes(codes: Sequence[str]) -> dict[str, Outcome]:
    """Read a user's codes for the first player's win, a draw, and its loss. The draw's may be empty."""
    return {code_key(code): score for code, score in zip(codes, (1.0, 0.5, 0.0), strict=True)}


@lru_cache(maxsize=4096)
def code_key(cell: str) -> str:
    text = plain_text(cell).casefold().replace(" ", "").replace(":", "-")
    return text if (value := number(text)) is None else f"{value:g}"


@lru_cache(maxsize=4096)
def chess_outcome(cell: str) -> Outcome | None:
    """Read `1`, `0.5`, `0`, `1-0` and the like, or a sign that there is no result. Anything else is None."""
    text = plain_text(cell).casefold().replace(" ", "")[:_MAX_LENGTH]
    if _MISSING.fullmatch(text):
        return UNFINISHED
    if text == "0-0" or _NOT_PLAYED.fullmatch(text):
        return UNPLAYED
    first, *rest = map(number, _DASH.split(text))
    return first if first is not None and first in (0, 0.5, 1) and rest in ([], [1 - first]) else None


def is_draw(cell: str) -> bool:
    return cell.strip() == "=" or bool(_DRAW.fullmatch(heading_key(cell))) or chess_outcome(cell) == 0.5


@lru_cache(maxsize=4096)
def number(cell: str) -> float | None:
    """Read a finite number, with a decimal point, a decimal comma or a half."""
    text = plain_text(cell).removeprefix("'")
    try:
        value = 0.5 if text == "1/2" else float(text.replace("½", ".5").replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _points(cell: str) -> float | str:
    """Read a side's goals or points, or the reason why it has none."""
    text = plain_text(cell).replace(" ", "")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise RecordError(f"{text} may be {text.replace(',', '')} or {text.replace(',', '.')}. Write which")
    if number(text) is None and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    if (value := number(text)) is not None:
        return value
    if isinstance(reason := chess_outcome(cell), str):
        return reason
    raise RecordError(f"{cell.strip()!r:.40} is not a number")


def place(cell: str) -> float | str:
    """Read a finishing place, such as `2`, `2nd` or `=2`, or the reason why there is none."""
    text = plain_text(cell).casefold().replace(" ", "").removeprefix("'")
    if found := _PLACE.fullmatch(text):
        return float(found[1].replace(",", "."))
    if text in _DID_NOT_FINISH:
        return 1e18
    if isinstance(reason := chess_outcome(cell), str):
        return reason
    raise RecordError(f"{cell.strip()!r:.40} is not a place. Use a number, or DNF for last")


def standing_by(kind: str, cell: str, codes: Mapping[str, Outcome] | None = None) -> float | str:
    """Return a number that is lower for a better `rank`, `score` or `result`, or why there is none."""
    if kind == "rank":
        return place(cell)
    value = _points(cell) if kind == "score" else Notation(((), ()), codes or {}).outcome(cell, "", "")
    return value if isinstance(value, str) else -value


def _from_goals(text: str) -> float | None:
    """Read a score such as `2-1` or `2:2 (aet)`, or sets such as `6-4 3-6 7-5`."""
    text = _REMARK.sub("", text)
    sets = [score_of(number(ours) or 0, number(theirs) or 0) for ours, theirs in _GOALS.findall(text)]
    if not sets or _GOALS.sub("", text).strip(" ,;"):
        return None
    return score_of(sum(sets), len(sets) / 2)
