"""Load an outside game from its GAME argument."""

from importlib import import_module

from sparring.formats.settings import validate
from sparring.games.interface import Game
from sparring.games.outside.arguments import OutsideArgument
from sparring.games.outside.launching import Launching

# A package is imported only when named, because some need an extra or a built-in game.
_PACKAGES = {"outside": "lines", "unity-tanks": "unity", "dotaservice": "dota", "vizdoom": "doom"}


def load_outside(given: OutsideArgument) -> Game:
    argument = given.resolved()
    ours = {key: value for key, value in argument.options.items() if key in Launching.model_fields}
    options = {key: value for key, value in argument.options.items() if key not in ours}
    launching = validate(Launching, ours, given.title, "option")
    loading = import_module(f"{__package__}.{_PACKAGES[argument.protocol]}.loading")
    return loading.load(argument, launching, options)
