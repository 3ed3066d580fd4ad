"""Drop discs into columns; the first to line up four wins."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring.games.boards import count_turns, read_board
from sparring.games.controls import Spot
from sparring.games.drawing import SEAT_COLOURS, Discs, Picture
from sparring.games.kit import DRAW, finish, random_float
from sparring.games.spec import Observation, Spec, Symmetry, turn_based

_SYMBOLS = str.maketrans("012", ".XO")
_NUMBERS = "1234567890" * 3
_COLOURS = {"X": SEAT_COLOURS[0], "O": SEAT_COLOURS[1], ".": "#10182b"}


class Options(NamedTuple):
    width: int = 7
    height: int = 6
    k: int = 4


def spec(options: Options) -> Spec:
    width, height, k = options
    if min(options) < 2 or k > max(width, height):
        raise InputError("width, height and k are at least 2, and k must fit on the board")
    if width * (height + 1) > 64:
        raise InputError("width × (height + 1) is at most 64")
    return turn_based(
        Observation((2, height, width), "uint8", "planes"),
        moves=range(1, width + 1),
        max_steps=width * height,
        symmetries=[Symmetry(lambda planes: planes[..., ::-1], np.arange(width)[::-1])],
    )


def fields(options: Options) -> list[tuple[Any, ...]]:
    # Each seat has a bitboard. Each column has one spare bit on top, which keeps lines from wrapping.
    return [("discs", np.int64, (2,))]


def reset(state: Any, options: Options) -> None:
    state.seat = 0


def legal(state: Any, seat: int, mask: np.ndarray, options: Options) -> None:
    filled = state.discs[0] | state.discs[1]
    for column in range(options.width):
        mask[column] = not filled & _bit(column, options.height - 1, options)


def step(state: Any, column: int, options: Options) -> None:
    state.discs[state.seat] |= _landing(state.discs[0] | state.discs[1], column, options)
    if _has_line(state.discs[state.seat], options):
        finish(state, state.seat)
    elif state.steps + 1 == options.width * options.height:
        finish(state, DRAW)
    state.seat = 1 - state.seat


def observe(state: Any, seat: int, planes: np.ndarray, options: Options) -> None:
    """Fill one plane with the seat's discs and one with the opponent's. Row 0 is the top."""
    for plane in range(2):
        discs = state.discs[seat ^ plane]
        for row in range(options.height):
            for column in range(options.width):
                planes[plane, options.height - 1 - row, column] = discs & _bit(column, row, options) != 0


def scripted(state: Any, seat: int, options: Options) -> int:
    """Win, else block, else avoid setting up the opponent's win, and lean towards the centre."""
    ours, theirs = state.discs[seat], state.discs[1 - seat]
    best, best_score = 0, -np.inf
    for column in range(options.width):
        top = _bit(column, options.height - 1, options)
        if (ours | theirs) & top:
            continue
        landing = _landing(ours | theirs, column, options)
        score = 3 * random_float(state) - abs(column - (options.width - 1) / 2)
        score += 10_000 * _has_line(ours | landing, options) + 1000 * _has_line(theirs | landing, options)
        score -= 100 * (landing != top and _has_line(theirs | landing << 1, options))
        if score > best_score:
            best, best_score = column, score
    return best


def parse(state: Any, board: str, options: Options) -> None:
    discs, state.seat = read_board(board, options.height, options.width)
    state.steps = count_turns(discs, state.seat)
    if (floating := (discs[:-1] > 0) & (discs[1:] == 0)).any():
        raise ValueError(f"a disc floats in column {floating.any(axis=0).argmax() + 1}")
    for row, column in np.argwhere(discs).tolist():
        state.discs[discs[row, column] - 1] |= _bit(column, options.height - 1 - row, options)
    if any(_has_line(own, options) for own in state.discs.tolist()):
        raise ValueError("the game is already won")


def describe(state: Any, seat: int, options: Options) -> dict[str, Any]:
    return {"board": _render(state.discs.tobytes(), options)[0], "you": "XO"[seat], "k": options.k}


def text(state: Any, options: Options) -> str:
    return _render(state.discs.tobytes(), options)[1]


def picture(state: Any, options: Options) -> Picture:
    rows = _render(state.discs.tobytes(), options)[0]
    return Picture(options.width, options.height, [Discs(rows, _COLOURS)], "#2753c4")


def spots(state: Any, seat: int, options: Options) -> tuple[Spot, ...]:
    return _columns(options)


@lru_cache(8)
def _columns(options: Options) -> tuple[Spot, ...]:
    return tuple(Spot(str(column + 1), column, 0, 1, options.height) for column in range(options.width))


def _bit(column: int, row: int, options: Options) -> int:
    return 1 << (column * (options.height + 1) + row)


def _landing(filled: int, column: int, options: Options) -> int:
    return (filled + _bit(column, 0, options)) & ~filled


def _has_line(discs: int, options: Options) -> bool:
    found = 0
    for stride in (1, options.height, options.height + 1, options.height + 2):
        line = discs
        for _ in range(options.k - 1):
            line &= line >> stride
        found |= line
    return found != 0


@lru_cache(256)  # A bot's request, a replay's text and its picture all show the same board.
def _render(discs: bytes, options: Options) -> tuple[tuple[str, ...], str]:
    """Return the board's rows from the top, with X for the first seat, and the board as terminal text."""
    width, height, _ = options
    first, second = memoryview(discs).cast("q")
    # Binary digits read in base 16 give each cell a digit of its own, so the two seats can be added.
    cells = int(f"{first:b}", 16) + 2 * int(f"{second:b}", 16)
    symbols = f"{cells:0{width * (height + 1)}x}"[::-1].translate(_SYMBOLS)
    rows = [symbols[row :: height + 1] for row in range(height - 1, -1, -1)]
    return tuple(rows), "\n".join([*rows, _NUMBERS[:width]]).replace("", " ").replace(" \n ", "\n")[1:-1]
