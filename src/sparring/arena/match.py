"""Play a match between two agents."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from sparring.arena.entrants.naming import AgentArgument, find_entrants
from sparring.arena.entrants.roster import Entrant
from sparring.arena.execution.event import NO_TIME, Event, count_forfeits, open_event
from sparring.arena.execution.runner import MAX_SLOTS
from sparring.arena.fixtures import FIXTURES_AT_ONCE, Pairing
from sparring.arena.plan import MAX_GAMES
from sparring.arena.returns import ReturnSummary, summarise_returns
from sparring.arena.score import count_pairs, count_score, distinct_pairs, warn_of_repeats
from sparring.errors import InputError, SparringWarning
from sparring.formats.notebook import NotebookBar
from sparring.formats.readable import Readable
from sparring.games.loading import GameSource
from sparring.ratings import as_evidence, count_repeats, elo_from_games, elo_from_pairs
from sparring.ratings.head_to_head import elo_from_lead
from sparring.store.records import Result

DEFAULT_GAMES = 100


@dataclass(frozen=True)
class MatchResult(Readable):
    """The result of a match, from the side of the first of `players`.

    games, wins, draws, losses: the counts. `score` is the first player's share of the points.
    elo, elo_low, elo_high: the first player's lead, with a 95% interval.
    pairs: how many openings, played from both sides, gave it 0, ½, 1, 1½ and 2 points.
    forfeits: how many games either player forfeited. `forfeits_by` counts them by player.
    stopped: `time` if the minutes ran out before the last game.
    better: the player that is ahead by more than luck explains, or None.
    mean_return, return_low, return_high: in a scored game, the first player's mean return, with a 95%
        interval. Returns then decide `better`, and in `score` and `elo` a win counts by its size.
    opponent_return: the second player's mean return.
    seed: the seed that reproduces these games.
    stats: by player, the mean of each number that it reported, such as an engine's `depth`.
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
    better: str | None = None
    mean_return: float | None = None
    return_low: float | None = None
    return_high: float | None = None
    opponent_return: float | None = None
    seed: int = 0
    stats: dict[str, dict[str, float]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {("return" if key == "mean_return" else key): value for key, value in asdict(self).items()}


def match(
    game: GameSource,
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
    options: `minutes`, `parallel`, `openings`, `tc`, `move_time`, `isolate`, `cluster` and the others of
        the command line, with `_` for `-`.
    """
    options |= {"format": "match", "games": games, "seed": seed}
    entrants, progress = two_entrants(a, b), progress or _notebook_progress()
    with open_event(
        game, entrants, out, options, lambda plan: min(plan.games or DEFAULT_GAMES, MAX_SLOTS)
    ) as event:
        total, pairing = event.plan.games or DEFAULT_GAMES, head_to_head(event)
        if progress:
            event.ledger.report_on_save(
                lambda: progress(summarise(event, played(event, pairing, total))[0], total)
            )
        parts = (
            range(start, min(start + FIXTURES_AT_ONCE, total)) for start in range(0, total, FIXTURES_AT_ONCE)
        )
        in_time = all(event.ledger.play(pairing.fixtures(numbers)) for numbers in parts)
        results = played(event, pairing, total)
        return conclude(event, results, summarise(event, results)[0], in_time)


def _notebook_progress() -> Callable[[MatchResult, int], None] | None:
    def show(result: MatchResult, total: int) -> None:
        counts = f"{result.wins:,} wins, {result.draws:,} draws and {result.losses:,} losses"
        bar.show(" against ".join(result.players), result.games / total, [counts])

    return show if (bar := NotebookBar()).is_shown else None


def two_entrants(a: AgentArgument, b: AgentArgument) -> list[Entrant]:
    entrants = []
    for argument in (a, b):
        found = find_entrants(argument)
        if len(found) > 1:
            raise InputError(f"{argument} holds {len(found)} agents. Name one, or hold a tournament")
        entrants += found
    return entrants


def head_to_head(event: Event) -> Pairing:
    """Return the match's pairing. A stored one is reused even if its players are now given in reverse."""
    pairing = Pairing(tuple(event.players), len(event.roles), event.plan.seed)
    swapped = replace(pairing, players=pairing.players[::-1])
    return swapped if played(event, swapped, MAX_GAMES) else pairing


def played(event: Event, pairing: Pairing, limit: int) -> list[Result]:
    key = pairing.key
    return [game for game in event.ledger.results.values() if game.pairing == key and game.number < limit]


def summarise(event: Event, games: Sequence[Result]) -> tuple[MatchResult, ReturnSummary | None]:
    """Return the result so far. In a scored game with complete pairs, also return the pairs' returns."""
    a, b = event.players
    # The two games of a pair share their opening's luck, so pairs are the independent samples.
    score, pairs = count_score(games, a), count_pairs(paired := distinct_pairs(games), a)
    lead = elo_from_pairs(pairs) if paired else elo_from_games(score.wins, score.draws, score.losses)
    returns: dict[str, Any] = {}
    earned = None
    if games and games[0].scored:
        earned = summarise_returns(paired or [[game] for game in games], a)
        lead = lead if earned.plain else elo_from_lead(earned.lead, earned.unit, len(games))
        returns = dict(zip(("mean_return", "return_low", "return_high"), earned.player, strict=True))
        returns["opponent_return"] = earned.opponent.mean
    forfeits = sum(game.forfeiter is not None for game in games)
    figures = score.games, score.wins, score.draws, score.losses, score.score, lead.elo, lead.low, lead.high
    better = a if lead.low > 0 else b if lead.high < 0 else None
    result = MatchResult((a, b), *figures, pairs, forfeits, better=better, seed=event.plan.seed, **returns)
    return result, earned if paired else None


def conclude(event: Event, games: Sequence[Result], result: MatchResult, in_time: bool) -> MatchResult:
    """Finish a match: warn of anything that the figures hide, and complete its `result`."""
    if not games:
        raise InputError(NO_TIME)
    if not in_time:
        warnings.warn(f"the time ran out after {len(games):,} games", SparringWarning, stacklevel=3)
    warn_of_repeats(count_repeats(as_evidence(game for game in games if game.line)))
    stopped: Literal["finished", "time"] = "finished" if in_time else "time"
    event.note(stopped=stopped)
    return replace(
        result, forfeits_by=count_forfeits(games), stopped=stopped, stats=event.ledger.statistics.means()
    )
