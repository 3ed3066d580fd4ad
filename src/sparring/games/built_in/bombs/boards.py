"""Draw a random board."""

from typing import Any

from sparring.games.built_in.bombs.layout import (
    OPEN,
    RIGID,
    WOOD,
    Layout,
    cell_at,
    home_of,
)
from sparring.games.kit import random_below


def reset(state: Any, layout: Layout) -> None:
    """The walls mirror in the diagonal. A ring with only wood on it joins the seats."""
    size, last, clear = layout.size, layout.size - 2, (layout.size - 2) // 3
    state.walls[:] = RIGID
    free, wood = 0, layout.wood // 2
    for row in range(size):
        for column in range(row + 1):
            is_wood = _is_on_ring(row, column, layout) and (
                clear < row <= last - clear or clear < column <= last - clear
            )
            _build(state, row, column, WOOD if is_wood else OPEN, layout)
            wood -= is_wood
            free += row != column and not _is_on_ring(row, column, layout)
    rigid = layout.rigid // 2
    for row in range(size):
        for column in range(row):
            if not _is_on_ring(row, column, layout):
                drawn = random_below(state, free)
                wall = RIGID if drawn < rigid else WOOD if drawn < rigid + wood else OPEN
                _build(state, row, column, wall, layout)
                free, rigid, wood = free - 1, rigid - (wall == RIGID), wood - (wall == WOOD)
    wood, hidden = layout.wood, layout.power_ups
    for cell in range(layout.width**2):
        if state.walls[cell] == WOOD:
            if random_below(state, wood) < hidden:
                state.items[cell], hidden = 1 + random_below(state, 3), hidden - 1
            wood -= 1
    for seat in range(layout.seats):
        state.place[seat], state.alive[seat], state.spare[seat], state.reach[seat] = (
            home_of(seat, layout),
            1,
            1,
            1,
        )


def _is_on_ring(row: int, column: int, layout: Layout) -> bool:
    return min(row, column, layout.size - 1 - row, layout.size - 1 - column) == 1


def _build(state: Any, row: int, column: int, wall: int, layout: Layout) -> None:
    state.walls[cell_at(row, column, layout)] = state.walls[cell_at(column, row, layout)] = wall
