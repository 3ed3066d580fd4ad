"""From stored games to what the ratings are fitted on."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from sparring.ratings.results import Finishes, Results, repeat_weights, role_name


class StoredGame(Protocol):
    """What is read of the store's `Result`, which this layer cannot import."""

    @property
    def key(self) -> tuple[str, int]: ...
    @property
    def players(self) -> tuple[str, ...]: ...
    @property
    def outcomes(self) -> tuple[float, ...]: ...
    @property
    def line(self) -> str: ...
    def scores(self) -> Iterator[tuple[str, str, float]]: ...


def as_evidence(
    games: Iterable[StoredGame], names: Iterable[str] = (), roles: Sequence[str] = ()
) -> Results | Finishes:
    """`names` are rated even with no games. Given each side's role, a player is rated apart in each.

    Deterministic games that repeat each other count once in all.
    """
    ordered = sorted(games, key=lambda game: game.key)  # So that not even rounding depends on their order.
    seated = [tuple(map(role_name, game.players, roles)) if roles else game.players for game in ordered]
    keys = [(game.players, game.line) if game.line else game.key for game in ordered]
    weight = repeat_weights(keys) if len(set(keys)) < len(keys) else None
    if ordered and len(ordered[0].players) > 2:
        places = ([-outcome for outcome in game.outcomes] for game in ordered)
        return Finishes.of(zip(seated, places, strict=True), names, weight)
    rows = ((*players, next(game.scores())[2]) for players, game in zip(seated, ordered, strict=True))
    return Results.of(rows, names, weight)  # type: ignore[arg-type]
