"""Files of positions: `moves [best result]` on each line."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from sparring.errors import InputError, SparringWarning
from sparring.formats.table import DELIMITERS, Table, find_table
from sparring.formats.text import MEGABYTE, TextFile, load_text

MAX_BYTES = 64 * MEGABYTE
COLUMNS = ("moves", "best", "result")
_COMMENT = re.compile(r"#(?![A-Z/]+[/0!?]*[!?,;]|N/A).*")  # A spreadsheet's #DIV/0! is not a comment.
_HEADINGS = (r"moves?(played|sofar|list)?|positions?", r"best\w*", r"results?\w*")
_WORD = re.compile(r'"([^"]*)"|([^ \t;|"]+)')
_FIRST_ENDS_AT_COMMA = re.compile(r'\s*+("[^"]*+"|[^\s",]*+|\d{1,3}(\s\d{3})+) *+,')
_THOUSANDS = re.compile(r"\d{1,3}(?:[\s'\u2019.,]\d{3})+")
_RESULTS = ("0", "1", "2", "0.0", "1.0", "2.0")
_SAMPLE_LINES = 200


@dataclass(frozen=True, slots=True)
class PositionLine:
    """The fields of a line, as text. Missing fields are empty."""

    number: int
    moves: str
    best: str
    result: str


def read_positions(
    path: Path, holds_a_move: Callable[[str], bool], commas_join_moves: bool, encoding: str | None = None
) -> list[PositionLine]:
    """Read the positions, skipping empty lines, `#` comments, and any title or header above the first."""
    table = _find_table(load_text(path, MAX_BYTES, encoding), commas_join_moves)
    found = _columns(table.keys)
    # A header such as `moves,answer,outcome` names only the first column, and the others follow in order.
    order = found if found[0] or None not in found else [0, 1, 2]
    lines: list[PositionLine] = []
    for row in table.rows():
        fields = _fields(table, row, commas_join_moves)
        if not (lines or table.headings) and _is_title(fields[0], holds_a_move):
            warnings.warn(f"{path}: line {table.line} is taken for a title", SparringWarning, stacklevel=1)
            continue
        if not table.headings:
            _refuse_split_moves(table, fields, commas_join_moves)
        moves, best, result = (fields[at] if at is not None and at < len(fields) else "" for at in order)
        if not moves or (result and not best):
            raise _error(table, "a cell is empty. For no moves, write -")
        # A spreadsheet takes a run of digits for a number, and may group them in thousands.
        if not commas_join_moves:
            moves, best = (
                re.sub(r"\D", "", cell) if _THOUSANDS.fullmatch(cell) else cell for cell in (moves, best)
            )
        lines.append(PositionLine(table.line, moves, best, result))
    if not lines:
        raise InputError(f"{path}: holds no positions")
    return lines


def _find_table(file: TextFile, commas_join_moves: bool) -> Table:
    def lines() -> Iterator[str]:
        return map(partial(_COMMENT.sub, ""), file.lines())

    def known(keys: Sequence[str]) -> int:
        columns = _columns(keys)
        return 0 if columns[0] is None else sum(column is not None for column in columns)

    table = find_table(lines, str(file.path), known, DELIMITERS + " ")
    # In a sentence, a word such as "positions" is part of a title.
    if not known(table.keys) or (table.delimiter == " " and known(table.keys) < min(3, len(table.keys))):
        sample = list(islice(filter(str.strip, lines()), _SAMPLE_LINES))
        counts = {mark: sum(mark in line.strip() for line in sample) for mark in ";\t|"}
        counts[","] = (
            0 if commas_join_moves else sum(bool(_FIRST_ENDS_AT_COMMA.match(line)) for line in sample)
        )
        # Where there is no delimiter, each line is one cell, which is then split at its spaces.
        table = Table(str(file.path), lines, max(counts, key=counts.__getitem__))
    elif len(table.headings) == 1:
        table.delimiter = ";" if commas_join_moves else table.delimiter
    elif table.delimiter == " ":
        table.headings = [
            heading
            for heading, key in zip(table.headings, table.keys, strict=True)
            if re.fullmatch("|".join(_HEADINGS), key)
        ]
    table.has_comments = False
    return table


def _columns(keys: Sequence[str]) -> list[int | None]:
    return [next((n for n, key in enumerate(keys) if re.fullmatch(name, key)), None) for name in _HEADINGS]


def _fields(table: Table, row: Sequence[str], commas_join_moves: bool) -> list[str]:
    cells = [cell.strip().removeprefix("'") for cell in row]
    cells = [cell.removesuffix(".0") if cell[:-2].isdecimal() else cell for cell in cells]
    if table.delimiter == "\t" and not table.headings:
        cells = cells[:1] + list(filter(None, cells[1:]))  # People line columns up with several tabs.
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    if table.headings:
        typed = len(cells) == 1 and not _THOUSANDS.fullmatch(cells[0])
    else:
        typed = len(row) == 1 or (len(cells) == 2 and cells[1] in _RESULTS and all(cells))
    if not typed:
        return [cell.strip(" ,") for cell in cells]
    # A line that was typed by hand may have spaces, or another delimiter than the rest of the file.
    text = ";".join(cells)
    if len(row) == 1 and not commas_join_moves and _FIRST_ENDS_AT_COMMA.match(text):
        text = text.replace(",", ";")
    fields = [(quoted or bare).strip(" ,") for quoted, bare in _WORD.findall(text)] or [""]
    if " " in re.split("[;|\t]", text)[0].strip() and (len(cells) == 2 or not _is_solved(fields)):
        _refuse_thousands(table, fields)
    return fields


def _is_solved(fields: Sequence[str]) -> bool:
    return len(fields) == len(COLUMNS) and fields[-1] in _RESULTS


def _is_title(text: str, holds_a_move: Callable[[str], bool]) -> bool:
    return bool(re.match(r"\w{0,99}[^\W\d]{3}", text)) and not holds_a_move(text.split()[0])


def _refuse_thousands(table: Table, fields: Sequence[str]) -> None:
    if found := re.match(r"\d{1,3}( \d{3})+(?![^ ])", " ".join(fields)):
        raise _error(
            table,
            f"{found[0]:.60} may be one position, or a position and its best moves. "
            f"Write {found[0].replace(' ', ''):.60}, or put ; between the fields",
        )


def _refuse_split_moves(table: Table, fields: Sequence[str], commas_join_moves: bool) -> None:
    if table.delimiter != "," or commas_join_moves or len(fields) < 2 or _is_solved(fields):
        return
    if {len(field) for field in fields} == {1}:
        raise _error(table, f"commas separate fields, so write this as {''.join(fields):.60}")
    _refuse_thousands(table, fields)


def _error(table: Table, problem: str) -> InputError:
    return InputError(f"{table.where}: line {table.line}: {problem}")
