"""Slide and merge equal tiles on a small board, as in 2048. The score is the sum of all merged tiles."""

from typing import NamedTuple

import numpy as np

from sparring import random_below, turn_based

LEVELS = 12


class Options(NamedTuple):
    side: int = 3


def spec(options):
    shape = LEVELS, options.side, options.side
    return turn_based(shape, ["left", "right", "up", "down"], 1, rewards=("points",), deterministic=False)


def fields(options):
    return [("tiles", np.int8, (options.side**2,))]


def cell(move, line, place, options):
    along = options.side - 1 - place if move % 2 else place
    return line * options.side + along if move < 2 else along * options.side + line


def add_tile(state):
    skipped = random_below(state, len(state.tiles) - np.count_nonzero(state.tiles))
    for at in range(len(state.tiles)):
        if state.tiles[at] == 0:
            if skipped == 0:
                state.tiles[at] = 2 if random_below(state, 10) == 0 else 1
            skipped -= 1


def can_slide(state, move, options):
    for line in range(options.side):
        for place in range(1, options.side):
            near = state.tiles[cell(move, line, place - 1, options)]
            far = state.tiles[cell(move, line, place, options)]
            if far and (near == 0 or near == far):
                return True
    return False


def reset(state, options):
    add_tile(state)
    add_tile(state)


def legal(state, seat, mask, options):
    for move in range(4):
        mask[move] = can_slide(state, move, options)


def step(state, move, options):
    for line in range(options.side):
        filled, may_merge = 0, False
        for place in range(options.side):
            tile = state.tiles[cell(move, line, place, options)]
            state.tiles[cell(move, line, place, options)] = 0
            if tile and may_merge and state.tiles[cell(move, line, filled - 1, options)] == tile:
                state.tiles[cell(move, line, filled - 1, options)] += 1
                state.rewards[0, 0] += 2 << tile
                may_merge = False
            elif tile:
                state.tiles[cell(move, line, filled, options)] = tile
                filled, may_merge = filled + 1, True
    add_tile(state)
    state.terminated = True
    for other in range(4):
        state.terminated &= not can_slide(state, other, options)


def observe(state, seat, out, options):
    for at in range(len(state.tiles)):
        out[min(state.tiles[at], LEVELS - 1), at // options.side, at % options.side] = 1
