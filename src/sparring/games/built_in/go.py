"""Go, with area scoring as by Tromp and Taylor, positional superko and no suicide."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring.games.boards import (
    BLACK_AND_WHITE,
    EMPTY,
    MARKS,
    board_text,
    cell_spots,
    coordinates,
    read_board,
    rows_of,
)
from sparring.games.controls import Spot
from sparring.games.drawing import Circle, Discs, Line, Picture, Shape
from sparring.games.kit import DRAW, finish, random_float, scramble
from sparring.games.spec import Observation, Spec, turn_based
from sparring.games.symmetries import square_symmetries

MIN_SIZE, MAX_SIZE = 5, 19
LETTERS = "ABCDEFGHJKLMNOPQRST"
STEPS_PER_POINT = 3

# The board is one flat array with a border, so that every point has four neighbours. One border cell serves
# as the end of a row and the start of the next. A move counts only the points, and is not such an index.
BLACK, WHITE, BORDER = 1, 2, 4
NO_MOVE = -1
# Liberties are counted no further than `MANY`. A cell with no stone is always `UNCOUNTED`.
UNCOUNTED, MANY = 0, 4

# These are the planes. A pair, or a pair of triples, has the seat's own first.
STONES, LIBERTIES, LEGAL, RECENT, PASSED, GETS_KOMI, PLANES = 0, 2, 8, 9, 11, 12, 13

MARGIN, WOOD, INK = 0.5, "#d9b36c", "#4a3718"


class Options(NamedTuple):
    size: int = 9
    komi: float = 7.5


def spec(options: Options) -> Spec:
    size, komi = options
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f"size is from {MIN_SIZE} to {MAX_SIZE}")
    if not abs(komi) <= size * size:
        raise InputError(f"komi is from -{size * size} to {size * size}")
    return turn_based(
        Observation((PLANES, size, size), "uint8", "planes"),
        moves=_move_names(size),
        max_steps=_most_steps(options),
        symmetries=square_symmetries(size, other_moves=1),
        targets={"owner": "cells", "margin": "number"},
    )


def fields(options: Options) -> list[tuple[Any, ...]]:
    cells = (_end(options) + options.size + 2,)
    return [
        ("recent", np.int16, (2,)),  # These are the last move and the one before it.
        ("stones", np.int8, cells),
        ("liberties", np.int8, cells),  # Each stone holds the count of its chain.
        ("playable", np.uint8, cells),  # These are the mover's legal points.
        ("captured", np.int8, cells),  # A point has the bit of each colour that was ever captured on it.
        ("chain", np.int16, cells),  # All the stones of a chain name the same one of them.
        ("next_stone", np.int16, cells),  # This links the stones of each chain in a ring.
        ("hashes", np.uint64, (_most_steps(options) + 1,)),  # Each step's position has a Zobrist hash.
    ]


def reset(state: Any, options: Options) -> None:
    state.seat = 0
    state.recent[0] = state.recent[1] = NO_MOVE
    for point in range(len(state.stones)):
        state.stones[point] = BORDER
    for move in range(options.size * options.size):
        state.stones[_point(move, options)] = EMPTY
        state.playable[_point(move, options)] = True


def legal(state: Any, seat: int, mask: np.ndarray, options: Options) -> None:
    for row in range(options.size):
        for column in range(options.size):
            mask[row * options.size + column] = state.playable[_at(row, column, options)]
    mask[_pass(options)] = True


def step(state: Any, move: int, options: Options) -> None:
    now, passes = state.steps + 1, move == _pass(options)
    state.hashes[now] = state.hashes[now - 1]
    if not passes:
        state.hashes[now] ^= _change_by(state, _point(move, options), BLACK + state.seat, options)
        _place(state, _point(move, options), BLACK + state.seat, options)
    if (passes and state.recent[0] == move) or now == _most_steps(options):
        lead = _lead(_owners(state, options), options)
        finish(state, DRAW if lead == 0 else int(lead < 0))
    state.recent[1] = state.recent[0]
    state.recent[0] = move
    state.seat = 1 - state.seat
    _find_playable(state, BLACK + state.seat, options)
    _forbid_repeats(state, BLACK + state.seat, now, options)


def observe(state: Any, seat: int, planes: np.ndarray, options: Options) -> None:
    """Fill 13 planes of zeros and ones. Row 0 is the top.

    Planes 0 and 1 hold the seat's stones and the opponent's. Planes 2 to 4 hold the seat's stones with one,
    two and three liberties, and 5 to 7 the opponent's. Plane 8 holds the legal points, 9 the last move and 10
    the one before. Plane 11 is full after a pass, and 12 is full for White, who gets the komi.
    """
    to_move, passed = seat == state.seat, state.recent[0] == _pass(options)
    for row in range(options.size):
        for column in range(options.size):
            point = _at(row, column, options)
            stone, liberties = state.stones[point], state.liberties[point]
            side = 0 if stone == BLACK + seat else 1
            planes[STONES + side, row, column] = stone != EMPTY
            planes[LIBERTIES + 3 * side + min(max(liberties - 1, 0), 2), row, column] = 0 < liberties < MANY
            planes[LEGAL, row, column] = state.playable[point] & to_move
    for row in range(options.size):
        for column in range(options.size):
            planes[PASSED, row, column] = passed
            planes[GETS_KOMI, row, column] = seat
    for age in range(2):
        if 0 <= state.recent[age] < _pass(options):
            row, column = divmod(int(state.recent[age]), options.size)
            planes[RECENT + age, row, column] = 1


def targets(state: Any, seat: int, out: Any, options: Options) -> None:
    owners, sign = _owners(state, options), 1 - 2 * seat
    for row in range(options.size):
        for column in range(options.size):
            out.owner[row, column] = sign * owners[_at(row, column, options)]
    out.margin = np.tanh(sign * _lead(owners, options) / (2 * options.size))


def scripted(state: Any, seat: int, options: Options) -> int:
    """Capture, escape and give atari, away from the edge. Pass to win, or when only bad moves are left."""
    if state.recent[0] == _pass(options) and (1 - 2 * seat) * _lead(_owners(state, options), options) > 0:
        return _pass(options)
    best, best_score = _pass(options), 0.0
    for move in range(_pass(options)):
        point = _point(move, options)
        if state.playable[point] and not _is_eye(state, point, BLACK + seat, options):
            row, column = divmod(move, options.size)
            line = min(row, column, options.size - 1 - row, options.size - 1 - column, 2)
            score = _urgency(state, point, BLACK + seat, options) + line + 2 * random_float(state)
            if score > best_score:
                best, best_score = move, score
    return best


def parse(state: Any, board: str, options: Options) -> None:
    """A board has no past, so no point is barred by ko."""
    stones, state.seat = read_board(board, options.size, options.size)
    for move in np.flatnonzero(stones).tolist():
        point, colour = _point(move, options), stones.item(move)
        state.hashes[0] ^= _key(point, colour)
        _place(state, point, colour, options)
    if _rows(state, options) != rows_of(stones) or (state.liberties[state.stones % BORDER > 0] == 0).any():
        raise ValueError("a chain has no liberty")
    _find_playable(state, BLACK + state.seat, options)


def describe(state: Any, seat: int, options: Options) -> dict[str, Any]:
    """Show the rows from the top, with Black as `X`. `score` is Black's area and White's, without komi."""
    owners = _owners(state, options)
    return {
        "board": _rows(state, options),
        "you": MARKS[seat],
        "last_move": _move_names(options.size)[state.recent[0]] if state.steps else None,
        "score": [int((owners == sign).sum()) for sign in (1, -1)],
        "komi": options.komi,
    }


def text(state: Any, options: Options) -> str:
    board = board_text(_rows(state, options), LETTERS, range(options.size, 0, -1))
    return f"{board}\n{_caption(state, options)}"


def picture(state: Any, options: Options) -> Picture:
    size, near = options.size, MARGIN + 0.5
    far = near + size - 1
    shapes: list[Shape] = [*coordinates(LETTERS[:size], range(size, 0, -1), MARGIN, INK)]
    for line in range(size):
        shapes += [
            Line(near, near + line, far, near + line, INK),
            Line(near + line, near, near + line, far, INK),
        ]
    shapes.append(Discs(_rows(state, options), BLACK_AND_WHITE, MARGIN, MARGIN))
    if 0 <= state.recent[0] < _pass(options):
        row, column = divmod(int(state.recent[0]), size)
        shapes.append(Circle(near + column, near + row, 0.12, "#e5484d"))
    return Picture(size + 2 * MARGIN, size + 2 * MARGIN, shapes, WOOD)


def spots(state: Any, seat: int, options: Options) -> tuple[Spot, ...]:
    return cell_spots(_move_names(options.size)[:-1], options.size, MARGIN)


def _most_steps(options: Options) -> int:
    return STEPS_PER_POINT * options.size * options.size


def _pass(options: Options) -> int:
    return options.size * options.size


def _at(row: int, column: int, options: Options) -> int:
    return (row + 1) * (options.size + 1) + column + 1


def _point(move: int, options: Options) -> int:
    return _at(move // options.size, move % options.size, options)


def _end(options: Options) -> int:
    """Return the index that follows the last point."""
    return (options.size + 1) * (options.size + 1)


def _neighbours(point: int, options: Options) -> tuple[int, int, int, int]:
    return point - options.size - 1, point - 1, point + 1, point + options.size + 1


def _key(point: int, colour: int) -> np.uint64:
    """Return the Zobrist key of a stone."""
    return scramble(np.uint64(2 * point + colour))


def _place(state: Any, point: int, colour: int, options: Options) -> None:
    """Put a stone down, capture what it takes, and count the liberties of the chains that this affects."""
    first, _, _, last = _neighbours(point, options)
    state.stones[point] = colour
    state.chain[point] = state.next_stone[point] = point
    for near in _neighbours(point, options):
        if state.stones[near] == colour and state.chain[near] != state.chain[point]:
            _join(state, point, near)
        elif state.stones[near] == BLACK + WHITE - colour and state.liberties[near] == 1:
            _capture(state, near, options)
            first, last = 0, _end(options)
        state.liberties[near] = UNCOUNTED
    for stone in range(first, last + 1):
        if (state.liberties[stone] == UNCOUNTED) & (state.stones[stone] & (BLACK | WHITE) != 0):
            _count_liberties(state, stone, options)


def _join(state: Any, first: int, other: int) -> None:
    """Make the chain of `first` a part of the chain of `other`."""
    stone = first
    while state.chain[stone] != state.chain[other]:
        state.chain[stone] = state.chain[other]
        stone = int(state.next_stone[stone])
    state.next_stone[first], state.next_stone[other] = state.next_stone[other], state.next_stone[first]


def _count_liberties(state: Any, first: int, options: Options) -> None:
    """Count the liberties of a chain up to `MANY`, and note the count on each of its stones."""
    count, one, two, three, stone = 0, 0, 0, 0, first
    while count < MANY:
        for near in _neighbours(stone, options):
            if state.stones[near] == EMPTY and near != one and near != two and near != three:
                count, one, two, three = count + 1, near, one, two
        stone = int(state.next_stone[stone])
        if stone == first:
            break
    count, stone = min(count, MANY), first
    while True:
        state.liberties[stone] = count
        stone = int(state.next_stone[stone])
        if stone == first:
            return


def _capture(state: Any, first: int, options: Options) -> None:
    """Remove a chain, and leave the liberties of the chains around it to be counted again."""
    stone = first
    while state.stones[stone] != EMPTY:
        state.captured[stone] |= state.stones[stone]
        state.stones[stone] = EMPTY
        for near in _neighbours(stone, options):
            state.liberties[near] = UNCOUNTED
        stone = int(state.next_stone[stone])


def _chain_hash(state: Any, first: int) -> np.uint64:
    total, stone = np.uint64(0), first
    while True:
        total ^= _key(stone, int(state.stones[first]))
        stone = int(state.next_stone[stone])
        if stone == first:
            return total


def _find_playable(state: Any, colour: int, options: Options) -> None:
    """Mark the empty points on which a stone would have a liberty. With no branches, this is vectorised."""
    for point in range(_at(0, 0, options), _end(options)):
        up, left, right, down = _neighbours(point, options)
        breathes = _gives_liberty(state, up, colour) | _gives_liberty(state, left, colour)
        breathes |= _gives_liberty(state, right, colour) | _gives_liberty(state, down, colour)
        state.playable[point] = breathes & (state.stones[point] == EMPTY)


def _gives_liberty(state: Any, near: int, colour: int) -> bool:
    """Tell whether this neighbour is empty, a friend with a liberty to spare, or an enemy in atari."""
    stone, liberties = state.stones[near], state.liberties[near]
    is_friend, is_enemy = stone == np.int8(colour), stone == np.int8(BLACK + WHITE - colour)
    return (stone == EMPTY) | (is_friend & (liberties > 1)) | (is_enemy & (liberties == 1))


def _forbid_repeats(state: Any, colour: int, now: int, options: Options) -> None:
    """Apply positional superko. A stone can bring back a position only where one like it was captured."""
    for point in range(_at(0, 0, options), _end(options)):
        if (state.captured[point] & colour != 0) & (state.playable[point] != 0):
            after, repeats = state.hashes[now] ^ _change_by(state, point, colour, options), False
            for earlier in range(min(now, len(state.hashes))):  # The `min` spares the loop its bounds checks.
                repeats |= state.hashes[earlier] == after
            state.playable[point] = not repeats


def _change_by(state: Any, point: int, colour: int, options: Options) -> np.uint64:
    """Return the change that a stone would make to the position's hash."""
    change, one, two, three = _key(point, colour), 0, 0, 0
    for near in _neighbours(point, options):
        if state.liberties[near] == 1 and state.stones[near] == BLACK + WHITE - colour:
            chain = int(state.chain[near])
            if chain != one and chain != two and chain != three:
                change, one, two, three = change ^ _chain_hash(state, near), chain, one, two
    return change


