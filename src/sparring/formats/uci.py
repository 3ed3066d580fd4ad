"""The lines of the Universal Chess Interface (UCI)."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_NUMBERS = re.compile(r"\s(depth|nodes|nps|time|multipv|cp|mate)\s+([+-]?\d{1,18})(?!\S)")
_OPTION = re.compile(r"option\s+name\s+(.{1,200}?)\s+type\s+(\w+)")
_RANGE = re.compile(r"\smin\s+(-?\d{1,18})\s+max\s+(-?\d{1,18})")
_GO = re.compile(r"\b([wb]time|[wb]inc|movestogo|movetime|nodes|depth)\s+(-?\d{1,18})(?!\S)")
NO_MOVES = ("(none)", "0000", "none", "resign")


class EngineOption(NamedTuple):
    name: str
    kind: str
    limits: range | None
    choices: Sequence[str]

    def command(self, value: str) -> str:
        """Give the line that sets it. Raises `ValueError`, since engines ignore a bad value in silence."""
        if self.kind == "check" and (value := value.lower()) not in ("true", "false"):
            raise ValueError("true or false")
        if self.limits and not (re.fullmatch(r"-?\d{1,18}", value) and int(value) in self.limits):
            raise ValueError(f"a whole number from {self.limits[0]} to {self.limits[-1]}")
        if self.choices and value.lower() not in map(str.lower, self.choices):
            raise ValueError(f"one of {', '.join(self.choices):.200}")
        return f"setoption name {self.name}" + f" value {value}" * (self.kind != "button")


def read_option(line: str) -> EngineOption | None:
    if not (found := _OPTION.match(line)):
        return None
    ends = found[2] == "spin" and _RANGE.search(line, found.end())
    choices = line[found.end() :].split(" var ")[1:] if found[2] == "combo" else []
    return EngineOption(found[1], found[2], range(int(ends[1]), int(ends[2]) + 1) if ends else None, choices)


def read_info(line: str) -> dict[str, int]:
    """Give the numbers of an `info` line by name. Its score is under `cp` or `mate`."""
    return {
        name: int(number)
        for name, number in _NUMBERS.findall(line.partition(" string ")[0].partition(" pv ")[0])
    }


def read_go(line: str) -> dict[str, int]:
    return {name: int(number) for name, number in _GO.findall(line)}


def read_position(line: str) -> tuple[str, list[str]]:
    """Give the FEN, which is empty for the usual start, and the moves after it."""
    words = line.split()[1:]
    end = words.index("moves") if "moves" in words else len(words)
    if words[:1] not in (["startpos"], ["fen"]) or (words[0] == "fen") != (end > 1):
        raise ValueError("a position is `startpos` or `fen …`, and then perhaps `moves …`")
    return " ".join(words[1:end]), words[end + 1 :]
