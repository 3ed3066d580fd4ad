"""Rock, paper, scissors, with unequal stakes. The only safe play is rock 1/4, paper 1/2 and scissors 1/4.

sparring train examples/roshambo.py --league psro --out runs/roshambo --minutes 1
sparring eval runs/roshambo@nash --exploitability
"""

import numpy as np

import sparring

# What the row wins from the column.
STAKES = np.array([[0, -0.5, 1], [0.5, 0, -0.5], [-1, 0.5, 0]])


def spec(options):
    moves = ("rock", "paper", "scissors")
    return sparring.turn_based((1,), moves, max_steps=1, simultaneous=True, perfect_information=False)


def fields(options):
    return [("thrown", np.int64, (2,))]


def reset(state, options):
    state.thrown[:] = -1


def legal(state, seat, mask, options):
    mask[:] = True


def step(state, actions, options):
    for seat in range(2):
        state.thrown[seat] = actions[seat, 0]
    stake = STAKES[state.thrown[0], state.thrown[1]]
    state.outcome[0], state.outcome[1], state.terminated = stake, -stake, True


def observe(state, seat, out, options):
    out[0] = 1
