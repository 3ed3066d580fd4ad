"""Which game a stored thing was made for."""

from typing import Self

from sparring.errors import InputError
from sparring.formats.settings import Settings
from sparring.games.adapters.arguments import parse
from sparring.games.interface import Game, with_options
from sparring.games.loading import BUILT_IN, game_file

# An agent of either can play the other, where their options and spaces agree.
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
        return with_options(self.name, self.options)

    @property
    def reference(self) -> str | None:
        """The GAME argument, if loading it runs no code that the stored file names; else None."""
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
        """Options that the game has gained or lost since do not count."""
        same_game = _SAME_GAME.get(self.name, self.name) == _SAME_GAME.get(game.name, game.name)
        return same_game and all(game.options.get(key, own) == own for key, own in self.options.items())
