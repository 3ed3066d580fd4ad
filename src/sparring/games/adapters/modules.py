"""Find the module or file that holds an environment, and build the environment."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from sparring.errors import InputError, unknown
from sparring.formats.paths import user_path
from sparring.games.adapters.arguments import Argument, python_value
from sparring.games.blame import explain
from sparring.games.options import Option
from sparring.games.screens import SCREEN_OPTIONS
from sparring.games.user_files import imported_file

Spaces = Mapping[Any, tuple[Any, Any]]
"""Each agent's observation space and action space."""


@dataclass(frozen=True)
class FoundModule:
    """A loaded module. `argument` finds it from any directory. `sources` is empty unless it is a file."""

    argument: Argument
    module: ModuleType
    sources: Sequence[Path] = ()


@contextmanager
def opened(argument: Argument) -> Iterator[FoundModule]:
    """Load the module or file that the argument names. An installed module wins over a local one."""
    name, _, directory = argument.target.partition("@")
    file, home = argument.file, user_path(directory).resolve()
    if file is None:
        if not all(part.isidentifier() for part in name.split(".")):
            raise InputError(f"'{name}' is neither a module's name nor a .py file")
        top = name.partition(".")[0]
        is_local = bool(directory) or _is_in(home, top)
        if is_local and name == top and (home / f"{top}.py").is_file():
            file = home / f"{top}.py"
    if file:
        with imported_file(file) as (module, sources):
            yield FoundModule(replace(argument, target=str(sources[0])), module, sources)
        return
    if is_local:
        argument = replace(argument, target=f"{name}@{home}")
        if str(home) not in sys.path:
            sys.path.append(str(home))  # It stays, as a package may import more of itself during play.
    yield FoundModule(argument, _import(name, [home / top] if is_local else []))


def _is_in(home: Path, top: str) -> bool:
    installed = find_spec(top)
    if installed is None:
        return (home / top).is_dir() or (home / f"{top}.py").is_file()
    places = installed.submodule_search_locations or [installed.origin or ""]
    return any(place and Path(place).resolve() in (home / top, home / f"{top}.py") for place in places)


def _import(name: str, homes: Sequence[Path]) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        missing = error.name or ""
        if not f"{name}.".startswith(f"{missing}."):
            raise InputError(f"it needs the package '{missing}', which is not installed") from None
        if parent := sys.modules.get(missing.rpartition(".")[0]):
            beside = pkgutil.iter_modules(getattr(parent, "__path__", []), f"{parent.__name__}.")
            raise unknown("module", missing, [module.name for module in beside]) from None
        raise InputError(f"no module '{missing}' is installed, or in the current directory") from None
    except Exception as error:
        raise InputError(explain(error, homes)) from error


def place_of(factory: Any) -> tuple[str, str] | None:
    """Return the target and entry by which another process can import a class or function, if it can."""
    name, module = getattr(factory, "__name__", ""), sys.modules.get(getattr(factory, "__module__", ""))
    file = getattr(module, "__file__", None)
    if module is None or file is None or getattr(module, name, None) is not factory:
        return None
    path = Path(file).resolve()
    depth = module.__name__.count(".") + hasattr(module, "__path__")
    if not depth:
        return str(path), name
    home = path.parents[depth]
    is_installed = home.name in ("site-packages", "dist-packages")
    return module.__name__ if is_installed else f"{module.__name__}@{home}", name


def homes_of(sources: Sequence[Path], *things: Any) -> list[Path]:
    """List where a game's code is: its files, or else the package that defines these classes or functions."""
    if sources:
        return list(sources)
    tops = [sys.modules.get(getattr(thing, "__module__", "").partition(".")[0]) for thing in things]
    return [
        Path(place)
        for top in tops
        for place in getattr(top, "__path__", None) or filter(None, [getattr(top, "__file__", None)])
    ][:1]


def parameters(*declarers: Any) -> list[str]:
    """List the named parameters of these classes and functions."""
    names = []
    for declarer in filter(callable, declarers):
        try:
            listed = inspect.signature(declarer).parameters.values()
        except (TypeError, ValueError):
            continue
        names += [one.name for one in listed if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return list(dict.fromkeys(names))


def forwarded(factory: Any, options: Mapping[str, Option], ours: Collection[str]) -> list[str]:
    """List the frame options that a factory with `**kwargs` would pass to a class that declares them."""
    with suppress(Exception):  # Building the environment in earnest will report it.
        kinds = [one.kind for one in inspect.signature(factory).parameters.values()]
        if inspect.Parameter.VAR_KEYWORD in kinds and not options.keys().isdisjoint(SCREEN_OPTIONS):
            env = builder(factory, {key: options[key] for key in options if key not in ours})()
            declared = parameters(*type(getattr(env, "unwrapped", env)).__mro__)
            with suppress(Exception):
                env.close()
            return [key for key in SCREEN_OPTIONS if key in declared]
    return []


def builder(factory: Callable[..., Any], options: Mapping[str, Option]) -> Callable[[], Any]:
    """Return a function that builds an environment with fresh option values, which it may change."""
    return lambda: factory(**{key: python_value(value) for key, value in options.items()})


def spaces_of(env: Any, read: Callable[[Any], Spaces]) -> Spaces:
    """Read an environment's spaces, after a reset if it sets them up only then."""
    with suppress(Exception):
        spaces = read(env)
        if all(space is not None for pair in spaces.values() for space in pair):
            return spaces
    env.reset(seed=0)
    return read(env)


def refusal(
    error: Exception, given: Mapping[str, Option], known: Sequence[str], homes: Sequence[Path]
) -> InputError:
    """Explain why an environment could not be built."""
    for key in given:
        if isinstance(error, TypeError) and f"unexpected keyword argument '{key}'" in str(error):
            return unknown("option", key, known)
    missing = error if isinstance(error, ModuleNotFoundError) else error.__cause__
    if isinstance(missing, ModuleNotFoundError):
        return InputError(f"it needs the package '{missing.name}', which is not installed")
    return InputError(explain(error, homes))
