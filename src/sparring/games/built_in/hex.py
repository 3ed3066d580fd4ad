"""Hex: Black joins the top to the bottom, and White the left to the right."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring.games.boards import (
    BLACK_AND_WHITE,
    EMPTY,
    MARKS,
    board_text,
    cell_names,
    count_turns,
    read_board,
    rows_of,
)
from sparring.games.controls import Spot
from sparring.games.drawing import HEX_RADIUS, Circle, Label, Line, Picture, Polygon, Shape
from sparring.games.kit import finish, random_float
from sparring.games.spec import Observation, Spec, Symmetry, turn_based

MIN_SIZE, MAX_SIZE = 3, 19
# Each row lies half a cell further right than the row above it.
NEIGHBOURS = ((-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0))
# These bits say which of its owner's edges a chain touches.
NEAR, FAR, BOTH = 1, 2, 3
UNREACHABLE = 1000
MARGIN, ROW_HEIGHT = 1.2, 1.5 * HEX_RADIUS


class Options(NamedTuple):
    size: int = 9
    swap: bool = False


def spec(options: Options) -> Spec:
    size = options.size
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f"size is from {MIN_SIZE} to {MAX_SIZE}")
    moves = [*cell_names(size, size), *["swap"] * options.swap]
    turned_moves = [*reversed(range(size * size)), *range(size * size, len(moves))]
    return turn_based(
        Observation((6, size, size), "uint8", "planes"),
        moves=moves,
        max_steps=len(moves),
        symmetries=[Symmetry(_half_turn, turned_moves)],
        targets={"chain": "cells"},
    )


def fields(options: Options) -> list[tuple[Any, ...]]:
    cells = (options.size * options.size,)
    return [("stones", np.int8, cells), ("edges", np.int8, cells)]


def reset(state: Any, options: Options) -> None:
    state.seat = 0


def legal(state: Any, seat: int, mask: np.ndarray, options: Options) -> None:
    for cell in range(len(state.stones)):
        mask[cell] = state.stones[cell] == EMPTY
    if _may_swap(state, options):
        mask[len(mask) - 1] = True


def step(state: Any, move: int, options: Options) -> None:
    cell = move
    if move == len(state.stones):  # White takes over the first stone, mirrored in the long diagonal.
        for first in range(len(state.stones)):
            if state.stones[first] != EMPTY:
                state.stones[first] = state.edges[first] = EMPTY
                cell = first % options.size * options.size + first // options.size
    state.stones[cell] = 1 + state.seat
    if _connect(state, cell, options) == BOTH:
        finish(state, state.seat)
    state.seat = 1 - state.seat


def observe(state: Any, seat: int, planes: np.ndarray, options: Options) -> None:
    """Fill six planes of zeros and ones. Row 0 is the top.

    Planes 0 and 1 hold the seat's stones and the opponent's. Planes 2 and 3 hold those of them that are
    connected to one of their owner's edges. Plane 4 is full for White, and 5 is full while `swap` is legal.
    """
    may_swap = _may_swap(state, options)
    for row in range(options.size):
        for column in range(options.size):
            cell = row * options.size + column
            side = 0 if state.stones[cell] == 1 + seat else 1
            planes[side, row, column] = state.stones[cell] != EMPTY
            planes[2 + side, row, column] = state.edges[cell] != 0
            planes[4, row, column] = seat
            planes[5, row, column] = may_swap


def targets(state: Any, seat: int, out: Any, options: Options) -> None:
    """Mark the winning chain, with 1 if it is the seat's own and otherwise with −1."""
    for cell in range(len(state.stones)):
        if state.edges[cell] == BOTH:
            out.chain[cell // options.size, cell % options.size] = 1 if state.stones[cell] == 1 + seat else -1


def scripted(state: Any, seat: int, options: Options) -> int:
    """Play on the shortest paths of both seats, near the centre. Never swap."""
    scores = np.empty(len(state.stones))
    for cell in range(len(scores)):
        row, column = divmod(cell, options.size)
        off_centre = abs(2 * row + 1 - options.size) + abs(2 * column + 1 - options.size)
        scores[cell] = (random_float(state) - off_centre / (4 * options.size)) / 2
    for index in range(4):
        player, edge = index // 2, NEAR + index % 2
        distances = _distances(state, player, edge, options)
        for cell in range(len(scores)):
            scores[cell] -= distances[cell]
    best = -1
    for cell in range(len(scores)):
        if state.stones[cell] == EMPTY and (best < 0 or scores[cell] > scores[best]):
            best = cell
    return best


def parse(state: Any, board: str, options: Options) -> None:
    stones, seat = read_board(board, options.size, options.size)
    for cell in np.flatnonzero(stones).tolist():
        state.stones[cell] = stones.item(cell)
        state.seat = stones.item(cell) - 1
        if _connect(state, cell, options) == BOTH:
            raise ValueError("the game is already won")
    has_swapped = options.swap and (stones == 2).sum() + seat > (stones == 1).sum()
    state.seat, state.steps = seat, np.count_nonzero(stones) + 1 if has_swapped else count_turns(stones, seat)


def describe(state: Any, seat: int, options: Options) -> dict[str, Any]:
    """Show the rows from the top, with Black as `X`. Each row lies half a cell right of the one above."""
    return {"board": _rows(state, options), "you": MARKS[seat]}


def text(state: Any, options: Options) -> str:
    board = board_text(_rows(state, options), slant=1)
    return f"{board}\nBlack (X) joins top and bottom. White (O) joins left and right."


def picture(state: Any, options: Options) -> Picture:
    stones = [
        Circle(*_centre(row, column), 0.4, BLACK_AND_WHITE[mark])
        for row, marks in enumerate(_rows(state, options))
        for column, mark in enumerate(marks)
        if mark in MARKS
    ]
    right, bottom = _centre(options.size - 1, options.size - 1)
    return Picture(right + 1.5 * MARGIN, bottom + MARGIN, [*_empty_board(options.size), *stones], "#5b6b84")


def spots(state: Any, seat: int, options: Options) -> tuple[Spot, ...]:
    return _spots(options.size)


def _half_turn(planes: np.ndarray) -> np.ndarray:
    return planes[..., ::-1, ::-1]


def _may_swap(state: Any, options: Options) -> bool:
    return options.swap and state.steps == 1


def _edge_at(cell: int, seat: int, options: Options) -> int:
    """Return the bit of the seat's edge that the cell lies on, or 0."""
    line = cell % options.size if seat else cell // options.size
    return NEAR * (line == 0) + FAR * (line == options.size - 1)


def _neighbour(cell: int, way: tuple[int, int], options: Options) -> int:
    """Return the next cell in that direction. Where the board ends, it is the same cell."""
    row, column = cell // options.size + way[0], cell % options.size + way[1]
    return row * options.size + column if 0 <= row < options.size and 0 <= column < options.size else cell


def _connect(state: Any, cell: int, options: Options) -> int:
    """Note on each stone of a new stone's chain which edges it touches, and return those."""
    colour, edges = state.stones[cell], _edge_at(cell, int(state.seat), options)
    for way in NEIGHBOURS:
        near = _neighbour(cell, way, options)
        edges |= state.edges[near] if state.stones[near] == colour else 0
    if edges:
        stack, height = np.empty(len(state.stones), np.int16), 1
        stack[0], state.edges[cell] = cell, edges
        while height:
            height -= 1
            stone = int(stack[height])
            for way in NEIGHBOURS:
                near = _neighbour(stone, way, options)
                if state.stones[near] == colour and state.edges[near] != edges:
                    state.edges[near], stack[height], height = edges, near, height + 1
    return edges


def _distances(state: Any, seat: int, edge: int, options: Options) -> np.ndarray:
    """Return how many more stones the seat needs to connect each cell to one of its edges."""
    distances = np.empty(len(state.stones), np.int64)
    for cell in range(len(distances)):
        distances[cell] = UNREACHABLE
    shortened = True
    while shortened:
        shortened = False
        for cell in range(len(distances)):
            nearest = 0 if _edge_at(cell, seat, options) == edge else UNREACHABLE
            for way in NEIGHBOURS:
                nearest = min(nearest, distances[_neighbour(cell, way, options)])
            distance = nearest + int(state.stones[cell] == EMPTY)
            if state.stones[cell] != 2 - seat and distance < distances[cell]:
                distances[cell], shortened = distance, True
    return distances


def _rows(state: Any, options: Options) -> list[str]:
    return rows_of(state.stones.reshape(options.size, options.size))


def _centre(row: float, column: float) -> tuple[float, float]:
    return round(1.5 * MARGIN + column + row / 2, 3), round(MARGIN + row * ROW_HEIGHT, 3)


@lru_cache(8)
def _spots(size: int) -> tuple[Spot, ...]:
    centres = [_centre(*divmod(cell, size)) for cell in range(size * size)]
    return tuple(
        Spot(name, x - 0.5, y - ROW_HEIGHT / 2, 1, ROW_HEIGHT)
        for name, (x, y) in zip(cell_names(size, size), centres, strict=True)
    )


@lru_cache(8)
def _empty_board(size: int) -> tuple[Shape, ...]:
    """Draw each edge in its owner's colour, the coordinates, and a hexagon for each cell."""
    low, high, names = -0.72, size - 0.28, cell_names(size, size)
    shapes: list[Shape] = []
    for edge in (low, high):
        shapes.append(Line(*_centre(edge, low), *_centre(edge, high), BLACK_AND_WHITE["X"], 0.14))
        shapes.append(Line(*_centre(low, edge), *_centre(high, edge), BLACK_AND_WHITE["O"], 0.14))
    for line in range(size):
        shapes.append(Label(*_centre(-1.1, line), names[line][0], height=0.3))
        shapes.append(Label(*_centre(line, -1.15), str(line + 1), height=0.3))
    angles, radius = [corner * math.pi / 3 for corner in range(6)], 0.95 * HEX_RADIUS
    for x, y in (_centre(*divmod(cell, size)) for cell in range(size * size)):
        corners = [(round(x + radius * math.sin(a), 3), round(y + radius * math.cos(a), 3)) for a in angles]
        shapes.append(Polygon(corners, "#d9b36c"))
    return tuple(shapes)
