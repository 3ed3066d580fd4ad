"""`pettingzoo:MODULE`, `pettingzoo:FILE.py` and `pettingzoo:classic/tictactoe_v3`: AEC and Parallel games."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pettingzoo

from sparring.errors import InputError, unknown
from sparring.games.adapters import soccer
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.environments import EnvironmentGame, close
from sparring.games.adapters.episodes import CycleEpisode, Episode, ParallelEpisode
from sparring.games.adapters.filming import Camera, find_camera
from sparring.games.adapters.game import GENEROUS_STEPS, divide_options
from sparring.games.adapters.modules import (
    Spaces,
    builder,
    forwarded,
    homes_of,
    opened,
    parameters,
    refusal,
    spaces_of,
)
from sparring.games.adapters.probe import HUNG_SECONDS, probe, whole_games
from sparring.games.adapters.teams import assign_teams, declared_teams, infer_teams, rule_of
from sparring.games.screens import SCREEN_OPTIONS
from sparring.games.spec import MAX_SEATS

Factory = Callable[..., Any]
OPTIONS = (
    "action_limit",
    "api",
    "max_steps",
    "perfect_information",
    "scored",
    "teams",
    "winner",
    *SCREEN_OPTIONS,
)
FACTORIES = ("parallel_env", "env", "raw_env")
APIS: dict[str, type[Episode]] = {"aec": CycleEpisode, "parallel": ParallelEpisode}

# These games are cooperative, but their agents' rewards may differ, so playing them would not show it.
_COOPERATIVE = re.compile(
    r"pettingzoo\.(butterfly|sisl|classic\.hanabi)\."
    r"|(mpe2|pettingzoo\.mpe)\.(collect_treasure|simple_(spread|reference|formation|line))"
)
# These games hide nothing, and reward only the result. In any other game, the sizes of the rewards count.
_BOARD_GAMES = re.compile(r"pettingzoo\.classic\.(chess|connect_four|go|tictactoe)\.")


def load(argument: Argument) -> EnvironmentGame:
    if not argument.file and re.fullmatch(r"[\w.-]+/[\w.-]+", argument.target):
        return _game(argument, (), *_registered(argument.target))
    with opened(argument) as found:
        factories = _factories(found.module, argument.entry)
        return _game(found.argument, found.sources, factories, [vars(found.module).get("raw_env")])


def _registered(name: str) -> tuple[list[Factory], list[Any]]:
    """Return the factories of a registry id, and the classes that declare their options."""
    if not hasattr(pettingzoo, "aec_registry"):
        raise InputError("this PettingZoo has no registry. Name a module: pettingzoo.classic.tictactoe_v3")
    registries = {"parallel": pettingzoo.parallel_registry, "aec": pettingzoo.aec_registry}
    namespace = name.partition("/")[0]
    if not any(spec.namespace == namespace for specs in registries.values() for spec in specs.values()):
        with suppress(ImportError):
            # A package registers its environments when it is imported.
            import_module("mpe2" if namespace == "mpe" else namespace)
    specs = []
    for api in registries:
        with suppress(pettingzoo.env_registry.exceptions.PettingZooRegistryError):
            specs.append(pettingzoo.spec(api, name))
    if not specs:
        raise unknown("environment", name, {known for specs in registries.values() for known in specs})
    entry = specs[-1].entry_point
    home = entry.partition(":")[0] if isinstance(entry, str) else entry.__module__
    with suppress(ImportError):  # Building the environment will report what is missing.
        import_module(home)
    return [spec.make for spec in specs], [getattr(sys.modules.get(home), "raw_env", None)]


def _factories(module: ModuleType, entry: str) -> list[Factory]:
    """List the module's environment factories in order of preference."""
    items = {name: item for name, item in vars(module).items() if callable(item)}
    if entry:
        if entry not in items:
            raise unknown("class or function", entry, [name for name in items if not name.startswith("_")])
        return [items[entry]]
    if named := [items[name] for name in FACTORIES if name in items]:
        return named
    classes = {
        name: item
        for name, item in items.items()
        if inspect.isclass(item)
        and item.__module__ == module.__name__
        and issubclass(item, pettingzoo.AECEnv | pettingzoo.ParallelEnv)
    }
    leaves = [name for name, item in classes.items() if not set(item.__subclasses__()) & {*classes.values()}]
    if len(leaves) > 1:
        raise InputError(f"it has several environments. Add one after a colon: {', '.join(leaves)}")
    if not leaves:
        raise InputError("it has no `env`, `parallel_env` or `raw_env`, and no AECEnv or ParallelEnv class")
    return [classes[leaves[0]]]


