"""What a seat sees, for networks and for bots."""

from typing import Any

import numpy as np

from sparring.games.built_in.bombs.layout import (
    BOMB,
    CELL,
    DOWN,
    FUSE,
    FUSE_STEPS,
    LEFT,
    MOVES,
    REACH,
    RIGHT,
    RIGID,
    SEEN_ALLIES,
    SEEN_BLAST_TIMES,
    SEEN_BLASTS,
    SEEN_BOMBS,
    SEEN_ENEMIES,
    SEEN_FLAMES,
    SEEN_FUSES,
    SEEN_POWER_UPS,
    SEEN_RIGID,
    SEEN_SLIDES,
    SEEN_WOOD,
    SLIDE,
    UP,
    Layout,
    sees,
)

MARKS = " brk"
"""The power-ups, as they are written."""


def observe(state: Any, seat: int, out: Any, layout: Layout) -> None:
    """The view is centred on the seat. All beyond the board counts as rigid."""
    view, width, side = out["view"], layout.width, 2 * layout.sight + 1
    top, left = state.place[seat] // width - layout.sight, state.place[seat] % width - layout.sight
    for row in range(side):
        for column in range(side):
            is_inside = 0 <= top + row < width and 0 <= left + column < width
            cell = (top + row) * width + left + column if is_inside else 0
            if state.walls[cell]:
                view[SEEN_RIGID if state.walls[cell] == RIGID else SEEN_WOOD, row, column] = 1
            elif state.flames[cell]:
                view[SEEN_FLAMES, row, column] = state.flames[cell]
            elif state.items[cell]:
                view[SEEN_POWER_UPS + state.items[cell] - 1, row, column] = 1
    for bomb in range(state.count):
        row, column = state.bombs[bomb, CELL] // width - top, state.bombs[bomb, CELL] % width - left
        if 0 <= row < side and 0 <= column < side:
            _show_bomb(state, bomb, row, column, view)
    allies = enemies = 0
    for other in range(layout.seats):
        if other != seat and state.alive[other]:
            is_ally = other % layout.teams == seat % layout.teams
            allies, enemies = allies + is_ally, enemies + (not is_ally)
            row, column = state.place[other] // width - top, state.place[other] % width - left
            if 0 <= row < side and 0 <= column < side:
                view[SEEN_ALLIES if is_ally else SEEN_ENEMIES, row, column] = 1
    for place, count in enumerate((state.spare[seat], state.reach[seat], state.kicks[seat])):
        out.status[place] = count
    out.status[3], out.status[4] = allies, enemies


def _show_bomb(state: Any, bomb: int, row: int, column: int, view: np.ndarray) -> None:
    burnt, side = FUSE_STEPS + 1 - state.bombs[bomb, FUSE], view.shape[1]
    view[SEEN_BOMBS, row, column], view[SEEN_FUSES, row, column] = 1, burnt
    for move in range(UP, BOMB):
        down, right = (move == DOWN) - int(move == UP), (move == RIGHT) - int(move == LEFT)
        for distance in range(state.bombs[bomb, REACH] + 1):
            y, x = row + distance * down, column + distance * right
            if not (0 <= y < side and 0 <= x < side) or view[SEEN_RIGID, y, x]:
                break
            view[SEEN_BLASTS, y, x] = 1
            view[SEEN_BLAST_TIMES, y, x] = max(view[SEEN_BLAST_TIMES, y, x], burnt)
            if distance == 1 and move == state.bombs[bomb, SLIDE]:
                view[SEEN_SLIDES, y, x] = 1
            if view[SEEN_WOOD, y, x]:
                break


def describe(state: Any, seat: int, layout: Layout) -> dict[str, Any]:
    def at(cell: int) -> dict[str, int]:
        return {"row": cell // layout.width - 1, "column": cell % layout.width - 1}

    return {
        "board": board_rows(state, seat, layout),
        "you": at(int(state.place[seat]))
        | {name: int(state[name][seat]) for name in ("spare", "reach", "kicks")},
        "alive": np.flatnonzero(state.alive).tolist(),
        "bombs": [
            at(bomb[CELL]) | {"fuse": bomb[FUSE], "reach": bomb[REACH], "sliding": MOVES[bomb[SLIDE]]}
            for bomb in state.bombs[: state.count].tolist()
            if sees(state, seat, bomb[CELL], layout)
        ],
    }


def board_rows(state: Any, seat: int | None, layout: Layout) -> list[str]:
    marks = np.where(state.flames, "*", np.array(list(MARKS.replace(" ", ".")))[state.items])
    marks = np.where(state.walls, np.array(list(".#+"))[state.walls], marks)
    marks[state.bombs[: state.count, CELL]] = "o"
    for other in np.flatnonzero(state.alive):
        marks[state.place[other]] = str(other)
    if seat is not None:
        away = np.abs(
            np.divmod(np.arange(len(marks)), layout.width)
            - np.array(divmod(state.place[seat], layout.width))[:, None]
        )
        marks[away.max(axis=0) > layout.sight] = "?"
    return ["".join(row) for row in marks.reshape(layout.width, -1)[1:-1, 1:-1].tolist()]
