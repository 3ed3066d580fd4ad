"""Parse and format `PROTOCOL:TARGET[:OPTIONS]`, without running anything that it names."""

import json
import math
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.formats.settings import Settings, read_toml, validate
from sparring.games.interface import with_options
from sparring.games.options import Option

PROTOCOLS = ("dotaservice", "outside", "unity-tanks", "vizdoom")
MANIFEST = "game.toml"

_OPTIONS_START = r"[:,](?=\s*\w+\s*=)"
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""


class _Manifest(Settings):
    command: str
    directory: str = "."
    copies: int | None = None
    start_seconds: float | None = None
    step_seconds: float | None = None
    options: Mapping[str, Any] = {}


@dataclass(frozen=True)
class OutsideArgument:
    """A parsed GAME argument for an outside game.

    `words` is a command, or else one word: a TOML file, a directory that holds one, or addresses.
    """

    protocol: str
    words: Sequence[str]
    options: Mapping[str, Option] = field(default_factory=dict)

    def __str__(self) -> str:
        quoted = {key: _quote(str(value), ",") for key, value in self.options.items()}
        return with_options(self.title, quoted)

    @property
    def title(self) -> str:
        """The name of the game in messages."""
        return f"{self.protocol}:" + " ".join(_quote(word, r":.*=|:$") for word in self.words)

    @property
    def directory(self) -> Path:
        return user_path(str(self.options.get("directory", ".")))

    def given(self, options: Mapping[str, Any]) -> Self:
        """Return the argument with these options overriding its own."""
        merged = {**self.options, **{key: _option(key, value) for key, value in options.items()}}
        return replace(self, options=dict(sorted(merged.items())))

    def under(self, directory: Path) -> Self:
        """Return the argument with relative paths resolved from that directory."""
        return self.given({"directory": directory / self.directory})

    def resolved(self) -> Self:
        """Return an argument that works from any directory, and without its TOML file."""
        directory = self.directory.absolute()
        file = directory / self.words[0]
        file = file / MANIFEST if os.path.isdir(file) else file  # noqa: PTH112 (long words)
        if len(self.words) > 1 or file.suffix.lower() != ".toml":
            return self.given({"directory": os.path.normpath(directory)})
        values = validate(_Manifest, read_toml(file), str(file), "key").model_dump(exclude_none=True)
        try:
            found = type(self)(self.protocol, _words(values.pop("command")))
            found = found.given(values.pop("options") | values)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        return found.given({**self.options, "directory": os.path.normpath(file.parent / found.directory)})


def names_outside_game(text: str) -> bool:
    """Tell whether a GAME argument, or a stored game name, is that of an outside game."""
    return text.strip().partition(":")[0].lower() in PROTOCOLS


def parse_outside(text: str) -> OutsideArgument | None:
    """Parse a GAME argument, or return None if it names no outside game."""
    if not names_outside_game(text):
        return None
    protocol, _, rest = text.strip().partition(":")
    # A command may hold `,key=value`, but a scenario's name may be followed by a comma.
    starts = ":," if protocol.lower() == "vizdoom" else ":"
    marks = re.finditer(f"{_QUOTED}|{_OPTIONS_START}", rest)
    end = next((mark.start() for mark in marks if mark[0] in starts), len(rest))
    try:
        pairs = [pair.partition("=") for pair in _split(rest[end + 1 :], ",")]
        if wrong := [key for key, equals, _ in pairs if not equals]:
            raise InputError(f"expected KEY=VALUE, got '{wrong[0]}'")
        options = {key.strip(): value.strip() for key, _, value in pairs}
        return OutsideArgument(protocol.lower(), _words(rest[:end])).given(options)
    except InputError as error:
        raise InputError(f"{text:.200}: {error}") from None


def _words(command: str) -> list[str]:
    words = _split(command, " \t\r\n\xa0")  # A command copied from a page may have no-break spaces.
    if not words or not words[0] or "\0" in command:
        raise InputError("it names no command")
    return [os.path.expanduser(word) if word.startswith("~/") else word for word in words]  # noqa: PTH111


def _split(text: str, separators: str) -> list[str]:
    """Split text with a shell's quoting rules."""
    reader = shlex.shlex(text, posix=True)
    reader.whitespace, reader.whitespace_split, reader.commenters = separators, True, ""
    try:
        return list(reader)
    except ValueError as error:
        raise InputError(str(error).lower()) from None


def _quote(word: str, special: str) -> str:
    """Quote a word for a shell, and also if it matches `special`, which our own syntax would act on."""
    quoted = shlex.quote(word)
    return f"'{word}'" if quoted == word and re.search(special, word) else quoted


def _option(key: str, given: Any) -> Option:
    """Parse text that spells a number or a boolean, so that an option survives being written out."""
    if not key.isidentifier() or not isinstance(given, Option | Path):
        raise InputError(
            f"option '{key}' = {given!r:.60}: an option has a plain name, and is a number or text"
        )
    text = str(given).strip()
    try:
        value = json.loads(text.lower())
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else text
