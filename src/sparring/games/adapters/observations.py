"""Convert a Gymnasium observation space to named arrays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.errors import InputError
from sparring.games.own_spaces import MASK_KEY, OBSERVATION_KEY
from sparring.games.spec import Observation

UNBOUNDED = 1e30
_SMALLEST_IMAGE = 16
_MOST_COLOURS = 4

Keys = tuple[str | int, ...]


class SpaceMismatch(Exception):
    """A value that does not fit its space."""


def simple_spaces(space: Any, what: str, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Yield the spaces inside nested Dicts and Tuples, each with the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from simple_spaces(inner, what, (*keys, key))
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield keys, space
    else:
        raise InputError(
            f"{spelled(what, keys)} has the unsupported space {space!r:.60}. "
            "Use Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
        )


def spelled(what: str, keys: Keys) -> str:
    """Name a part as the game's author would: `observation['hand'][0]`."""
    return what + "".join(f"[{key!r}]" for key in keys)


def dotted(what: str, keys: Keys) -> str:
    """Name a part as sparring does: `hand.0`."""
    return ".".join(map(str, keys if keys and isinstance(keys[0], str) else (what, *keys)))


def observation_parts(space: Any) -> list["SpacePart"]:
    """Split an observation space into parts. The mask is left out, unless it is the only part."""
    found = [(keys, inner) for keys, inner in simple_spaces(space, "observation") if 0 not in inner.shape]
    return [SpacePart(*part) for part in [part for part in found if part[0][:1] != (MASK_KEY,)] or found]


class SpacePart:
    """One simple space. Discrete values become one-hot vectors, and planes get their channels first."""

    def __init__(self, keys: Keys, space: Any) -> None:
        self.keys, self.name, self.own_shape = keys, dotted("observation", keys), tuple(space.shape)
        self._kinds = "biuf" if space.dtype.kind == "f" else "biu"
        self._space = space
        self._one_hot: np.ndarray | None = None
        self._axes: tuple[int, ...] | None = None
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            counts = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec, np.int64)
            self._low, self._high = space.start, space.start + counts - 1
            self._one_hot = counts.ravel().cumsum() - counts.ravel() - np.ravel(space.start)
            self.observation = Observation((int(counts.sum()),))
        elif isinstance(space, spaces.MultiBinary):
            self._low, self._high = 0, 1
            self.observation = self._layout(is_image=False)
        else:
            is_image = space.dtype == np.uint8 and space.high.min() == 255
            self.observation = self._layout(is_image)
            self._low, self._high = (0, 255) if self.observation.kind == "image" else _widened(space)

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
            encoded[np.arange(rows)[:, None], values.reshape(rows, -1).astype(np.int64) + self._one_hot] = 1
            return encoded
        if self._axes:
            values = values.transpose(self._axes)
        return np.ascontiguousarray(values, self.observation.dtype).reshape(rows, *self.observation.shape)

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Invert `read`, to get `[rows, *shape]` as the game gave it."""
        rows = len(values)
        if self._one_hot is not None:
            chosen = np.nonzero(values)[1].reshape(rows, -1) - self._one_hot
            return chosen.reshape(rows, *self.own_shape)
        values = values.transpose(np.argsort(self._axes)) if self._axes else values
        return values.reshape(rows, *self.own_shape).astype(self._space.dtype)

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
        if values.dtype.kind not in self._kinds:
            raise self._mismatch(f"holds {values.dtype}")
        if values.shape[1:] != self.own_shape:
            raise self._mismatch(f"has shape {values.shape[1:]}")
        if values.dtype != np.uint8 or self.observation.kind != "image":
            inside = (values >= self._low) & (values <= self._high)
            if not inside.all():
                value = values[~inside][0]
                raise self._mismatch("holds NaN" if np.isnan(value) else f"holds {value:g}")
        return values

    def _mismatch(self, problem: str) -> SpaceMismatch:
        space = " ".join(repr(self._space).split())
        return SpaceMismatch(f"{spelled('observation', self.keys)} {problem}, but its space is {space:.80}")


def _widened(box: Any) -> tuple[np.ndarray, np.ndarray]:
    """Widen a box's bounds by the size of its range, because popular games overshoot them."""
    low, high = (bound.astype(np.float64).clip(-UNBOUNDED, UNBOUNDED) for bound in (box.low, box.high))
    width = np.where(high - low < UNBOUNDED / 2, high - low, np.minimum(np.abs(low), np.abs(high)))
    margin, largest = np.maximum(width, 1), float(np.finfo(np.float32).max)
    return (
        np.where(low > -UNBOUNDED, low - margin, -largest),
        np.where(high < UNBOUNDED, high + margin, largest),
    )


def plain(value: Any) -> Any:
    """Convert an environment's observation to JSON values."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items() if key != MASK_KEY}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
