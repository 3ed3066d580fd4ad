"""What a seat sees, for networks and for bots."""

from typing import Any

import numpy as np

from sparring.games.built_in.bombs.layout import (
    CELL,
    FLAME_STEPS,
    FUSE,
    FUSE_STEPS,
    MAX_STEPS,
    MOVES,
    REACH,
    SIGHT,
    SLIDE,
    Layout,
    sees,
    stride_of,
)

MARKS = " brk"
"""The power-ups, as they are written."""


def observe(state: Any, seat: int, out: np.ndarray, layout: Layout) -> None:
    """The view is centred on the seat. All beyond the board counts as rigid."""
    top, left = (
        state.place[seat] // layout.width - layout.sight,
        state.place[seat] % layout.width - layout.sight,
    )
    side, allies = 2 * layout.sight + 1, 0
    for other in range(layout.seats):
        is_ally = other % layout.teams == seat % layout.teams
        allies += is_ally and other != seat and state.alive[other] != 0
        if other != seat and state.alive[other] and sees(state, seat, state.place[other], layout):
            out[
                9 if is_ally else 10,
                state.place[other] // layout.width - top,
                state.place[other] % layout.width - left,
            ] = 1
    for row in range(side):
        for column in range(side):
            is_inside = 0 <= top + row < layout.width and 0 <= left + column < layout.width
            cell = (top + row) * layout.width + left + column if is_inside else 0
            if state.walls[cell]:
                out[state.walls[cell] - 1, row, column] = 1
            elif state.flames[cell]:
                out[2, row, column] = state.flames[cell] / FLAME_STEPS
            elif state.items[cell]:
                out[2 + state.items[cell], row, column] = 1
    for bomb in range(state.count):
        cell = state.bombs[bomb, CELL]
        if sees(state, seat, cell, layout):
            row, column = cell // layout.width - top, cell % layout.width - left
            out[6, row, column] = 1 - (state.bombs[bomb, FUSE] - 1) / FUSE_STEPS
            out[7, row, column] = state.bombs[bomb, REACH] / SIGHT
            ahead = cell + stride_of(state.bombs[bomb, SLIDE], layout)
            if ahead != cell and sees(state, seat, ahead, layout):
                out[8, ahead // layout.width - top, ahead % layout.width - left] = 1
    out[11], out[12], out[13] = state.spare[seat] / 4, state.reach[seat] / SIGHT, state.kicks[seat]
    out[14], out[15] = allies, (state.alive.sum() - allies - 1) / 3
    out[16] = state.steps / MAX_STEPS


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
