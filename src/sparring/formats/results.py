"""Read and write files of game results, in the format that their suffix names."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from sparring.errors import InputError, SparringWarning
from sparring.formats.game_records import GameRecords, RecordCollector, RecordError
from sparring.formats.outcomes import given_codes
from sparring.formats.results_csv import csv_lines, read_csv
from sparring.formats.results_pgn import pgn_lines, read_pgn
from sparring.formats.text import COMPRESSED, MEGABYTE, TextFile, load_text

MAX_BYTES = 256 * MEGABYTE
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_ARCHIVES = (".zip", ".zst", ".7z", ".rar", ".tar", ".tgz")
_JOINER = re.compile(" ?[&+] ?| / | and ")
_PGN_TAG = re.compile(r'^\s{0,9}\[(Event|White) "', re.MULTILINE)


def read_results(
    *paths: Path,
    columns: Mapping[str, str] | None = None,
    codes: Sequence[str] | None = None,
    encoding: str | None = None,
) -> GameRecords:
    """Read the usable games of all the files, of which there must be at least one.

    If a suffix is neither `.csv` nor `.pgn`, as with a pipe, the content decides the format.
    """
    if codes is not None and (len(codes) != 3 or len(given_codes(codes)) != 3):
        raise InputError("--codes takes three different codes: the first player's win, a draw, and its loss")
    _refuse_repeats(paths)
    games, notes = RecordCollector(), []
    for path in paths:
        earlier, skipped = len(games), games.skipped.copy()
        file = _load(path, encoding)
        if _is_pgn(file):
            first = read_pgn(file, games)
        else:
            first = read_csv(file, games, columns or {}, given_codes(codes) if codes else {})
        del file  # Only one unpacked file is in memory at a time.
        if skipped := games.skipped - skipped:
            notes.append(f"{path}: skipped {_describe(skipped)}. The first is {first}")
        elif len(games) == earlier and len(paths) > 1:
            notes.append(f"{path}: holds no games")
    where = str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    if not len(games):
        skips = f". Skipped {_describe(games.skipped)}" if games.skipped else ""
        raise InputError(f"{where}: no finished games{skips}")
    try:
        records = games.records()
    except RecordError as error:
        raise InputError(f"{where}: {error}") from None
    for note in (
        *notes,
        *_case_variants(where, records.names),
        *_garbled(where, records.names),
        *_pairs(where, records.names),
    ):
        warnings.warn(note, SparringWarning, stacklevel=2)
    return records


def _suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def _load(path: Path, encoding: str | None) -> TextFile:
    if _suffix(path) in _WORKBOOKS:
        raise InputError(f"{path}: workbooks are not read. Save the sheet as CSV")
    if _suffix(path) in _ARCHIVES:
        raise InputError(
            f"{path}: unpack this first. Only {', '.join(COMPRESSED)} files are read as they are"
        )
    return load_text(path, MAX_BYTES, encoding)


def _is_pgn(file: TextFile) -> bool:
    suffix = _suffix(file.path)
    return suffix == ".pgn" or (suffix != ".csv" and bool(_PGN_TAG.search(file.read(MEGABYTE))))


def _refuse_repeats(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"{path}: given twice, which would count its games twice")
        seen.add(real)


def _describe(skipped: Mapping[str, int]) -> str:
    counts = ", ".join(f"{count:,} {reason.replace('_', '-')}" for reason, count in skipped.items())
    return f"{counts} game{'' if sum(skipped.values()) == 1 else 's'}"


def _garbled(where: str, names: Sequence[str]) -> list[str]:
    garbled = [name for name in names if "\ufffd" in name][:1]
    return [f"{where}: '{name}' is garbled. Give --encoding, or save all in one encoding" for name in garbled]


def _pairs(where: str, names: Sequence[str]) -> list[str]:
    """Warn of doubles that are written in one cell, if anyone has had two partners."""
    teams = [_JOINER.split(name) for name in names]
    if min(map(len, teams)) < 2 or len(set().union(*teams)) == sum(map(len, teams)):
        return []
    return [f"{where}: '{names[0]}' is rated as one player. To rate its members, give each its own column"]


def _case_variants(where: str, names: Sequence[str]) -> list[str]:
    seen: dict[str, str] = {}
    for name in names:
        if (earlier := seen.setdefault(name.casefold(), name)) != name:
            return [f"{where}: '{earlier}' and '{name}' differ only in case, and are rated as two players"]
    return []


def results_format(path: Path) -> Callable[[GameRecords], Iterable[str]]:
    """Return the function that formats games as the lines of a file with this name."""
    lines = {".csv": csv_lines, ".pgn": pgn_lines}.get(path.suffix.lower())
    if lines is None:
        raise InputError(f"{path}: results can be written only to a .csv or .pgn file")
    return lines


def write_results(path: Path, records: GameRecords) -> None:
    lines = results_format(path)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(lines(records))