def _game(
    argument: Argument, sources: Sequence[Path], factories: Sequence[Factory], declarers: Sequence[Any]
) -> EnvironmentGame:
    declared = parameters(*declarers, *factories) + forwarded(factories[-1], argument.options, OPTIONS)
    adapter_options, given = divide_options(argument, OPTIONS, declared)
    homes = homes_of(sources, *filter(None, declarers), *factories)
    try:
        build, env = _first_that_builds(
            [builder(factory, given) for factory in factories], adapter_options.get("api")
        )
        spaces = spaces_of(env, _spaces)
    except InputError:
        raise
    except Exception as error:
        raise refusal(error, given, [*declared, *OPTIONS], homes) from error
    api, core = APIS[_api(env)], getattr(env, "unwrapped", env)
    cycles = getattr(core, "max_cycles", 0) or given.get("max_steps", 0)
    steps = (cycles + 1) * (1 if api.simultaneous else len(spaces)) if isinstance(cycles, int) else 0
    limit = int(adapter_options.get("max_steps", min(max(GENEROUS_STEPS, steps), 1 << 30)))
    is_soccer = soccer.is_soccer(env)
    known = {"teams": dict(zip(spaces, soccer.teams(env), strict=True))} if is_soccer else {}
    close(env)

    homes, action_limit = homes_of(sources, type(core)), adapter_options.get("action_limit")
    game = EnvironmentGame(argument, sources, homes, build, api, spaces, limit, action_limit)
    game.screen_options -= {*declared}
    game.camera = find_camera(env, [translation.parts for translation in game.translations])
    if is_soccer:
        game.camera = Camera(
            lambda episode: soccer.render(episode.env), soccer.STEPS_PER_FRAME, soccer.ADVICE
        )
        game.is_described = False
        game.games_at_once, game.pace = soccer.GAMES_AT_ONCE, soccer.step_seconds(env)
    metadata = {**known, **(getattr(core, "metadata", None) or {}), **(getattr(env, "metadata", None) or {})}
    _declare_traits(game, core, metadata | adapter_options)
    if teams := metadata.get("teams"):
        game.team_names = game.team_names if isinstance(teams, str) else declared_teams(teams, game.agents)
    probe(game)
    rule = adapter_options.get("teams")
    usual, reason = _usual_teams(game, type(core).__module__, teams, is_needed=rule is None)
    _seat_teams(game, str(rule or usual), usual, pin="teams" not in declared)
    if len(game.agents) > 1:
        game.notes.append(_on_teams(game, reason if rule in (None, usual) else None))
    return game


