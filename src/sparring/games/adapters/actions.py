"""Convert a Gymnasium action space to heads, and its masks to one row."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.errors import InputError
from sparring.games.adapters.boxes import BoxScale
from sparring.games.adapters.game import ACTION_LIMIT
from sparring.games.adapters.observations import Keys, SpaceMismatch, dotted, simple_spaces
from sparring.games.spec import MAX_HEAD_SIZE, Head

Decoder = Callable[[Sequence[float]], Any]
_MOST_HEADS = 1024


class Actions:
    """The heads of an action space. `decode` converts one of our action rows to the environment's action.

    `limit` is that of `BoxScale`.
    """

    def __init__(self, space: Any, limit: float = ACTION_LIMIT) -> None:
        self.heads: dict[str, Head] = {}
        self._space, self._width, self.limit = space, 0, limit
        self._boxes: dict[Keys, tuple[slice, BoxScale]] = {}
        self._simple = list(simple_spaces(space, "action"))
        self.decode = self._decoder(space, ())
        self.mask_width = sum(head.size for head in self.heads.values() if head.kind != "continuous")

    @property
    def is_unbounded(self) -> bool:
        return any(scale.is_unbounded for _, scale in self._boxes.values())

    def converter_from(self, limit: float) -> Callable[[np.ndarray], np.ndarray]:
        """Give a function that converts `[rows, width]`, which were meant for another limit, to our rows."""
        boxes = [(columns, BoxScale(ours.box, limit), ours) for columns, ours in self._boxes.values()]

        def convert(rows: np.ndarray) -> np.ndarray:
            rows = rows.copy()
            for columns, theirs, ours in boxes:
                rows[:, columns] = ours.actions(theirs.values(rows[:, columns]))
            return rows

        return convert

    def encode(self, action: Any) -> list[float]:
        """Invert `decode`."""
        row: list[float] = []
        for keys, space in self._simple:
            values = np.asarray(reduce(getitem, keys, action), np.float64).reshape(math.prod(space.shape))
            if isinstance(space, spaces.Box):
                row += self._boxes[keys][1].actions(values).tolist()
            else:
                row += (values - _choices(space)[1]).tolist()
        return row

    def _decoder(self, space: Any, keys: Keys) -> Decoder:
        if isinstance(space, spaces.Dict):
            named = {key: self._decoder(inner, (*keys, key)) for key, inner in space.spaces.items()}
            return lambda row: {key: decode(row) for key, decode in named.items()}
        if isinstance(space, spaces.Tuple):
            listed = [self._decoder(inner, (*keys, index)) for index, inner in enumerate(space.spaces)]
            return lambda row: tuple(decode(row) for decode in listed)
        name, column = dotted("action", keys), self._width
        if isinstance(space, spaces.Discrete):
            start = int(space.start)
            self._add_choice(name, int(space.n), start)
            return lambda row: int(row[column]) + start
        size = int(np.prod(space.shape))
        columns = slice(column, column + size)
        if isinstance(space, spaces.Box):
            self.heads[name] = Head(size, "continuous")
            self._width += size
            self._boxes[keys] = columns, (scale := BoxScale(space, self.limit))
            return lambda row: scale.values(row[columns]).astype(space.dtype).reshape(space.shape)
        counts, starts = _choices(space)
        for index, (count, first) in enumerate(zip(counts.tolist(), starts.tolist(), strict=True)):
            self._add_choice(f"{name}.{index}", count, first)
        return lambda row: (starts + row[columns]).astype(space.dtype).reshape(space.shape)

    def _add_choice(self, name: str, count: int, start: int) -> None:
        if len(self.heads) == _MOST_HEADS:
            raise InputError(f"an action has at most {_MOST_HEADS} parts")
        names = range(start, start + min(count, MAX_HEAD_SIZE))
        self.heads[name] = Head(count, names=tuple(map(str, names)))
        self._width += 1

    def masks(self, given: Sequence[Any]) -> np.ndarray:
        """Return `[rows, mask_width]` from masks that are flat, nested as for `Space.sample`, or None."""
        shape = (len(given), self.mask_width)
        if not self.mask_width or all(mask is None for mask in given):
            return np.ones(shape, np.bool_)
        try:
            rows = np.array(given)
            if rows.shape == shape and rows.dtype.kind in "biuf":
                return rows != 0
        except ValueError:
            pass  # The masks are nested.
        return np.array([self._flat(mask) for mask in given])

    def _flat(self, mask: Any) -> np.ndarray:
        if mask is None:
            return np.ones(self.mask_width, np.bool_)
        try:
            if isinstance(mask, np.ndarray) and mask.size == self.mask_width:
                return mask.ravel() != 0
            return np.concatenate([_part_mask(mask, keys, space) for keys, space in self._simple])
        except (LookupError, TypeError, ValueError):
            found = f"shape {mask.shape}" if isinstance(mask, np.ndarray) else f"{mask!r:.60}"
            raise SpaceMismatch(
                f"action_mask has {found}, but the action space is {self._space!r:.80}"
            ) from None


def _choices(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of choices for each entry, and the first choice of each."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2).ravel(), np.zeros(space.shape, np.int64).ravel()
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec), np.ravel(space.start)


def _part_mask(mask: Any, keys: Keys, space: Any) -> np.ndarray:
    if isinstance(space, spaces.Box):
        return np.zeros(0, np.bool_)
    for key in keys:
        mask = mask.get(key) if isinstance(mask, Mapping) else mask if mask is None else mask[key]
    counts, _ = _choices(space)
    if mask is None:
        return np.ones(counts.sum(), np.bool_)
    flat = _joined(mask)
    if isinstance(space, spaces.MultiBinary) and len(flat) == len(counts):
        return np.stack([flat != 1, flat != 0], axis=1).ravel()  # 0 and 1 force a bit, and 2 leaves it free.
    return flat.reshape(counts.sum()) != 0


def _joined(mask: Any) -> np.ndarray:
    if isinstance(mask, list | tuple):
        return np.concatenate([_joined(part) for part in mask])
    return np.asarray(mask, np.float64).ravel()
