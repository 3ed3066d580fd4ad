"""Build a game from a module of rules, which are written as functions or as a class."""

import inspect
import math
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import BeforeValidator, create_model

from sparring.errors import InputError
from sparring.formats.settings import Settings, validate
from sparring.games import alpha_zero_general, classes, functions
from sparring.games.adapters.arguments import python_value
from sparring.games.blame import explain
from sparring.games.interface import Game


def _number_or_text(value: Any) -> Any:
    return python_value(value) if isinstance(python_value(value), bool | int | float | None) else value


_Literal = Annotated[bool | int | float | str | None, BeforeValidator(_number_or_text)]


def build_game(name: str, module: ModuleType, given: Mapping[str, Any], sources: list[Path]) -> Game:
    """Build the game that a module defines. `sources` lists a user's files, and is empty for a built-in."""
    where = str(sources[0]) if sources else name
    rules = _rules_class(module, where)
    is_foreign = rules is not None and alpha_zero_general.is_game(rules)
    declarer = rules or getattr(module, "Options", None)
    options = _options(declarer, given, where, untyped=is_foreign)
    try:
        if rules is None:
            return functions.FunctionGame(name, module, options, sources)
        if is_foreign:
            rules = alpha_zero_general.rules_of(rules, options, module)
        return classes.ClassGame(name, rules, options, sources)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except Exception as error:
        raise InputError(f"{name}: {explain(error, sources)}") from error


def missing_methods(rules: object) -> list[str]:
    """List what a class lacks to be a game, in whichever of the two interfaces it is nearer to."""
    interfaces = classes.REQUIRED, alpha_zero_general.REQUIRED
    return min(([name for name in names if not hasattr(rules, name)] for names in interfaces), key=len)


def _rules_class(module: ModuleType, where: str) -> type | None:
    """Return the file's game class, or None if its game is written as functions."""
    missing = [name for name in functions.REQUIRED if not hasattr(module, name)]
    if not missing:
        return None
    defined = [
        item for item in vars(module).values() if inspect.isclass(item) and item.__module__ == module.__name__
    ]
    lacks = {rules: missing_methods(rules) for rules in defined}
    if complete := [rules for rules in defined if not lacks[rules]]:
        return complete[-1]
    nearest = min(defined, key=lambda rules: len(lacks[rules]), default=None)
    if nearest and len(lacks[nearest]) < min(len(missing), len(classes.REQUIRED)):
        raise InputError(f"{where}: class {nearest.__name__} lacks {', '.join(lacks[nearest])}")
    raise InputError(
        f"{where}: not a game. It lacks the functions {', '.join(missing)}, "
        f"and has no class with {', '.join(classes.REQUIRED)}"
    )


def _options(declarer: type | None, given: Mapping[str, Any], where: str, untyped: bool) -> dict[str, Any]:
    """Validate `given` against the parameters of `declarer`, whose defaults give types and missing values.

    If `untyped`, a parameter with no plain default is an option too, which takes a number or text.
    """
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(declarer).parameters.items() if declarer else ():
        if name == classes.RNG_PARAMETER or parameter.kind in (
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        ):
            continue
        is_given = name.lower() in map(str.lower, given)
        if parameter.default is parameter.empty and not (untyped and is_given):
            advice = f"a value, as in {Path(where).name}:{name}=VALUE" if untyped else "a default"
            raise InputError(f"{where}: the option '{name}' needs {advice}")
        is_plain = isinstance(parameter.default, bool | int | float | str)
        if is_plain and parameter.default not in (math.inf, -math.inf):
            kind = float if parameter.annotation in (float, "float") else type(parameter.default)
            fields[name] = (kind, parameter.default)
        elif untyped:
            fields[name] = (_Literal, None)
    spelling = {name.lower(): name for name in fields}
    values = {spelling.get(key.lower(), key): value for key, value in given.items()}
    return validate(create_model("Options", __base__=Settings, **fields), values, where, "option").model_dump(
        exclude_none=True
    )
