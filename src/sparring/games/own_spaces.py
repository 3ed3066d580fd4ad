"""Observations and actions in a game's own form, for programs that run the game in a loop of their own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring.games.screens import ObservationStacks
from sparring.games.spec import Spec

MASK_KEY = "action_mask"
# PettingZoo's games put a lone observation under this key, beside its mask.
OBSERVATION_KEY = "observation"


class Shown(NamedTuple):
    """Observations by name, each `[rows, *shape]`, and their masks. A lone row came without that axis."""

    seen: dict[str, np.ndarray]
    masks: np.ndarray
    is_batch: bool
    needs_stacking: bool = False
    """Whether these are only the newest frames of the game's stacks."""


class OwnSpaces:
    """One seat's forms in a game that is written for sparring, which are those of `to_pettingzoo`.

    An observation is an array, or a dict of them by name. An action is an index, an array of floats from −1
    to 1, or a dict of those by head. A library's game has a subclass.
    """

    depends_on_seat = False
    """Whether seats of one role need different converters."""

    def __init__(self, spec: Spec, seat: int) -> None:
        self.seat, self.role = seat, spec.role_of(seat)
        self._all_legal = np.ones((1, self.role.mask_width), np.bool_)

    def read(self, observation: Any, mask: Any) -> Shown:
        """Take one observation or a batch. A batch is stacked on a first axis, or is a list of dicts."""
        if isinstance(observation, list | tuple) and observation and isinstance(observation[0], Mapping):
            observation = _stacked(observation)
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(MASK_KEY)
        seen, is_batch = self._arrays(observation)
        counts = set(map(len, seen.values()))
        if len(counts) > 1 or not (rows := counts.pop()):
            raise InputError(
                "the parts of a batch of observations need the same number of rows, and at least one"
            )
        if mask is None:
            return Shown(
                seen, self._all_legal if rows == 1 else self._all_legal.repeat(rows, axis=0), is_batch
            )
        masks = self._masks(mask, rows, is_batch)
        for name, columns in self.role.mask_columns.items():
            if not (self.role.heads[name].when or masks[:, columns].any(axis=1).all()):
                raise InputError("the mask allows no action. Is the game over?")
        return Shown(seen, masks, is_batch)

    def observation(self, seen: Mapping[str, np.ndarray], mask: np.ndarray) -> Any:
        """Give one row in the form that `read` takes."""
        named = {name: seen[name] for name in self.role.observations}
        return named if len(named) > 1 else next(iter(named.values()))

    def stacks(self, rows: int) -> ObservationStacks | None:
        """Give empty stacks for that many games, if the game stacks its frames."""
        return None

    def action(self, row: list[float]) -> Any:
        heads = {
            name: int(row[span.start]) if name in self.role.mask_columns else np.array(row[span], np.float32)
            for name, span in self.role.action_columns.items()
        }
        return heads if len(heads) > 1 else next(iter(heads.values()))

    def actions(self, rows: np.ndarray) -> Any:
        """Give a batch of actions, stacked on a first axis."""
        return _stacked(list(map(self.action, rows.tolist())))

    def row(self, action: Any) -> list[float]:
        """Invert `action`. What does not fit raises `LookupError`, `TypeError` or `ValueError`."""
        row: list[float] = []
        for name, head in self.role.heads.items():
            values = np.asarray(action if len(self.role.heads) == 1 else action[name]) + 0
            row += (
                values.clip(-1, 1).reshape(head.size) if head.kind == "continuous" else values.reshape(1)
            ).tolist()
        return row

    def _arrays(self, observation: Any) -> tuple[dict[str, np.ndarray], bool]:
        spaces, seen, is_batch = self.role.observations, {}, False
        for name, space in spaces.items():
            given = observation
            if isinstance(observation, Mapping) or len(spaces) > 1:
                keys = (name, OBSERVATION_KEY) if len(spaces) == 1 else (name,)
                found = [
                    observation[key]
                    for key in keys
                    if isinstance(observation, Mapping) and key in observation
                ]
                if not found:
                    raise InputError(f"the observation should be a dict with the keys {', '.join(spaces)}")
                given = found[0]
            values, is_batch = as_rows(given, space.shape, f"observation '{name}'")
            seen[name] = values.astype(np.float32)
        return seen, is_batch

    def _masks(self, mask: Any, rows: int, is_batch: bool) -> np.ndarray:
        if isinstance(mask, Mapping):
            if missing := self.role.mask_columns.keys() - mask.keys():
                raise InputError(f"the mask lacks the head '{missing.pop()}'")
            parts = [mask[name] for name in self.role.mask_columns]
            mask = np.concatenate(parts, axis=-1) if parts else []
        masks, _ = as_rows(mask, (self.role.mask_width,), "the mask")
        if len(masks) not in (1, rows):
            raise InputError(f"there are {rows} observations, but {len(masks)} masks")
        return np.broadcast_to(masks, (rows, masks.shape[1])) != 0


def as_rows(given: Any, shape: tuple[int, ...], what: str) -> tuple[np.ndarray, bool]:
    """Give `[rows, *shape]`, and whether the rows' axis was there already."""
    try:
        values = np.asarray(given)
    except (ValueError, TypeError, RuntimeError):
        raise InputError(f"{what} is not an array of shape {shape}") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} should hold numbers, but it is {given!r:.60}")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(f"{what} holds NaN or infinity")
    if values.shape == shape:
        return values[None], False
    if values.shape[1:] == shape and values.ndim:
        return values, True
    batch = ", ".join(map(str, ("rows", *shape)))
    raise InputError(f"{what} has shape {values.shape}, but should have {shape}, or ({batch}) for a batch")


def _stacked(items: Any) -> Any:
    first = items[0]
    try:
        if isinstance(first, Mapping):
            return {key: _stacked([item[key] for item in items]) for key in first}
        return tuple(map(_stacked, zip(*items, strict=True))) if isinstance(first, tuple) else np.array(items)
    except (LookupError, TypeError, ValueError):
        raise InputError("the observations of a batch differ in their keys or shapes") from None
