"""Games boiled down to what the likelihood depends on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sparring.ratings.results import Results
from sparring.ratings.scale import Floats, Ints

# [players, players], a NumPy array or a SciPy sparse one. Rows are the first seat.
Matrix = Any

_ALWAYS_DENSE_CELLS = 200**2
_MAX_DENSE_CELLS = 2000**2


@dataclass(frozen=True)
class Tally:
    """Games per cell, where a cell is an ordered pair of players.

    `first`, `second` and `games` broadcast to one shape, so the same arithmetic serves both layouts:
    [players, players] when many pairs have met, and else [cells] of the pairs that have, sorted by row.

    margin: [players] wins less losses.
    seat_margin: the first seat's wins less its losses.
    """

    first: Ints
    second: Ints
    games: Floats
    margin: Floats
    seat_margin: float
    row_starts: Ints | None

    def matrix(self, cells: Floats) -> Matrix:
        if self.row_starts is None:
            return cells
        return sparse.csr_array((cells, self.second, self.row_starts), shape=(len(self.margin),) * 2)

    def by_seat(self, cells: Floats) -> tuple[Floats, Floats]:
        """[players] twice: the sums over each player's cells in the first seat, and in the second."""
        matrix, ones = self.matrix(cells), np.ones(len(self.margin))
        return matrix @ ones, ones @ matrix


def tally_games(results: Results, prior: float) -> Tally:
    """Each player also gets about `prior` virtual draws, shared among the opponents that it really met.

    Draws against one common opponent would be simpler, but they would tie the ends of a long chain of
    snapshots together, flattening its progress and narrowing its intervals.
    """
    players, evidence = len(results.names), results.evidence()
    lead = 2 * results.score - 1
    if evidence is not None:
        lead *= evidence
    margin = np.bincount(results.first, lead, players) - np.bincount(results.second, lead, players)
    tally = Tally(*_cells(results, evidence), margin, float(lead.sum()), None)
    if tally.games.ndim == 1:
        row_starts = np.searchsorted(tally.first, np.arange(players + 1))
        tally = Tally(tally.first, tally.second, tally.games, margin, tally.seat_margin, row_starts)
    played = np.add(*tally.by_seat(tally.games))
    growth = 0.5 + prior / 2 / np.where(played > 0, played, 1)
    np.multiply(tally.games, growth[tally.first] + growth[tally.second], out=tally.games)
    return tally


def _cells(results: Results, evidence: Floats | None) -> tuple[Ints, Ints, Floats]:
    players, rows = len(results.names), len(results.first)
    if players**2 <= min(max(4 * rows, _ALWAYS_DENSE_CELLS), _MAX_DENSE_CELLS):
        games = np.bincount(results.first.astype(np.intp) * players + results.second, evidence, players**2)
        index = np.arange(players)
        return index[:, None], index[None, :], games.reshape(players, players).astype(float)
    sides = (results.first.astype(np.int32), results.second.astype(np.int32))
    merged = sparse.csr_array((np.ones(rows) if evidence is None else evidence, sides), (players, players))
    return np.repeat(np.arange(players, dtype=np.int32), np.diff(merged.indptr)), merged.indices, merged.data
