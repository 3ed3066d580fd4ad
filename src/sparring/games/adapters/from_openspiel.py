"""`openspiel:kuhn_poker`: load a game, and step it from arrays if it is small."""

from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

import pyspiel

from sparring.errors import InputError, unknown
from sparring.games.adapters.arguments import Argument, python_value
from sparring.games.adapters.game import divide_options
from sparring.games.adapters.spiel import SpielGame, unwrapped
from sparring.games.adapters.spiel_tree import MOST_NODES
from sparring.games.adapters.spiel_views import Views
from sparring.games.adapters.spiel_walk import walk
from sparring.games.options import Option
from sparring.games.screens import SCREEN_OPTIONS

OPTIONS = ("max_steps", "planes", "teams", *SCREEN_OPTIONS)
MOST_NODES_AT_LOAD, MOST_VALUES_AT_LOAD = 40_000, 4_000_000
MOST_VALUES = 150_000_000
_PARTNERSHIPS = ("bridge", "euchre", "python_team_dominoes", "spades", "tiny_bridge_4p")


def load(argument: Argument) -> SpielGame:
    return _tabled(load_live(argument), MOST_NODES_AT_LOAD, MOST_VALUES_AT_LOAD)


def for_long_use(game: SpielGame) -> SpielGame:
    """Tables of a larger game take seconds to build, which a run of training soon wins back."""
    return _tabled(game, MOST_NODES, MOST_VALUES)


def _tabled(game: SpielGame, most_nodes: int, most_values: int) -> SpielGame:
    """Give the game as one that is stepped from tables, if its tree and all its tensors are that small."""
    views, nodes = (
        Views(game),
        min(most_nodes, most_values // (len(game.spec.seats) * game.spec.feature_count)),
    )
    with suppress(pyspiel.SpielError):  # The game can still be played until it reaches the state that raises.
        if tree := walk(game, nodes, views.add):
            from sparring.games.adapters.spiel_tables import TabledGame  # Numba is slow to import.

            return TabledGame(game, tree, *views.tables())
    return game


def load_live(argument: Argument) -> SpielGame:
    """Load the game to be stepped by OpenSpiel itself, whatever its size."""
    kind = _game_type(argument.target)
    defaults = kind.parameter_specification
    adapter_options, given = divide_options(argument, OPTIONS, defaults)
    for key in given:
        if key not in defaults:
            raise unknown("option", key, [*defaults, *OPTIONS])
    if not isinstance(as_planes := python_value(adapter_options.get("planes", False)), bool):
        raise InputError(f"option 'planes' = {as_planes!r}: should be true or false")
    try:
        parameters = {key: _typed(key, value, defaults) for key, value in given.items()}
        rules = pyspiel.load_game(kind.short_name, parameters)
        teams = adapter_options.get("teams", _usual_teams(rules))
        max_steps = int(adapter_options.get("max_steps", rules.max_game_length()))
        return SpielGame(argument, rules, teams, max_steps, as_planes)
    except (RuntimeError, ValueError, TypeError, IndexError, MemoryError) as error:
        raise InputError(f"OpenSpiel refuses it: {' '.join(str(error).split()):.300}") from None


def _game_type(name: str) -> Any:
    if name.startswith("python_"):
        import_module("open_spiel.python.games")
    kinds = {kind.short_name: kind for kind in pyspiel.registered_games()}
    if name not in kinds:
        raise unknown("game", name, [known for known in kinds if name and name in known] or kinds)
    return kinds[name]


def _typed(key: str, option: Option, defaults: Mapping[str, Any]) -> Any:
    """Convert an option to exactly its default's type, as OpenSpiel requires."""
    wanted, value = type(defaults[key]), python_value(option)
    if wanted is str:
        return value if isinstance(value, str) else str(option)
    if wanted is dict:
        return pyspiel.game_parameters_from_string(str(value))
    if wanted is float and type(value) is int:
        return float(value)
    if wanted in (bool, int, float) and (type(value) is not wanted or abs(value) >= 1 << 31):
        kind = {bool: "true or false", int: "a whole number below 2^31", float: "a number"}[wanted]
        raise InputError(f"option '{key}' = {option!r}: should be {kind}")
    return value


def _usual_teams(rules: Any) -> str:
    kind = rules.get_type()
    if unwrapped(rules).short_name in _PARTNERSHIPS:
        return "0-1-0-1"
    return "one" if kind.utility == pyspiel.GameType.Utility.IDENTICAL else "each"
