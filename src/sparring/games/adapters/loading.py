"""From an adapter's GAME argument to a game."""

import inspect
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from sparring.errors import InputError, missing_extra
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.quiet import loading_quietly
from sparring.games.interface import Game
from sparring.games.user_files import MODULE_PREFIX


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


def argument_for(factory: Callable[..., Any], options: Mapping[str, Any]) -> Argument:
    """How any process can find an environment's class or function again."""
    name, module = getattr(factory, "__name__", repr(factory)), sys.modules.get(factory.__module__)
    file = getattr(module, "__file__", None)
    if module is None or file is None or getattr(module, name, None) is not factory:
        raise InputError(f"{name} must be defined at the top level of a file, so that workers can import it")
    if module.__name__.startswith(MODULE_PREFIX):
        raise InputError(f'call sparring under `if __name__ == "__main__":`, as workers import {file}')
    is_script = module.__name__ == "__main__" or (
        "." not in module.__name__ and not hasattr(module, "__path__")
    )
    return Argument(_library_of(factory, options), str(Path(file)) if is_script else module.__name__, name)


def _library_of(factory: Callable[..., Any], options: Mapping[str, Any]) -> str:
    kind: Any = factory
    if not inspect.isclass(factory):
        taken = inspect.signature(factory).parameters
        with loading_quietly():
            env = factory(**{key: value for key, value in options.items() if key in taken})
            getattr(env, "close", object)()
        kind = type(env)
    for base in kind.__mro__:
        if (library := base.__module__.partition(".")[0]) in ("gymnasium", "pettingzoo"):
            return library
    raise InputError(f"{kind.__name__} is not a PettingZoo or Gymnasium environment")
