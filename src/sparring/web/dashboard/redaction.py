"""Remove bots' output and this machine's paths from what is published."""

import re
from collections.abc import Iterable
from itertools import count
from typing import Any

from pydantic import BaseModel

from sparring.web.sources.games import GameRow

# This matches the directories of a path that starts with `/`, `~` or `..`, but not its last name. A
# directory's name may hold spaces, but cannot end in a character that could precede a second path.
_DIRECTORIES = re.compile(
    r"""
    (?: file:// | (?<![^\s=:,;'"`(\[{<>@|]) (?:~\w*|\.\.)? | (?<=\s-\w) )
    / (?: [^/\n]* [^/\s'"=:,] /+ )+
    (?=[^\s'",/])
    """,
    re.VERBOSE,
)
# A forfeit's reason starts with one of these causes. The rest of it may quote the bot.
_CAUSES = ("crash", "illegal move", "memory", "output", "start-up", "timeout")


class Redactor:
    """Redacts page values. `names` lists every agent, so that two paths with one file name stay distinct."""

    def __init__(self, names: Iterable[str]) -> None:
        everyone = dict.fromkeys(names)
        taken = {name for name in everyone if _without_directories(name) == name}
        self._names: dict[str, str] = {}
        for name in (name for name in everyone if name not in taken):
            short = _without_directories(name)
            numbered = (f"{short} ({n})" if n > 1 else short for n in count(1))
            self._names[name] = next(candidate for candidate in numbered if candidate not in taken)
            taken.add(self._names[name])
        longest_first = sorted(self._names, key=len, reverse=True)
        self._any_name = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def __call__(self, value: Any) -> Any:
        """Return a redacted copy of nested models, lists and dictionaries.

        A model's `url` is left as it is.
        """
        if isinstance(value, str):
            return self._text(value) if "/" in value else value
        if type(value) in (list, tuple):
            return type(value)(map(self, value))
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if not isinstance(value, BaseModel):
            return value
        fields = {name: self(item) for name, item in value if name != "url"}
        fields |= {"stats": {}} if "stats" in fields else {}  # Their names are a bot's own text.
        if isinstance(value, GameRow):
            cause = value.reason.partition(":")[0]
            fields |= {"reason": cause if cause in _CAUSES else "", "logs": {}}
        return value.model_copy(update=fields)

    def _text(self, text: str) -> str:
        return _without_directories(self._any_name.sub(lambda found: self._names[found[0]], text))


def _without_directories(text: str) -> str:
    return _DIRECTORIES.sub("", text)
