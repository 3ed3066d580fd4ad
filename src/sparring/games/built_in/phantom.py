"""Phantom tic-tac-toe, in which a player sees only its own marks and those that it runs into."""

from typing import Any, NamedTuple

import numpy as np

from sparring.games.boards import EMPTY, MARKS, board_text, cell_names, cell_spots, rows_of
from sparring.games.controls import Spot
from sparring.games.drawing import SEAT_COLOURS, Discs, Picture, Secret
from sparring.games.kit import DRAW, finish, random_float
from sparring.games.spec import Observation, Spec, turn_based
from sparring.games.symmetries import square_symmetries

SIDE, CELLS = 3, 9
LINES = np.array([[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]])
OWN, FOUND, ORDER, MOVED_FIRST = range(4)
_UNKNOWN_COLOUR = "#2b3550"


class Options(NamedTuple):
    abrupt: bool = False
    """Whether picking a taken cell loses the turn. Otherwise the player picks again."""


def spec(options: Options) -> Spec:
    return turn_based(
        Observation((4, SIDE, SIDE), "uint8", "planes"),
        moves=cell_names(SIDE, SIDE),
        max_steps=2 * CELLS - 1,
        perfect_information=False,
        secret_steps=True,
        symmetries=square_symmetries(SIDE),
    )


def fields(options: Options) -> list[tuple[Any, ...]]:
    return [
        ("marks", np.int8, (CELLS,)),  # A cell holds 0, or 1 + the seat.
        ("picked", np.uint8, (2, CELLS)),  # This is n for a seat's nth pick, and 0 for a cell not yet picked.
        ("picks", np.uint8, (2,)),
    ]


def reset(state: Any, options: Options) -> None:
    state.seat = 0


def legal(state: Any, seat: int, mask: np.ndarray, options: Options) -> None:
    for cell in range(CELLS):
        mask[cell] = state.picked[seat, cell] == 0


def step(state: Any, move: int, options: Options) -> None:
    seat = state.seat
    state.picks[seat] += 1
    state.picked[seat, move] = state.picks[seat]
    if state.marks[move] != EMPTY:
        state.seat = 1 - seat if options.abrupt else seat
        return
    state.marks[move], state.seat = 1 + seat, 1 - seat
    for line in range(len(LINES)):
        if _seen_in_line(state, seat, line)[0] == SIDE:
            finish(state, seat)
            return
    for cell in range(CELLS):
        if state.marks[cell] == EMPTY:
            return
    finish(state, DRAW)


def observe(state: Any, seat: int, planes: np.ndarray, options: Options) -> None:
    """Show the seat's marks, the others that it found, and the order of its picks, for perfect recall."""
    for cell in range(CELLS):
        row, column = divmod(cell, SIDE)
        if state.picked[seat, cell]:
            planes[OWN if state.marks[cell] == 1 + seat else FOUND, row, column] = 1
        planes[ORDER, row, column] = state.picked[seat, cell]
        planes[MOVED_FIRST, row, column] = seat == 0


def scripted(state: Any, seat: int, options: Options) -> int:
    """Complete a line, else block one that it knows of, else pick a cell on many open lines."""
    best, best_score = 0, -1.0
    for cell in range(CELLS):
        score = 2 * random_float(state)
        for line in range(len(LINES)):
            if cell in (LINES[line, 0], LINES[line, 1], LINES[line, 2]):
                own, found = _seen_in_line(state, seat, line)
                score += 100 if own == 2 else 30 if found == 2 else 0 if found else 1 + own
        if not state.picked[seat, cell] and score > best_score:
            best, best_score = cell, score
    return best


def describe(state: Any, seat: int, options: Options) -> dict[str, Any]:
    order = np.argsort(state.picked[seat])[CELLS - int(state.picks[seat]) :]
    picks = [cell_names(SIDE, SIDE)[cell] for cell in order]
    return {"board": _known_rows(state, seat), "you": MARKS[seat], "picks": picks, "abrupt": options.abrupt}


def text(state: Any, options: Options) -> str:
    return board_text(rows_of(state.marks.reshape(SIDE, SIDE)))


def picture(state: Any, options: Options) -> Picture:
    colours = dict(zip(MARKS, SEAT_COLOURS, strict=False))
    views = [Secret([seat], [Discs(_known_rows(state, seat), colours)]) for seat in range(2)]
    return Picture(SIDE, SIDE, [Discs(["." * SIDE] * SIDE, {".": _UNKNOWN_COLOUR}), *views])


def spots(state: Any, seat: int, options: Options) -> tuple[Spot, ...]:
    return cell_spots(cell_names(SIDE, SIDE), SIDE)


def _known_rows(state: Any, seat: int) -> list[str]:
    return rows_of(np.where(state.picked[seat], state.marks, EMPTY).reshape(SIDE, SIDE))


def _seen_in_line(state: Any, seat: int, line: int) -> tuple[int, int]:
    """Count the seat's own marks in a line, and the opponent's that it has found."""
    own = found = 0
    for place in range(SIDE):
        cell = LINES[line, place]
        own += state.marks[cell] == 1 + seat
        found += state.marks[cell] == 2 - seat and state.picked[seat, cell] > 0
    return own, found
