"""Load a library's game from its GAME argument."""

from importlib import import_module

from sparring.errors import InputError, missing_extra
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.quiet import loading_quietly
from sparring.games.interface import Game
from sparring.processes.collector import keep_last_collection


def adapt(argument: Argument) -> Game:
    library = argument.library
    keep_last_collection()
    with loading_quietly():
        try:
            import_module("pyspiel" if library == "openspiel" else library)
        except ImportError:
            raise missing_extra(argument.name, library) from None
        try:
            game = import_module(f"{__package__}.from_{library}").load(argument)
        except InputError as error:
            raise InputError(f"{argument.name}: {error}") from error.__cause__
    game.allowances.announce()
    return game


def for_long_use(game: Game) -> Game:
    """Give the same game, made quicker by some seconds of preparation if its library allows that."""
    if game.compiled or not game.name.startswith("openspiel:"):
        return game
    return import_module(f"{__package__}.from_openspiel").for_long_use(game)
