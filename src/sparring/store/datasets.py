"""A dataset's directory: a manifest, which commits the shards that it lists."""

import hashlib
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from sparring import __version__
from sparring.errors import InputError, SparringWarning
from sparring.formats.settings import Settings
from sparring.formats.versioned import read_versioned
from sparring.games.identity import GameIdentity
from sparring.games.interface import Game
from sparring.games.spec import Observation
from sparring.store.files import DRAFT_PREFIX, draft_file, write_file
from sparring.store.lock import LOCK_FILE, lock_directory

DATASET_FORMAT = 1
MANIFEST_FILE = "dataset.json"


class ShardEntry(Settings):
    file: str = Field(pattern=r"^[^/\\\x00]+$")
    sha256: str | None = None
    games: int | None = None
    decisions: int | None = None


class Manifest(Settings):
    format: int = DATASET_FORMAT
    sparring: str = __version__
    game: GameIdentity
    spaces: dict[str, Any] | None = None
    rewards: list[str] | None = None
    players: list[str] = Field(default_factory=list)
    shards: list[ShardEntry]

    @field_validator("game", mode="before")
    @classmethod
    def _a_name_is_enough(cls, game: Any) -> Any:
        game = {"name": game} if isinstance(game, str) else game
        return {"options": {}, "version": 0, "built_in": True} | game if isinstance(game, dict) else game


def read_manifest(directory: Path) -> Manifest:
    if not (directory / MANIFEST_FILE).is_file():
        problem = f"not a dataset: it has no {MANIFEST_FILE}" if directory.exists() else "no such dataset"
        raise InputError(f"{directory}: {problem}. `sparring dataset` makes one")
    manifest = read_versioned(directory / MANIFEST_FILE, Manifest, DATASET_FORMAT)
    if not manifest.shards:
        raise InputError(f"{directory / MANIFEST_FILE}: the dataset is empty: it lists no shards")
    return manifest


def require_same_game(directory: Path, manifest: Manifest, game: Game) -> dict[str, Observation]:
    """Gives the observations that the dataset holds beside the game's own, as one option may add some."""
    where, made_for, spec = directory / MANIFEST_FILE, manifest.game, game.spec
    shown, further = _without_further_observations(where, manifest.spaces or spec.spaces(), game)
    excused = [
        made_for.model_copy(update={"options": {**made_for.options, key: game.options[key]}})
        for key in made_for.options.keys() & game.options.keys()
        if further
    ]
    if not any(identity.matches(game) for identity in (made_for, *excused)):
        raise InputError(f"{where}: the dataset was made for {made_for.differences(game)}")
    if shown != spec.spaces():
        raise InputError(f"{where}: the dataset has other observations or moves than {game.label} now has")
    if manifest.rewards not in (None, list(spec.rewards)):
        raise InputError(f"{where}: its reward terms are {manifest.rewards}, not {list(spec.rewards)}")
    if made_for.version not in (0, spec.version):
        message = f"{where} is of version {made_for.version} of {game.name}, which is now at {spec.version}"
        warnings.warn(message, SparringWarning, stacklevel=1)
    return further


def _without_further_observations(
    where: Path, spaces: Mapping[str, Any], game: Game
) -> tuple[dict[str, Any], dict[str, Observation]]:
    roles, further = {}, {}
    try:
        for name, role in spaces["roles"].items():
            seen = dict(role["observations"])
            for other in [key for key in seen if key not in game.spec.observations]:
                further[other] = Observation(**seen.pop(other))
            roles[name] = role | {"observations": seen}
    except (KeyError, TypeError, ValueError, AttributeError, InputError):
        raise InputError(f"{where}: 'spaces' is damaged. It may be left out") from None
    return {**spaces, "roles": roles}, further


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class DatasetWriter:
    """The manifest is written after each shard, so a recording that is stopped leaves a whole dataset."""

    def __init__(self, directory: Path, game: Game, players: Sequence[str]) -> None:
        self._directory, spec = directory, game.spec
        self.manifest = Manifest(
            game=GameIdentity.of(game),
            spaces=spec.spaces(),
            rewards=list(spec.rewards),
            players=list(players),
            shards=[],
        )

    def add(self, columns: Mapping[str, np.ndarray]) -> None:
        if not (decisions := len(columns["game"])):
            return
        path = self._directory / f"shard-{len(self.manifest.shards):05}.npz"
        with draft_file(path) as draft, zipfile.ZipFile(draft, "w", compresslevel=1) as archive:
            for name, column in columns.items():
                # Pictures and boards shrink tenfold. Floats hardly do, and would be slow to read.
                archive.compression = zipfile.ZIP_DEFLATED if column.itemsize == 1 else zipfile.ZIP_STORED
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, column, allow_pickle=False)
        games = len(np.unique(columns["game"]))
        entry = ShardEntry(file=path.name, sha256=checksum(path), games=games, decisions=decisions)
        self.manifest.shards.append(entry)
        write_file(self._directory / MANIFEST_FILE, self.manifest.model_dump_json(indent=2))


@contextmanager
def new_dataset(directory: Path, game: Game, players: Sequence[str]) -> Iterator[DatasetWriter]:
    _refuse_if_taken(directory)
    existed = directory.exists()
    with lock_directory(directory):
        _refuse_if_taken(directory)
        try:
            yield DatasetWriter(directory, game, players)
        finally:
            (directory / LOCK_FILE).unlink(missing_ok=True)
            if not existed and not any(directory.iterdir()):
                directory.rmdir()


def _refuse_if_taken(directory: Path) -> None:
    if (directory / MANIFEST_FILE).exists():
        raise InputError(f"{directory} already holds a dataset. Choose another --out: `train` takes several")
    names = [path.name for path in directory.iterdir()] if directory.is_dir() else []
    if any(name != LOCK_FILE and not name.startswith(DRAFT_PREFIX) for name in names):
        raise InputError(f"{directory} is not empty, and is not a dataset. Choose another --out")
