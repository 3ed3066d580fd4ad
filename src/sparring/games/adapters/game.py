"""What the games of all three libraries have in common."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sparring.errors import InputError
from sparring.games.adapters.allowances import Allowances
from sparring.games.adapters.arguments import Argument
from sparring.games.interface import Game
from sparring.games.options import Option
from sparring.games.screens import SCREEN_OPTIONS, Screen

REWARD_TERMS = ("reward",)
GENEROUS_STEPS = 10_000
ACTION_LIMIT = 100
"""An action with no bounds reaches this far, unless the option `action_limit` is given."""
WIDE_VERSION = 2
"""The version of a game that uses that default. In version 1 the default was 1."""


class AdaptedGame(Game):
    def __init__(self, argument: Argument, sources: Sequence[Path] = ()) -> None:
        self.argument, self.sources = argument, sources
        self.name, self.options = argument.name, argument.options
        self.allowances = Allowances(self.name, str(argument))
        self.notes: list[str] = []
        """What was found out about the game by playing it, for commands to print."""
        self.screen_options = set(SCREEN_OPTIONS)
        """The frame options whose names the library's game does not take for itself."""
        self.usual_screen: Mapping[str, Option] = {}
        """The frame options with which this kind of game is usually learned, if there is a convention."""

    @property
    def is_plain(self) -> bool:
        """Whether no frame option was given."""
        return self.screen_options.isdisjoint(self.options)

    @property
    def reference(self) -> str:
        return str(self.argument)

    @property
    def compiled(self) -> bool:
        return False

    @property
    def has_baseline(self) -> bool:
        return False


def divide_options(
    argument: Argument, ours: Collection[str], declared: Collection[str]
) -> tuple[dict[str, Option], dict[str, Option]]:
    """Split the options into the adapter's and the game's. A name in `declared` is always the game's."""
    adapter_options = {
        key: value for key, value in argument.options.items() if key in ours and key not in declared
    }
    limit = adapter_options.get("max_steps", 1)
    if type(limit) is not int or not 0 < limit < 1 << 31:
        raise InputError(f"option 'max_steps' = {limit!r}: should be a whole number from 1 to 2147483647")
    reach = adapter_options.get("action_limit", 1)
    if isinstance(reach, bool | str) or not 0 < reach < 1e30:
        raise InputError(f"option 'action_limit' = {reach!r}: should be a number above 0")
    Screen.of(adapter_options)  # A bad value is refused before the game is built.
    return adapter_options, {
        key: value for key, value in argument.options.items() if key not in adapter_options
    }
