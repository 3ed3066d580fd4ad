"""Resizing, grey scale and frame stacking, for any game that shows images or needs its recent past."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from sparring.errors import InputError
from sparring.games.spec import MAX_OBSERVATION_SIZE, Observation

SCREEN_OPTIONS = ("frame_stack", "grey", "resize")
MOST_FRAMES = 64
LONGEST_SIDE = 1024
_LUMA = (0.299, 0.587, 0.114)  # From ITU-R BT.601, as in OpenCV and Pillow.


@dataclass(frozen=True)
class Screen:
    """How a game's observations are processed. `resize` and `grey` affect only images."""

    resize: tuple[int, int] | None = None
    """The height and the width."""
    grey: bool = False
    frame_stack: int = 1

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Read and check the `SCREEN_OPTIONS` among a game's options. Their values may still be text."""
        grey, depth = options.get("grey", False), options.get("frame_stack", 1)
        if str(grey).lower() not in ("true", "false"):
            raise InputError(f"option 'grey' = {grey!r:.60}: should be true or false")
        if not (re.fullmatch(r"[0-9]{1,9}", str(depth)) and 0 < int(depth) <= MOST_FRAMES):
            raise InputError(
                f"option 'frame_stack' = {depth!r:.60}: should be a whole number from 1 to {MOST_FRAMES}"
            )
        return cls(_size(options.get("resize")), str(grey).lower() == "true", int(depth))

    def frame_space(self, space: Observation) -> Observation:
        """Describe what `convert` makes of an observation."""
        if space.kind != "image":
            return space
        height, width, channels = space.shape
        if self.grey and channels not in (1, 3, 4):
            raise InputError(f"option 'grey' needs an RGB image, but this one has {channels} channels")
        return replace(space, shape=(*(self.resize or (height, width)), 1 if self.grey else channels))

    def space(self, space: Observation) -> Observation:
        """Describe an observation once it is converted and stacked."""
        return stacked_space(self.frame_space(space), self.frame_stack)

    def convert(self, images: np.ndarray) -> np.ndarray:
        """Resize uint8 `[rows, height, width, channels]` by area averaging, and turn it grey, as asked.

        If there is nothing to do, the result is the same array.
        """
        rows, height, width, channels = images.shape
        size, greys = self.resize or (height, width), self.grey and channels > 1
        if size == (height, width) and not greys:
            return images
        from sparring.games.screen_kernels import resample  # Numba is slow to import.

        frames = np.empty((rows, *size, 1 if greys else channels), np.uint8)
        luma = np.array(_LUMA if greys else (), np.float32)
        images = np.require(images, np.uint8, ["C", "W"]).reshape(rows, height, width * channels)
        resample(images, *_taps(height, size[0]), *_taps(width, size[1]), channels, luma, frames)
        return frames


class FrameStacks:
    """The last `depth` frames of one observation, for each seat of each slot.

    Frames lie side by side, oldest first: along the channels of an image or of planes, the features of
    entities, and the first axis of anything else. A game's first frame fills the whole stack.
    """

    def __init__(self, frame: Observation, depth: int, slots: int, seats: int = 1) -> None:
        self._frame, self._shape = frame, stacked_space(frame, depth).shape
        self._run = math.prod(frame.shape[_stacking_axis(frame) :])
        self._stacks = np.zeros((slots, seats, frame.size * depth), frame.dtype)
        self._started = np.zeros((slots, seats), np.bool_)

    def clear(self, slots: np.ndarray) -> None:
        """Forget the frames of these slots, in which new games begin."""
        self._started[slots] = False

    def push(self, slots: np.ndarray, seats: np.ndarray, frames: np.ndarray) -> None:
        """Add `[rows, *frame.shape]`, a frame for each pair of a slot and a seat."""
        from sparring.games.screen_kernels import push_frames

        flat = np.require(frames, self._frame.dtype, ["C", "W"]).reshape(len(slots), self._frame.size)
        places = np.ravel_multi_index((slots, seats), self._started.shape)
        push_frames(
            self._stacks.reshape(self._started.size, -1), self._started.ravel(), places, flat, self._run
        )

    def read(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Return a copy of those stacks, `[rows, *shape]`. A seat that has had no frame gets zeros."""
        stacks = self._stacks[slots, seats]
        stacks[~self._started[slots, seats]] = 0
        return stacks.reshape(len(slots), *self._shape)

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray) -> None:
        self._stacks[slots] = source._stacks[source_slots]
        self._started[slots] = source._started[source_slots]


class ObservationStacks:
    """`FrameStacks` for each of several named observations."""

    def __init__(self, frames: Mapping[str, Observation], depth: int, slots: int, seats: int = 1) -> None:
        self._named = {name: FrameStacks(frame, depth, slots, seats) for name, frame in frames.items()}

    def clear(self, slots: np.ndarray) -> None:
        for stacks in self._named.values():
            stacks.clear(slots)

    def push(self, slots: np.ndarray, seats: np.ndarray, frames: Mapping[str, np.ndarray]) -> None:
        for name, rows in frames.items():
            self._named[name].push(slots, seats, rows)

    def read(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        return {name: stacks.read(slots, seats) for name, stacks in self._named.items()}

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray) -> None:
        for name, stacks in self._named.items():
            stacks.copy(slots, source._named[name], source_slots)


def stacked_space(frame: Observation, depth: int) -> Observation:
    if frame.size * depth > MAX_OBSERVATION_SIZE:
        raise InputError(
            f"option 'frame_stack' = {depth}: that many frames of shape {frame.shape} are more than the "
            f"{MAX_OBSERVATION_SIZE} values that an observation may hold"
        )
    shape = list(frame.shape)
    shape[_stacking_axis(frame)] *= depth
    return replace(frame, shape=tuple(shape))


def _stacking_axis(frame: Observation) -> int:
    return -1 if frame.kind in ("image", "entities") else 0


def _size(given: Any) -> tuple[int, int] | None:
    """Read `84`, `60x80`, `(60, 80)` or `none`."""
    text = str(given).lower().strip("()[] ")
    if text in ("none", "false"):
        return None
    sides = re.fullmatch(r"([0-9]{1,9})(?:\s*[x×,]\s*([0-9]{1,9}))?", text)
    size = (int(sides[1]), int(sides[2] or sides[1])) if sides else (0, 0)
    if min(size) < 1 or max(size) > LONGEST_SIDE:
        raise InputError(
            f"option 'resize' = {given!r:.60}: should be HEIGHTxWIDTH, such as 84x84, "
            f"with sides from 1 to {LONGEST_SIDE}, or none"
        )
    return size


@cache
def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel on one axis, give the first old pixel that it covers, and `[new, taps]` weights."""
    edges = np.arange(new + 1) * old  # In units of 1 / new of an old pixel, every edge is whole.
    firsts = edges[:-1] // new
    count = int((-(-edges[1:] // new) - firsts).max())
    firsts = np.minimum(firsts, old - count)
    starts = (firsts[:, None] + np.arange(count)) * new
    overlaps = np.minimum(starts + new, edges[1:, None]) - np.maximum(starts, edges[:-1, None])
    return firsts.astype(np.uint32), (overlaps.clip(0) / old).astype(np.float32)
