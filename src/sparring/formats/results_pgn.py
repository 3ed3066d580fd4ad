"""Game results as PGN. Only the players and the result are read, and moves are not checked."""

import re
from collections.abc import Iterator
from functools import lru_cache

from sparring.errors import InputError
from sparring.formats.game_records import (
    CONTRADICTORY,
    UNFINISHED,
    UNPLAYED,
    UNREADABLE,
    GameRecords,
    Outcome,
    RecordCollector,
    RecordError,
    name_fault,
    plain_text,
)
from sparring.formats.outcomes import chess_outcome
from sparring.formats.text import TextFile

_BLOCK_CHARACTERS = 1 << 16
_NEEDED = ("event", "white", "black", "result", "termination")
# Some programs do not escape the quotes in a value, so it ends only at a quote before `]`, or with its line.
# Groups are atomic instead of possessive, which Debian 12's Python 3.11.2 matches wrongly.
_VALUE = (
    r"""[^"\\\n]*+ (?: "\] | (?> (?: [^"\\\n]++ | \\. | "(?![ \t]*+\]) ){0,999} ) (?: "[ \t]*+\] | .* ) )"""
)
# This matches a run of tags, and captures the needed ones. It stops at a second one of any of them.
_TAGS = re.compile(
    r"(?: \[ [ \t]*+ (?:"
    + "".join(rf'(?i:{name}) [ \t]*+ " (?({n})(?!)) ({_VALUE}) |' for n, name in enumerate(_NEEDED, 1))
    + rf"""(?! (?i:{"|".join(_NEEDED)}) [ \t]*+ " ) \w [^"\[\]\n]*+ (?: " {_VALUE} | \] )) \s*+ ){{1,200}}""",
    re.VERBOSE,
)
# Most programs write tags in the standard's own layout and order, which this matches twice as fast.
_STANDARD_TAGS = re.compile(
    r"""\[Event[ ]"([^"]*+)"\]\n (?: \[ (?:Site|Date|Round) [ ]"[^"]*+"\]\n ){0,3}
    \[White[ ]"([^"]*+"\])\n \[Black[ ]"([^"]*+"\])\n \[Result[ ]"([^"]*+"\])\n
    (?: \[ (?: Termination[ ]"([^"]*+"\]) | (?!Event[ ]|White[ ]) [^"]*+"[^"]*+"\] ) \n ){0,99} \n (?!\[)""",
    re.VERBOSE,
)
_TAG_START = r'\[ [ \t]*+ \w++ [ \t]*+ "'
_STARTS_TAG = re.compile(_TAG_START, re.VERBOSE).match
_TOKEN = re.compile(
    rf"""
    (?=[\[{{;%01*½])  # Lets the search skip quickly over moves.
    (?: (?P<tag> {_TAG_START} )
        # A comment that is never closed ends with its game.
      | \{{ [^}}\n]*+ [^}}]*? (?= \}} | \n\ufeff?\[Event[ ]" | \n\n{_TAG_START} | \Z )
      | ;.* | ^%.*
      | (?<![^\s)}}\]]) (?P<ending> 1-0 | 0-1 | 1/2-1/2 | ½-½ | \* ) (?![^\s\[{{\ufeff])
    )""",
    re.VERBOSE | re.MULTILINE,
)
_ENDINGS = frozenset(["1-0", "0-1", "1/2-1/2", "½-½", "*"])
_CLOSED = re.compile(r'(.*)"[ \t]*\]\s*')
_ESCAPE = re.compile(r'\\(["\\])')
_NEVER_PLAYED = re.compile(r"unplayed|not played|bye|walk-?over|no[- ]?show")
_RESULTS = {1.0: "1-0", 0.5: "1/2-1/2", 0.0: "0-1"}

_Tags = tuple[str | None, ...]
"""The text after the opening quote of each needed tag."""


def read_pgn(file: TextFile, games: RecordCollector) -> str:
    """Add the file's games, and return the place of the first one that was skipped, if any."""
    first_skipped, skipped = "", games.skipped.total()
    for number, ((_, white, black, result, termination), ending, moved) in enumerate(_games(file), 1):
        first, second, outcome = _name(white), _name(black), _outcome(result, termination, ending, moved)
        if first is None or second is None:
            first, second, outcome = "", "", UNFINISHED if outcome == UNFINISHED else UNREADABLE
        try:
            games.add(first, second, outcome)
        except RecordError as error:
            raise InputError(f"{file.path}, game {number}: {error}") from None
        if not first_skipped and games.skipped and games.skipped.total() > skipped:
            first_skipped = f"game {number:,}"
    return first_skipped


