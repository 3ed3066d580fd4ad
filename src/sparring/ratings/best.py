"""Decide whether the best player is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparring.errors import InputError
from sparring.ratings.scale import Floats
from sparring.ratings.table import Ratings

# The boundary is valid for any value, and tightest where the standard error is about a third of it.
_TYPICAL_LEAD_ELO = 100.0


@dataclass(frozen=True)
class Verdict:
    """tied: the leader, then everyone who may yet be better, by rating."""

    tied: tuple[str, ...]

    @property
    def best(self) -> str | None:
        return self.tied[0] if len(self.tied) == 1 else None


def find_best(ratings: Ratings, confidence: float = 0.95, among: Sequence[str] | None = None) -> Verdict:
    """Who may still be the best. Ask after every game if you like: the rule allows for repeated looks.

    among: the candidates, such as the players of one role. Default: everyone.
    """
    if not 0.5 <= confidence < 1:
        raise InputError(f"the confidence must be at least 0.5 and below 1, not {confidence:g}")
    field = np.arange(len(ratings.names)) if among is None else np.array([ratings.index(n) for n in among])
    field = field[np.argsort(-ratings.elo[field], kind="stable")]
    leader, rivals = field[0], field[1:]
    covariance = ratings.covariance
    variance = covariance[leader, leader] + covariance[rivals, rivals] - 2 * covariance[leader, rivals]
    met = ratings.group[rivals] == ratings.group[leader]
    beaten = np.zeros(len(rivals), dtype=bool)
    beaten[met] = ratings.elo[leader] - ratings.elo[rivals[met]] > decisive_lead(variance[met], confidence)
    return Verdict(tuple(ratings.names[player] for player in (leader, *rivals[~beaten])))


def decisive_lead(variance: Floats, confidence: float) -> Floats:
    """Robbins's normal-mixture boundary, in Elo, for leads measured with this variance.

    The chance that the error of a lead ever crosses it, on either side, is at most 1 − `confidence`.
    There is no further allowance for the number of rivals, because the leader must cross it against
    every one of them.
    """
    gained = _TYPICAL_LEAD_ELO**2 / variance
    return np.sqrt(variance * (1 + 1 / gained) * (np.log1p(gained) - 2 * np.log(1 - confidence)))
