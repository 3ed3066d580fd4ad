"""What the game declares, and one step of it."""

from typing import Any

import numpy as np

from sparring.games.built_in.bombs.layout import (
    BOMB,
    BOUND_FOR,
    CELL,
    DOWN,
    FLAME_STEPS,
    FUSE,
    FUSE_STEPS,
    KICKING,
    KILL_REWARD,
    LEFT,
    LONGER_BLAST,
    MAX_STEPS,
    MORE_BOMBS,
    MOST_BOMBS,
    MOVES,
    OPEN,
    OWNER,
    PLANES,
    POWER_UP_REWARD,
    REACH,
    REWARDS,
    RIGHT,
    RIGID,
    SLIDE,
    STATUS_SIZE,
    STAY,
    UP,
    WOOD,
    WOOD_REWARD,
    Layout,
    bomb_at,
    seat_at,
    stride_of,
)
from sparring.games.kit import DRAW, finish
from sparring.games.spec import Head, Observation, Role, Seat, Spec, Symmetry


def spec(layout: Layout) -> Spec:
    side = 2 * layout.sight + 1
    view, status = Observation((PLANES, side, side), "uint8", "planes"), Observation((STATUS_SIZE,), "uint8")
    role = Role({"view": view, "status": status}, {"move": Head(len(MOVES), names=MOVES)})
    return Spec(
        [Seat(seat % layout.teams) for seat in range(layout.seats)],
        {"player": role},
        max_steps=MAX_STEPS,
        rewards=REWARDS,
        simultaneous=True,
        perfect_information=False,
        deterministic=False,
        symmetries=[_symmetry(quarters, mirrors) for quarters in range(4) for mirrors in (False, True)][1:],
        shaping=REWARDS[1:],
    )


def _symmetry(quarters: int, mirrors: bool) -> Symmetry:
    def turned(planes: np.ndarray) -> np.ndarray:
        return np.rot90(planes[..., ::-1] if mirrors else planes, quarters, axes=(-2, -1))

    compass = turned(np.array([[STAY, UP, STAY], [LEFT, STAY, RIGHT], [STAY, DOWN, STAY]]))
    return Symmetry(
        {"view": turned}, [STAY, compass[0, 1], compass[1, 2], compass[2, 1], compass[1, 0], BOMB]
    )


def fields(layout: Layout) -> list[tuple[Any, ...]]:
    by_cell = [(name, np.int8, (layout.width**2,)) for name in ("walls", "items", "flames")]
    names = "place", "bound_for", "alive", "spare", "reach", "kicks"
    by_seat = [(name, np.int16, (layout.seats,)) for name in names]
    return [*by_cell, *by_seat, ("bombs", np.int16, (MOST_BOMBS, 6)), ("count", np.int16)]


def legal(state: Any, seat: int, mask: np.ndarray, layout: Layout) -> None:
    mask[STAY] = True
    for move in range(UP, BOMB):
        mask[move] = state.walls[state.place[seat] + stride_of(move, layout)] == OPEN
    mask[BOMB] = state.spare[seat] > 0 and bomb_at(state, state.place[seat]) < 0


def step(state: Any, actions: np.ndarray, layout: Layout) -> None:
    for cell in range(layout.width**2):
        state.flames[cell] -= state.flames[cell] > 0
    for seat in range(layout.seats):
        if state.alive[seat] and actions[seat, 0] == BOMB:
            _lay(state, seat)
    _walk(state, actions, layout)
    _slide(state, layout)
    for seat in range(layout.seats):
        if state.alive[seat] and state.items[state.place[seat]]:
            _collect(state, seat)
    _explode(state, layout)
    standing, winner = 0, DRAW
    for seat in range(layout.seats):
        if state.alive[seat] and state.flames[state.place[seat]]:
            state.alive[seat] = 0
            for other in range(layout.seats):
                is_ally = other % layout.teams == seat % layout.teams
                state.rewards[other, 1] += -KILL_REWARD if is_ally else KILL_REWARD / (layout.teams - 1)
        state.active[seat] = state.alive[seat]
        if state.alive[seat] and seat % layout.teams != winner:
            standing, winner = standing + 1, seat % layout.teams
    if standing <= 1:
        finish(state, winner)


def _takes_a_bomb(state: Any, cell: int, layout: Layout) -> bool:
    is_taken = bomb_at(state, cell) >= 0 or seat_at(state, cell, layout) >= 0
    return state.walls[cell] == OPEN and state.items[cell] == 0 and not is_taken


