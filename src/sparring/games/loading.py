"""From a GAME argument to a game."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import create_model

from sparring.errors import InputError, unknown
from sparring.formats.imports import imported_neighbours
from sparring.formats.settings import Settings, split_options, validate
from sparring.formats.text import MEGABYTE, read_text
from sparring.games import built_in, classes, functions
from sparring.games.blame import explain
from sparring.games.interface import Game

BUILT_IN = tuple(module.name for module in pkgutil.iter_modules(built_in.__path__))


def make_game(game: "str | PathLike[str] | Game", /, **options: Any) -> Game:
    """A built-in game (`"connect4"`, `"mnk:m=5,n=5,k=4"`), or the one in a `.py` file."""
    if isinstance(game, Game):
        return make_game(game.reference, **options) if options else game
    name, given = split_options(str(game))
    if name.endswith(".py"):
        path = Path(name).expanduser()
        module, sources = _import_file(path)
        return _build(path.stem, module, {**given, **options}, sources)
    if name.lower() not in BUILT_IN:
        raise unknown("game", name, BUILT_IN)
    return _build(name.lower(), built_in_module(name.lower()), {**given, **options}, [])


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
        if isinstance(parameter.default, bool | int | float | str):
            kind = float if parameter.annotation is float else type(parameter.default)
            fields[name] = (kind, parameter.default)
    spelling = {name.lower(): name for name in fields}
    values = {spelling.get(key.lower(), key): value for key, value in given.items()}
    return validate(
        create_model("Options", __base__=Settings, **fields), values, where, "option"
    ).model_dump()


def _import_file(path: Path) -> tuple[ModuleType, list[Path]]:
    """Run a user's file. Also lists it and the files beside it that it imports."""
    source = read_text(path, 16 * MEGABYTE)
    path = path.resolve()
    sources = [path, *imported_neighbours(path)]
    module = ModuleType(f"sparring_rules_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    known, home = set(sys.modules), str(path.parent)
    sys.path.insert(0, home)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise InputError(explain(error, sources)) from error
    finally:
        sys.path.remove(home)
        # Forgotten again, so that another game's file of the same name is not mistaken for this one's.
        for name in sys.modules.keys() - known:
            if Path(getattr(sys.modules[name], "__file__", None) or "") in sources:
                del sys.modules[name]
    return module, sources
