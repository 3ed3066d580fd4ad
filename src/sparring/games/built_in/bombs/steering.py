"""A person's controls."""

from typing import Any

import numpy as np

from sparring.games.built_in.bombs.layout import (
    BOMB,
    DOWN,
    LEFT,
    MOVES,
    RIGHT,
    STAY,
    UP,
    Layout,
)
from sparring.games.built_in.bombs.rules import legal
from sparring.games.controls import Controls, Pad


def controls(layout: Layout) -> Controls:
    return Controls(0.2, move="Walk", fire="Lay a bomb")


def steer(state: Any, seat: int, pad: Pad, layout: Layout) -> list[float]:
    (x, y), mask = pad.move, np.zeros(len(MOVES), np.bool_)
    legal(state, seat, mask, layout)
    ways = sorted([(abs(x), RIGHT if x > 0 else LEFT), (abs(y), DOWN if y > 0 else UP)], reverse=True)
    wanted = [BOMB] * pad.fire + [move for push, move in ways if push > 0.3]
    return [next((move for move in wanted if mask[move]), STAY)]
