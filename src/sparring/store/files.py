"""Write files and directories so that a crash leaves either the whole thing or nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sparring.errors import SparringError

DATABASE_FILE = "sparring.db"
STORAGE_FILE = "sparring-storage.json"
DRAFT_PREFIX = ".draft-"


def has_store(directory: Path) -> bool:
    return (directory / DATABASE_FILE).is_file() or (directory / STORAGE_FILE).is_file()


def write_file(path: Path, data: bytes | str) -> None:
    """Create or replace a file. Text is written as UTF-8."""
    with draft_file(path) as draft:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)


@contextmanager
def draft_file(path: Path) -> Iterator[Path]:
    """A path to write to, with the same suffix. It replaces `path` if the block succeeds."""
    with _draft(path) as draft:
        yield draft
        _sync(draft)


@contextmanager
def draft_directory(path: Path) -> Iterator[Path]:
    """A directory to fill. It becomes `path`, which must be missing or empty, if the block succeeds."""
    with _draft(path) as draft:
        draft.mkdir()
        yield draft
        for written in [*draft.rglob("*"), draft]:
            _sync(written)


def remove_drafts(directory: Path) -> None:
    """Clear away what a killed writer left anywhere inside. Hold the directory's lock."""
    for draft in list(directory.rglob(f"{DRAFT_PREFIX}*")):
        _remove(draft)


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    draft = path.with_name(f"{DRAFT_PREFIX}{secrets.token_hex(6)}{path.suffix}")
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _sync(path.parent.parent)
        yield draft
        draft.replace(path)
        _sync(path.parent)
    except OSError as error:
        raise SparringError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        _remove(draft)


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a directory.
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(draft: Path) -> None:
    with suppress(OSError):
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink()
