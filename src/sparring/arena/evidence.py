"""What stored games say beyond their results: roles, and repeats."""

import warnings
from collections.abc import Iterable, Sequence

from sparring.errors import SparringWarning
from sparring.store.records import Result

EVENT_FACT = "event"
"""The store's fact that describes a match or a tournament. A run has none."""


def role_labels(roles: Sequence[str]) -> list[str]:
    """What each side's role is called in ratings. In a symmetric game it is the place at the table."""
    if len(set(roles)) > 1:
        return list(roles)
    return ["first", "second"] if len(roles) == 2 else [f"side{n}" for n in range(1, len(roles) + 1)]


def count_repeats(games: Iterable[Result]) -> int:
    lines = [(game.players, game.line) for game in games if game.line]
    return len(lines) - len(set(lines))


def warn_of_repeats(repeats: int) -> None:
    if repeats:
        warnings.warn(
            f"{repeats:,} games repeat others move for move, as the game and the agents are deterministic. "
            "Repeats count once towards the interval. More --opening-moves may vary them",
            SparringWarning,
            stacklevel=3,
        )
