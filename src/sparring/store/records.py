"""The records that the store writes and reads."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import combinations
from statistics import fmean
from typing import Any, Literal, NamedTuple

Ending = Literal["finished", "truncated", "forfeit"]
MAIN = "main"
LOST = "lost"
EVENT_FACT = "event"
"""The name of the store's fact that describes a match or a tournament. A run has no such fact."""
STATS_FACT = "stats"
"""The name of the fact that holds `[sum, games]` for each player's own statistics."""
SCORED_FACT = "scored"
"""The name of the fact that is true in a store whose games' outcomes are returns."""


@dataclass(frozen=True)
class Point:
    """How far a run has come."""

    seconds: float = 0.0
    steps: int = 0
    games: int = 0
    updates: int = 0


@dataclass(frozen=True)
class Snapshot:
    """A saved agent, and the player of the same name. `directory` is relative to the run.

    `status` is `pooled` while a league's learners may play it. Once it is `pruned`, its files are gone.
    """

    name: str
    directory: str
    parent: str | None
    reason: str
    point: Point
    learner: str = MAIN
    status: Literal["kept", "pooled", "pruned"] = "kept"

    @property
    def lost(self) -> bool:
        """Whether the run went back to an earlier checkpoint, and so did not carry on from this agent."""
        return self.reason == LOST


def parent_links(snapshots: Iterable[Snapshot]) -> list[tuple[str, str]]:
    """Pair each snapshot's name with its parent's, as `fit_ratings` takes its `links`."""
    return [(snapshot.name, snapshot.parent) for snapshot in snapshots if snapshot.parent]


def role_of(learner: str) -> str:
    """Return a learner's role. Learners are named `ROLE`, `ROLE-2` and so on."""
    return learner.partition("-")[0]


@dataclass(frozen=True)
class Replacement:
    """A learner took the weights of the snapshot `source`, or the run's initial weights if that is None.

    `before` and `after` are its values of the settings that mutate.
    """

    learner: str
    source: str | None
    before: dict[str, float]
    after: dict[str, float]
    point: Point


class Counts(NamedTuple):
    """Totals of the games between two players, from the side of the first.

    margin: the sum of its leads, where the size of a win was measured. A lead is half of the gap in returns.
    stake: in a scored game, the sum of the absolute leads. It is not stored with a league's series.
    """

    wins: int = 0
    draws: int = 0
    losses: int = 0
    margin: float = 0.0
    stake: float = 0.0

    @classmethod
    def of_leads(cls, leads: Iterable[float]) -> "Counts":
        """Count the games of a scored game from their leads."""
        listed = list(leads)
        signs = Counter((lead > 0) - (lead < 0) for lead in listed)
        return cls(signs[1], signs[0], signs[-1], math.fsum(listed), math.fsum(map(abs, listed)))

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        """The fraction of the points, with a draw counting half.

        In a scored game, a win counts by its size.
        """
        if self.stake:
            return 0.5 + self.margin / self.stake * (self.wins + self.losses) / self.games / 2
        return (self.wins + self.draws / 2) / self.games if self.games else 0.5

    @property
    def by_result(self) -> dict[str, int]:
        return {"wins": self.wins, "draws": self.draws, "losses": self.losses}

    @property
    def flipped(self) -> "Counts":
        return Counts(self.losses, self.draws, self.wins, -self.margin, self.stake)

    def plus(self, other: "Counts") -> "Counts":
        return Counts._make(count + more for count, more in zip(self, other, strict=True))


STORED_COUNTS = Counts._fields[:4]


@dataclass(frozen=True)
class Series:
    """The totals of a league's games between two players, which are too many to store one by one.

    In `training`, the first player is a learner, and `recent` is its score with old games decayed. In
    `evaluation`, both are snapshots, and the first has the lower team.
    """

    kind: Literal["training", "evaluation"]
    first: str
    second: str
    counts: Counts
    recent: float | None = None


@dataclass(frozen=True)
class Checkpoint:
    """`path` is relative to the run."""

    path: str
    point: Point


@dataclass(frozen=True)
class PlayerVersion:
    """One version of an agent.

    name: its unique name in the store.
    entry: the name that it was entered under, which all its versions share.
    """

    name: str
    entry: str
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Result:
    """How one game ended. `(pairing, number)` is its unique key.

    players, outcomes: one for each side (a team of seats). A higher outcome is a better finish.
    forfeiter: the side that forfeited, if any. `reason` says why.
    line: a digest of the moves, if the game and its players are all deterministic. Otherwise it is empty.
    scored: whether the outcomes are the returns of a scored game, so that their sizes count.
    stats: the numbers that each side reported, if any did. Only their totals are stored.
    """

    pairing: str
    number: int
    round: int
    players: tuple[str, ...]
    outcomes: tuple[float, ...]
    steps: int
    ending: Ending = "finished"
    forfeiter: int | None = None
    reason: str = ""
    line: str = ""
    scored: bool = False
    stats: tuple[Mapping[str, float], ...] = field(default=(), compare=False)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "stats"}

    @property
    def key(self) -> tuple[str, int]:
        return self.pairing, self.number

    def scores(self) -> Iterator[tuple[str, str, float]]:
        """Yield `(first, second, the first's score)` for every two sides."""
        for (first, outcome), (second, other) in combinations(
            zip(self.players, self.outcomes, strict=True), 2
        ):
            yield first, second, _score(outcome, other)

    def score_of(self, player: str) -> float:
        """Return 1, ½ or 0, as the player's sides did better, as well or worse on average than the others."""
        return _score(*self.outcomes_of(player))

    def outcomes_of(self, player: str) -> tuple[float, float]:
        """Return the mean outcome of the player's sides, and that of the other sides."""
        sides = list(zip(self.players, self.outcomes, strict=True))
        held = [outcome for name, outcome in sides if name == player]
        others = [outcome for name, outcome in sides if name != player]
        return fmean(held or others), fmean(others or held)

    def lead_of(self, player: str) -> float:
        """Return half of the gap between `outcomes_of`. In a two-sided zero-sum game, that is its outcome."""
        outcome, others = self.outcomes_of(player)
        return (outcome - others) / 2


def forfeit_outcomes(forfeiter: int, sides: int) -> tuple[float, ...]:
    """Return the outcomes of a forfeit: that side finishes last and the others tie, whatever the position."""
    return tuple(-1.0 if side == forfeiter else 1.0 for side in range(sides))


def _score(outcome: float, other: float) -> float:
    return 1.0 if outcome > other else 0.0 if outcome < other else 0.5
