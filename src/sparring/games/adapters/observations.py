"""Convert a Gymnasium observation space to named arrays."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from sparring.errors import InputError
from sparring.games.adapters.allowances import Allowances
from sparring.games.own_spaces import MASK_KEY, OBSERVATION_KEY
from sparring.games.spec import Observation

UNBOUNDED = 1e30
_SMALLEST_IMAGE = 16
_MOST_COLOURS = 4
_FEWEST_JOINED = 8
_SUPPORTED = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
_MOST_CHOICE = 1 << 23  # Beyond this, float32 would round it.
_LARGEST = float(np.finfo(np.float32).max)

Keys = tuple[str | int, ...]


class SpaceMismatch(Exception):
    """A value that does not fit its space."""


def simple_spaces(space: Any, what: str) -> Iterator[tuple[Keys, Any]]:
    """Yield the spaces inside nested Dicts and Tuples, each with the keys that lead to it."""
    for keys, inner in _leaves(space):
        if not isinstance(inner, _SUPPORTED):
            raise _unsupported(what, keys, inner)
        yield keys, inner


def _leaves(space: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _leaves(inner, (*keys, key))
    else:
        yield keys, space


def _unsupported(what: str, keys: Keys, space: Any) -> InputError:
    return InputError(
        f"{spelled(what, keys)} has the unsupported space {space!r:.60}. "
        "Use Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
    )


def spelled(what: str, keys: Keys) -> str:
    """Name a part as the game's author would: `observation['hand'][0]`."""
    return what + "".join(f"[{key!r}]" for key in keys)


def dotted(what: str, keys: Keys) -> str:
    """Name a part as sparring does: `hand.0`."""
    return ".".join(map(str, keys if keys and isinstance(keys[0], str) else (what, *keys)))


def observation_parts(space: Any, allowances: Allowances | None = None) -> list["SpacePart"]:
    """Split an observation space into parts.

    The mask is left out, unless it is the only part. So are text and the like, unless nothing else is seen.
    """
    allowances, leaves = allowances or Allowances(), list(_leaves(space))
    found = [
        (keys, inner) for keys, inner in leaves if isinstance(inner, _SUPPORTED) and 0 not in inner.shape
    ]
    seen = [(keys, inner) for keys, inner in found if keys[:1] != (MASK_KEY,)]
    for keys, inner in leaves:
        if not isinstance(inner, _SUPPORTED):
            if not seen:
                raise _unsupported("observation", keys, inner)
            kind = type(inner).__name__
            allowances.note(
                f"{spelled('observation', keys)} is left out, as networks cannot read its space, {kind}"
            )
    return [SpacePart(keys, inner, allowances) for keys, inner in seen or found]


