"""The terms on which one player plays: its clock, the limits of its search, and its engine's options."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from sparring.errors import InputError

OPTION = "option."
_TIME_CONTROL = re.compile(
    r"(?:(\d{1,4})/)?(?:(\d{1,4}):)?(\d{1,7}(?:\.\d*)?|\.\d+)(?:\+(\d{1,6}(?:\.\d*)?|\.\d+))?"
)
_WORD = re.compile(r"(tc|seconds|nodes|depth|option\.[^=]+)=(.*)", re.DOTALL)


class TimeControl(NamedTuple):
    """`seconds` for every `moves` moves, or for the game if that is 0, and `increment` after each move."""

    seconds: float
    increment: float = 0.0
    moves: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _TIME_CONTROL.fullmatch(text.replace(" ", ""))
        moves, minutes, seconds, increment = map(float, found.groups("0")) if found else [0.0] * 4
        if not (minutes or seconds or increment):
            raise InputError(f"{text!r:.40} is not a time control, such as 10+0.1, 2:30 or 40/60")
        return cls(60 * minutes + seconds, increment, int(moves))

    def __str__(self) -> str:
        """As PGN's tag has it."""
        increment = f"+{self.increment:.10g}" * bool(self.increment)
        return f"{self.moves}/" * bool(self.moves) + f"{self.seconds:.10g}{increment}"


@dataclass(frozen=True)
class Terms:
    tc: TimeControl | None = None
    seconds: float | None = None
    """How long an engine should think about each move."""
    nodes: int | None = None
    depth: int | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """Read values as text, by the keys `tc`, `seconds`, `nodes`, `depth` and `option.NAME`."""
        values: dict[str, Any] = {"options": {}}
        for key, text in pairs:
            if not f"{key}{text}".isprintable():
                raise InputError(f"{key!r:.60} = {text!r:.60} holds a control character")
            if key.startswith(OPTION):
                values["options"][key.removeprefix(OPTION).strip()] = text.strip()
            else:
                values[key] = TimeControl.parse(text) if key == "tc" else _positive(key, text)
        return cls(**values)

    def over(self, others: "Terms") -> "Terms":
        """Fill the gaps in these terms from others."""
        own: dict[str, Any] = {
            part.name: value for part in fields(self) if (value := getattr(self, part.name))
        }
        options = {
            name.lower(): (name, value) for name, value in (*others.options.items(), *self.options.items())
        }
        return replace(replace(others, **own), options=dict(options.values()))

    def __str__(self) -> str:
        named = vars(self) | {OPTION + name: value for name, value in sorted(self.options.items())}
        return " ".join(f"{key}={value}" for key, value in named.items() if value and key != "options")


def split_terms(words: Iterable[str]) -> tuple[list[str], Terms]:
    """Take words such as `depth=8` and `option.Hash=64` out of an engine's command."""
    matches = [(word, _WORD.fullmatch(word)) for word in words]
    pairs = [(found[1], found[2]) for _, found in matches if found]
    return [word for word, found in matches if not found], Terms.read(pairs)


def _positive(key: str, text: str) -> float:
    kind = "number" if key == "seconds" else "whole number"
    try:
        number = float(text)
    except ValueError:
        number = 0
    if not (0 < number < 1e15 and (key == "seconds" or number.is_integer())):
        raise InputError(f"{key} should be a {kind} above 0, not {text!r:.40}")
    return number if key == "seconds" else int(number)
