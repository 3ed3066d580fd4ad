"""Which game a stored thing was made for."""

from typing import Self

from sparring.formats.settings import Settings
from sparring.games.interface import Game, with_options


class GameIdentity(Settings):
    name: str
    options: dict[str, bool | int | float | str]
    version: int
    built_in: bool

    @classmethod
    def of(cls, game: Game) -> Self:
        return cls(
            name=game.name, options=dict(game.options), version=game.spec.version, built_in=not game.sources
        )

    @property
    def label(self) -> str:
        return with_options(self.name, self.options)

    def matches(self, game: Game) -> bool:
        """Options that the game has gained or lost since do not count."""
        return self.name == game.name and all(
            game.options.get(key, own) == own for key, own in self.options.items()
        )
