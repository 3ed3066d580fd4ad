"""The scripted agent."""

from typing import Any

import numpy as np

from sparring.games.built_in.bombs.layout import (
    BOMB,
    CELL,
    FUSE,
    FUSE_STEPS,
    OPEN,
    REACH,
    UP,
    WOOD,
    Layout,
    bomb_at,
    home_of,
    seat_at,
    sees,
    stride_of,
)
from sparring.games.kit import random_below

NEVER = 99


def scripted(state: Any, seat: int, layout: Layout) -> tuple[int]:
    """Flee blasts, take power-ups, and bomb wood and enemies. It uses only what the seat sees."""
    here = int(state.place[seat])
    danger = _danger(state, seat, layout)
    cells, first_moves = _search(state, seat, here, danger, layout)
    if danger[here] < NEVER:
        for cell in cells:
            if danger[cell] == NEVER:
                return (int(first_moves[cell]),)
        return (int(first_moves[cells[-1]]),)
    goal, least = here, 10**6
    prey = home_of((seat + 1 + 2 * (state.steps // 50 % 2)) % layout.seats, layout)
    for order, cell in enumerate(cells):
        worth = _worth_bombing(state, seat, cell, layout) if state.spare[seat] else 0
        away = abs(cell // layout.width - prey // layout.width) + abs(
            cell % layout.width - prey % layout.width
        )
        cost = order + (0 if state.items[cell] else 100 if worth == 2 else 1000 + 50 * (away - 4 * worth))
        if cost < least and (worth == 0 or _can_escape(state, seat, cell, danger, layout)):
            goal, least = cell, cost
    if goal == here and state.spare[seat] and _worth_bombing(state, seat, here, layout) and least < 10**6:
        return (BOMB,)
    if goal == here or random_below(state, 10) == 0:  # A random step ends a stand-off.
        goal = cells[random_below(state, len(cells))]
    return (int(first_moves[goal]),)


def _mark_blast(state: Any, centre: int, reach: int, when: int, danger: np.ndarray, layout: Layout) -> None:
    for move in range(UP, BOMB):
        for distance in range(reach + 1):
            cell = centre + distance * stride_of(move, layout)
            if state.walls[cell] != OPEN:
                break
            danger[cell] = min(danger[cell], when)


def _danger(state: Any, seat: int, layout: Layout) -> np.ndarray:
    """Give the steps until each cell burns, by the bombs that the seat sees."""
    danger = np.full(layout.width**2, NEVER)
    for cell in range(len(danger)):
        danger[cell] = 0 if state.flames[cell] else NEVER
    for _ in range(2):  # The second pass follows a bomb that another sets off.
        for bomb in range(state.count):
            centre = int(state.bombs[bomb, CELL])
            if sees(state, seat, centre, layout):
                when = min(state.bombs[bomb, FUSE], danger[centre])
                _mark_blast(state, centre, state.bombs[bomb, REACH], when, danger, layout)
    return danger


def _search(
    state: Any, seat: int, start: int, danger: np.ndarray, layout: Layout
) -> tuple[np.ndarray, np.ndarray]:
    """List the cells that can be reached, nearest first, and give each cell's first move.

    Only a seat that is in danger crosses a blast's path, and only ahead of the blast.
    """
    cells, first_moves, steps = (
        np.full(len(danger), start),
        np.zeros(len(danger), np.int64),
        np.full(len(danger), -1),
    )
    done, found, steps[start] = 0, 1, 0
    while done < found:
        cell, done = cells[done], done + 1
        for move in range(UP, BOMB):
            ahead = cell + stride_of(move, layout)
            if steps[ahead] >= 0 or state.walls[ahead] != OPEN or not sees(state, seat, ahead, layout):
                continue
            is_safe = danger[ahead] > steps[cell] + 1 if danger[start] < NEVER else danger[ahead] == NEVER
            if is_safe and bomb_at(state, ahead) < 0 and seat_at(state, ahead, layout) in (-1, seat):
                cells[found], found, steps[ahead] = ahead, found + 1, steps[cell] + 1
                first_moves[ahead] = move if cell == start else first_moves[cell]
    return cells[:found], first_moves


def _worth_bombing(state: Any, seat: int, centre: int, layout: Layout) -> int:
    """Give 2 if a bomb there would reach an enemy, or else 1 for wood. It is 0 if it would reach an ally."""
    worth = 0
    for move in range(UP, BOMB):
        for distance in range(1, state.reach[seat] + 1):
            cell = centre + distance * stride_of(move, layout)
            if not sees(state, seat, cell, layout):
                break
            if state.walls[cell] != OPEN:
                worth = max(worth, int(state.walls[cell] == WOOD))
                break
            other = seat_at(state, cell, layout)
            if other not in (-1, seat):
                if other % layout.teams == seat % layout.teams:
                    return 0
                worth = 2
    return worth


def _can_escape(state: Any, seat: int, centre: int, danger: np.ndarray, layout: Layout) -> bool:
    after = danger.copy()
    _mark_blast(state, centre, state.reach[seat], FUSE_STEPS, after, layout)
    return bool(after[_search(state, seat, centre, after, layout)[0]].max() == NEVER)
