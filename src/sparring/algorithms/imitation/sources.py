"""Where demonstrations come from: a dataset's shards, or a file of solved positions."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring.agents.positions import SolvedPositions
from sparring.games.interface import Game, features
from sparring.games.keys import row_keys
from sparring.games.seeds import derive, uniform
from sparring.games.spec import OUTCOME_TERM, Observation, Spec
from sparring.store.shards import OBSERVATION_PREFIX, Columns, read_shard


def holds_positions(path: Path) -> bool:
    """A dataset is a directory, and naming one of its files is a slip."""
    return path.is_file() and path.suffix.lower() not in (".json", ".npz")


class DatasetShard(NamedTuple):
    path: Path
    sha256: str | None

    def read(self, spec: Spec, further: Mapping[str, Observation], checked: bool) -> Columns:
        return read_shard(self.path, spec, further, self.sha256 if checked else None)

    def split_keys(self, columns: Columns) -> np.ndarray:
        """Give each row a number from 0 to 1, the same for a whole game, in every run and at any path."""
        return uniform(derive(zlib.crc32(self.path.name.encode()), columns["game"]))


class Solutions:
    """Each best move of each position is a game of one decision, whose reward is the position's result."""

    def __init__(self, path: Path, game: Game) -> None:
        solved, spec = SolvedPositions(game, path), game.spec
        positions, moves = np.nonzero(solved.best)
        positions = np.ascontiguousarray(positions)
        seats = solved.batch.seat[positions].astype(np.int64)
        seen = solved.batch.observe(positions, seats)
        self._keys = row_keys(features(seen))
        self._columns = {OBSERVATION_PREFIX + name: array for name, array in seen.items()} | {
            "game": np.arange(len(positions)),
            "seat": seats,
            "step": solved.batch.steps[positions],
            "mask": solved.batch.legal(positions, seats),
            "action": moves[:, None].astype(np.float32),
            "reward": np.outer(solved.results[positions], np.array(spec.rewards) == OUTCOME_TERM).astype(
                "f4"
            ),
        }

    def read(self, spec: Spec, further: Mapping[str, Observation], checked: bool) -> Columns:
        return self._columns

    def split_keys(self, columns: Columns) -> np.ndarray:
        """Give all the rows of a position the same number, however the position was reached."""
        return uniform(self._keys)
