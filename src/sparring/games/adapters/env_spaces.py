"""Observations and actions as a Gymnasium or PettingZoo environment has them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.games.adapters.observations import SpaceMismatch, spelled
from sparring.games.adapters.roles import RoleTranslation
from sparring.games.own_spaces import MASK_KEY, OBSERVATION_KEY, OwnSpaces, as_rows
from sparring.games.spec import Spec


class EnvironmentSpaces(OwnSpaces):
    def __init__(self, spec: Spec, seat: int, translation: RoleTranslation) -> None:
        super().__init__(spec, seat)
        self._parts, self._actions = translation.parts, translation.actions
        self._names = [f"the {spelled('observation', part.keys)}" for part in self._parts]

    def observation(self, seen: Mapping[str, np.ndarray], mask: np.ndarray) -> Any:
        whole = _nested({part.keys: part.restore(seen[part.name][None])[0] for part in self._parts})
        has_mask = isinstance(whole, dict) and OBSERVATION_KEY in whole and mask.size
        return whole | {MASK_KEY: mask.astype(np.int8)} if has_mask else whole

    def action(self, row: list[float]) -> Any:
        return self._actions.decode(row)

    def row(self, action: Any) -> list[float]:
        return self._actions.encode(action)

    def _arrays(self, observation: Any) -> tuple[dict[str, np.ndarray], bool]:
        seen, is_batch = {}, False
        try:
            for part, name in zip(self._parts, self._names, strict=True):
                if not part.keys and type(observation) is tuple and isinstance(observation[-1], dict):
                    raise InputError(
                        "the observation is a tuple that ends in a dict. Unpack what reset() returns"
                    )
                values, is_batch = as_rows(part.taken_from([observation])[0], part.own_shape, name)
                seen[part.name] = part.encode(part.checked(values) if part.is_choice else values)
        except SpaceMismatch as error:
            raise InputError(str(error)) from None
        return seen, is_batch

    def _masks(self, mask: Any, rows: int, is_batch: bool) -> np.ndarray:
        if isinstance(mask, np.ndarray) or len(self.role.heads) == 1 or is_batch:
            return super()._masks(mask, rows, is_batch)
        try:
            return self._actions.masks([mask])
        except SpaceMismatch as error:
            raise InputError(str(error)) from None


def _nested(parts: Mapping[tuple[Any, ...], Any]) -> Any:
    if () in parts:
        return parts[()]
    firsts = dict.fromkeys(keys[0] for keys in parts)
    inner = {
        first: _nested({keys[1:]: part for keys, part in parts.items() if keys[0] == first})
        for first in firsts
    }
    return tuple(inner.values()) if list(firsts) == list(range(len(firsts))) else inner
