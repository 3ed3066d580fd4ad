"""Two agents, head to head."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from sparring.arena.entrants import AgentArgument, find_entrants
from sparring.arena.event import NO_TIME, Event, GameArgument, count_forfeits, open_event
from sparring.arena.evidence import count_repeats, warn_of_repeats
from sparring.arena.fixtures import FIXTURES_AT_ONCE, Pairing
from sparring.arena.hall import MAX_SLOTS
from sparring.arena.plan import MAX_GAMES
from sparring.arena.roster import Entrant
from sparring.arena.score import count_pairs, count_score
from sparring.errors import InputError, SparringWarning
from sparring.ratings import elo_from_games, elo_from_pairs
from sparring.store.records import Result

DEFAULT_GAMES = 100


@dataclass(frozen=True)
class MatchResult:
    """From the side of the first of `players`.

    elo, elo_low, elo_high: its lead, with a 95% interval.
    pairs: how many openings, played from both sides, gave it 0, ½, 1, 1½ and 2 points.
    forfeits: games that either player forfeited. `forfeits_by` has them by player.
    stopped: `time` if the minutes ran out first.
    """

    players: tuple[str, str]
    games: int
    wins: int
    draws: int
    losses: int
    score: float
    elo: float
    elo_low: float
    elo_high: float
    pairs: list[int]
    forfeits: int
    forfeits_by: dict[str, int] = field(default_factory=dict)
    stopped: Literal["finished", "time"] = "finished"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def match(
    game: GameArgument,
    a: AgentArgument,
    b: AgentArgument,
    games: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[MatchResult, int], None] | None = None,
    **options: Any,
) -> MatchResult:
    """Play `games` games (default 100), in pairs with the same opening and swapped seats.

    out: a new directory in which to store every game. With `resume=True`, one to carry on from.
    progress: called about once a second with the result so far and the number of games planned.
    options: `minutes`, `parallel`, `opening_moves`, `move_time`, `isolate`, `cluster` and the others of
        the command line, with `_` for `-`.
    """
    options |= {"format": "match", "games": games, "seed": seed}
    entrants = two_entrants(a, b)
    with open_event(
        game, entrants, out, options, lambda plan: min(plan.games or DEFAULT_GAMES, MAX_SLOTS)
    ) as event:
        total, pairing = event.plan.games or DEFAULT_GAMES, head_to_head(event)
        if progress:
            event.ledger.on_save = lambda: progress(summarise(event, played(event, pairing, total)), total)
        parts = (
            range(start, min(start + FIXTURES_AT_ONCE, total)) for start in range(0, total, FIXTURES_AT_ONCE)
        )
        in_time = all(event.ledger.play(pairing.fixtures(numbers)) for numbers in parts)
        return conclude(event, played(event, pairing, total), in_time)


def two_entrants(a: AgentArgument, b: AgentArgument) -> list[Entrant]:
    entrants = []
    for argument in (a, b):
        found = find_entrants(argument)
        if len(found) > 1:
            raise InputError(f"{argument} holds {len(found)} agents. Name one, or hold a tournament")
        entrants += found
    return entrants


def head_to_head(event: Event) -> Pairing:
    """The stored pairing, even if its players are now named the other way round."""
    pairing = Pairing(tuple(event.players), len(event.roles), event.plan.seed)
    swapped = replace(pairing, players=pairing.players[::-1])
    return swapped if played(event, swapped, MAX_GAMES) else pairing


def played(event: Event, pairing: Pairing, limit: int) -> list[Result]:
    key = pairing.key
    return [game for game in event.ledger.results.values() if game.pairing == key and game.number < limit]


def summarise(event: Event, games: Sequence[Result]) -> MatchResult:
    a, b = event.players
    score, pairs = count_score(games, a), count_pairs(games, a)
    # The two games of a pair share their opening's luck, so pairs are the independent samples.
    lead = elo_from_pairs(pairs) if any(pairs) else elo_from_games(score.wins, score.draws, score.losses)
    forfeits = sum(game.forfeiter is not None for game in games)
    counts = score.games, score.wins, score.draws, score.losses
    return MatchResult((a, b), *counts, score.score, lead.elo, lead.low, lead.high, pairs, forfeits)


def conclude(event: Event, games: Sequence[Result], in_time: bool) -> MatchResult:
    """The summary, with warnings about what it hides."""
    if not games:
        raise InputError(NO_TIME)
    if not in_time:
        warnings.warn(f"the time ran out after {len(games):,} games", SparringWarning, stacklevel=3)
    warn_of_repeats(count_repeats(games))
    stopped: Literal["finished", "time"] = "finished" if in_time else "time"
    return replace(summarise(event, games), forfeits_by=count_forfeits(games), stopped=stopped)
