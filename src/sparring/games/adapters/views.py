"""Describe an environment's observations, for people and for bots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.games.adapters.episodes import ABSENT
from sparring.games.adapters.observations import SpacePart, plain

_MARKS = np.array([".", "X", "O"])
_WIDEST_BOARD = 19
_MOST_NUMBERS = 64


def describe(agent: Any, whole: Any, parts: Sequence[SpacePart], seen: Mapping[str, np.ndarray]) -> Any:
    """Return the observation as JSON values, or None if it has an image, which is unreadable as a list."""
    if any(part.observation.kind == "image" for part in parts):
        return None
    values: Any = None if whole is ABSENT else plain(whole)
    wrapped = isinstance(values, dict) and list(values) == ["observation"]
    described = {"agent": str(agent), "observation": values["observation"] if wrapped else values}
    board = _board(parts, seen, 0)
    return described | {"board": f"\n{board}"} if board else described


def text(agents: Sequence[Any], parts: Sequence[Sequence[SpacePart]], seen: Mapping[str, np.ndarray]) -> str:
    """Show what each seat sees, or the board as the first seat sees it. `seen` has a row for each seat."""
    if board := _board(parts[0], seen, 0):
        return board
    return "\n".join(
        f"{agent} {part.name}: {_numbers(part, seen[part.name][seat : seat + 1])}"
        for seat, agent in enumerate(agents)
        for part in parts[seat]
    )


def returns(agents: Sequence[Any], earned: np.ndarray) -> str:
    """Show the score, for a game whose observations are too many to read."""
    listed = ", ".join(f"{agent} {total:g}" for agent, total in zip(agents, earned.tolist(), strict=True))
    return f"Returns so far: {listed}"


def _board(parts: Sequence[SpacePart], seen: Mapping[str, np.ndarray], row: int) -> str | None:
    """Draw a grid of X and O, if the whole observation is two planes of pieces."""
    space, planes = parts[0].observation, seen[parts[0].name][row]
    if len(parts) > 1 or space.kind != "planes" or len(planes) != 2 or max(space.shape) > _WIDEST_BOARD:
        return None
    if ((planes != 0) & (planes != 1)).any() or planes.all(axis=0).any():
        return None
    return "\n".join(" ".join(line) for line in _MARKS[(planes[0] + 2 * planes[1]).astype(np.int64)])


def _numbers(part: SpacePart, rows: np.ndarray) -> str:
    if part.observation.kind == "image":
        return f"an image of {'×'.join(map(str, part.observation.shape))}"
    if part.is_choice and not rows.any():
        return "none"
    values = part.restore(rows).ravel().tolist()
    listed = " ".join(f"{value:.4g}" for value in values[:_MOST_NUMBERS])
    return listed + (" …" if len(values) > _MOST_NUMBERS else "")
