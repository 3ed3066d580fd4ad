"""Fitted ratings, with their intervals and comparisons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtr

from sparring.errors import InputError, unknown
from sparring.ratings.scale import ELO_PER_LOG_ODDS, Z_95, Floats, Ints, expected_score
from sparring.ratings.tally import Matrix

_MAX_LISTED_NAMES = 20


@dataclass(frozen=True)
class Rating:
    """One player's Elo and 95% interval, measured from the anchor or else from the mean of its group.

    Groups are numbered from 1, largest first, and ratings in different groups cannot be compared. A player
    with no games is alone in its group, at 0 with an infinite interval.
    """

    name: str
    elo: float
    low: float
    high: float
    games: int
    group: int

    def to_json(self) -> dict[str, Any]:
        return {("return" if key == "mean_return" else key): value for key, value in vars(self).items()}


@dataclass(frozen=True)
class ScoredRating(Rating):
    """A rating in a scored game. It adds the mean return against the player's group, with a 95% interval."""

    mean_return: float
    return_low: float
    return_high: float


class Uncertainty(Protocol):
    def covariance_times(self, columns: Floats) -> Floats:
        """Multiply the covariance of the ratings, in log-odds, by `columns: [players, k]`."""


@dataclass(frozen=True)
class Comparison:
    """A against B: A's lead in Elo with its 95% interval.

    expected_score: A's mean score on equal seats, a draw counting half.
    chance_stronger: the probability that A is the stronger.
    """

    elo: float
    low: float
    high: float
    expected_score: float
    chance_stronger: float


@dataclass(frozen=True)
class Ratings:
    """The result of `fit_ratings`. Arrays are [players], in the order of `names`. `players` is the table.

    error: the standard error of `elo`.
    seat_advantage, seat_error: the first seat's advantage in Elo, and its standard error. Both are 0 if none
        was fitted.
    approximate: whether the errors came from one of the quicker methods for large fields.
    meetings: [players, players] the weight of games, virtual ones included, with the row in the first seat.
    returns, return_error: in a scored game, the mean returns that `elo` follows, and their standard errors.
    seat_advantages: with three or more sides, each seat's advantage over the mean seat, if they were fitted.
        `seat_advantage` is then the first seat's over the mean of the others.
    """

    names: tuple[str, ...]
    elo: Floats
    error: Floats
    games: Ints
    group: Ints
    seat_advantage: float
    seat_error: float
    approximate: bool
    curvature: Uncertainty = field(repr=False)
    meetings: Matrix = field(repr=False)
    returns: Floats | None = None
    return_error: Floats | None = None
    seat_advantages: tuple[float, ...] = ()

    @cached_property
    def players(self) -> tuple[Rating, ...]:
        """The ratings, by group and best first within each."""
        low, high = self.elo - Z_95 * self.error, self.elo + Z_95 * self.error
        columns = [self.elo, low, high, self.games, self.group]
        kind: type[Rating] = Rating
        if self.returns is not None and self.return_error is not None:
            margin, kind = Z_95 * self.return_error, ScoredRating
            columns += [self.returns, self.returns - margin, self.returns + margin]
        rows = map(kind, self.names, *(column.tolist() for column in columns))
        return tuple(sorted(rows, key=lambda row: (row.group, -round(row.elo, 6), row.name)))

    def __getitem__(self, name: str) -> Rating:
        self.index(name)
        return next(player for player in self.players if player.name == name)

    def index(self, name: str) -> int:
        return index_of(name, self.names)

    def compare(self, a: str, b: str) -> Comparison:
        """Compare A with B. Players in separate groups are reported as level, with an infinite interval."""
        first, second = self.index(a), self.index(b)
        if self.group[first] != self.group[second]:
            return Comparison(0.0, -math.inf, math.inf, 0.5, 0.5)
        contrast = np.zeros(len(self.names))
        contrast[first] += 1
        contrast[second] -= 1
        variance = contrast @ self.curvature.covariance_times(contrast[:, None])[:, 0]
        lead, error = float(self.elo[first] - self.elo[second]), ELO_PER_LOG_ODDS * math.sqrt(abs(variance))
        chance = float(ndtr(lead / error)) if error else 0.5
        return Comparison(lead, lead - Z_95 * error, lead + Z_95 * error, expected_score(lead), chance)

    @cached_property
    def covariance(self) -> Floats:
        """The dense covariance, in Elo², of ratings measured from their group's mean.

        It suits small fields.
        """
        return ELO_PER_LOG_ODDS**2 * self.curvature.covariance_times(np.eye(len(self.names)))


def index_of(name: str, names: Sequence[str], kind: str = "player") -> int:
    if name in names:
        return names.index(name)
    hints = names if len(names) <= _MAX_LISTED_NAMES else get_close_matches(name.lower(), names)
    raise unknown(kind, name, hints) if hints else InputError(f"unknown {kind} '{name}'")
