"""Load a game from a GAME argument."""

import importlib
import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from sparring.errors import InputError, unknown
from sparring.formats.paths import user_path
from sparring.formats.settings import parse_pairs, split_options
from sparring.games import alpha_zero_general, built_in, classes
from sparring.games.adapters.arguments import LIBRARIES, parse
from sparring.games.adapters.loading import adapt
from sparring.games.adapters.objects import argument_for
from sparring.games.building import build_game, missing_methods
from sparring.games.capture import captured_class
from sparring.games.interface import Game, with_options
from sparring.games.outside.arguments import PROTOCOLS, names_outside_game, parse_outside
from sparring.games.outside.loading import load_outside
from sparring.games.user_files import imported_file

BUILT_IN = tuple(module.name for module in pkgutil.iter_modules(built_in.__path__))
_COMMA_OUTSIDE_PATHS = re.compile(r",(?![^=]*/)")


class Environment(Protocol):
    def step(self, action: Any, /) -> Any: ...


GameSource = str | PathLike[str] | Game | Environment | ModuleType | Callable[..., Any]


def make_game(game: GameSource, /, **options: Any) -> Game:
    """Load a built-in game (`"mnk:m=5,n=5,k=4"`), a library's (`"openspiel:kuhn_poker"`) or a `.py` file's.

    `game` may also be another program (`"outside:node game.js"`), a game's class, a PettingZoo or Gymnasium
    environment, or a class or function that builds one. Keyword arguments set the game's options.
    """
    if isinstance(game, Game):
        return make_game(game.reference, **options) if options else game
    if not isinstance(game, str | PathLike):
        return make_game(_reference_of(game, options), **options)
    if argument := parse(str(game)):
        return adapt(argument.given(options))
    if outside := parse_outside(str(game)):
        return load_outside(outside.given(options))
    prefix = str(game).partition(":")[0].strip()
    if prefix.lower() not in BUILT_IN and not _names_file(str(game)):
        raise unknown("game", prefix, [*BUILT_IN, *(f"{kind}:" for kind in (*LIBRARIES, *PROTOCOLS))])
    name, given = _split(str(game))
    if name.endswith(".py"):
        path = user_path(name)
        with imported_file(path) as (module, sources):
            return build_game(path.stem, module, {**given, **options}, sources)
    return build_game(name.lower(), built_in_module(name.lower()), {**given, **options}, [])


def _reference_of(thing: Any, options: Mapping[str, Any]) -> str:
    """Give a GAME argument by which any process can load a game that was given as a Python object."""
    missing = missing_methods(thing)
    if isinstance(thing, ModuleType) and thing.__name__ != "__main__":
        return str(thing.__file__)
    if alpha_zero_general.is_game(thing):
        return str(alpha_zero_general.file_of(thing))
    if isinstance(thing, type) and not missing:
        return str(captured_class(thing))
    if not missing:
        raise InputError(
            f"this is a game in progress. Give its class, as in make_game({type(thing).__name__})"
        )
    if len(missing) <= len(classes.REQUIRED) // 2:
        raise InputError(f"{getattr(thing, '__name__', type(thing).__name__)} lacks {', '.join(missing)}")
    return str(argument_for(thing, options))


def game_file(reference: str) -> Path | None:
    """Return the `.py` file that a GAME argument names, whether or not it exists."""
    if argument := parse(reference):
        return argument.file
    return user_path(split_options(reference)[0]) if _names_file(reference) else None


def names_code(reference: str) -> bool:
    """Tell whether loading that GAME argument may run code other than sparring's or a library's."""
    if argument := parse(reference):
        return argument.names_code
    return _names_file(reference) or reference.partition(":")[0].strip().lower() not in BUILT_IN


def options_in(reference: str) -> Mapping[str, Any]:
    argument = parse(reference) or parse_outside(reference)
    return argument.options if argument else _split(reference)[1]


def with_given(reference: str, options: Mapping[str, Any]) -> str:
    """Return the GAME argument with these options overriding its own."""
    if argument := parse(reference) or parse_outside(reference):
        return str(argument.given(options))
    name, current = _split(reference)
    return with_options(name, {**current, **options})


def with_file(reference: str, file: Path) -> str:
    """Replace the `.py` file in a GAME argument."""
    if argument := parse(reference):
        return str(replace(argument, target=str(file)))
    return with_options(str(file), _split(reference)[1])


def relative_to(reference: str, directory: Path) -> str:
    """Resolve the relative paths in a GAME argument from `directory`."""
    if argument := parse(reference):
        return str(argument.under(directory))
    if outside := parse_outside(reference):
        return str(outside.under(directory))
    if file := game_file(reference):
        return with_options(str(directory / file), split_options(reference)[1])
    name = reference.partition(":")[0].strip().lower()
    located = getattr(built_in_module(name), "located", None) if name in BUILT_IN else None
    return with_options(name, located(_split(reference)[1], directory)) if located else reference


def _split(reference: str) -> tuple[str, dict[str, str]]:
    """Split a GAME argument into name and options. A path in an option may contain commas."""
    if _names_file(reference):
        return split_options(reference)
    name, _, options = reference.partition(":")
    return name.strip(), parse_pairs(filter(str.strip, _COMMA_OUTSIDE_PATHS.split(options)), reference)


def _names_file(reference: str) -> bool:
    return (".py:" in reference or reference.endswith(".py")) and not names_outside_game(reference)


def built_in_module(name: str) -> ModuleType:
    return importlib.import_module(f"{built_in.__name__}.{name}")
