"""The board as text and as a picture."""

from typing import Any

import numpy as np

from sparring.games.built_in.bombs.layout import (
    CELL,
    FUSE,
    POWER_UPS,
    Layout,
    cell_at,
)
from sparring.games.built_in.bombs.observations import MARKS, board_rows
from sparring.games.drawing import SEAT_COLOURS, Circle, Label, Picture, Rectangle, Secret, Shape

_COLOURS = {".": "#2f6b45", "#": "#59617a", "+": "#a9743f", "*": "#ff8a30"}


def text(state: Any, layout: Layout) -> str:
    return "\n".join(" ".join(row) for row in board_rows(state, None, layout))


def picture(state: Any, layout: Layout) -> Picture:
    by_watchers: dict[tuple[int, ...], list[Shape]] = {}
    rows, columns = np.divmod(state.place.tolist(), layout.width)
    fuses = {bomb[CELL]: bomb[FUSE] for bomb in state.bombs[: state.count].tolist()}
    places = list(zip(rows.tolist(), columns.tolist(), strict=True))
    for y, line in enumerate(board_rows(state, None, layout)):
        for x, mark in enumerate(line):
            watchers = tuple(
                seat
                for seat, (row, column) in enumerate(places)
                if max(abs(row - y - 1), abs(column - x - 1)) <= layout.sight
            )
            shapes = by_watchers.setdefault(watchers, [])
            shapes.append(Rectangle(x, y, 1, 1, _COLOURS.get(mark, _COLOURS["."])))
            if fuse := fuses.get(cell_at(y, x, layout)):
                shapes += [Circle(x + 0.5, y + 0.5, 0.46, "#101216"), Label(x + 0.5, y + 0.5, str(fuse))]
            if mark.isdigit():
                colour = SEAT_COLOURS[int(mark) % layout.teams]
                shapes += [Circle(x + 0.5, y + 0.5, 0.34, colour), Label(x + 0.5, y + 0.5, mark, "#101216")]
            elif mark in MARKS:
                shapes.append(Label(x + 0.5, y + 0.5, POWER_UPS[MARKS.index(mark)], "#ffe58a", 0.3))
    return Picture(layout.size, layout.size, [Secret(*pair) for pair in by_watchers.items()], "#101216")
