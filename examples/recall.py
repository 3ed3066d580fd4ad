"""A cue is shown once. After a wait, naming it wins: only a network with a memory can beat chance."""

from typing import NamedTuple

import numpy as np

import sparring


class Options(NamedTuple):
    cues: int = 4
    wait: int = 10


def spec(options):
    seen = (options.cues + 1,)
    return sparring.turn_based(
        seen,
        options.cues,
        seats=1,
        max_steps=options.wait + 1,
        deterministic=False,
        perfect_information=False,
    )


def fields(options):
    return [("cue", np.int64)]


def reset(state, options):
    state.cue = sparring.random_below(state, options.cues)


def legal(state, seat, mask, options):
    mask[:] = True


def step(state, answer, options):
    if state.steps == options.wait:
        state.terminated = True
        state.outcome[0] = 1 if answer == state.cue else -1


def observe(state, seat, out, options):
    out[state.cue] = state.steps == 0
    out[options.cues] = state.steps == options.wait
