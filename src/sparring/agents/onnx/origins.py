"""A role's spaces as its Gymnasium or PettingZoo environment has them, which is what a model learned on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.games.adapters.game import WIDE_VERSION
from sparring.games.interface import Game
from sparring.games.spec import Role
from sparring.games.workers import WorkerGame

if TYPE_CHECKING:  # It needs Gymnasium.
    from sparring.games.adapters.observations import SpacePart


@dataclass(frozen=True, eq=False)
class InputOrigin:
    parts: Mapping[str, "SpacePart"]
    """For each observation, how to convert our rows back to the environment's form."""
    low: np.ndarray
    """`[action columns]`: what a continuous action of −1 stands for. `high` is the same for +1."""
    high: np.ndarray
    from_unit: Callable[[np.ndarray], np.ndarray] = np.asarray
    """Converts a model's actions from −1 to 1. They span a box's own bounds, but not ones that we assumed."""


def origin_of(game: Game, role_name: str) -> InputOrigin:
    """Return the role's original spaces. A game that adapts no environment has the role's own spaces."""
    role = game.spec.roles[role_name]
    translations = getattr(game.original if isinstance(game, WorkerGame) else game, "translations", ())
    translation = next((each for each in translations if each.name == role_name), None)
    if translation is None:
        return InputOrigin({}, _extreme(role, -1), _extreme(role, 1))
    # What is resized or stacked has no form in the environment.
    parts = {
        part.name: part for part in translation.parts if part.observation == role.observations[part.name]
    }
    actions = translation.actions
    low, high = (_flat(actions.decode(_extreme(role, side))) for side in (-1, 1))
    if game.spec.version == WIDE_VERSION:
        return InputOrigin(parts, low, high, actions.converter_from(1))
    return InputOrigin(parts, low, high)


def _extreme(role: Role, side: int) -> np.ndarray:
    heads = role.heads.values()
    return np.concatenate(
        [np.full(head.size, side) if head.kind == "continuous" else [0.0] for head in heads]
    )


def _flat(action: Any) -> np.ndarray:
    if isinstance(action, dict | tuple):
        return np.concatenate(
            [_flat(part) for part in (action.values() if isinstance(action, dict) else action)]
        )
    return np.ravel(action).astype(np.float64)
