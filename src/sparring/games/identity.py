"""Record which game a stored agent, run or replay was made for."""

from pathlib import Path
from typing import Any, Self

from sparring.errors import InputError
from sparring.formats.settings import Settings
from sparring.games.adapters.arguments import parse
from sparring.games.interface import Game, with_options
from sparring.games.loading import BUILT_IN, built_in_module, game_file
from sparring.games.options import MOST_SHOWN, module_defaults, shown_options

# An agent for either game can play the other, if their options and spaces agree.
_SAME_GAME = {"unity-tanks": "tanks"}


class GameIdentity(Settings):
    name: str
    options: dict[str, bool | int | float | str]
    version: int
    built_in: bool

    @classmethod
    def of(cls, game: Game) -> Self:
        built_in = not game.sources and game.name in BUILT_IN
        return cls(name=game.name, options=dict(game.options), version=game.spec.version, built_in=built_in)

    @property
    def label(self) -> str:
        """The name with every option. `title` is the form to show to people."""
        return with_options(self.name, self.options)

    @property
    def title(self) -> str:
        """A short form, like `Game.label`. It is only the name if many options have no known defaults."""
        if len(self.options) <= MOST_SHOWN:
            return self.label
        if not (self.built_in and self.name in BUILT_IN):
            return self.name
        defaults = module_defaults(built_in_module(self.name), self.options)
        return with_options(self.name, shown_options(self.options, defaults))

    @property
    def reference(self) -> str | None:
        """The GAME argument, or None if loading it would run code that the stored file names."""
        try:
            if game_file(self.label) or not all(key.isidentifier() for key in self.options):
                return None
            argument = parse(self.label)
        except InputError:
            return None
        if argument:
            return self.label if argument.name == self.name and not argument.names_code else None
        return self.label if self.built_in and self.name in BUILT_IN else None

    def matches(self, game: Game) -> bool:
        """Tell whether this is the same game. Options that it has since gained or lost do not count."""
        return self.is_named_as(game) and not self._changed(game)

    def is_named_as(self, game: Game) -> bool:
        return _family(self.name) == _family(game.name)

    def differences(self, game: Game) -> str:
        """Return `X, not Y`, to follow "was made for". Of many options, only those that differ appear."""
        changed = self._changed(game)
        if not self.is_named_as(game) or len(self.options) <= MOST_SHOWN or not changed:
            return f"{self.title}, not {game.label}"
        stored = with_options(self.name, {key: self.options[key] for key in changed})
        return f"{stored}, not {with_options(game.name, {key: game.options[key] for key in changed})}"

    def _changed(self, game: Game) -> list[str]:
        return [
            key for key, stored in self.options.items() if not _is_same(stored, game.options.get(key, stored))
        ]


def _is_same(first: Any, second: Any) -> bool:
    """Compare two option values. Paths are compared by file name, because a file may move."""
    one, other = Path(str(first)), Path(str(second))
    return one.name == other.name if one.is_absolute() or other.is_absolute() else bool(first == second)


def _family(name: str) -> str:
    return _SAME_GAME.get(name, name)
