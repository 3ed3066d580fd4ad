"""Two agents, head to head."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sparring.arena.entrants import AgentArgument, find_entrants
from sparring.arena.event import Event, GameArgument, count_forfeits, open_event
from sparring.arena.evidence import count_repeats, warn_of_repeats
from sparring.arena.fixtures import Pairing
from sparring.arena.hall import MAX_SLOTS
from sparring.arena.roster import Entrant
from sparring.arena.score import count_pairs, count_score
from sparring.errors import InputError
from sparring.ratings import elo_from_games, elo_from_pairs
from sparring.store.records import Result

DEFAULT_GAMES = 100
_FIXTURES_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class MatchResult:
    """From the side of the first of `players`.

    elo, elo_low, elo_high: its lead, with a 95% interval.
    pairs: how many openings, played from both sides, gave it 0, ½, 1, 1½ and 2 points.
    forfeits: games that either player forfeited. `forfeits_by` has them by player.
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
    options: `minutes`, `parallel`, `opening_moves`, `move_time`, `isolate`, `referee` and the others of
        the command line, with `_` for `-`.
    """
    options |= {"format": "match", "games": games, "seed": seed}
    entrants = two_entrants(a, b)
    with open_event(
        game, entrants, out, options, lambda plan: min(plan.games or DEFAULT_GAMES, MAX_SLOTS)
    ) as event:
        total, pairing = event.plan.games or DEFAULT_GAMES, head_to_head(event)
        if progress:
            event.ledger.on_save = lambda: progress(summarise(pairing, played(event, pairing, total)), total)
        for start in range(0, total, _FIXTURES_AT_ONCE):
            if not event.ledger.play(pairing.fixtures(range(start, min(start + _FIXTURES_AT_ONCE, total)))):
                break
    return conclude(pairing, played(event, pairing, total))


def two_entrants(a: AgentArgument, b: AgentArgument) -> list[Entrant]:
    entrants = []
    for argument in (a, b):
        found = find_entrants(argument)
        if len(found) > 1:
            raise InputError(f"{argument} holds {len(found)} agents. Name one, or hold a tournament")
        entrants += found
    return entrants


def head_to_head(event: Event) -> Pairing:
    return Pairing(tuple(event.players), len(event.roles), event.plan.seed)


def played(event: Event, pairing: Pairing, limit: int) -> list[Result]:
    key = pairing.key
    return [game for game in event.ledger.results.values() if game.pairing == key and game.number < limit]


def summarise(pairing: Pairing, games: Sequence[Result]) -> MatchResult:
    a, b = pairing.players
    score, pairs = count_score(games, a), count_pairs(games, a)
    # The two games of a pair share their opening's luck, so pairs are the independent samples.
    lead = elo_from_pairs(pairs) if any(pairs) else elo_from_games(score.wins, score.draws, score.losses)
    forfeits = sum(game.forfeiter is not None for game in games)
    counts = score.games, score.wins, score.draws, score.losses
    return MatchResult((a, b), *counts, score.score, lead.elo, lead.low, lead.high, pairs, forfeits)


def conclude(pairing: Pairing, games: Sequence[Result]) -> MatchResult:
    """The summary, with warnings about what it hides."""
    warn_of_repeats(count_repeats(games))
    return replace(summarise(pairing, games), forfeits_by=count_forfeits(games))