def _declare_traits(game: EnvironmentGame, core: Any, declared: Mapping[str, Any]) -> None:
    """Set the traits that PettingZoo does not declare, from the options or else from `metadata`."""
    is_board_game = bool(_BOARD_GAMES.match(type(core).__module__))
    game.winner = winner = declared.get("winner")
    if not isinstance(winner, str | None):
        raise InputError(f"option 'winner' = {winner!r:.60}: should name a key of `info`, or an attribute")
    if winner and declared.get("scored"):
        raise InputError("a scored game is judged by its returns, so it cannot also have the option 'winner'")
    usual = {"perfect_information": is_board_game, "scored": not (is_board_game or winner)}
    traits: dict[str, Any] = {trait: declared.get(trait, value) for trait, value in usual.items()}
    for trait, value in traits.items():
        if not isinstance(value, bool):
            raise InputError(f"option '{trait}' = {value!r}: should be true or false")
    game.spec = replace(game.spec, **traits)
    if not (is_board_game or game.spec.real_time or "perfect_information" in declared):
        game.assumption = (
            "PettingZoo does not say whether a game hides anything, so this one is taken to. "
            "If it does not, give it the option perfect_information=true."
        )


def _usual_teams(game: EnvironmentGame, module: str, declared: Any, is_needed: bool) -> tuple[str, str]:
    """Return the `teams` option that applies if none is given, and the reason for it."""
    if declared:
        return declared if isinstance(declared, str) else rule_of(game.team_names), "as the game declares"
    if _COOPERATIVE.match(module):
        return "one", "as the game is known to be cooperative"
    if _BOARD_GAMES.match(module) or len(game.agents) == 1:
        return "names", "by the agents' names"
    games = whole_games(game, HUNG_SECONDS if is_needed else HUNG_SECONDS / 5)
    rule = infer_teams(game.agents, games, bool(game.winner))
    evidence = f"the rewards of {len(games)} random game{'s' * (len(games) != 1)}"
    return rule, f"by {evidence}" if rule == "one" else f"by the agents' names and {evidence}"


def _on_teams(game: EnvironmentGame, reason: str | None) -> str:
    names, team_of = np.array(game.seat_names), game.spec.team_of
    sides = " against ".join(" + ".join(names[team_of == team]) for team in range(game.spec.teams))
    teams = f"Teams: {sides}" if game.spec.teams > 1 else f"One team: {sides}"
    return f"{teams}, {reason}. The option teams=… changes that." if reason else f"{teams}."


def _seat_teams(game: EnvironmentGame, rule: str, guess: str, pin: bool) -> None:
    teams = assign_teams(rule, game.agents)
    seats = [replace(seat, team=team) for seat, team in zip(game.spec.seats, teams, strict=True)]
    game.spec = replace(game.spec, seats=seats)
    if pin:
        # A guess from play may differ in another process, so the reference states the teams.
        game.argument = game.argument.given({"teams": rule})
        game.infers_teams = rule == guess or len(game.agents) == 1
        if game.infers_teams:
            game.options = {key: value for key, value in game.options.items() if key != "teams"}


def _first_that_builds(builds: Sequence[Callable[[], Any]], api: object) -> tuple[Callable[[], Any], Any]:
    if api is not None and api not in APIS:
        raise unknown("api", str(api), APIS)
    for build in builds:
        try:
            env = build()
        except AssertionError as error:
            # Turn-based games often define a `parallel_env` that refuses to be built.
            if "is_parallelizable" in str(error) and build is not builds[-1]:
                continue
            raise
        if api in (None, _api(env)):
            return build, env
        close(env)
    raise InputError(f"it has no environment with api={api}")


def _api(env: Any) -> str:
    return "aec" if hasattr(env, "observe") and not isinstance(env, pettingzoo.ParallelEnv) else "parallel"


def _spaces(env: Any) -> Spaces:
    agents = list(getattr(env, "possible_agents", None) or ())
    if not 0 < len(agents) <= MAX_SEATS:
        raise InputError(f"`possible_agents` must list 1 to {MAX_SEATS} agents, not {len(agents)}")
    return {
        agent: (_space(env.observation_space, agent), _space(env.action_space, agent)) for agent in agents
    }


def _space(declared: Any, agent: Any) -> Any:
    """Some games replace the method with a dict by agent, or with one space for all."""
    if callable(declared):
        return declared(agent)
    return declared[agent] if isinstance(declared, dict) else declared
