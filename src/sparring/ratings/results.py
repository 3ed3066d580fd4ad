"""The games to be rated, as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.ratings.scale import Floats, Ints


@dataclass(frozen=True)
class Results:
    """Games between two sides, one in each row. A name may have no games yet.

    first, second: [rows] indices into `names`. A row in which a player meets itself is ignored.
    score: [rows] the first side's score: 1, 0.5 or 0.
    count: [rows] how many games with this result the row stands for. The default is 1.
    weight: [rows] what each of those games is worth as evidence, above 0. The default is 1.
    returns: [rows, 2] in a scored game. They then decide the ratings, and `score` only says who was ahead.
    """

    names: Sequence[str]
    first: Ints
    second: Ints
    score: Floats
    count: Ints | None = None
    weight: Floats | None = None
    returns: Floats | None = None

    @classmethod
    def of(
        cls, games: Iterable[tuple[str, str, float]], names: Iterable[str] = (), weight: Floats | None = None
    ) -> "Results":
        """Build from `(first, second, score)` rows. `names` are listed first, whether or not they played."""
        index = {name: number for number, name in enumerate(dict.fromkeys(names))}
        rows = [(index.setdefault(a, len(index)), index.setdefault(b, len(index)), s) for a, b, s in games]
        first, second, score = np.array(rows, dtype=float).reshape(-1, 3).T
        return cls(tuple(index), first.astype(np.intp), second.astype(np.intp), score, weight=weight)

    def evidence(self) -> Floats | None:
        """Return the number of independent games that each row is worth, or None if all are worth one."""
        if self.count is None:
            return self.weight
        return self.count * (np.ones(len(self.count)) if self.weight is None else self.weight)

    def games_played(self) -> Ints:
        """Count each player's games."""
        sides = (np.bincount(side, self.count, len(self.names)) for side in (self.first, self.second))
        return np.add(*sides).astype(np.intp)

    def seat_wins(self) -> Ints:
        """Count the wins of the first seat, and of the second."""
        return np.bincount((2 * self.score).astype(np.intp), self.count, 3)[[2, 0]].astype(np.intp)

    def pairwise(self) -> "Results":
        """Return the games unchanged, so that callers can treat `Results` and `Finishes` alike."""
        return self

    def without_self_play(self) -> "Results":
        keep = self.first != self.second
        if keep.all():
            return self
        columns = self.first, self.second, self.score, self.count, self.weight, self.returns
        kept: list[Any] = [None if column is None else column[keep] for column in columns]
        return Results(self.names, *kept)

    @property
    def players(self) -> Ints:
        """Both sides' indices into `names`, as `[rows, 2]`."""
        return np.column_stack([self.first, self.second])


@dataclass(frozen=True)
class Finishes:
    """Games among any number of sides, one in each row.

    players: [games, columns] indices into `names`, and then -1 in a smaller game. One player may hold several
        sides.
    places: [games, columns] lower is better, and equal places tie.
    weight, returns: [games] and [games, columns], as in `Results`.
    sides: [games, columns] each player's side, rising from 0. By default each column is a side.
    """

    names: Sequence[str]
    players: Ints
    places: Floats
    weight: Floats | None = None
    returns: Floats | None = None
    sides: Ints | None = None

    @classmethod
    def of(
        cls,
        games: Iterable[tuple[Sequence[str], Sequence[float]]],
        names: Iterable[str] = (),
        weight: Floats | None = None,
    ) -> "Finishes":
        """Build from `(players, places)` rows, which all have the same number of sides."""
        index = {name: number for number, name in enumerate(dict.fromkeys(names))}
        rows = list(games)
        players = [[index.setdefault(name, len(index)) for name in sides] for sides, _ in rows]
        shape = (len(rows), -1 if rows else 2)
        places = np.array([places for _, places in rows], dtype=float).reshape(shape)
        return cls(tuple(index), np.array(players, dtype=np.intp).reshape(shape), places, weight)

    @property
    def side_numbers(self) -> Ints:
        """The side of each column of each game. It is -1 where there is no player."""
        return np.where(
            self.players < 0, -1, np.arange(self.players.shape[1]) if self.sides is None else self.sides
        )

    @property
    def has_teams(self) -> bool:
        return self.sides is not None and bool(
            ((np.diff(self.sides) == 0) & (self.players[:, 1:] >= 0)).any()
        )

    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """Return the game and the two columns of every two players on different sides."""
        sizes, parts = (self.players >= 0).sum(axis=1), [np.zeros((3, 0), np.int32)]
        for size in np.flatnonzero(np.bincount(sizes)).tolist():
            games, columns = np.flatnonzero(sizes == size), np.array(np.triu_indices(size, 1))
            parts.append(
                np.vstack([np.repeat(games, columns.shape[1]), np.tile(columns, len(games))], dtype=np.int32)
            )
        game, left, right = np.hstack(parts)
        if self.sides is None:
            return game, left, right
        rivals = self.sides[game, left] != self.sides[game, right]
        return game[rivals], left[rivals], right[rivals]

    def pair_weights(self) -> Floats:
        """Return `[games]`: what each of a game's pairs is worth, as a fraction of a game.

        The pairs of one game share their luck. Among equal players that raises the variance of a side's total
        by (sides + 1) / 3, so each is worth that much less. A player's results against one team count once.
        """
        sides = self.side_numbers.max(axis=1, initial=0) + 1
        return 3 / (sides + 1) * sides / (self.players >= 0).sum(axis=1)

    def pairwise(self) -> Results:
        """Return a row for every two rivals of every game, in which the one that finished ahead wins."""
        game, left, right = self.pairs()
        score = (1 + np.sign(self.places[game, right] - self.places[game, left])) / 2
        weight = self.pair_weights() * (1 if self.weight is None else self.weight)
        returns = None if self.returns is None else self.returns[game[:, None], np.c_[left, right]]
        return Results(
            self.names,
            self.players[game, left],
            self.players[game, right],
            score,
            None,
            weight[game],
            returns,
        )

    def seat_wins(self) -> Ints:
        """Count, for each side, the games in which it finished ahead of all the others."""
        sides, best = self.side_numbers, self.places == self.places.min(axis=1, keepdims=True)
        winner = np.where(best, sides, -1).max(axis=1)
        outright = (~best | (sides == winner[:, None])).all(axis=1)
        return np.bincount(winner[outright], minlength=int(sides.max()) + 1 if sides.size else sides.shape[1])

    def games_played(self) -> Ints:
        """Count each player's games. A game counts once, however many sides the player held."""
        ordered = np.sort(self.players, axis=1)
        return np.bincount(ordered[np.diff(ordered, prepend=-1) != 0], minlength=len(self.names))


def only_say_who_won(returns: Floats) -> bool:
    """Tell whether `returns: [games, sides]` are just the wins, draws and losses of two sides."""
    return (
        returns.shape[1] == 2 and bool(np.isin(returns, (-1, 0, 1)).all()) and not returns.sum(axis=1).any()
    )


def role_name(player: str, role: str) -> str:
    """Name a player in one role. Compare only within a role, as the gap between roles includes any bias."""
    return f"{player} as {role}"
