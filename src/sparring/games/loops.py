"""The batch loops around one game's rules.

This file is a template. `compiler.py` copies it into the user's cache under a hash of the rules, and runs the
copy with the names below already bound. Numba thus caches each game separately, and edited rules get a new
file.
"""

from typing import Any

import numpy as np

kernel: Any
inlined: Any
rules: Any
kit: Any
OPTIONS: Any
SEATS: int
TEAM_OF: np.ndarray
MAX_STEPS: int
SIMULTANEOUS: bool
PLAIN_MOVES: bool
OUTCOME_TERM: int
ONE_OBSERVATION: bool
REQUIRED_HEADS: np.ndarray
TRACED: bool

# A traced batch has two spare records after its slots, which are used to report a failure. The `steps` field
# of the first holds the current row. The second holds that row's state before the rules changed it.
ROW, BEFORE = -2, -1

# A loop returns the row whose game broke the interface, or `FINE` if no game did.
FINE = -1
# These bits of a float32 are all set in NaN and the infinities.
EXPONENT = np.uint32(0x7F800000)


@inlined
def settle(state: Any) -> bool:
    """Do the bookkeeping that follows a reset or a step, and tell whether the state is valid."""
    state.truncated = not state.terminated and (state.truncated or state.steps >= MAX_STEPS)
    over = state.terminated or state.truncated
    anyone_active = False
    total = 0.0
    for seat in range(SEATS):
        if over:
            state.active[seat] = False
            if OUTCOME_TERM >= 0:
                state.rewards[seat, OUTCOME_TERM] = state.outcome[TEAM_OF[seat]]
        elif not SIMULTANEOUS:
            state.active[seat] = seat == state.seat
        else:
            state.active[seat] = state.active[seat] != 0
        anyone_active |= state.active[seat] != 0
        total += state.outcome[TEAM_OF[seat]]
        for term in range(state.rewards.shape[1]):
            total += state.rewards[seat, term]
    return (over or anyone_active) and np.isfinite(total)


@inlined
def advance(state: Any, action: Any) -> bool:
    for seat in range(SEATS):
        for term in range(state.rewards.shape[1]):
            state.rewards[seat, term] = 0
    rules.step(state, action, OPTIONS)
    state.steps += 1
    return settle(state)


@kernel
def reset(states: np.ndarray, slots: np.ndarray, seeds: np.ndarray, blank: np.ndarray) -> int:
    for row in range(len(slots)):
        if TRACED:
            states[ROW].steps = row
        states[slots[row]] = blank[0]
        state = states[slots[row]]
        state.seed = seeds[row]
        state.rng = kit.scramble(seeds[row])
        for seat in range(SEATS):
            state.active[seat] = True
        rules.reset(state, OPTIONS)
        if not settle(state):
            return row
    return FINE


@kernel
def step(states: np.ndarray, slots: np.ndarray, actions: np.ndarray) -> int:
    for row in range(len(slots)):
        if TRACED:
            states[ROW].steps = row
            states[BEFORE] = states[slots[row]]
        state = states[slots[row]]
        if PLAIN_MOVES:
            valid = advance(state, int(actions[row].only[state.seat, 0]))
        else:
            valid = advance(state, actions[row].only)
        if not valid:
            return row
    return FINE


