"""Convert a Gymnasium action space to heads, and its masks to one row."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.errors import InputError
from sparring.games.adapters.observations import UNBOUNDED, Keys, SpaceMismatch, dotted, simple_spaces
from sparring.games.spec import MAX_HEAD_SIZE, Head

Decoder = Callable[[Sequence[float]], Any]
_MOST_HEADS = 1024


class Actions:
    """The heads of an action space. `decode` converts one of our action rows to the environment's action."""

    def __init__(self, space: Any) -> None:
        self.heads: dict[str, Head] = {}
        self._space, self._width = space, 0
        self._simple = list(simple_spaces(space, "action"))
        self.decode = self._decoder(space, ())
        self.mask_width = sum(head.size for head in self.heads.values() if head.kind != "continuous")

    def encode(self, action: Any) -> list[float]:
        """Invert `decode`."""
        row: list[float] = []
        for keys, space in self._simple:
            values = np.asarray(reduce(getitem, keys, action), np.float64).reshape(math.prod(space.shape))
            if isinstance(space, spaces.Box):
                *_, middle, reach = _range_of(space)
                row += ((values - middle) / np.where(reach, reach, 1)).clip(-1, 1).tolist()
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
            return _scaler(space, columns)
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


def _range_of(box: Any) -> tuple[np.ndarray, ...]:
    """Return the lowest and highest values, and the middle and the reach that map −1…1 onto them.

    A range with one bound is given a width of 2, and a range with none is not rescaled.
    """
    low, high = box.low.astype(np.float64).ravel(), box.high.astype(np.float64).ravel()
    has_low = box.bounded_below.ravel() & (low > -UNBOUNDED)
    has_high = box.bounded_above.ravel() & (high < UNBOUNDED)
    low = np.where(has_low, low, np.where(has_high, high - 2, -1))
    high = np.where(has_high, high, low + 2)
    # Each integer gets an equal part of the range.
    return low, high, (low + high) / 2, (high - low + (box.dtype.kind != "f")) / 2


def _scaler(box: Any, columns: slice) -> Decoder:
    (low, high, middle, reach), whole = _range_of(box), box.dtype.kind != "f"

    def decode(row: Sequence[float]) -> np.ndarray:
        values = middle + reach * row[columns]
        values = np.minimum(np.maximum(values.round() if whole else values, low), high)
        return values.astype(box.dtype).reshape(box.shape)

    return decode