def _lay(state: Any, seat: int) -> None:
    bomb = state.bombs[state.count]
    # The step in which it is laid burns the fuse too.
    bomb[CELL], bomb[FUSE], bomb[REACH], bomb[OWNER] = (
        state.place[seat],
        FUSE_STEPS + 1,
        state.reach[seat],
        seat,
    )
    bomb[SLIDE] = STAY
    state.count += 1
    state.spare[seat] -= 1


def _walk(state: Any, actions: np.ndarray, layout: Layout) -> None:
    for seat in range(layout.seats):
        here, stride = state.place[seat], stride_of(int(actions[seat, 0]), layout) * state.alive[seat]
        is_blocked = state.walls[here + stride] != OPEN
        if stride and not is_blocked and bomb_at(state, here + stride) >= 0:
            is_blocked = not (state.kicks[seat] and _takes_a_bomb(state, here + 2 * stride, layout))
        state.bound_for[seat] = here if is_blocked else here + stride
    for _ in range(layout.seats):  # A seat that is sent back may stop the one behind it.
        stopped = 0
        for seat in range(layout.seats):
            for other in range(seat):
                meet = state.bound_for[seat] == state.bound_for[other]
                swap = (
                    state.bound_for[seat] == state.place[other]
                    and state.bound_for[other] == state.place[seat]
                )
                if state.alive[seat] and state.alive[other] and (meet or swap):
                    stopped |= 1 << seat | 1 << other
        if not stopped:
            break
        for seat in range(layout.seats):
            if stopped >> seat & 1:
                state.bound_for[seat] = state.place[seat]
    for seat in range(layout.seats):
        kicked = bomb_at(state, state.bound_for[seat])
        if kicked >= 0 and state.bound_for[seat] != state.place[seat]:
            state.bombs[kicked, SLIDE] = int(actions[seat, 0])
        state.place[seat] = state.bound_for[seat]


def _slide(state: Any, layout: Layout) -> None:
    bombs = state.bombs
    for bomb in range(state.count):
        ahead = bombs[bomb, CELL] + stride_of(bombs[bomb, SLIDE], layout)
        bombs[bomb, BOUND_FOR] = ahead if bombs[bomb, SLIDE] and _takes_a_bomb(state, ahead, layout) else 0
    for bomb in range(state.count):
        rivals = 0
        for other in range(state.count):
            rivals += bombs[other, BOUND_FOR] == bombs[bomb, BOUND_FOR]
        if bombs[bomb, BOUND_FOR] and rivals == 1:
            bombs[bomb, CELL] = bombs[bomb, BOUND_FOR]
        else:
            bombs[bomb, SLIDE] = STAY


def _collect(state: Any, seat: int) -> None:
    item, state.items[state.place[seat]] = state.items[state.place[seat]], 0
    state.spare[seat] += item == MORE_BOMBS
    state.reach[seat] += item == LONGER_BLAST
    state.kicks[seat] |= item == KICKING
    state.rewards[seat, 3] += POWER_UP_REWARD


def _explode(state: Any, layout: Layout) -> None:
    """Wood stops every blast of this step, and only then is it gone."""
    bombs, bomb, has_exploded = state.bombs, 0, False
    for other in range(state.count):
        bombs[other, FUSE] -= 1
    while bomb < state.count:
        if bombs[bomb, FUSE] and not state.flames[bombs[bomb, CELL]]:
            bomb += 1
            continue
        for move in range(UP, BOMB):
            for distance in range(bombs[bomb, REACH] + 1):
                cell = bombs[bomb, CELL] + distance * stride_of(move, layout)
                if state.walls[cell] == RIGID:
                    break
                state.flames[cell] = FLAME_STEPS
                if state.walls[cell] == WOOD:
                    state.rewards[bombs[bomb, OWNER], 2] += WOOD_REWARD
                    break
                state.items[cell] = 0
        state.spare[bombs[bomb, OWNER]] += 1
        state.count -= 1
        for column in range(6):
            bombs[bomb, column], bombs[state.count, column] = bombs[state.count, column], 0
        bomb, has_exploded = 0, True
    for cell in range(layout.width**2 if has_exploded else 0):
        if state.flames[cell]:
            state.walls[cell] = OPEN
