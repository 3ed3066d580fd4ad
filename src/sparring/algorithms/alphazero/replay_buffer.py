"""AlphaZero's replay buffer, which holds the most recent distinct positions, with their targets."""

from typing import NamedTuple

import numpy as np

from sparring.algorithms.alphazero.loss import ILLEGAL, Targets
from sparring.algorithms.alphazero.settings import AlphaZeroLearnSettings
from sparring.algorithms.optim.process_group import ALONE, ProcessGroup
from sparring.games.jit import njit
from sparring.games.keys import row_keys
from sparring.games.spec import Spec

SMALLEST_WINDOW = 16_384
# A repeat counts for at least this much, so that old targets fade as the network improves.
LEAST_MERGE_WEIGHT = 0.3


class Samples(NamedTuple):
    features: np.ndarray
    """`[samples, features]`"""
    policies: np.ndarray
    """`[samples, columns]`, as `Targets` lays them out: probabilities, or `ILLEGAL` for such a move."""
    values: np.ndarray
    """`[samples]`, for the side to move. Over two teams have a column each, from that side on."""


def feature_dtype(spec: Spec) -> np.dtype:
    return np.result_type(*(space.dtype for space in spec.observations.values()))


def value_shape(spec: Spec) -> tuple[int, ...]:
    return (spec.teams,) if spec.teams > 2 else ()


def bytes_per_position(spec: Spec, settings: AlphaZeroLearnSettings) -> int:
    return spec.feature_count * feature_dtype(spec).itemsize + 4 * sum(Targets.of(spec, settings)) + 48


class ReplayBuffer:
    """Every process of the group makes the same calls. Those that share memory hold only one buffer."""

    def __init__(self, spec: Spec, settings: AlphaZeroLearnSettings, group: ProcessGroup = ALONE) -> None:
        self._settings, self._group = settings, group
        targets = Targets.of(spec, settings)
        tables = spec.symmetry_tables[0], targets.permutations(spec)
        self._permutations = [table if settings.symmetries else table[:1] for table in tables]
        capacity = settings.window
        self._samples = Samples(
            group.zeros((capacity, self._permutations[0].shape[1]), feature_dtype(spec)),
            group.zeros((capacity, sum(targets)), np.float32),
            group.zeros((capacity, *value_shape(spec)), np.float32),
        )
        # Only the process that adds positions writes to these, so they take no memory in the others.
        self._keys = np.zeros(capacity, np.uint64)
        self._repeats = np.zeros(capacity, np.int32)
        # This maps a key to 1 + the serial number of its position. A clash only costs a merge.
        self._serials = np.zeros(4 * capacity if settings.merge_duplicates else 0, np.int64)
        self._first = 0  # A restored buffer has none older, even if its limit has been raised.
        self.added = 0
        """The number of distinct positions so far. Position number `n` is in row `n % capacity`."""

    def __len__(self) -> int:
        grown = max(SMALLEST_WINDOW, int(self.added * self._settings.window_share))
        return min(self.added - self._first, grown, self._settings.window)

    def add(self, *parts: Samples) -> int:
        """Give how many samples there were. With shared memory, only the first process's are added."""

        def insert() -> tuple[int, int]:
            for samples in parts:
                index = self._keys, self._repeats, self._serials, self.added, self.added - len(self)
                self.added = _insert(
                    *_as_tables(self._samples), *index, *_as_tables(samples), row_keys(samples.features)
                )
            return self.added, sum(len(samples.values) for samples in parts)

        self.added, count = self._group.once(insert)
        return count

    def sample(self, count: int, generator: np.random.Generator) -> Samples:
        """Draw positions uniformly, each transformed by a random symmetry, with float32 features.

        Each process of the group gets its own stretch of the same draw.
        """
        rows, symmetries = self._draw(count, generator)
        return Samples(
            features=_gather(self._samples.features, rows, self._permutations[0], symmetries),
            policies=_gather(self._samples.policies, rows, self._permutations[1], symmetries),
            values=self._samples.values[rows],
        )

    def _draw(self, count: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        own = self._group.stretch(count)
        rows = (self.added - 1 - generator.integers(len(self), size=count)[own]) % self._settings.window
        return rows, generator.integers(len(self._permutations[0]), size=count)[own]

    def state(self) -> dict[str, np.ndarray]:
        """Give the positions in the buffer, oldest first."""
        rows = np.arange(self.added - len(self), self.added) % self._settings.window
        arrays = self._samples._asdict() | {"repeats": self._repeats}
        return {name: array[rows] for name, array in arrays.items()} | {"added": np.array([self.added])}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.added = int(state["added"][0])
        self._first = self.added - len(state["values"])
        self._group.once(lambda: self._fill(state))

    def _fill(self, state: dict[str, np.ndarray]) -> None:
        serials = np.arange(self._first, self.added)
        rows = serials % self._settings.window
        for name, array in (self._samples._asdict() | {"repeats": self._repeats}).items():
            array[rows] = state[name]
        self._keys[rows] = keys = row_keys(state["features"])
        if len(self._serials):
            self._serials[keys % np.uint64(len(self._serials))] = serials + 1


def _as_tables(samples: Samples) -> Samples:
    return samples if samples.values.ndim == 2 else samples._replace(values=samples.values[:, None])


@njit(cache=True, nogil=True)
def _insert(
    features: np.ndarray,
    policies: np.ndarray,
    values: np.ndarray,
    keys: np.ndarray,
    repeats: np.ndarray,
    serials: np.ndarray,
    added: int,
    oldest: int,
    new_features: np.ndarray,
    new_policies: np.ndarray,
    new_values: np.ndarray,
    new_keys: np.ndarray,
) -> int:
    for new, key in enumerate(new_keys):
        known = serials[key % np.uint64(len(serials))] - 1 if len(serials) else -1
        row = known % len(keys)
        repeat = known >= max(oldest, added - len(keys)) and keys[row] == key
        for move in range(policies.shape[1] if repeat else 0):
            repeat &= (policies[row, move] == ILLEGAL) == (new_policies[new, move] == ILLEGAL)
        if not repeat:
            row = added % len(keys)
            if len(serials):
                serials[key % np.uint64(len(serials))] = added + 1
            added += 1
            keys[row], repeats[row] = key, 0
            for column in range(features.shape[1]):
                features[row, column] = new_features[new, column]
        repeats[row] += 1
        weight = max(1 / repeats[row], LEAST_MERGE_WEIGHT)
        for team in range(values.shape[1]):
            values[row, team] += weight * (np.float64(new_values[new, team]) - values[row, team])
        for move in range(policies.shape[1]):
            policies[row, move] += weight * (np.float64(new_policies[new, move]) - policies[row, move])
    return added


@njit(cache=True, nogil=True)
def _gather(
    table: np.ndarray, rows: np.ndarray, permutations: np.ndarray, symmetries: np.ndarray
) -> np.ndarray:
    out = np.empty((len(rows), table.shape[1]), np.float32)
    for index in range(len(rows)):
        for column in range(table.shape[1]):
            out[index, column] = table[rows[index], np.uint32(permutations[symmetries[index], column])]
    return out