def _owners(state: Any, options: Options) -> np.ndarray:
    """Return 1 for each of Black's points and −1 for White's. An empty one must reach only that colour."""
    reached = np.empty(len(state.stones), np.int16)
    # A point joins the stack once for each colour that reaches it.
    stack, height = np.empty(2 * len(reached), np.int16), 0
    for point in range(len(reached)):
        reached[point], stack[height] = state.stones[point] & (BLACK | WHITE), point
        height += int(reached[point] != 0)
    while height:
        height -= 1
        point = int(stack[height])
        for near in _neighbours(point, options):
            if state.stones[near] == EMPTY and reached[point] & ~reached[near]:
                reached[near] |= reached[point]
                stack[height], height = near, height + 1
    for point in range(len(reached)):
        reached[point] = (reached[point] & BLACK) - (reached[point] >> 1)
    return reached


def _lead(owners: np.ndarray, options: Options) -> float:
    """Return Black's score less White's."""
    lead = 0
    for point in range(len(owners)):
        lead += int(owners[point])
    return lead - options.komi


def _is_eye(state: Any, point: int, colour: int, options: Options) -> bool:
    """Tell whether that colour's stones surround the point, and none of them is in atari."""
    for near in _neighbours(point, options):
        if state.stones[near] != BORDER and (state.stones[near] != colour or state.liberties[near] == 1):
            return False
    return True


