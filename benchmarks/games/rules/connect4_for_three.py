"""Connect 4 for three players, each for itself."""

from typing import NamedTuple

import numpy as np

from sparring import DRAW, Symmetry, finish, turn_based


class Options(NamedTuple):
    width: int = 9
    height: int = 7
    k: int = 4
    players: int = 3


def spec(options):
    width, height, _, players = options
    mirror = Symmetry(lambda planes: planes[..., ::-1], np.arange(width)[::-1])
    return turn_based(
        (players, height, width), range(1, width + 1), players, max_steps=width * height, symmetries=[mirror]
    )


def fields(options):
    return [("board", np.int8, (options.height, options.width))]


def reset(state, options):
    state.seat = 0


def legal(state, seat, mask, options):
    for column in range(options.width):
        mask[column] = state.board[0, column] == 0


def run(state, row, column, down, right, options):
    count, mark = 0, state.board[row, column]
    row, column = row + down, column + right
    while 0 <= row < options.height and 0 <= column < options.width and state.board[row, column] == mark:
        count, row, column = count + 1, row + down, column + right
    return count


def step(state, column, options):
    row = options.height - 1
    while state.board[row, column]:
        row -= 1
    state.board[row, column] = state.seat + 1
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        line = (
            1
            + run(state, row, column, down, right, options)
            + run(state, row, column, -down, -right, options)
        )
        if line >= options.k:
            finish(state, state.seat)
    if not state.terminated and state.steps + 1 == options.width * options.height:
        finish(state, DRAW)
    state.seat = (state.seat + 1) % options.players


def observe(state, seat, out, options):
    for row in range(options.height):
        for column in range(options.width):
            mark = state.board[row, column]
            if mark:
                out[(mark - 1 - seat) % options.players, row, column] = 1
