"""Turn stored games into the evidence that ratings are fitted on, for commands and the dashboard alike."""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Protocol

import numpy as np

from sparring.ratings.results import Finishes, Results, only_say_who_won, role_name
from sparring.ratings.scale import Floats, Ints


class StoredGame(Protocol):
    """The fields of the store's `Result` that are read here. This layer cannot import the store."""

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
    """Build the evidence from stored games. Deterministic games that repeat each other count once in all.

    names: players to rate even if they have no games.
    roles: each side's role. If given, a player is rated separately in each role.
    first: the side that moves first.
    """
    # Sorting keeps even rounding independent of the games' order. Two passes avoid building key tuples.
    ordered = sorted(sorted(games, key=attrgetter("number")), key=attrgetter("pairing"))
    shape = len(ordered), len(ordered[0].players) if ordered else 2
    index = {name: number for number, name in enumerate(dict.fromkeys(names))}
    seated = (map(role_name, game.players, roles) if roles else game.players for game in ordered)
    players = np.fromiter(
        (index.setdefault(name, len(index)) for name in chain.from_iterable(seated)), np.intp
    )
    outcomes = np.fromiter(chain.from_iterable(game.outcomes for game in ordered), float)
    lines, line_numbers = np.zeros(len(ordered), np.int64), {"": 0}
    rows = [row for row, game in enumerate(ordered) if game.line]
    lines[rows] = [line_numbers.setdefault(ordered[row].line, len(line_numbers)) for row in rows]
    scored = bool(ordered) and ordered[0].scored
    return evidence_from_arrays(
        tuple(index), players.reshape(shape), outcomes.reshape(shape), lines, scored, first
    )


def evidence_from_arrays(
    names: Sequence[str], players: Ints, outcomes: Floats, lines: Ints | None, scored: bool, first: int = 0
) -> Results | Finishes:
    """Build the evidence from columns of games. The sides are rotated so that side `first` comes first.

    players: [games, sides] indices into `names`.
    outcomes: [games, sides] higher is better. They are returns if `scored`.
    lines: [games] as `repeat_weights` takes them, or None if no game is deterministic.
    """
    if players.shape[1] == 1:  # A game of one team compares nobody.
        players, outcomes, lines = np.zeros((0, 2), np.intp), np.zeros((0, 2)), None
    weight = None if lines is None else repeat_weights(players, lines)
    if first:
        players, outcomes = np.roll(players, -first, axis=1), np.roll(outcomes, -first, axis=1)
    returns = outcomes if scored and not only_say_who_won(outcomes) else None
    if players.shape[1] > 2:
        return Finishes(names, players, -outcomes, weight, returns)
    score = (1 + np.sign(outcomes[:, 0] - outcomes[:, 1])) / 2
    one, other = np.ascontiguousarray(players.T)
    return Results(names, one, other, score, None, weight, returns)


def repeat_weights(players: Ints, lines: Ints) -> Floats | None:
    """Return weights under which games with the same players, seats and moves count once in all.

    `lines` is [games]. It is equal where deterministic games had the same moves, and 0 for other games.
    The result is None if no game repeats another.
    """
    rows = np.flatnonzero(lines)
    keys = lines[rows].astype(np.int64, copy=False)
    for side in players[rows].T:  # One 64-bit key sorts far faster than whole rows do.
        keys = keys * 1_000_003 + side
    _, which, repeats = np.unique(keys, return_inverse=True, return_counts=True)
    if len(repeats) == len(rows):
        return None
    weight = np.ones(len(lines))
    weight[rows] = 1 / repeats[which]
    return weight


def count_repeats(evidence: Results | Finishes) -> int:
    """Count the games that repeat an earlier one. Call this before adding any series."""
    return 0 if evidence.weight is None else round(len(evidence.weight) - evidence.weight.sum())


def with_series(
    games: Results | Finishes, pairs: Ints, counts: Floats, scored: bool, first: int = 0
) -> Results:
    """Add a league's series, which are stored as totals for each pair, to the evidence of single games.

    A series stores only leads, so in a `scored` game leads take the place of all the returns.

    pairs: [series, 2] indices into the games' names.
    counts: [series, 4] wins, draws, losses and margin.
    first: the side that moves first.
    """
    singles = games.pairwise()
    if first:
        pairs, counts = pairs[:, ::-1], counts[:, [2, 1, 0, 3]] * [1, 1, 1, -1]
    rows, results = np.nonzero(counts[:, :3])
    (one, other), score, count = pairs[rows].T, 1 - results / 2, counts[rows, results]
    once = np.ones(len(singles.score), np.intp)
    returns = np.zeros((0, 2)) if scored and not len(once) else singles.returns
    if returns is not None:
        mean_leads = counts[rows, 3] / counts[rows, :3].sum(axis=1)
        returns = np.outer(np.append(returns @ [0.5, -0.5], mean_leads), [1, -1])
    return Results(
        singles.names,
        np.append(singles.first, one),
        np.append(singles.second, other),
        np.append(singles.score, score),
        np.append(once, count.astype(np.intp)),
        np.append(once if singles.weight is None else singles.weight, np.ones(len(count))),
        returns,
    )
