"""The options, the board's geometry, and what stands on it."""

from typing import Any, Literal, NamedTuple

MOVES = ("stay", "up", "right", "down", "left", "bomb")
STAY, UP, RIGHT, DOWN, LEFT, BOMB = range(6)
OPEN, RIGID, WOOD = range(3)
POWER_UPS = ("", "bomb", "blast", "kick")
MORE_BOMBS, LONGER_BLAST, KICKING = 1, 2, 3
# These are the columns of `bombs`. `SLIDE` is the move that kicked it, and `BOUND_FOR` is used within a step.
CELL, FUSE, REACH, OWNER, SLIDE, BOUND_FOR = range(6)
FUSE_STEPS, FLAME_STEPS, SIGHT, MAX_STEPS, MOST_BOMBS = 10, 2, 4, 800, 24
REWARDS = ("outcome", "kills", "wood", "power_ups")
KILL_REWARD, WOOD_REWARD, POWER_UP_REWARD = 0.25, 0.05, 0.05
(
    SEEN_RIGID,
    SEEN_WOOD,
    SEEN_FLAMES,
    SEEN_POWER_UPS,
    SEEN_BOMBS,
    SEEN_FUSES,
    SEEN_SLIDES,
    SEEN_BLASTS,
    SEEN_BLAST_TIMES,
    SEEN_ALLIES,
    SEEN_ENEMIES,
    PLANES,
) = 0, 1, 2, 3, 6, 7, 8, 9, 10, 11, 12, 13
STATUS_SIZE = 5


class Options(NamedTuple):
    mode: Literal["team", "free", "duel"] = "team"
    fog: bool = True


class Layout(NamedTuple):
    """Cells are numbered row by row, on a board with a rigid border that makes it `width` wide."""

    size: int
    width: int
    seats: int
    teams: int
    rigid: int
    wood: int
    power_ups: int
    sight: int


def prepare(options: Options) -> Layout:
    size, seats, rigid, wood, power_ups = (8, 2, 16, 16, 8) if options.mode == "duel" else (11, 4, 36, 36, 20)
    teams, sight = 4 if options.mode == "free" else 2, SIGHT if options.fog else size - 1
    return Layout(size, size + 2, seats, teams, rigid, wood, power_ups, sight)


def cell_at(row: int, column: int, layout: Layout) -> int:
    return (row + 1) * layout.width + column + 1


def stride_of(move: int, layout: Layout) -> int:
    return layout.width * ((move == DOWN) - int(move == UP)) + (move == RIGHT) - int(move == LEFT)


def home_of(seat: int, layout: Layout) -> int:
    """Seats go round the board. The two of a duel are each other's mirror image."""
    corner, last = seat if layout.seats == 4 else 1 + 2 * seat, layout.size - 2
    return cell_at(last if 1 <= corner <= 2 else 1, last if corner >= 2 else 1, layout)


def sees(state: Any, seat: int, cell: int, layout: Layout) -> bool:
    here, width = int(state.place[seat]), layout.width
    return max(abs(cell // width - here // width), abs(cell % width - here % width)) <= layout.sight


def bomb_at(state: Any, cell: int) -> int:
    for bomb in range(state.count):
        if state.bombs[bomb, CELL] == cell:
            return bomb
    return -1


def seat_at(state: Any, cell: int, layout: Layout) -> int:
    for seat in range(layout.seats):
        if state.alive[seat] and state.place[seat] == cell:
            return seat
    return -1
