"""Files of positions: `moves [best result]` on each line."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sparring.errors import InputError, SparringWarning
from sparring.formats.text import MEGABYTE, read_text

MAX_BYTES = 64 * MEGABYTE
COLUMNS = ("moves", "best", "result")


@dataclass(frozen=True, slots=True)
class PositionLine:
    """The fields of a line, as text. Those that it lacks are empty."""

    number: int
    moves: str
    best: str
    result: str


def read_positions(
    path: Path, holds_a_move: Callable[[str], bool], commas_join_moves: bool
) -> list[PositionLine]:
    """Skips empty lines, `#` comments, and a title or header: words above the first position."""
    field = re.compile(r'"([^"]*)"|([^\s;|"]+)' if commas_join_moves else r'"([^"]*)"|([^\s;|",]+)')
    order = list(range(len(COLUMNS)))
    lines: list[PositionLine] = []
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        fields = [(quoted or bare).strip(" ,") for quoted, bare in field.findall(line.partition("#")[0])]
        if not (fields := list(filter(None, fields))):
            continue
        if not lines and re.search(r"[^\W\d]{3}", fields[0]) and not holds_a_move(fields[0]):
            names = re.findall("|".join(COLUMNS), line.lower())
            if set(names) == set(COLUMNS):
                order = [list(dict.fromkeys(names)).index(name) for name in COLUMNS]
            elif fields[0].lower() != COLUMNS[0]:
                warnings.warn(f"{path}: line {number} is taken for a title", SparringWarning, stacklevel=1)
            continue
        lines.append(PositionLine(number, *(fields[place] if place < len(fields) else "" for place in order)))
    if not lines:
        raise InputError(f"{path}: holds no positions")
    return lines
