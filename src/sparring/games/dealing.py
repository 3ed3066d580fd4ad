"""Copies of a game with secrets, in which all that the mover cannot see has been dealt again."""

import numpy as np

from sparring.games.interface import Batch


class Dealer:
    """This is a search's only way to such a game, so the true state never reaches it."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def turns(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the seats to move, and their masks of legal moves."""
        seats = self._batch.seat[slots].astype(np.int64)
        return seats, self._batch.legal(slots, seats)

    def deal(self, target: Batch, rows: np.ndarray, slots: np.ndarray, dice: np.ndarray) -> None:
        """Fill those rows of `target` with a new deal of each slot, drawn by its uint64 in `dice`."""
        target.copy(rows, self._batch, slots, dice)
        target.redeal(rows, self._batch.seat[slots].astype(np.int64))