class SpacePart:
    """One simple space. Discrete values become one-hot vectors, and planes get their channels first.

    A choice above its space is 2, 3… in the last place of its vector, and one below is −1, −2… in the first.
    So the shape never depends on which values have come up.
    """

    def __init__(self, keys: Keys, space: Any, allowances: Allowances) -> None:
        self.keys, self.name, self.own_shape = keys, dotted("observation", keys), tuple(space.shape)
        self._space, self._allowances = space, allowances
        self._one_hot: np.ndarray | None = None
        self._axes: tuple[int, ...] | None = None
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            counts = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec, np.int64)
            self._low: Any = np.asarray(space.start, np.int64)
            self._high: Any = np.asarray(self._low + counts - 1)
            self._one_hot = counts.ravel().cumsum() - counts.ravel() - np.ravel(space.start)
            self.observation = Observation((int(counts.sum()),))
        elif isinstance(space, spaces.MultiBinary):
            self._low, self._high = 0, 1
            self.observation = self._layout(is_image=False)
        else:
            is_image = space.dtype == np.uint8 and space.high.min() == 255
            self.observation = self._layout(is_image)
            self._low, self._high = (0, 255) if self.observation.kind == "image" else _tolerated(space)

    @property
    def is_choice(self) -> bool:
        return self._one_hot is not None

    def _layout(self, is_image: bool) -> Observation:
        shape = self.own_shape
        if len(shape) == 2 and is_image and min(shape) >= _SMALLEST_IMAGE:
            return Observation((*shape, 1), "uint8", "image")
        if len(shape) != 3:
            return Observation(shape or (1,))
        first, middle, last = shape
        channels_last = first == middle or (middle != last and last <= first)
        channels, height, width = (last, first, middle) if channels_last else shape
        if is_image and (channels <= _MOST_COLOURS or min(height, width) >= _SMALLEST_IMAGE):
            self._axes = None if channels_last else (0, 2, 3, 1)
            return Observation((height, width, channels), "uint8", "image")
        self._axes = (0, 3, 1, 2) if channels_last else None
        return Observation((channels, height, width), kind="planes")

    def read(self, observations: Sequence[Any]) -> np.ndarray:
        """Extract this part of each observation, as `[rows, *shape]`. Raises `SpaceMismatch`."""
        try:
            values = np.array(parts := self.taken_from(observations))
        except ValueError:
            raise self._mismatch("has rows of unlike lengths") from None
        if values.dtype.kind in "OSU":
            raise self._mismatch(f"holds {type(parts[0]).__name__}")
        return self.encode(self.checked(values))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Convert `[rows, *own_shape]` to our layout."""
        rows = len(values)
        if self._one_hot is not None:
            encoded = np.zeros((rows, self.observation.size), np.float32)
            choices = values.reshape(rows, -1).astype(np.int64)
            nearest = np.minimum(np.maximum(choices, self._low.ravel()), self._high.ravel())
            excess = choices - nearest
            encoded[np.arange(rows)[:, None], nearest + self._one_hot] = excess + (excess >= 0)
            return encoded
        if self._axes:
            values = values.transpose(self._axes)
        return np.ascontiguousarray(values, self.observation.dtype).reshape(rows, *self.observation.shape)

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Invert `read`, to get `[rows, *shape]` as the game gave it."""
        rows = len(values)
        if self._one_hot is not None:
            marks = values[places := np.nonzero(values)].astype(np.int64)
            chosen = (places[1] + marks - (marks > 0)).reshape(rows, -1) - self._one_hot
            return chosen.reshape(rows, *self.own_shape)
        values = values.transpose(np.argsort(self._axes)) if self._axes else values
        values = values.reshape(rows, *self.own_shape)
        typed = values.astype(self._space.dtype)
        return typed if typed.dtype.kind == "f" or (typed == values).all() else values

    def taken_from(self, observations: Sequence[Any]) -> Sequence[Any]:
        keys = self.keys
        if not keys and isinstance(observations[0], dict) and MASK_KEY in observations[0]:
            keys = (OBSERVATION_KEY,)  # Games often add a mask, and do not update their space.
        try:
            for key in keys:
                observations = [whole[key] for whole in observations]
        except (LookupError, TypeError):
            raise self._mismatch("is missing") from None
        return observations

    def checked(self, values: np.ndarray) -> np.ndarray:
        """Refuse values that a network cannot take, and note those that only break their space."""
        if values.shape[1:] != self.own_shape:
            if values.size != len(values) or np.prod(self.own_shape) != 1:
                raise self._mismatch(f"has shape {values.shape[1:]}")
            values = values.reshape(-1, *self.own_shape)
        is_image, kind = self.observation.kind == "image", values.dtype.kind
        if kind not in "biuf":
            raise self._mismatch(f"holds {values.dtype}")
        if is_image and values.dtype == np.uint8:
            return values
        if not (inside := (values >= self._low) & (values <= self._high)).all():
            most = 0 if is_image else _MOST_CHOICE if self.is_choice else _LARGEST
            outside = values[~inside].astype(np.float64)
            if len(unusable := outside[~(np.abs(outside) <= most)]):
                raise self._mismatch("holds NaN" if np.isnan(unusable[0]) else f"holds {unusable[0]:g}")
            self._widen("goes outside")
        if kind == "f" and self._space.dtype.kind != "f" and (values != values.round()).any():
            if is_image or self.is_choice:
                raise self._mismatch(f"holds {values.dtype}")
            self._widen("has fractions in")
        return values

    def _widen(self, problem: str) -> None:
        taken = "whole number" if self.is_choice else "number"
        self._allowances.note(
            f"{spelled('observation', self.keys)} {problem} its space, {self._shown_space}, "
            f"which is widened to take any {taken}"
        )

    def _mismatch(self, problem: str) -> SpaceMismatch:
        where = spelled("observation", self.keys)
        return SpaceMismatch(f"{where} {problem}, but its space is {self._shown_space}")

    @cached_property
    def _shown_space(self) -> str:
        return " ".join(repr(self._space).split())[:80]


class JoinedParts:
    """Reads a Dict of many small boxes in one pass, since NumPy's calls cost more than their values do."""

    def __init__(self, parts: Sequence[SpacePart]) -> None:
        self._parts, self._keys = parts, [part.keys[0] for part in parts]
        self._shapes, sizes = [part.own_shape for part in parts], [part.observation.size for part in parts]
        self._spans = list(starmap(slice, pairwise([0, *accumulate(sizes)])))
        self._low = np.concatenate([np.ravel(part._low) for part in parts])
        self._high = np.concatenate([np.ravel(part._high) for part in parts])
        self._whole = np.repeat([part._space.dtype.kind != "f" for part in parts], sizes)

    @classmethod
    def of(cls, parts: Sequence[SpacePart]) -> Self | None:
        suits = all(
            len(part.keys) == 1 and isinstance(part._space, spaces.Box) and part.observation.kind == "vector"
            for part in parts
        )
        return cls(parts) if suits and len(parts) >= _FEWEST_JOINED else None

    def read(self, observations: Sequence[Any]) -> dict[str, np.ndarray] | None:
        """Give what each part's `read` would, or None if anything is amiss and needs a closer look."""
        try:
            arrays = [whole[key] for whole in observations for key in self._keys]
            if [array.shape for array in arrays] != self._shapes * len(observations):
                return None
            values = np.concatenate(arrays, axis=None, dtype=np.float64).reshape(len(observations), -1)
        except (AttributeError, LookupError, TypeError, ValueError):
            return None
        if not ((values >= self._low) & (values <= self._high)).all() or (values[:, self._whole] % 1).any():
            return None
        return {
            part.name: values[:, span].astype(np.float32).reshape(-1, *part.observation.shape)
            for part, span in zip(self._parts, self._spans, strict=True)
        }


def _tolerated(box: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give the bounds that pass in silence: wider by the box's range, because popular games overshoot."""
    low, high = (bound.astype(np.float64).clip(-UNBOUNDED, UNBOUNDED) for bound in (box.low, box.high))
    width = np.where(high - low < UNBOUNDED / 2, high - low, np.minimum(np.abs(low), np.abs(high)))
    margin = np.maximum(width, 1)
    return (
        np.where(low > -UNBOUNDED, low - margin, -_LARGEST),
        np.where(high < UNBOUNDED, high + margin, _LARGEST),
    )


def plain(value: Any) -> Any:
    """Convert an environment's observation to JSON values."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items() if key != MASK_KEY}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if isinstance(value, str | int | float | None) else str(value)
