"""Read the winner that an environment declares."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from sparring.games.adapters.episodes import MISSING, Episode
from sparring.games.adapters.observations import SpaceMismatch

_NOBODY = ("", "draw", "tie", "none")


def winning_seats(episode: Episode, key: str, team_names: Sequence[str]) -> list[int] | None:
    """List a finished game's winners by `info[key]`, or else the environment's attribute or method `key`.

    `team_names` has one for each seat. The answer is None if the environment has neither.
    """
    infos = enumerate(map(episode.info, range(len(episode.agents))))
    told = {seat: info[key] for seat, info in infos if isinstance(info, Mapping) and key in info}
    if told and all(isinstance(value, bool | np.bool_) for value in told.values()):
        return [seat for seat, has_won in told.items() if has_won]
    if not told:
        if (found := episode.attribute(key)) is MISSING:
            return None
        told = {0: found() if callable(found) else found}
    names = [name for value in told.values() for name in _listed(value)]
    return sorted({seat for name in names for seat in _seats_named(name, episode.agents, team_names, key)})


def _listed(value: Any) -> Collection[Any]:
    return value if isinstance(value, list | tuple | set | frozenset) else [value]


def _seats_named(name: Any, agents: Sequence[Any], team_names: Sequence[str], key: str) -> list[int]:
    if name in agents:
        return [agents.index(name)]
    if seats := [seat for seat, team in enumerate(team_names) if team == str(name)]:
        return seats
    if str(name).lower() in _NOBODY:
        return []
    known = ", ".join(dict.fromkeys(filter(None, map(str, (*agents, *team_names)))))
    raise SpaceMismatch(f"`{key}` is {name!r:.60}, but a winner is None or one of {known}")