def escaped(value: str) -> str:
    """Write a tag's value for the place between its quotes."""
    return value.replace("\\", "\\\\").replace('"', '\\"')


def pgn_lines(records: GameRecords) -> Iterator[str]:
    """Yield a game with no moves for each result, with the seven tags that the standard requires."""
    names = [escaped(" ".join(name.split())) for name in records.names]
    for first, second, score in records.rows():
        yield (
            '[Event "?"]\n[Site "?"]\n[Date "????.??.??"]\n[Round "?"]\n'
            f'[White "{names[first]}"]\n[Black "{names[second]}"]\n'
            f'[Result "{_RESULTS[score]}"]\n\n{_RESULTS[score]}\n\n'
        )


def _blocks(file: TextFile) -> Iterator[str]:
    """Yield the text in blocks that are cut between games."""
    held: list[str] = []
    with file.open() as stream:
        while text := stream.read(_BLOCK_CHARACTERS):
            if cut := text.rfind('\n[Event "') + 1:
                yield "".join([*held, text[:cut]])
                held.clear()
            held.append(text[cut:])
    yield "".join(held)


def _games(file: TextFile) -> Iterator[tuple[_Tags, str, bool]]:
    """Yield each game's tags, the result after its moves, and whether it has moves.

    A game ends with that result, or else where a needed tag comes again.
    """
    held: _Tags = ()
    moved = False
    for text in _blocks(file):
        position = _skip_moves(text, 0)[1]
        while found := _STANDARD_TAGS.match(text, position) or _TAGS.match(text, position):
            tags, start = found.groups(), found.end()
            if held and any(old is not None and new is not None for old, new in zip(held, tags, strict=True)):
                yield held, "", moved
            elif held:
                tags = tuple(new if old is None else old for old, new in zip(held, tags, strict=True))
            ending, position = _skip_moves(text, start)
            held, moved = () if ending else tags, text.find(".", start, position) >= 0
            if ending:
                yield tags, ending, moved
    if any(held):
        yield held, "", moved


def _skip_moves(text: str, start: int) -> tuple[str, int]:
    """Return the result that ends the moves at `start`, if any, and the offset of the next tag."""
    # Moves seldom hold a quote, so the next one is nearly always in the next tag, just after the result.
    quote = text.find('"', start)
    end = len(text) if quote < 0 else text.rfind("[", start, quote)
    if quote < 0 or (end >= 0 and _STARTS_TAG(text, end)):
        tail = text[text.rfind("}", start, end) + 1 or start : end]
        last = tail.rsplit(None, 1)
        if last and last[-1] in _ENDINGS and not ("{" in tail or ";" in tail or "%" in tail):
            return last[-1], end
    ending = ""
    for token in _TOKEN.finditer(text, start):
        if token.lastgroup == "tag":
            return ending, token.start()
        if token.lastgroup:
            ending = token[0]
    return ending, len(text)


def _value(tag: str | None) -> str | None:
    """Return a tag's value. It is empty if the tag is missing, and None if the tag is not closed."""
    closed = _CLOSED.fullmatch(tag or '"]')
    return closed and _ESCAPE.sub(r"\1", closed[1])


@lru_cache(maxsize=1 << 17)
def _name(tag: str | None) -> str | None:
    name = _value(tag)
    if name is None or name_fault(plain_text(name)):
        return None
    return "" if name.strip().lower() in ("unknown", "anonymous") else name


@lru_cache(maxsize=1024)
def _outcome(result: str | None, termination: str | None, ending: str, moved: bool) -> Outcome:
    cause, tagged = (_value(termination) or "").strip().lower(), (_value(result) or "").strip()
    if _NEVER_PLAYED.fullmatch(cause) or (cause in ("forfeit", "default") and not moved):
        return UNPLAYED
    after_moves = chess_outcome(ending)
    outcome = after_moves if tagged in ("", "?") else chess_outcome(tagged)
    if outcome is None:
        return UNREADABLE
    if isinstance(outcome, str) or not ending or outcome == after_moves:
        return outcome
    return UNFINISHED if ending == "*" else CONTRADICTORY
