"""Fit an environment to an agent or a run that was stored when its teams or actions were read otherwise."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sparring.games.adapters.game import ACTION_LIMIT, WIDE_VERSION, AdaptedGame
from sparring.games.adapters.screened import screened
from sparring.games.identity import GameIdentity
from sparring.games.interface import Game
from sparring.games.loading import make_game

Converter = Callable[[str, np.ndarray], np.ndarray]
"""Takes a role's name and `[rows, action_width]`, and gives the actions that mean the same in the game."""


def as_stored(game: Game, identity: GameIdentity, spaces: Mapping[str, Any]) -> Game:
    """Give the game with the stored frame options, teams and range of actions, where none are given."""
    options: dict[str, Any] = {}
    game = with_stored_screen(game, identity)
    if spaces != game.spec.spaces() and spaces_fit(spaces, game):
        options["teams"] = "-".join(str(seat.get("team")) for seat in spaces["seats"])
    if _translations(game) and identity.version < game.spec.version:
        options["action_limit"] = _action_limit(identity)
    return make_game(game, **options) if identity.is_named_as(game) else game


def with_stored_screen(game: Game, identity: GameIdentity) -> Game:
    """Give the game with the stored frame options, if it was given none of its own."""
    plain = _original(game)
    if not (isinstance(plain, AdaptedGame) and plain.is_plain and identity.is_named_as(game)):
        return game
    fitted = screened(plain, identity.options)
    return game if fitted is plain else fitted


def spaces_fit(spaces: Mapping[str, Any], game: Game) -> bool:
    """Tell whether a network for these spaces can play the game. Teams that were inferred do not count."""
    present = game.spec.spaces()
    if not getattr(_original(game), "infers_teams", False):
        return spaces == present
    try:
        roles = [seat["role"] for seat in spaces["seats"]]
    except (LookupError, TypeError):
        return False
    return spaces.get("roles") == present["roles"] and roles == [seat.role for seat in game.spec.seats]


def action_converter(game: Game, identity: GameIdentity) -> Converter | None:
    """Give the converter for an agent that learned another range of the game's unbounded actions, if so."""
    by_role = {translation.name: translation.actions for translation in _translations(game)}
    limit = _action_limit(identity)
    if not any(actions.is_unbounded and actions.limit != limit for actions in by_role.values()):
        return None
    converters = {role: actions.converter_from(limit) for role, actions in by_role.items()}
    return lambda role, rows: converters[role](rows)


def _action_limit(identity: GameIdentity) -> float:
    if identity.version >= WIDE_VERSION:
        return ACTION_LIMIT
    limit = identity.options.get("action_limit", 1)
    return limit if isinstance(limit, int | float) else 1


def _translations(game: Game) -> Any:
    return getattr(_original(game), "translations", ())


def _original(game: Game) -> Game:
    return getattr(game, "original", game)
