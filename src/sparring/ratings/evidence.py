"""From stored games to what the ratings are fitted on."""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Protocol

import numpy as np

from sparring.ratings.results import Finishes, Results, only_say_who_won, repeat_weights, role_name
from sparring.ratings.scale import Floats, Ints


class StoredGame(Protocol):
    """What is read of the store's `Result`, which this layer cannot import."""

    @property
    def pairing(self) -> str: ...
    @property
    def number(self) -> int: ...
    @property
    def players(self) -> tuple[str, ...]: ...
    @property
    def outcomes(self) -> tuple[float, ...]: ...
    @property
    def line(self) -> str: ...
    @property
    def scored(self) -> bool: ...


def as_evidence(
    games: Iterable[StoredGame], names: Iterable[str] = (), roles: Sequence[str] = (), first: int = 0
) -> Results | Finishes:
    """`names` are rated even with no games. Given each side's role, a player is rated apart in each.

    Deterministic games that repeat each other count once in all. `first` is the side that moves first.
    """
    # Sorted so that not even rounding depends on their order, and in two passes so as to make no keys.
    ordered = sorted(sorted(games, key=attrgetter("number")), key=attrgetter("pairing"))
    shape = len(ordered), len(ordered[0].players) if ordered else 2
    index = {name: number for number, name in enumerate(dict.fromkeys(names))}
    seated = (map(role_name, game.players, roles) if roles else game.players for game in ordered)
    players = np.fromiter(
        (index.setdefault(name, len(index)) for name in chain.from_iterable(seated)), np.intp
    )
    outcomes = np.fromiter(chain.from_iterable(game.outcomes for game in ordered), float)
    lined = [row for row, game in enumerate(ordered) if game.line]
    weight = np.ones(len(ordered))
    weight[lined] = repeat_weights([(ordered[row].players, ordered[row].line) for row in lined])
    return evidence_from_arrays(
        tuple(index),
        players.reshape(shape),
        outcomes.reshape(shape),
        None if (weight == 1).all() else weight,
        bool(ordered) and ordered[0].scored,
        first,
    )


def evidence_from_arrays(
    names: Sequence[str], players: Ints, outcomes: Floats, weight: Floats | None, scored: bool, first: int = 0
) -> Results | Finishes:
    """players, outcomes: [games, sides]. The sides are turned so that side `first` has the first seat."""
    if first:
        players, outcomes = np.roll(players, -first, axis=1), np.roll(outcomes, -first, axis=1)
    returns = outcomes if scored and not only_say_who_won(outcomes) else None
    if players.shape[1] > 2:
        return Finishes(names, players, -outcomes, weight, returns)
    score = (1 + np.sign(outcomes[:, 0] - outcomes[:, 1])) / 2
    one, other = np.ascontiguousarray(players.T)
    return Results(names, one, other, score, None, weight, returns)
