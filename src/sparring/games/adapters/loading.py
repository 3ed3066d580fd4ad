"""From an adapter's GAME argument to a game."""

from importlib import import_module

from sparring.errors import InputError, missing_extra
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.quiet import loading_quietly
from sparring.games.interface import Game


def adapt(argument: Argument) -> Game:
    library = argument.library
    with loading_quietly():
        try:
            import_module("pyspiel" if library == "openspiel" else library)
        except ImportError:
            raise missing_extra(argument.name, library) from None
        try:
            return import_module(f"{__package__}.from_{library}").load(argument)
        except InputError as error:
            raise InputError(f"{argument.name}: {error}") from error.__cause__
