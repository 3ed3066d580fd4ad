"""One choice. Move 0 earns the shaping term, and move 1 the points."""

import sparring


def spec(options):
    return sparring.turn_based((1,), 2, seats=1, rewards=("points", "lure"), shaping=("lure",))


def fields(options):
    return []


def reset(state, options):
    state.seat = 0


def legal(state, seat, mask, options):
    mask[:] = True


def step(state, move, options):
    state.rewards[0, 0], state.rewards[0, 1] = move, 3 * (1 - move)
    sparring.finish(state, sparring.DRAW)


def observe(state, seat, out, options):
    out[0] = 1
