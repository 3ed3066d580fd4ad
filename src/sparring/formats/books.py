"""Read the lines of an opening book in EPD or PGN, as text. The game's rules judge them later."""

import re
from pathlib import Path

from sparring.errors import InputError
from sparring.formats.text import MEGABYTE, read_text

MAX_BYTES = 256 * MEGABYTE
_FEN_START = re.compile(r'\s*"?(\w{1,8}/){7}\w')
_EPD = re.compile(r'\s*"?(\S+\s+\S+\s+\S+\s+[^\s;"]+)(?:\s+(\d+)\s+(\d+))?')
_COUNTERS = re.compile(r"\b(hmvc|fmvn)\s+(\d+)")
# A game is its tags and all up to the next tag outside a comment. With no tags, it ends at its result.
_PGN_PART = re.compile(
    r"(?P<tags>(?:^[ \t]*\[\w+\s[^\n]*\n\s*?)+)|\{[^}]*\}?|;[^\n]*|^%[^\n]*"
    r"|(?P<result>(?<![\w/-])(?:1-0|0-1|1/2-1/2)|\*)",
    re.MULTILINE,
)
_TAG = re.compile(r'\[(FEN|Variant)\s+"([^"\n]*)"')
_TOKEN = re.compile(
    r"\{[^}]*\}?|;[^\n]*|^%[^\n]*|^[ \t]*\[[^\n]*|\$\d+|\d+\.+|e\.p\.|([()]|[^\s(){};$.]+)", re.MULTILINE
)
_NOT_A_MOVE = re.compile(r"1-0|0-1|1/2-1/2|\*|[!?+=/∞±⩲⩱-]+|\d+")


class ChessBook:
    """A large book is mostly left unplayed, so an entry is parsed only when it is asked for."""

    def __init__(self, path: Path, text: str) -> None:
        self._text = text
        self._is_epd = path.suffix.lower() == ".epd" or bool(_FEN_START.match(_first_line(text)))
        self._spans = _lines(text) if self._is_epd else _games(text)

    def __len__(self) -> int:
        return len(self._spans)

    def line_number(self, index: int) -> int:
        start, end = self._spans[index]
        entry = self._text[start:end]
        return self._text.count("\n", 0, end - len(entry.lstrip())) + 1

    def __getitem__(self, index: int) -> tuple[str, list[str]]:
        """Give the board, if there is one, and the moves. Raises `ValueError`."""
        entry = self._text[slice(*self._spans[index])]
        return (_board(entry), []) if self._is_epd else _game(entry)


def read_chess_book(path: Path) -> ChessBook | None:
    """Give None for a file that is neither EPD nor PGN."""
    text = read_text(path, MAX_BYTES)
    first = _first_line(text)
    is_book = (
        path.suffix.lower() in (".pgn", ".epd", ".fen")
        or _FEN_START.match(first)
        or re.match(r"\s*(\[\w+\s|1\.)", first)
    )
    if is_book and not (book := ChessBook(path, text)):
        raise InputError(f"{path}: holds no openings")
    return book if is_book else None


def _first_line(text: str) -> str:
    return found[0] if (found := re.search(r"^[ \t]*[^\s#;%].{0,200}", text, re.MULTILINE)) else ""


def _lines(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in re.finditer(r"^[ \t]*[^\s#;%].*", text, re.MULTILINE)]


def _games(text: str) -> list[tuple[int, int]]:
    spans, start = [], 0
    for found in _PGN_PART.finditer(text):
        if found.lastgroup:
            end = found.start() if found.lastgroup == "tags" else found.end()
            if _has_opening(text, start, end):
                spans.append((start, end))
            start = end
    return spans + [(start, len(text))] * _has_opening(text, start, len(text))


def _has_opening(text: str, start: int, end: int) -> bool:
    return any(found[1] for found in _TOKEN.finditer(text, start, end)) or bool(_TAG.search(text, start, end))


def _board(line: str) -> str:
    if not (found := _EPD.match(line)):
        raise ValueError("it is not a FEN")
    counters = dict(_COUNTERS.findall(line))
    return f"{found[1]} {found[2] or counters.get('hmvc', 0)} {found[3] or counters.get('fmvn', 1)}"


def _game(text: str) -> tuple[str, list[str]]:
    tags, moves, depth = dict(_TAG.findall(text)), [], 0
    if tags.get("Variant", "").lower() not in ("", "standard", "chess", "normal", "from position"):
        raise ValueError(f"it is a game of {tags['Variant']:.40}")
    for token in filter(None, _TOKEN.findall(text)):
        depth += (token == "(") - (token == ")")
        if not (depth or token == ")" or _NOT_A_MOVE.fullmatch(token)):
            moves.append(token)
    return tags.get("FEN", ""), moves
