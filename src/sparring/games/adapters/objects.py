"""Find a GAME argument for an environment that was given as a Python object, or as a way to build one."""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.modules import homes_of, parameters, place_of, refusal
from sparring.games.adapters.quiet import loading_quietly
from sparring.games.capture import SourceFile
from sparring.games.screens import SCREEN_OPTIONS

_ENTRY = "make_env"


def argument_for(thing: Any, options: Mapping[str, Any]) -> Argument:
    """Return an argument by which any process can build the same environment."""
    is_instance = not inspect.isclass(thing) and hasattr(thing, "step")
    if not (is_instance or callable(thing)):
        raise InputError(f"{thing!r:.60} is not a game, an environment, or a function that builds one")
    if is_instance and options.keys() - set(SCREEN_OPTIONS):
        raise InputError(
            f"an environment that is already built takes no options but {', '.join(SCREEN_OPTIONS)}"
        )
    sample = thing if is_instance or inspect.isclass(thing) else _built(thing, options)
    library = _library_of(sample if inspect.isclass(sample) else type(sample))
    if is_instance and (registered := _as_registered(thing)):
        return registered
    if not is_instance and (place := _importable(thing) or _exported(thing)):
        return Argument(library, *place)
    core = getattr(sample, "unwrapped", sample)
    spec = None if inspect.isclass(sample) else getattr(core, "spec", None)
    name = sample.__name__ if inspect.isclass(sample) else getattr(spec, "id", type(core).__name__)
    file = SourceFile(name)
    if is_instance:
        file.add(f"def {_ENTRY}():\n    return {file.expression(copy)}.deepcopy({file.expression(thing)})")
    else:
        if spec and library == "gymnasium":
            _register(file, spec.id)
        file.add(f"{_ENTRY} = {file.expression(thing)}")
    return Argument(library, str(file.save(f"{name}_env")), _ENTRY)


def _built(factory: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    taken = parameters(factory)
    try:
        with loading_quietly():
            return factory(**{key: value for key, value in options.items() if key in taken})
    except Exception as error:
        raise refusal(error, {}, taken, homes_of((), factory)) from error


def _library_of(kind: type) -> str:
    if any(base.__name__ in ("VectorEnv", "VecEnv") for base in kind.__mro__):
        raise InputError(
            f"{kind.__name__} is a vector of environments. Give one, and sparring makes the copies"
        )
    for base in kind.__mro__:
        if (library := base.__module__.partition(".")[0]) in ("gymnasium", "pettingzoo"):
            return library
    raise InputError(f"{kind.__name__} is not a PettingZoo or Gymnasium environment")


def _importable(factory: Any) -> tuple[str, str] | None:
    """A script that does its work at its top level cannot be run again to get at one of its names."""
    place = place_of(factory)
    is_script = place and factory.__module__ == "__main__" and place[0].endswith(".py")
    return None if place and is_script and b"__name__" not in Path(place[0]).read_bytes() else place


def _exported(factory: Callable[..., Any]) -> tuple[str, str] | None:
    """Find the module that exports a factory. PettingZoo's are closures, with no importable name."""
    for name, module in list(sys.modules.items()):
        for entry in ("parallel_env", "env"):
            if name != "__main__" and getattr(module, "__dict__", {}).get(entry) is factory:
                return name, entry
    return None


def _register(file: SourceFile, name: str) -> None:
    """Repeat a registration that this program or one of its imports has made."""
    gymnasium = sys.modules["gymnasium"]
    if (spec := gymnasium.registry.get(name)) and not _is_gymnasiums(spec):
        if str(spec.entry_point).startswith("__main__:"):
            spec = replace(spec, entry_point=gymnasium.envs.registration.load_env_creator(spec.entry_point))
        file.add(f"{file.expression(gymnasium)}.registry.setdefault({name!r}, {file.expression(spec)})")


def _is_gymnasiums(spec: Any) -> bool:
    return isinstance(spec.entry_point, str) and spec.entry_point.startswith("gymnasium.")


def _as_registered(env: Any) -> Argument | None:
    """Name one of Gymnasium's own environments by its id, if nothing has been added to it or changed.

    Its agents then load anywhere, with no code of the user's.
    """
    gymnasium, spec = sys.modules.get("gymnasium"), getattr(env, "spec", None)
    usual = gymnasium and spec and gymnasium.registry.get(spec.id)
    if not (gymnasium and spec and usual and _is_gymnasiums(usual)):
        return None
    with suppress(Exception), loading_quietly():  # Then the environment is copied as it is.
        given = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
        fresh = gymnasium.make(spec.id, spec.max_episode_steps, **given)
        if _layers(fresh) == _layers(env) and _constants(fresh).items() <= _constants(env).items():
            changed = {key: value for key, value in given.items() if value != usual.kwargs.get(key, given)}
            limit = (
                {}
                if spec.max_episode_steps == usual.max_episode_steps
                else {"max_steps": spec.max_episode_steps}
            )
            return Argument("gymnasium", spec.id).given(changed | limit)
    return None


def _layers(env: Any) -> list[type]:
    return [type(env), *(_layers(env.env) if env is not env.unwrapped else ())]


def _constants(env: Any) -> dict[str, str]:
    """Describe the attributes that a game has before its first reset."""
    return {
        name: repr(value)
        for name, value in vars(env.unwrapped).items()
        if value is not None and name != "spec"
    }
