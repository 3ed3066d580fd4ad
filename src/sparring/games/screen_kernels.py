"""The compiled loops of `screens.py`.

Indices are unsigned, or count from zero, so that Numba adds no test for negative ones and can vectorise.
"""

import numpy as np

from sparring.games.jit import njit


@njit(cache=True, nogil=True, fastmath=True)
def resample(
    images: np.ndarray,
    first_rows: np.ndarray,
    row_weights: np.ndarray,
    first_columns: np.ndarray,
    column_weights: np.ndarray,
    channels: int,
    luma: np.ndarray,
    frames: np.ndarray,
) -> None:
    """Average `[rows, height, width * channels]` into `frames`, and mix the colours by `luma` if it has any.

    Each pass averages whole lines, which vectorises. So the image is transposed between the two.
    """
    _, height, width, kept = frames.shape
    columns = images.shape[2] // channels
    line = np.empty(images.shape[2], np.float32)
    transposed = np.empty((kept, columns, height), np.float32)
    column = np.empty(height, np.float32)
    for row in range(len(images)):
        image, frame = images[row], frames[row]
        for y in range(height):
            _blend(image, first_rows[y], row_weights[y], line)
            if len(luma):
                red, green, blue = luma[0], luma[1], luma[2]
                for x in range(columns):
                    at = np.uint64(x * channels)
                    transposed[0, x, y] = (
                        red * line[at] + green * line[at + np.uint64(1)] + blue * line[at + np.uint64(2)]
                    )
            else:
                for channel in range(kept):
                    for x in range(columns):
                        transposed[channel, x, y] = line[np.uint64(x * channels + channel)]
        for channel in range(kept):
            plane = transposed[channel]
            for x in range(width):
                _blend(plane, first_columns[x], column_weights[x], column)
                for y in range(height):
                    frame[y, x, channel] = np.int32(column[y] + np.float32(0.5))


@njit(inline="always")
def _blend(lines: np.ndarray, first: int, weights: np.ndarray, blended: np.ndarray) -> None:
    for place in range(len(blended)):
        blended[place] = 0
    for tap in range(len(weights)):
        at, weight = np.uint64(first + tap), weights[tap]
        for place in range(len(blended)):
            blended[place] += weight * np.float32(lines[at, place])


@njit(cache=True, nogil=True)
def push_frames(
    stacks: np.ndarray, started: np.ndarray, places: np.ndarray, frames: np.ndarray, run: int
) -> None:
    """Replace the oldest frame of each place's stack. Frames interleave in runs of `run` values."""
    size = frames.shape[1]
    depth = stacks.shape[1] // size
    shifted = np.empty(stacks.shape[1] - run, stacks.dtype)
    for row in range(len(places)):
        stack, frame = stacks[places[row]], frames[row]
        # Moving the whole stack by one run moves every frame into the place of the one before.
        _copy(stack[run:], shifted)
        _copy(shifted, stack)
        for age in range(depth - 1 if started[places[row]] else 0, depth):
            if run == size:
                _copy(frame, stack[age * run :])
                continue
            for offset in range(run):
                for index in range(size // run):
                    stack[np.uint64((index * depth + age) * run + offset)] = frame[
                        np.uint64(index * run + offset)
                    ]
        started[places[row]] = True


@njit(inline="always")
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for place in range(len(source)):
        target[place] = source[place]
