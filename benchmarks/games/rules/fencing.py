"""Two fencers on a floor with pillars. A thrust that misses leaves one open. No default was tuned on this."""

import numpy as np

from sparring import Head, Observation, Role, Seat, Spec, Symmetry, finish, random_below

SIDE, SIGHT, PILLARS, STEPS, RECOVERY = 8, 3, 8, 200, 3
# Move 0 waits, the next four step up, right, down and left, and the last four thrust in those directions.
DOWN, RIGHT = (-1, 0, 1, 0), (0, 1, 0, -1)


def symmetry(quarters, mirrors):
    def turned(planes):
        return np.rot90(planes[..., ::-1] if mirrors else planes, quarters, axes=(-2, -1))

    compass = turned(np.array([[0, 1, 0], [4, 0, 2], [0, 3, 0]]))[[0, 1, 2, 1], [1, 2, 1, 0]]
    return Symmetry({"floor": turned}, [0, *compass, *(4 + compass)])


def spec(options):
    seen = {"floor": Observation((2, 2 * SIGHT + 1, 2 * SIGHT + 1), kind="planes"), "open": Observation((2,))}
    return Spec(
        [Seat(0), Seat(1)],
        {"player": Role(seen, {"move": Head(9)})},
        max_steps=STEPS,
        simultaneous=True,
        deterministic=False,
        perfect_information=False,
        symmetries=[symmetry(quarters, mirrors) for quarters in range(4) for mirrors in (False, True)][1:],
    )


def fields(options):
    return [("pillars", np.int8, (SIDE, SIDE)), ("place", np.int64, (2, 2)), ("recovery", np.int64, (2,))]


def reset(state, options):
    for _ in range(PILLARS):
        state.pillars[1 + random_below(state, SIDE - 2), 1 + random_below(state, SIDE - 2)] = 1
    for seat in range(2):
        state.place[seat, 0], state.place[seat, 1] = seat * (SIDE - 1), random_below(state, SIDE)


def is_blocked(state, row, column):
    return not (0 <= row < SIDE and 0 <= column < SIDE) or state.pillars[row, column] != 0


def legal(state, seat, mask, options):
    mask[0] = True
    for way in range(0 if state.recovery[seat] else 4):
        is_free = not is_blocked(state, state.place[seat, 0] + DOWN[way], state.place[seat, 1] + RIGHT[way])
        mask[1 + way] = mask[5 + way] = is_free


def step(state, actions, options):
    hits = 0
    for seat in range(2):
        move = int(actions[seat, 0])
        state.recovery[seat] = RECOVERY if move > 4 else max(state.recovery[seat] - 1, 0)
        if 1 <= move <= 4:
            state.place[seat, 0] += DOWN[move - 1]
            state.place[seat, 1] += RIGHT[move - 1]
    for seat in range(2):
        way = int(actions[seat, 0]) - 5
        down, right = state.place[1 - seat] - state.place[seat]
        if way >= 0 and down == DOWN[way] and right == RIGHT[way]:
            hits += 1 + seat
    if hits in (1, 2):  # Two thrusts that meet parry each other.
        finish(state, hits - 1)


def observe(state, seat, out, options):
    top, left = state.place[seat, 0] - SIGHT, state.place[seat, 1] - SIGHT
    for row in range(2 * SIGHT + 1):
        for column in range(2 * SIGHT + 1):
            out.floor[0, row, column] = is_blocked(state, top + row, left + column)
            if top + row == state.place[1 - seat, 0] and left + column == state.place[1 - seat, 1]:
                out.floor[1, row, column], out.open[1] = 1, state.recovery[1 - seat]
    out.open[0] = state.recovery[seat]
