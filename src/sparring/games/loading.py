"""From a GAME argument to a game."""

import importlib
import inspect
import math
import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import create_model

from sparring.errors import InputError, unknown
from sparring.formats.paths import user_path
from sparring.formats.settings import Settings, parse_pairs, split_options, validate
from sparring.games import built_in, classes, functions
from sparring.games.adapters.arguments import LIBRARIES, parse
from sparring.games.adapters.loading import adapt, argument_for
from sparring.games.blame import explain
from sparring.games.interface import Game, with_options
from sparring.games.outside.arguments import PROTOCOLS, names_outside_game, parse_outside
from sparring.games.outside.loading import load_outside
from sparring.games.user_files import imported_file

BUILT_IN = tuple(module.name for module in pkgutil.iter_modules(built_in.__path__))
_COMMA_OUTSIDE_PATHS = re.compile(r",(?![^=]*/)")


def make_game(game: "str | PathLike[str] | Game | Callable[..., Any]", /, **options: Any) -> Game:
    """A built-in game (`"mnk:m=5,n=5,k=4"`), a library's (`"openspiel:kuhn_poker"`), or a `.py` file's.

    It also takes another program (`"outside:node game.js"`), and a class or function that builds a PettingZoo
    or Gymnasium environment.
    """
    if isinstance(game, Game):
        return make_game(game.reference, **options) if options else game
    if callable(game):
        return adapt(argument_for(game, options).given(options))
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
            return _build(path.stem, module, {**given, **options}, sources)
    return _build(name.lower(), built_in_module(name.lower()), {**given, **options}, [])


def game_file(reference: str) -> Path | None:
    """The `.py` file that a GAME argument names, whether or not it exists."""
    if argument := parse(reference):
        return argument.file
    return user_path(split_options(reference)[0]) if _names_file(reference) else None


def names_code(reference: str) -> bool:
    """Whether loading that GAME argument may run anything but our own code, or a library's."""
    if argument := parse(reference):
        return argument.names_code
    return _names_file(reference) or reference.partition(":")[0].strip().lower() not in BUILT_IN


def options_in(reference: str) -> Mapping[str, Any]:
    argument = parse(reference) or parse_outside(reference)
    return argument.options if argument else _split(reference)[1]


def with_given(reference: str, options: Mapping[str, Any]) -> str:
    """The GAME argument, with these options laid over its own."""
    if argument := parse(reference) or parse_outside(reference):
        return str(argument.given(options))
    name, own = _split(reference)
    return with_options(name, {**own, **options})


def with_file(reference: str, file: Path) -> str:
    """A GAME argument that names a `.py` file, with another in its place."""
    if argument := parse(reference):
        return str(replace(argument, target=str(file)))
    return with_options(str(file), _split(reference)[1])


def relative_to(reference: str, directory: Path) -> str:
    """The same GAME argument, with a relative path to the game's file read from `directory`."""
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
    """A built-in game's option may be a whole path, whose directories may have commas in their names."""
    if _names_file(reference):
        return split_options(reference)
    name, _, options = reference.partition(":")
    return name.strip(), parse_pairs(filter(str.strip, _COMMA_OUTSIDE_PATHS.split(options)), reference)


def _names_file(reference: str) -> bool:
    return (".py:" in reference or reference.endswith(".py")) and not names_outside_game(reference)


def built_in_module(name: str) -> ModuleType:
    return importlib.import_module(f"{built_in.__name__}.{name}")


def _build(name: str, module: ModuleType, given: Mapping[str, Any], sources: list[Path]) -> Game:
    where = str(sources[0]) if sources else name
    rules = _rules_class(module, where)
    options = _options(rules or getattr(module, "Options", None), given, where)
    build = (
        partial(classes.ClassGame, name, rules) if rules else partial(functions.FunctionGame, name, module)
    )
    try:
        return build(options, sources)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except Exception as error:
        raise InputError(f"{name}: {explain(error, sources)}") from error


def _rules_class(module: ModuleType, where: str) -> type | None:
    """The file's game class, or None if its game is written as functions."""
    missing = [name for name in functions.REQUIRED if not hasattr(module, name)]
    if not missing:
        return None
    own = [
        item for item in vars(module).values() if inspect.isclass(item) and item.__module__ == module.__name__
    ]
    lacks = {rules: [name for name in classes.REQUIRED if not hasattr(rules, name)] for rules in own}
    if complete := [rules for rules in own if not lacks[rules]]:
        return complete[-1]
    nearest = min(own, key=lambda rules: len(lacks[rules]), default=None)
    if nearest and len(lacks[nearest]) < min(len(missing), len(classes.REQUIRED)):
        raise InputError(f"{where}: class {nearest.__name__} lacks {', '.join(lacks[nearest])}")
    raise InputError(
        f"{where}: not a game. It lacks the functions {', '.join(missing)}, "
        f"and has no class with {', '.join(classes.REQUIRED)}"
    )


def _options(taker: type | None, given: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Every parameter of `taker`, from `given` or its default, and of its default's type."""
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(taker).parameters.items() if taker else ():
        if name == classes.DICE or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.default is parameter.empty:
            raise InputError(f"{where}: the option '{name}' needs a default")
        is_plain = isinstance(parameter.default, bool | int | float | str)
        if is_plain and parameter.default not in (math.inf, -math.inf):
            kind = float if parameter.annotation in (float, "float") else type(parameter.default)
            fields[name] = (kind, parameter.default)
    spelling = {name.lower(): name for name in fields}
    values = {spelling.get(key.lower(), key): value for key, value in given.items()}
    return validate(
        create_model("Options", __base__=Settings, **fields), values, where, "option"
    ).model_dump()
