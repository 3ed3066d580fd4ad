"""Read a text file however it was saved, and compressed or not."""

import bz2
import gzip
import io
import lzma
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from sparring.errors import InputError, SparringWarning

MEGABYTE = 1 << 20
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LEGACY = {"cp1252": "Windows-1252", "cp932": "Shift-JIS", "gb18030": "GBK"}
# With more candidates, short Western files are often taken for something else.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", *_LEGACY)
_SAMPLE_BYTES = 200_000


@dataclass(frozen=True)
class TextFile:
    """A file and its encoding. Text can take four times the memory, so it is read as a stream."""

    path: Path
    open_bytes: Callable[[], BinaryIO]
    encoding: str

    def open(self) -> TextIO:
        """Return the text, with no byte-order mark and with every line ending as `\\n`."""
        stream = io.TextIOWrapper(self.open_bytes(), self.encoding, errors="replace")
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream

    def lines(self) -> Iterator[str]:
        with self.open() as stream:
            yield from stream

    def read(self, characters: int = -1) -> str:
        with self.open() as stream:
            text = stream.read(characters)
        if "\0" in text:
            raise InputError(f"{self.path}: not a text file")
        return text


def read_text(path: Path, max_bytes: int, encoding: str | None = None) -> str:
    """Return the file's text, with no byte-order mark and with every line ending as `\\n`."""
    return _load(path, max_bytes, encoding).read()


def load_text(path: Path, max_bytes: int, encoding: str | None = None) -> TextFile:
    """Load a file for a command that has `--encoding`, and warn if the encoding is only a guess."""
    file = _load(path, max_bytes, encoding)
    file.read(MEGABYTE)  # This refuses a binary file.
    if encoding is None and file.encoding in _LEGACY:
        message = f"{path}: read as {_LEGACY[file.encoding]}. If names look wrong, give --encoding"
        warnings.warn(message, SparringWarning, stacklevel=2)
    return file


def _load(path: Path, max_bytes: int, encoding: str | None) -> TextFile:
    try:
        open_bytes = _opener(path, max_bytes)
        with open_bytes() as stream:
            if encoding is not None:
                _require_encoding(path, stream, encoding)
            return TextFile(path, open_bytes, encoding or _detect(stream))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or f"damaged, or not a {path.suffix} file"
        raise InputError(f"{path}: {cause}") from None


def _detect(stream: BinaryIO) -> str:
    # Plain ASCII is no evidence of an encoding, so the sample starts where it ends.
    blocks = iter(partial(stream.read, 4096), b"")
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
    if sample is None:
        return "utf-8"
    import chardet  # It takes a tenth of a second to load.

    sample += stream.read(_SAMPLE_BYTES + 1)
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"


def _require_encoding(path: Path, stream: BinaryIO, encoding: str) -> None:
    try:
        text = io.TextIOWrapper(stream, encoding)
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding {encoding!r:.40}. Try utf-8, cp1252, shift_jis or gbk") from None
    try:
        with text:
            while text.read(MEGABYTE):
                pass
    except UnicodeError:
        raise InputError(f"{path}: not in the encoding {encoding}") from None


def _opener(path: Path, max_bytes: int) -> Callable[[], BinaryIO]:
    """Return a function that opens the bytes anew. A pipe or a compressed file is kept in memory."""
    too_large = InputError(f"{path}: larger than the limit of {max_bytes / MEGABYTE:g} MB")
    if path.stat().st_size > max_bytes:
        raise too_large
    if path.is_file() and path.suffix.lower() not in COMPRESSED:
        return lambda: path.open("rb")
    data = io.BytesIO()
    with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
        while data.write(file.read(MEGABYTE)):
            if data.tell() > max_bytes:
                raise too_large
    return partial(io.BytesIO, data.getvalue())
