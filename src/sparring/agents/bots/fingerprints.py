"""A hash that changes when a bot's program does."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from sparring.errors import InputError
from sparring.formats.imports import imported_names
from sparring.store.files import DATABASE_FILE, STORAGE_FILE

MAX_FILES = 50_000
# What playing leaves behind is no part of a program.
_BY_PRODUCTS = (".log", ".pyc", ".tmp")


def fingerprint(settings: object, files: Sequence[Path]) -> str:
    """Of JSON `settings` and the contents of `files`, which may be directories. Not of where they lie."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for top in files:
        for count, path in enumerate(_files_in(top) if top.is_dir() else [top]):
            if count == MAX_FILES:
                raise InputError(f"{top}: more than {MAX_FILES:,} files. Give the bot a directory of its own")
            digest.update(os.fsencode(path.relative_to(top)) + b"\0")
            if os.access(path, os.R_OK):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def with_imports(files: Sequence[Path], loaded: Collection[str] = ()) -> list[Path]:
    """`files`, then the modules and packages beside the Python ones that they import, however indirectly.

    loaded: modules that the process has before the bot starts, so that a neighbour cannot stand in for them.
    """
    found = list(files)
    for file in found:
        for name in imported_names(file) if file.suffix == ".py" else ():
            if name in loaded:
                continue
            beside = (file.with_name(f"{name}.py"), file.with_name(name))
            found += [
                path
                for path in beside
                if path not in found and (path.is_dir() or path.suffix) and path.exists()
            ]
    return found


def _files_in(top: Path) -> Iterator[Path]:
    for directory, below, names in os.walk(top):
        if directory != str(top) and (DATABASE_FILE in names or STORAGE_FILE in names):
            below.clear()
            continue
        below[:] = sorted(name for name in below if not name.startswith((".", "__pycache__")))
        paths = (Path(directory, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix not in _BY_PRODUCTS and path.is_file())
