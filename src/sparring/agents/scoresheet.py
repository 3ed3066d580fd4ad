"""One game's clocks, and what its players have said about their moves."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from sparring.agents.terms import TimeControl

# A player may be this far behind its clock, for the delays of a busy machine. The debt is carried on.
GRACE_SECONDS = 0.1
# A player that divides up its own clock expects this many more moves.
MOVES_AHEAD = 25
# A search leaves this share of a move's time, and these seconds, for its answer to arrive.
CLOCK_RESERVE, CLOCK_MARGIN = 0.1, 0.015
MATE_SCORE = 100_000
MOST_STATISTICS, LONGEST_NAME = 32, 40


class MoveReport(NamedTuple):
    """What is known of a move, beside the move itself.

    seconds: the time that goes on the mover's clock.
    score: the mover's evaluation, in centipawns or a game's own units. Mate in `n` is `MATE_SCORE - n`.
    stats: any other numbers by name, such as `depth`.
    """

    seconds: float = 0.0
    score: float | None = None
    stats: Mapping[str, float] = {}


class Scoresheet:
    def __init__(self, controls: Sequence[TimeControl | None]) -> None:
        self.controls = controls
        self.left = [control.seconds or control.increment if control else math.inf for control in controls]
        self.notes: list[tuple[int, int, dict[str, float]]] = []
        """The step, the seat, and any of `seconds`, `clock`, `score` and `depth`, for replays."""
        self.scores: list[list[float | None]] = [[] for _ in controls]
        self._stats: list[dict[str, list[float]]] = [defaultdict(list) for _ in controls]

    def moves_to_go(self, seat: int) -> int:
        """The seat's moves until it gets more time, or 0 if it never will."""
        control = self.controls[seat]
        return control.moves - len(self.scores[seat]) % control.moves if control and control.moves else 0

    def allowance(self, seat: int) -> float:
        control = self.controls[seat]
        return (
            share_of_clock(self.left[seat], control.increment, self.moves_to_go(seat))
            if control
            else math.inf
        )

    def add(self, step: int, seat: int, report: MoveReport) -> None:
        seconds, score, stats = report
        note = {"depth": stats["depth"]} if "depth" in stats else {}
        if control := self.controls[seat]:
            renewed = control.seconds * (self.moves_to_go(seat) == 1)
            left = self.left[seat] = (
                max(self.left[seat] - seconds, -GRACE_SECONDS) + control.increment + renewed
            )
            note["clock"] = round(max(left, 0), 3)
        if score is not None:
            note["score"] = score
        if note:
            self.notes.append((step, seat, note | {"seconds": round(seconds, 3)}))
        self.scores[seat].append(score)
        for name, value in stats.items():
            self._stats[seat][name].append(value)

    def stats(self, seat: int) -> dict[str, float]:
        """Give the mean of each statistic over the moves that reported it."""
        return {name: fmean(values) for name, values in self._stats[seat].items()}


def share_of_clock(left: float, increment: float, moves_to_go: int) -> float:
    """Give the seconds to spend on one move."""
    return max(min(left / (moves_to_go + 1 if moves_to_go else MOVES_AHEAD) + increment, left / 2), 0.001)


def safely_within(seconds: float) -> float:
    return max(seconds * (1 - CLOCK_RESERVE) - CLOCK_MARGIN, seconds / 2)


def centipawns(value: float) -> int:
    """Convert an expected outcome to the lead, in Elo, at which it would be expected."""
    value = min(max(value, -0.9999), 0.9999)
    return round(400 * math.log10((1 + value) / (1 - value)))


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e18


def statistics_in(given: object) -> dict[str, float]:
    """Keep the finite numbers of a program's own table, under names that are safe to show."""
    pairs = list(given.items())[:MOST_STATISTICS] if isinstance(given, dict) else []
    return {
        name: float(value)
        for name, value in pairs
        if is_number(value) and name.isprintable() and 0 < len(name) <= LONGEST_NAME
    }
