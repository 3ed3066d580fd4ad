"""Line up k stones on a board m wide and n high, from tic-tac-toe to gomoku."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring.games.boards import MARKS, board_text, cell_names, cell_spots, count_turns, read_board, rows_of
from sparring.games.controls import Spot
from sparring.games.drawing import SEAT_COLOURS, Discs, Picture
from sparring.games.kit import DRAW, finish, random_float
from sparring.games.spec import Observation, Spec, Symmetry, turn_based

MAX_SIDE = 19
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Options(NamedTuple):
    m: int = 3
    n: int = 3
    k: int = 3


def spec(options: Options) -> Spec:
    m, n, k = options
    if min(m, n) < 1 or max(m, n) > MAX_SIDE:
        raise InputError(f"m and n are from 1 to {MAX_SIDE}")
    if not 2 <= k <= max(m, n):
        raise InputError("k is at least 2, and must fit on the board")
    quarters = range(4) if m == n else (0, 2)
    transforms = [
        partial(_rotate, quarters=count, flip=flip) for count in quarters for flip in (False, True)
    ][1:]
    return turn_based(
        Observation((2, n, m), "uint8", "planes"),
        moves=cell_names(m, n),
        max_steps=m * n,
        symmetries=[
            Symmetry(transform, transform(np.arange(m * n).reshape(n, m))) for transform in transforms
        ],
    )


def fields(options: Options) -> list[tuple[Any, ...]]:
    return [("stones", np.int8, (options.n, options.m))]  # A cell holds 0, or 1 + the seat.


def reset(state: Any, options: Options) -> None:
    state.seat = 0


def legal(state: Any, seat: int, mask: np.ndarray, options: Options) -> None:
    for row in range(options.n):
        for column in range(options.m):
            mask[row * options.m + column] = state.stones[row, column] == 0


def step(state: Any, move: int, options: Options) -> None:
    row, column = divmod(move, options.m)
    state.stones[row, column] = 1 + state.seat
    if _longest_line(state, row, column, state.seat, options) >= options.k:
        finish(state, state.seat)
    elif state.steps + 1 == options.m * options.n:
        finish(state, DRAW)
    state.seat = 1 - state.seat


def observe(state: Any, seat: int, planes: np.ndarray, options: Options) -> None:
    """Fill one plane with the seat's stones and one with the opponent's. Row 0 is the top."""
    for row in range(options.n):
        for column in range(options.m):
            planes[0, row, column] = state.stones[row, column] == 1 + seat
            planes[1, row, column] = state.stones[row, column] == 2 - seat


def scripted(state: Any, seat: int, options: Options) -> int:
    """Win, else block, else take the cell that makes or breaks the longest line, near the centre."""
    best, best_score = 0, -np.inf
    for move in range(options.m * options.n):
        row, column = divmod(move, options.m)
        if state.stones[row, column]:
            continue
        ours = min(_longest_line(state, row, column, seat, options), options.k)
        theirs = min(_longest_line(state, row, column, 1 - seat, options), options.k)
        off_centre = abs(row - (options.n - 1) / 2) + abs(column - (options.m - 1) / 2)
        score = 4.0**ours + 4.0**theirs / 2 + random_float(state) - off_centre / 4
        if score > best_score:
            best, best_score = move, score
    return best


def parse(state: Any, board: str, options: Options) -> None:
    state.stones[:], state.seat = read_board(board, options.n, options.m)
    state.steps = count_turns(state.stones, state.seat)
    for row, column in np.argwhere(state.stones).tolist():
        if _longest_line(state, row, column, state.stones[row, column] - 1, options) >= options.k:
            raise ValueError("the game is already won")


def describe(state: Any, seat: int, options: Options) -> dict[str, Any]:
    return {"board": rows_of(state.stones), "you": MARKS[seat], "k": options.k}


def text(state: Any, options: Options) -> str:
    return board_text(rows_of(state.stones))


def picture(state: Any, options: Options) -> Picture:
    colours = {"X": SEAT_COLOURS[0], "O": SEAT_COLOURS[1], ".": "#2b3550"}
    return Picture(options.m, options.n, [Discs(rows_of(state.stones), colours)])


def spots(state: Any, seat: int, options: Options) -> tuple[Spot, ...]:
    return cell_spots(cell_names(options.m, options.n), options.m)


def _rotate(board: np.ndarray, quarters: int, flip: bool) -> np.ndarray:
    return np.rot90(board[..., ::-1] if flip else board, quarters, axes=(-2, -1))


def _longest_line(state: Any, row: int, column: int, seat: int, options: Options) -> int:
    """Return the length of the longest line that the seat would have through that cell."""
    longest = 0
    for down, across in DIRECTIONS:
        length = 1
        for sign in (1, -1):
            y, x = row + sign * down, column + sign * across
            while 0 <= y < options.n and 0 <= x < options.m and state.stones[y, x] == 1 + seat:
                length += 1
                y, x = y + sign * down, x + sign * across
        longest = max(longest, length)
    return longest
