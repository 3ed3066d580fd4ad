"""Find every file that a game reads: its code, the files that its options name, and those that it opens."""

import json
import os
import re
import site
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sparring.errors import SparringWarning
from sparring.formats.imports import imported_names
from sparring.games import opened_files
from sparring.games.interface import Game
from sparring.games.kept_files import ELSEWHERE_DIRECTORY, FileOrigin, option_place, read_index
from sparring.games.layouts import place_of
from sparring.games.opened_files import IMPORTED, LISTED, LOAD_SECONDS, READ, WRITTEN

MOST_BYTES, MOST_FILES = 1 << 30, 10_000
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", "/System")
# A game that imports only these modules, and matches nothing in `_READING`, is assumed to read no files.
_PURE_MODULES = {
    *("__future__", "abc", "collections", "copy", "dataclasses", "enum", "functools", "itertools"),
    *("math", "numba", "numpy", "operator", "random", "sparring", "string", "typing"),
}
_READING = re.compile(rb"open|load|from(file|txt|regex)|memmap|make_game|__import__|exec|eval\(")


class GameFile(NamedTuple):
    """A file and its entry in the index of copies. A file that an option names needs no entry."""

    source: Path
    origin: FileOrigin | None = None


def game_files(game: Game, known: Mapping[str, FileOrigin] | None = None) -> dict[str, GameFile]:
    """Map the relative path of each file's copy to the file.

    `known` is the index of earlier copies, whose files keep their paths.
    """
    if not game.sources:
        return {
            option_place(key, path): GameFile(path)
            for key, path in _option_paths(game)
            if path.is_file() and (path.suffix or os.sep in str(game.options[key]))
        }
    home = game.sources[0].parent
    files = {
        place_of(path, home): GameFile(path, FileOrigin(path=None if home in path.parents else str(path)))
        for path in game.sources
    }
    known = read_index(home) or known or {}
    places, room = {origin.path: place for place, origin in known.items()}, MOST_BYTES
    for path, names in _data_files(game).items():
        if path.stat().st_size > room or len(files) >= MOST_FILES:
            message = f"{path} and any later files of {game.name} are too large or many for a copy to be kept"
            warnings.warn(message, SparringWarning, stacklevel=1)
            break
        room -= path.stat().st_size
        if place := _place_by_option(game, path):
            files[place] = GameFile(path)
            # A file in the game's directory is also copied below, as the game may look for it there.
            if not path.is_relative_to(home):
                continue
        if place := places.get(str(path)):
            files[place] = GameFile(path, known[place])
        elif path.is_relative_to(home):
            place = path.relative_to(home).as_posix()
            files[place] = GameFile(path, known.get(place) or FileOrigin(names=names))
        else:
            origin = FileOrigin(path=str(path), names=[*names, os.path.relpath(path, home)])
            files[f"{ELSEWHERE_DIRECTORY}/{path.relative_to(path.anchor).as_posix()}"] = GameFile(
                path, origin
            )
    return files


def _option_paths(game: Game) -> Iterator[tuple[str, Path]]:
    for key, value in game.options.items():
        if isinstance(value, str) and Path(value).name not in ("", "..") and os.path.exists(value):  # noqa: PTH110
            yield key, Path(os.path.abspath(value))  # noqa: PTH100 (links keep their names)


def _place_by_option(game: Game, file: Path) -> str | None:
    for key, path in _option_paths(game):
        if file.is_relative_to(path) and not game.sources[0].is_relative_to(path):
            return (option_place(key, path) / file.relative_to(path)).as_posix()
    return None


def _data_files(game: Game) -> dict[Path, list[str]]:
    """Map each data file to the names it was opened by. A listed directory counts with all its files."""
    home, noted = game.sources[0].parent, _watch(game) if _may_read(game) else []
    written = {path for kind, _, path in noted if kind == WRITTEN}
    found: dict[Path, list[str]] = defaultdict(list)
    for kind, name, path in noted:
        if kind == READ or (kind == IMPORTED and path.is_relative_to(home)):
            found[path] += [name] * (kind == READ)
        elif kind == LISTED and not home.is_relative_to(path) and path != Path.cwd():
            with suppress(OSError):
                for file in path.iterdir():
                    found[file].append(str(Path(name, file.name)))
    return {
        path: list(dict.fromkeys(names))
        for path, names in sorted(found.items())
        if path not in written and path not in game.sources and _is_the_games(path, home)
    }


def _may_read(game: Game) -> bool:
    harmless = _PURE_MODULES | {source.stem for source in game.sources}
    return any(
        _READING.search(source.read_bytes()) or not harmless.issuperset(imported_names(source))
        for source in game.sources
    )


def _watch(game: Game) -> list[tuple[str, str, Path]]:
    """Run the game in a process and list what it opens. A failure or hang only ends the list early."""
    paths = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    with tempfile.TemporaryDirectory() as scratch:
        (log := Path(scratch, "opened")).touch()
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(
                [sys.executable, "-B", "-P", "-m", opened_files.__name__, log, game.reference, *game.sources],
                env=os.environ | {"PYTHONPATH": paths},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=2 * LOAD_SECONDS,
                check=False,
            )
        lines = log.read_text(encoding="utf-8").split("\n")[:-1]
    return [(kind, name, Path(path)) for kind, name, path in map(json.loads, lines)]


def _is_the_games(path: Path, home: Path) -> bool:
    """Tell whether a file is the game's. Hidden files never are: they may hold passwords or caches."""
    ours = str(Path(__file__).parents[1])
    libraries = [*_SYSTEM, sys.prefix, sys.base_prefix, site.getusersitepackages(), ours]
    if any(path.is_relative_to(place) and not home.is_relative_to(place) for place in libraries):
        return False
    parts = Path(os.path.relpath(path, home)).parts
    is_hidden = any(part != ".." and part.startswith((".", "__pycache__")) for part in parts)
    return not is_hidden and "site-packages" not in parts and os.path.isfile(path)  # noqa: PTH113
