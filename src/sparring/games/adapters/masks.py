"""Find the legal actions of an environment that does not give them under the key `action_mask`."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from sparring.games.adapters.episodes import MISSING, Episode

MaskReader = Callable[[Episode, int], Any]
# The first is MaskablePPO's. The others are what people give to its ActionMasker.
_NAMES = ("action_masks", "action_mask", "valid_action_mask", "get_action_mask")
_KEY = "action_masks"


def mask_readers(episode: Episode, seat: int) -> Iterator[tuple[str, MaskReader]]:
    """Yield each other place where a started episode may keep that seat's mask, with a name for it."""
    if _under_key(episode, seat) is not None:
        yield f"the key `{_KEY}`", _under_key
    for name in _NAMES:
        if (found := episode.attribute(name)) is not MISSING and found is not None:
            yield f"`{name}{'()' * callable(found)}`", partial(_from_attribute, name, _takes_agent(found))


def _under_key(episode: Episode, seat: int) -> Any:
    holders = episode.observation(seat), episode.info(seat)
    return next((holder[_KEY] for holder in holders if isinstance(holder, Mapping) and _KEY in holder), None)


def _takes_agent(method: Any) -> bool:
    try:
        inspect.signature(method).bind("agent")
    except (TypeError, ValueError):
        return False
    return True


def _from_attribute(name: str, takes_agent: bool, episode: Episode, seat: int) -> Any:
    agent, mask = episode.agents[seat], episode.attribute(name)
    if callable(mask):
        if takes_agent and episode.names_agents:
            return np.copy(mask) if isinstance(mask := mask(agent), np.ndarray) else mask
        mask = mask()
    if isinstance(mask, Mapping) and agent in mask:
        return mask[agent]
    has_rows = episode.simultaneous and not isinstance(mask, Mapping) and np.ndim(mask[0]) == 1
    return mask[seat] if has_rows else mask
