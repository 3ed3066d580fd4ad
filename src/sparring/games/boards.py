"""What games of stones on a grid share: the names of cells, and the board as text and as places to click.

A cell holds 0 if it is empty, and otherwise 1 + the seat whose stone is on it. Row 0 is the top.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from string import ascii_lowercase

import numpy as np

from sparring.games.controls import Spot
from sparring.games.drawing import Label

EMPTY = 0
MARKS = "XO"
"""The character for each seat's stones."""
BLACK_AND_WHITE = {"X": "#101216", "O": "#f4f4f0"}


@lru_cache(8)
def cell_names(width: int, height: int) -> tuple[str, ...]:
    """Name the cells row by row, from `a1` at the top left."""
    return tuple(f"{letter}{row + 1}" for row in range(height) for letter in ascii_lowercase[:width])


@lru_cache(8)
def cell_spots(names: tuple[str, ...], width: int, margin: float = 0) -> tuple[Spot, ...]:
    """Give each cell a unit square, row by row, inside a margin."""
    return tuple(Spot(name, margin + cell % width, margin + cell // width) for cell, name in enumerate(names))


def rows_of(stones: np.ndarray) -> list[str]:
    return ["".join(f".{MARKS}"[stone] for stone in row) for row in stones.tolist()]


def read_board(text: str, height: int, width: int) -> tuple[np.ndarray, int]:
    """Read rows of `.`, `X` and `O` from the top, parted by `/` or lines, and perhaps then who is to move.

    Give the stones and the seat to move. That is by default X, unless it has more stones.
    """
    rows = [re.sub(r"\s", "", row).upper() for row in re.split(r"[/\n]", text.strip())]
    mover = rows[-1][width:]
    rows[-1] = rows[-1][:width] if mover in tuple(MARKS) else rows[-1]
    if len(rows) != height or any(len(row) != width for row in rows):
        raise ValueError(f"a board has {height} rows of {width} cells, parted by /")
    if unknown := set("".join(rows)) - set(f".{MARKS}"):
        raise ValueError(f"a cell is '.', 'X' or 'O', and not {min(unknown)!r}")
    stones = np.array([[f".{MARKS}".index(cell) for cell in row] for row in rows], np.int8)
    is_ahead = (stones == 1).sum() > (stones == 2).sum()
    return stones, MARKS.index(mover) if mover else int(is_ahead)


def count_turns(stones: np.ndarray, seat: int) -> int:
    """Give the number of stones, in a game where the seats add one in turn."""
    first, second = (int((stones == 1 + player).sum()) for player in range(2))
    if first - second != seat:
        raise ValueError(f"X has {first} and O has {second}, so {MARKS[seat]} cannot be to move")
    if first + second == stones.size:
        raise ValueError("the board is full")
    return first + second


def board_text(
    rows: Sequence[str], letters: str = ascii_lowercase, numbers: Iterable[int] = (), slant: int = 0
) -> str:
    """Set out the rows under their letters and beside their numbers. Each is indented `slant` more."""
    numbered = enumerate(zip(numbers or range(1, len(rows) + 1), rows, strict=True))
    lines = [f"{' ' * slant * index}{number:2} {' '.join(row)}" for index, (number, row) in numbered]
    return "\n".join([f"   {' '.join(letters[: len(rows[0])])}", *lines])


def coordinates(letters: Iterable[str], numbers: Iterable[int], margin: float, colour: str) -> list[Label]:
    """Label the columns in the top margin and the rows in the left one."""
    return [
        *(Label(margin + x + 0.5, margin / 2, letter, colour, 0.3) for x, letter in enumerate(letters)),
        *(Label(margin / 2, margin + y + 0.5, str(number), colour, 0.3) for y, number in enumerate(numbers)),
    ]
