"""Othello: outflank the opponent's discs to flip them, and end with more."""

from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring.games.boards import (
    BLACK_AND_WHITE,
    MARKS,
    board_text,
    cell_names,
    cell_spots,
    coordinates,
    read_board,
    rows_of,
)
from sparring.games.controls import Spot
from sparring.games.drawing import Discs, Picture, Rectangle
from sparring.games.kit import DRAW, finish, random_float
from sparring.games.spec import Observation, Spec, turn_based
from sparring.games.symmetries import square_symmetries

SIZES = (6, 8)
# A set of cells is a bitboard, in which the cell of a row and a column is bit `8 * row + column`.
ONE, NONE, ALL = np.uint64(1), np.uint64(0), np.uint64(2**64 - 1)
INNER_COLUMNS = np.uint64(0x7E7E7E7E7E7E7E7E)
# Each line has the shift to its next cell, and the cells that can be outflanked along it without wrapping.
LINES = (
    (np.uint64(1), INNER_COLUMNS),
    (np.uint64(7), INNER_COLUMNS),
    (np.uint64(8), ALL),
    (np.uint64(9), INNER_COLUMNS),
)
# This is what `scripted` thinks of a cell, by its distances from the two nearest edges.
CELL_WORTH = np.array([[30, -6, 3], [-6, -12, -1], [3, -1, 0]])
MARGIN = 0.5


class Options(NamedTuple):
    size: int = 8


def spec(options: Options) -> Spec:
    size = options.size
    if size not in SIZES:
        raise InputError("size is 6 or 8")
    return turn_based(
        Observation((4, size, size), "uint8", "planes"),
        moves=[*cell_names(size, size), "pass"],
        max_steps=2 * size * size,
        symmetries=square_symmetries(size, other_moves=1),
        targets={"owner": "cells", "margin": "number"},
    )


def fields(options: Options) -> list[tuple[Any, ...]]:
    return [("discs", np.uint64, (2,)), ("playable", np.uint64, (2,))]  # Each has a bitboard for each seat.


def reset(state: Any, options: Options) -> None:
    low, high = options.size // 2 - 1, options.size // 2
    state.seat = 0
    state.discs[0] = _cell(low, high) | _cell(high, low)
    state.discs[1] = _cell(low, low) | _cell(high, high)
    _find_playable(state, options)


def legal(state: Any, seat: int, mask: np.ndarray, options: Options) -> None:
    playable = state.playable[seat]
    for row in range(options.size):
        for column in range(options.size):
            mask[row * options.size + column] = _has(playable, row, column)
    mask[options.size * options.size] = playable == NONE


