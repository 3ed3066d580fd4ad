"""Parse and format `LIBRARY:TARGET[:ENTRY][:OPTIONS]`, without importing anything that it names."""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.games.adapters import soccer
from sparring.games.interface import with_options
from sparring.games.options import Option

LIBRARIES = ("gymnasium", "openspiel", "pettingzoo")

# These targets can only reach code that the library itself ships, or that is already loaded.
_LIBRARY_TARGETS = {
    "gymnasium": r"(\w+/)?[\w-]+",
    "openspiel": r"\w+",
    "pettingzoo": r"pettingzoo(\.[A-Za-z]\w*)+|(atari|butterfly|classic|sisl)/[\w-]+",
}
_SOCCER = f"pettingzoo:shimmy:{soccer.WRAPPER}"


@dataclass(frozen=True)
class Argument:
    """A parsed GAME argument for a library's game.

    `target` is an id, a `.py` file or a module. `MODULE@DIRECTORY` says where to import a module from.
    `entry` picks an environment from a file or module. An option that is not a bool or a number stays text
    until `python_value` reads it, so that it can be stored and written out again.
    """

    library: str
    target: str
    entry: str = ""
    options: Mapping[str, Option] = field(default_factory=dict)

    def __str__(self) -> str:
        return with_options(":".join(filter(None, (self.library, self.target, self.entry))), self.options)

    @property
    def file(self) -> Path | None:
        is_file = self.library != "openspiel" and self.target.endswith(".py")
        return user_path(self.target) if is_file else None

    @property
    def name(self) -> str:
        """The game's name, which does not depend on where its files are."""
        target = self.file.name if self.file else self.target.partition("@")[0]
        return str(replace(self, target=target, options={}))

    @property
    def names_code(self) -> bool:
        """Whether loading the game may run code other than the library's."""
        if self.name == _SOCCER and "@" not in self.target:
            return False
        return bool(self.entry or self.file) or not re.fullmatch(_LIBRARY_TARGETS[self.library], self.target)

    def given(self, options: Mapping[str, Any]) -> Self:
        """Return the argument with these options overriding its own."""
        merged = {**self.options, **{key: _option(key, value) for key, value in options.items()}}
        return replace(self, options=dict(sorted(merged.items())))

    def under(self, directory: Path) -> Self:
        """Return the argument with a relative path resolved from that directory."""
        if self.file:
            return replace(self, target=str(directory / self.file))
        module, at, home = self.target.partition("@")
        return replace(self, target=f"{module}@{directory / user_path(home)}") if at else self


def parse(text: str) -> Argument | None:
    """Parse a GAME argument, or return None if it names no adapter."""
    library, colon, rest = text.strip().partition(":")
    library = library.lower()
    if not colon or library not in LIBRARIES:
        return None
    head, *listed = re.split(r":(?=\s*\w+\s*=)", rest, maxsplit=1)
    if library == "openspiel" and (call := re.fullmatch(r"(\w+)\((.*)\)(?::(.*))?", rest.strip())):
        head, listed = call[1], [call[2], call[3] or ""]
    head = head.strip().removesuffix(":")
    target, _, entry = (head, "", "") if head.endswith(".py") or ":" not in head else head.rpartition(":")
    if not target:
        raise InputError(f"{text}: name a game after the colon. `sparring games` gives examples")
    if entry and (library == "openspiel" or not re.fullmatch(r".*\.py|[\w.]+(@.*)?", target)):
        raise InputError(f"{text}: expected KEY=VALUE, got '{entry}'")
    options = {}
    for pair in _split_outside_brackets(",".join(listed)):
        key, equals, value = pair.partition("=")
        if not equals or not key.strip().isidentifier():
            raise InputError(f"{text}: expected KEY=VALUE, got '{pair}'")
        options[key.strip()] = value
    return Argument(library, target, entry).given(options)


def python_value(option: Option) -> Any:
    """Evaluate text that is a Python literal, such as `None` or `(3, 4)`. Other options are unchanged."""
    if not isinstance(option, str):
        return option
    if option.lower() in ("true", "false", "none"):
        return ast.literal_eval(option.capitalize())
    try:
        return ast.literal_eval(option)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return option


def _option(key: str, given: Any) -> Option:
    given = given.tolist() if hasattr(given, "tolist") else given
    text = str(given).strip() if isinstance(given, str | Path) else repr(given)
    if len(list(_split_outside_brackets(f"{text},next"))) > 2:
        text = repr(text)
    value = python_value(text)
    if not isinstance(given, str | Path) and value != given:
        raise InputError(f"option '{key}' = {text:.60}: an option is a number, text, or a list of those")
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else text


def _split_outside_brackets(text: str) -> Iterator[str]:
    depth = start = 0
    for mark in re.finditer(r"""'[^']*'|"[^"]*"|[][(){},]""", text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "," and depth <= 0:
            yield from filter(str.strip, [text[start : mark.start()]])
            start = mark.end()
    yield from filter(str.strip, [text[start:]])
