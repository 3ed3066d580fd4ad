"""Load a library's game from its GAME argument."""

from importlib import import_module

from sparring.errors import InputError, missing_extra
from sparring.games.adapters import atari, soccer
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.quiet import loading_quietly
from sparring.games.adapters.screened import ScreenedGame, screened
from sparring.games.interface import Game
from sparring.processes.collector import keep_last_collection

_PREPARATIONS = {"atari": atari.register, "soccer": soccer.prepare}


def adapt(argument: Argument) -> Game:
    library, extra = argument.library, _extra_for(argument)
    keep_last_collection()
    with loading_quietly():
        try:
            import_module("pyspiel" if library == "openspiel" else library)
        except ImportError:
            raise missing_extra(argument.name, extra) from None
        if extra in _PREPARATIONS and not _PREPARATIONS[extra]():
            raise missing_extra(argument.name, extra)
        try:
            game = import_module(f"{__package__}.from_{library}").load(argument)
            game = screened(game, game.options)
        except InputError as error:
            raise InputError(f"{argument.name}: {error}") from error.__cause__
    game.allowances.announce()
    return game


def _extra_for(argument: Argument) -> str:
    if argument.library == "gymnasium" and atari.is_atari_id(argument.entry or argument.target):
        return "atari"
    return "soccer" if argument.entry == soccer.WRAPPER else argument.library


def for_long_use(game: Game) -> Game:
    """Give the same game, made quicker by some seconds of preparation if its library allows that."""
    if game.compiled or isinstance(game, ScreenedGame) or not game.name.startswith("openspiel:"):
        return game
    return import_module(f"{__package__}.from_openspiel").for_long_use(game)