def step(state: Any, move: int, options: Options) -> None:
    seat = state.seat
    if move < options.size * options.size:
        cell = _cell(move // options.size, move % options.size)
        flipped = _flipped(cell, state.discs[seat], state.discs[1 - seat])
        state.discs[seat] |= cell | flipped
        state.discs[1 - seat] ^= flipped
        _find_playable(state, options)
    if state.playable[0] | state.playable[1] == NONE:
        lead = _count(state.discs[0]) - _count(state.discs[1])
        finish(state, DRAW if lead == 0 else int(lead < 0))
    state.seat = 1 - seat


def observe(state: Any, seat: int, planes: np.ndarray, options: Options) -> None:
    """Fill four planes: the seat's discs, the opponent's, the seat's legal cells, and the opponent's.

    Row 0 is the top.
    """
    boards = (state.discs[seat], state.discs[1 - seat], state.playable[seat], state.playable[1 - seat])
    for plane in range(4):
        for row in range(options.size):
            for column in range(options.size):
                planes[plane, row, column] = _has(boards[plane], row, column)


def targets(state: Any, seat: int, out: Any, options: Options) -> None:
    ours, theirs = state.discs[seat], state.discs[1 - seat]
    for row in range(options.size):
        for column in range(options.size):
            out.owner[row, column] = 1.0 * _has(ours, row, column) - 1.0 * _has(theirs, row, column)
    out.margin = np.tanh((_count(ours) - _count(theirs)) / (4 * options.size))


def scripted(state: Any, seat: int, options: Options) -> int:
    """Take corners, avoid the cells beside them, and leave the opponent few moves and no corner."""
    size, ours, theirs = options.size, state.discs[seat], state.discs[1 - seat]
    corners = _cell(0, 0) | _cell(0, size - 1) | _cell(size - 1, 0) | _cell(size - 1, size - 1)
    best, best_score = size * size, -np.inf
    for move in range(size * size):
        row, column = divmod(move, size)
        if _has(state.playable[seat], row, column):
            gained = _cell(row, column) | _flipped(_cell(row, column), ours, theirs)
            replies = _playable(theirs & ~gained, ours | gained, options)
            worth = CELL_WORTH[min(row, size - 1 - row, 2), min(column, size - 1 - column, 2)]
            score = worth - _count(replies) - 20 * _count(replies & corners) + 2 * random_float(state)
            if score > best_score:
                best, best_score = move, score
    return best


def parse(state: Any, board: str, options: Options) -> None:
    """Discs change colour, so their counts do not say who is to move. Without a pass, their total does."""
    discs, seat = read_board(board, options.size, options.size)
    is_named = len("".join(board.replace("/", "").split())) > discs.size
    state.seat, state.discs[:] = seat if is_named else np.count_nonzero(discs) % 2, NONE
    for row, column in np.argwhere(discs).tolist():
        state.discs[discs[row, column] - 1] |= _cell(row, column)
    _find_playable(state, options)
    if state.playable[0] | state.playable[1] == NONE:
        raise ValueError("neither side can move, so the game is over")


def describe(state: Any, seat: int, options: Options) -> dict[str, Any]:
    """Show the rows from the top, with Black as `X`. `score` counts Black's discs and White's."""
    return {"board": _rows(state, options), "you": MARKS[seat], "score": [*map(_count, state.discs)]}


def text(state: Any, options: Options) -> str:
    black, white = map(_count, state.discs)
    return f"{board_text(_rows(state, options))}\nBlack (X) has {black}, and White (O) has {white}."


def picture(state: Any, options: Options) -> Picture:
    size, cells = options.size, spots(state, 0, options)
    squares = [Rectangle(cell.x + 0.02, cell.y + 0.02, 0.96, 0.96, "#2e8b57") for cell in cells]
    labels = coordinates([cell.move[0] for cell in cells[:size]], range(1, size + 1), MARGIN, "#cfe8d8")
    discs = Discs(_rows(state, options), BLACK_AND_WHITE, MARGIN, MARGIN)
    return Picture(size + 2 * MARGIN, size + 2 * MARGIN, [*squares, *labels, discs], "#16402a")


def spots(state: Any, seat: int, options: Options) -> tuple[Spot, ...]:
    return cell_spots(cell_names(options.size, options.size), options.size, MARGIN)


def _cell(row: int, column: int) -> np.uint64:
    return ONE << np.uint64(8 * row + column)


def _has(cells: np.uint64, row: int, column: int) -> bool:
    return cells & _cell(row, column) != NONE


def _count(cells: np.uint64) -> int:
    count = 0
    while cells:
        cells, count = cells & (cells - ONE), count + 1
    return count


def _runs(starts: np.uint64, through: np.uint64, shift: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return the unbroken runs of `through` that lead away from `starts`, forwards and backwards."""
    forwards = backwards = NONE
    for _ in range(6):
        forwards = ((starts | forwards) << shift) & through
        backwards = ((starts | backwards) >> shift) & through
    return forwards, backwards


def _playable(ours: np.uint64, theirs: np.uint64, options: Options) -> np.uint64:
    ends = board = NONE
    for shift, inner in LINES:
        forwards, backwards = _runs(ours, theirs & inner, shift)
        ends |= (forwards << shift) | (backwards >> shift)
    for row in range(options.size):
        board |= _cell(row, 0) * (_cell(0, options.size) - ONE)
    return ends & board & ~(ours | theirs)


def _flipped(cell: np.uint64, ours: np.uint64, theirs: np.uint64) -> np.uint64:
    flipped = NONE
    for shift, inner in LINES:
        forwards, backwards = _runs(cell, theirs & inner, shift)
        flipped |= forwards if (forwards << shift) & ours else NONE
        flipped |= backwards if (backwards >> shift) & ours else NONE
    return flipped


def _find_playable(state: Any, options: Options) -> None:
    for seat in range(2):
        state.playable[seat] = _playable(state.discs[seat], state.discs[1 - seat], options)


def _rows(state: Any, options: Options) -> list[str]:
    black, white = np.unpackbits(state.discs.astype("<u8").view(np.uint8), bitorder="little").reshape(2, 8, 8)
    return rows_of((black + 2 * white)[: options.size, : options.size])
