"""A batch of games that somebody else runs, of which only the observations are known."""

from typing import Any, NoReturn

import numpy as np

from sparring.errors import InputError
from sparring.games.interface import Batch, Game, status_dtype


class ShownBatch(Batch):
    def __init__(self, game: Game, size: int) -> None:
        super().__init__(game, np.zeros(size, status_dtype(game.spec)))
        self.show({}, np.ones((size, self.spec.mask_width), np.bool_))

    def show(self, seen: dict[str, np.ndarray], masks: np.ndarray, description: Any = None) -> None:
        """Set what each slot's seat sees. Observations and choices of other roles may be left out."""
        self._seen, self._description = seen, description
        self._masks = np.pad(masks, ((0, 0), (0, self.spec.mask_width - masks.shape[1])))

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: self._seen[name][slots]
            if name in self._seen
            else np.zeros((len(slots), *space.shape), space.dtype)
            for name, space in self.spec.observations.items()
        }

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return self._masks[slots]

    def describe(self, slot: int, seat: int) -> Any:
        return self._description

    def _unknown(self, *_: Any) -> NoReturn:
        raise InputError(f"this agent needs the whole state of {self.game.name}, and not only an observation")

    reset = step = branch = copy = baseline = text = picture = _unknown  # type: ignore[assignment]