def _urgency(state: Any, point: int, colour: int, options: Options) -> float:
    """Rate a move by its neighbours. It is far below 0 if the stone may be left in atari for nothing."""
    urgency, empty, spare = 0.0, 0, 0
    for near in _neighbours(point, options):
        stone, liberties = state.stones[near], int(state.liberties[near])
        if stone == EMPTY:
            empty += 1
        elif stone == colour:
            urgency += 6 if liberties == 1 else 0
            spare = max(spare, liberties - 1)
        elif stone != BORDER:
            urgency += 10 if liberties == 1 else (3 if liberties == 2 else 0.5)
            spare = MANY if liberties == 1 else spare
    return urgency if empty + spare > 1 else -np.inf


@lru_cache(8)
def _move_names(size: int) -> tuple[str, ...]:
    return (*(f"{letter}{row}" for row in range(size, 0, -1) for letter in LETTERS[:size]), "pass")


def _rows(state: Any, options: Options) -> list[str]:
    size = options.size
    return rows_of(state.stones[size + 1 : _end(options)].reshape(size, size + 1)[:, 1:])


def _caption(state: Any, options: Options) -> str:
    if state.terminated:
        lead = _lead(_owners(state, options), options)
        return (
            f"{'Black' if lead > 0 else 'White'} wins by {abs(lead):g}." if lead else "The scores are level."
        )
    return f"Black is X. White is O, with komi {options.komi:g}."
