"""`gymnasium:CartPole-v1`, `gymnasium:MODULE:ID` and `gymnasium:FILE.py`: games with one seat."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from sparring.errors import InputError
from sparring.games.adapters import atari
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.environments import EnvironmentGame, close
from sparring.games.adapters.episodes import GymnasiumEpisode
from sparring.games.adapters.filming import find_camera
from sparring.games.adapters.game import GENEROUS_STEPS, divide_options
from sparring.games.adapters.modules import (
    FoundModule,
    builder,
    forwarded,
    homes_of,
    opened,
    parameters,
    place_of,
    refusal,
    spaces_of,
)
from sparring.games.adapters.probe import probe
from sparring.games.screens import SCREEN_OPTIONS

FACTORIES = ("make_env", "env")
OPTIONS = ("action_limit", "max_steps", *SCREEN_OPTIONS)
# These packages register the ids that start so.
_PACKAGES = {"MiniGrid": "minigrid", "BabyAI": "minigrid"}


def load(argument: Argument) -> EnvironmentGame:
    if not (argument.entry or argument.file):
        if package := _PACKAGES.get(argument.target.partition("-")[0]):
            _import_package(package)
            return _game(argument, (), _registered(argument.target))
        if not _versions(argument.target):
            atari.register()
        spec = _registered(argument.target)
        direct = _without_registry(spec, argument)
        return load(direct) if direct else _game(argument, (), spec)
    before = dict(gymnasium.registry)
    with opened(argument) as found:
        added = {name: spec for name, spec in gymnasium.registry.items() if before.get(name) is not spec}
        return _game(found.argument, found.sources, _pick(found, added))


def _import_package(name: str) -> None:
    try:
        import_module(name)
    except ModuleNotFoundError as error:
        raise refusal(error, {}, [], []) from None


def _versions(name: str) -> list[EnvSpec]:
    return [spec for spec in gymnasium.registry.values() if name in (spec.id, spec.id.rpartition("-v")[0])]


def _registered(name: str) -> EnvSpec:
    """Find a registered environment. A name with no version means the newest."""
    versions = _versions(name)
    if not versions:
        spellings = {known.lower(): known for known in gymnasium.registry}
        nearest = get_close_matches(name.lower(), spellings, n=1)
        elsewhere = "For one that a package registers, write gymnasium:MODULE:ID"
        hint = f"Did you mean '{spellings[nearest[0]]}'?" if nearest else elsewhere
        raise InputError(f"unknown environment '{name}'. {hint}")
    return max(versions, key=lambda spec: spec.version or 0)


def _without_registry(spec: EnvSpec, argument: Argument) -> Argument | None:
    """Name the class behind an id that this program registered, because workers do not know the id."""
    entry = spec.entry_point
    home = str(getattr(entry, "__module__", entry))
    if home.startswith(("gymnasium.", "ale_py.")) or spec.additional_wrappers:
        return None
    with suppress(ImportError, AttributeError, InputError):
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        limit = {"max_steps": spec.max_episode_steps} if spec.max_episode_steps else {}
        if (place := place_of(creator)) and not (limit and "max_steps" in parameters(creator)):
            return Argument("gymnasium", *place).given(spec.kwargs | limit).given(argument.options)
    return None


def _pick(found: FoundModule, added: Mapping[str, EnvSpec]) -> EnvSpec | Callable[..., Any]:
    module, entry = found.module, found.argument.entry
    if entry:
        return getattr(module, entry) if callable(vars(module).get(entry)) else _registered(entry)
    classes = {
        name: item
        for name, item in vars(module).items()
        if inspect.isclass(item) and item.__module__ == module.__name__ and issubclass(item, gymnasium.Env)
    }
    factories = {name: vars(module)[name] for name in FACTORIES if callable(vars(module).get(name))}
    leaves = {
        name: item for name, item in classes.items() if not set(item.__subclasses__()) & {*classes.values()}
    }
    choices: Mapping[str, Any] = factories or added or leaves
    if not choices:
        raise InputError("it registers no environment, and has no `make_env` and no gymnasium.Env class")
    if len(choices) > 1:
        raise InputError(f"it has several environments. Add one after a colon: {', '.join(choices)}")
    return next(iter(choices.values()))


def _game(
    argument: Argument, sources: Sequence[Path], maker: EnvSpec | Callable[..., Any]
) -> EnvironmentGame:
    creator = maker.entry_point if isinstance(maker, EnvSpec) else maker
    try:
        # Load it now, while the files beside a user's file can still be imported.
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
    except Exception as error:
        raise refusal(error, {}, [], sources) from error
    declared, homes = parameters(creator), homes_of(sources, creator)
    declared += forwarded(creator, argument.options, OPTIONS)
    adapter_options, given = divide_options(argument, OPTIONS, declared)
    if isinstance(maker, EnvSpec):
        limit = adapter_options.get("max_steps", maker.max_episode_steps)
        spec = replace(maker, entry_point=creator, max_episode_steps=limit)
        maker = partial(gymnasium.make, spec, disable_env_checker=True)
    build = builder(maker, given)
    try:
        env = build()
        spaces = spaces_of(env, lambda env: {"agent": (env.observation_space, env.action_space)})
    except Exception as error:
        raise refusal(error, given, [*declared, *OPTIONS], homes) from error
    limit = adapter_options.get("max_steps") or getattr(getattr(env, "spec", None), "max_episode_steps", None)
    # The environment has an option of this name.
    if not limit and isinstance(asked := given.get("max_steps"), int):
        limit = min(max(asked, GENEROUS_STEPS), 1 << 30)
    is_atari = atari.is_atari(env)
    if is_atari:
        limit, build = limit or atari.most_steps(env), partial(atari.quickly_seeded, build)
    close(env)
    steps, action_limit = int(limit or GENEROUS_STEPS), adapter_options.get("action_limit")
    game = EnvironmentGame(argument, sources, homes, build, GymnasiumEpisode, spaces, steps, action_limit)
    game.screen_options -= {*declared}
    game.camera = find_camera(env, [game.translations[0].parts])
    if is_atari:
        game.usual_screen, game.pace = atari.USUAL_SCREEN, atari.step_seconds(env)
    probe(game)
    return game
