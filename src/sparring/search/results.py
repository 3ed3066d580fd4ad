"""What a search finds."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from sparring.search.layout import LOSS, WIN


@dataclass(frozen=True, eq=False)
class SearchResult:
    """What a search found at each root."""

    moves: np.ndarray
    """`[roots]`"""
    policies: np.ndarray
    """`[roots, moves]`"""
    values: np.ndarray
    """`[roots]`: the discounted value for the side to move. A search for returns gives a return."""
    proofs: np.ndarray
    """`[roots]`: `UNPROVEN`, `WIN`, `LOSS` or `SETTLED`."""
    distances: np.ndarray
    """`[roots]`: the number of moves to the proven result."""
    rivals: np.ndarray
    """`[roots, teams − 1]`: the values of the teams after the mover. With two teams it has no columns."""

    @property
    def outcomes(self) -> np.ndarray:
        """The values, with proven wins and losses as 1 and −1."""
        return as_outcomes(self.values, self.proofs)

    @staticmethod
    def joined(parts: Sequence["SearchResult"]) -> "SearchResult":
        names = (field.name for field in fields(SearchResult))
        return SearchResult(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


class RootMoves(NamedTuple):
    """What one search learned of each move at its root. The arrays are `[moves]`."""

    visits: np.ndarray
    values: np.ndarray
    """For the mover. It is NaN for a move that was not tried."""
    priors: np.ndarray
    proofs: np.ndarray
    lines: dict[int, list[int]]
    """For each move that was tried, the line of most visited moves that begins with it."""


def as_outcomes(values: np.ndarray, proofs: np.ndarray) -> np.ndarray:
    return np.where((proofs == WIN) | (proofs == LOSS), proofs, values)
