"""Every part of the interface at once: two teams of a scout and a gunner, who all act together."""

import numpy as np

import sparring
from sparring import Head, Observation, Role, Seat, Spec

UNITS = Observation((4, 2), kind="entities")
WAIT, SHOOT = 0, 1


def spec(options):
    scout = Role({"units": UNITS, "clock": Observation((1,), "uint8")}, {"walk": Head(2, "continuous")})
    target = Head(4, "pointer", when=("type", (SHOOT,)), target="units")
    gunner = Role({"units": UNITS}, {"type": Head(2, names=("wait", "shoot")), "target": target})
    return Spec(
        [Seat(0, "scout"), Seat(0, "gunner"), Seat(1, "scout"), Seat(1, "gunner")],
        {"scout": scout, "gunner": gunner},
        max_steps=6,
        rewards=("outcome", "hits"),
        simultaneous=True,
        perfect_information=False,
        deterministic=False,
    )


def fields(options):
    return [("place", np.float32, (4,)), ("hurt", np.uint8, (4,))]


def reset(state, options):
    for seat in range(4):
        state.place[seat] = sparring.random_float(state)


def legal(state, seat, mask, options):
    if seat % 2:
        mask[WAIT] = mask[SHOOT] = True
        for target in range(4):
            mask[2 + target] = target // 2 != seat // 2 and not state.hurt[target]


def step(state, actions, options):
    for seat in range(4):
        if state.active[seat] and seat % 2 == 0:
            state.place[seat] += actions[seat, 0]
        elif state.active[seat] and actions[seat, 0] == SHOOT:
            state.hurt[int(actions[seat, 1])] = True
            state.rewards[seat, 1] = 0.5
    for seat in range(4):
        state.active[seat] = not state.hurt[seat]
    first_out, second_out = state.hurt[0] and state.hurt[1], state.hurt[2] and state.hurt[3]
    if first_out or second_out:
        sparring.finish(state, sparring.DRAW if first_out and second_out else 1 if first_out else 0)


def observe(state, seat, out, options):
    for unit in range(4):
        out.units[unit, 0], out.units[unit, 1] = state.place[unit], state.hurt[unit]
    if seat % 2 == 0:
        out.clock[0] = state.steps
