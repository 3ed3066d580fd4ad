"""Deal a round's experience into minibatches: of single decisions, or of a seat's decisions in a row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from sparring.learn.experience import NO_ROW, Experience


class Packed(NamedTuple):
    """Sequences, longest first, with no padding: the first rows of all, then the second rows, and so on."""

    rows: np.ndarray
    sizes: np.ndarray
    """`[times]`: how many sequences last that long."""

    @property
    def following(self) -> np.ndarray:
        """For each place in `rows`, the place of the next in its sequence, or `NO_ROW`."""
        starts = np.cumsum(self.sizes) - self.sizes
        places = np.arange(len(self.rows))
        goes_on = places - starts.repeat(self.sizes) < np.append(self.sizes[1:], 0).repeat(self.sizes)
        return np.where(goes_on, places + self.sizes.repeat(self.sizes), NO_ROW)


class Minibatch(NamedTuple):
    rows: np.ndarray
    sizes: np.ndarray | None = None
    """As in `Packed`; None for single decisions."""
    burn_in: Packed | None = None
    """The decisions just before the sequences that are `burnt_in`."""
    burnt_in: np.ndarray | None = None


def shuffled_rows(experience: Experience, size: int, generator: np.random.Generator) -> Iterator[Minibatch]:
    rows = generator.permutation(np.flatnonzero(experience.complete))
    return map(Minibatch, np.array_split(rows, max(1, round(len(rows) / size))))


def shuffled_sequences(
    experience: Experience,
    size: int,
    generator: np.random.Generator,
    longest: int,
    burn_in: int,
    looks_ahead: bool = False,
) -> Iterator[Minibatch]:
    """No sequence runs from one game into the next. If it `looks_ahead`, it has the row after its end too."""
    following = experience.following
    starts, lengths, ends = _cut(following, experience.complete, longest)
    preceding = np.full(len(following), NO_ROW)
    preceding[following[following != NO_ROW]] = np.flatnonzero(following != NO_ROW)
    count = min(len(starts), max(1, round(lengths.sum() / size)))
    lengths = lengths + (following[ends] != NO_ROW) if looks_ahead else lengths
    for chosen in np.array_split(generator.permutation(len(starts)), count):
        chosen = chosen[np.argsort(-lengths[chosen], kind="stable")]
        packed = _pack(starts[chosen], lengths[chosen], following)
        # A sequence with anything before it has a whole sequence before it.
        burnt_in = np.flatnonzero(preceding[starts[chosen]] != NO_ROW)
        if not (steps := min(burn_in, longest)) or not len(burnt_in):
            yield Minibatch(*packed)
            continue
        earlier = starts[chosen[burnt_in]]
        for _ in range(steps):
            earlier = preceding[earlier]
        yield Minibatch(*packed, _pack(earlier, np.full(len(earlier), steps), following), burnt_in)


def _pack(starts: np.ndarray, lengths: np.ndarray, following: np.ndarray) -> Packed:
    sizes = np.searchsorted(-lengths, -np.arange(lengths[0]))
    times = [starts]
    for size in sizes[1:].tolist():
        times.append(following[times[-1][:size]])
    return Packed(np.concatenate(times), sizes)


@njit(cache=True, nogil=True)
def _cut(following: np.ndarray, complete: np.ndarray, longest: int) -> np.ndarray:
    """The first row, the length and the last row of each sequence. Each complete row is in one."""
    cuts, count = np.empty((3, len(following)), np.int64), 0
    continues = np.full(len(following), -1)
    for row in range(len(following)):
        if not complete[row]:
            continue
        sequence = continues[row]
        if sequence < 0:
            sequence, count = count, count + 1
            cuts[0, sequence], cuts[1, sequence] = row, 0
        cuts[1, sequence] += 1
        cuts[2, sequence] = row
        if following[row] != NO_ROW and cuts[1, sequence] < longest:
            continues[following[row]] = sequence
    return cuts[:, :count]
