"""From stored games to what the ratings are fitted on."""

import warnings
from collections.abc import Iterable, Sequence

from sparring.errors import SparringWarning
from sparring.ratings import Finishes, Results, repeat_weights, role_name
from sparring.store.records import Result

EVENT_FACT = "event"
"""The store's fact that describes a match or a tournament. A run has none."""


def as_evidence(
    games: Iterable[Result], names: Iterable[str] = (), roles: Sequence[str] = ()
) -> Results | Finishes:
    """`names` are rated even with no games. Given each side's role, a player is rated apart in each."""
    ordered = sorted(games, key=lambda game: game.key)  # So that not even rounding depends on their order.
    seated = [tuple(map(role_name, game.players, roles)) if roles else game.players for game in ordered]
    keys = [(game.players, game.line) if game.line else game.key for game in ordered]
    weight = repeat_weights(keys) if len(set(keys)) < len(keys) else None
    if ordered and len(ordered[0].players) > 2:
        places = ([-outcome for outcome in game.outcomes] for game in ordered)
        return Finishes.of(zip(seated, places, strict=True), names, weight)
    rows = ((*players, next(game.scores())[2]) for players, game in zip(seated, ordered, strict=True))
    return Results.of(rows, names, weight)  # type: ignore[arg-type]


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
