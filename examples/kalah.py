"""Kalah: sow stones around the board. A last stone in your own store earns another turn.

sparring check examples/kalah.py
sparring train examples/kalah.py --out runs/kalah --minutes 2
"""

from typing import NamedTuple

import numpy as np

from sparring import DRAW, finish, turn_based


class Options(NamedTuple):
    pits: int = 6
    stones: int = 4


def spec(options):
    return turn_based(observation=(2, options.pits + 1), moves=range(1, options.pits + 1), max_steps=400)


def fields(options):
    return [("board", np.int16, (2, options.pits + 1))]  # Each seat's pits, then its store.


def reset(state, options):
    for pit in range(options.pits):
        state.board[0, pit] = state.board[1, pit] = options.stones


def legal(state, seat, mask, options):
    for pit in range(options.pits):
        mask[pit] = state.board[seat, pit] > 0


def step(state, pit, options):
    board, me, store = state.board, state.seat, options.pits
    side, stones = me, board[me, pit]
    board[me, pit] = 0
    for _ in range(stones):
        pit += 1
        if pit > store or (pit == store and side != me):
            side, pit = 1 - side, 0
        board[side, pit] += 1
    facing = store - 1 - pit
    if side == me and pit < store and board[me, pit] == 1 and board[1 - me, facing] > 0:
        board[me, store] += 1 + board[1 - me, facing]
        board[me, pit] = board[1 - me, facing] = 0
    if pit != store:
        state.seat = 1 - me
    if board[0, :store].sum() == 0 or board[1, :store].sum() == 0:
        lead = board[0].sum() - board[1].sum()
        finish(state, DRAW if lead == 0 else 0 if lead > 0 else 1)


def observe(state, seat, out, options):
    for pit in range(options.pits + 1):
        out[0, pit] = state.board[seat, pit] / options.stones
        out[1, pit] = state.board[1 - seat, pit] / options.stones


def text(state, options):
    top, bottom = state.board[1, ::-1], state.board[0]
    return "".join(f"{count:3}" for count in top) + "\n   " + "".join(f"{count:3}" for count in bottom)