@kernel
def branch(states: np.ndarray, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> int:
    # The copies have a short loop of their own, in which their cache misses overlap.
    for row in range(len(slots)):
        rng_state = kit.random_bits(states[parents[row]])
        if slots[row] != parents[row]:
            states[slots[row]] = states[parents[row]]
        states[slots[row]].rng = rng_state
    for row in range(len(slots)):
        if TRACED:
            states[ROW].steps = row
            states[BEFORE] = states[slots[row]]
        if not advance(states[slots[row]], int(moves[row])):
            return row
    return FINE


@inlined
def observe_seat(state: Any, seat: int, out: Any) -> None:
    if ONE_OBSERVATION:
        rules.observe(state, seat, out.only, OPTIONS)
    else:
        rules.observe(state, seat, out, OPTIONS)


@inlined
def fill_mask(state: Any, seat: int, mask: np.ndarray) -> bool:
    """Fill the mask with zeros and ones, and tell whether the seat has a legal action."""
    for choice in range(len(mask)):
        mask[choice] = 0
    rules.legal(state, seat, mask, OPTIONS)
    for choice in range(len(mask)):
        mask[choice] = mask[choice] != 0
    for head in range(REQUIRED_HEADS.shape[1]):
        start, stop = REQUIRED_HEADS[seat, head, 0], REQUIRED_HEADS[seat, head, 1]
        found = start == stop
        for choice in range(start, stop):
            found |= mask[choice] != 0
        if not found:
            return False
    return True


@kernel
def observe(
    states: np.ndarray,
    slots: np.ndarray,
    seats: np.ndarray,
    out: np.ndarray,
    blank: np.ndarray,
    bits: np.ndarray,
) -> bool:
    """Fill `out` with observations, and tell whether they were checked and found finite.

    `bits` views the floats of `out` as integers. If it is empty, nothing is checked.
    """
    largest = np.uint32(0)
    for row in range(len(slots)):
        if TRACED:
            states[ROW].steps = row
        out[row] = blank[0]
        observe_seat(states[slots[row]], int(seats[row]), out[row])
        if len(bits):  # The check is much faster here, while the row is in the CPU cache.
            floats = bits[row].only
            for index in range(len(floats)):
                largest = max(largest, np.uint32(floats[index] & EXPONENT))
    return len(bits) > 0 and largest != EXPONENT


@kernel
def legal(states: np.ndarray, slots: np.ndarray, seats: np.ndarray, out: np.ndarray) -> int:
    for row in range(len(slots)):
        if TRACED:
            states[ROW].steps = row
        if not fill_mask(states[slots[row]], int(seats[row]), out[row].only):
            return row
    return FINE


@kernel
def targets(states: np.ndarray, slots: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(slots)):
        if TRACED:
            states[ROW].steps = row
        rules.targets(states[slots[row]], int(seats[row]), out[row], OPTIONS)


@kernel
def redeal(states: np.ndarray, slots: np.ndarray, seats: np.ndarray) -> None:
    for row in range(len(slots)):
        if TRACED:
            states[ROW].steps = row
        rules.redeal(states[slots[row]], int(seats[row]), OPTIONS)


@kernel
def glance(
    states: np.ndarray,
    slot: int,
    seat: int,
    observes: bool,
    seen: np.ndarray,
    blank: np.ndarray,
    mask: np.ndarray,
) -> bool:
    if observes:
        seen[0] = blank[0]
        observe_seat(states[slot], seat, seen[0])
    return fill_mask(states[slot], seat, mask[0].only)


@kernel
def play_out(states: np.ndarray, slots: np.ndarray, scratch: np.ndarray) -> int:
    mask = scratch[0].only
    listed = np.empty(len(mask), np.int32)
    for row in range(len(slots)):
        if TRACED:
            states[ROW].steps = row
            states[BEFORE] = states[slots[row]]
        state = states[slots[row]]
        while not (state.terminated or state.truncated):
            for move in range(len(mask)):
                mask[move] = 0
            rules.legal(state, int(state.seat), mask, OPTIONS)
            count = np.uint64(0)
            for move in range(len(mask)):
                listed[count] = move
                count += np.uint64(mask[move] != 0)
            if not (count and advance(state, int(listed[kit.random_below(state, int(count))]))):
                return row
    return FINE


@kernel
def baseline(states: np.ndarray, seats: np.ndarray, actions: np.ndarray) -> None:
    """Fill `actions` with the scripted agent's choices. `states` holds a copy of the state for each row."""
    for row in range(len(seats)):
        if TRACED:
            states[ROW].steps = row
            states[BEFORE] = states[row]
        action = rules.scripted(states[row], int(seats[row]), OPTIONS)
        if PLAIN_MOVES:
            actions[row, 0] = action
        else:
            for column in range(len(action)):
                actions[row, column] = action[column]
