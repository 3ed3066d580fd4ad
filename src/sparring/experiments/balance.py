"""Ask whether a game is fair, by having one agent play in every seat."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import binomtest, chisquare

from sparring.agents.interface import Agent
from sparring.agents.loading import AgentArgument, load_agent
from sparring.arena.execution.openings import Openings
from sparring.errors import InputError, SparringWarning
from sparring.experiments.tally import Finished, Tally, all_move_names, play_tallied
from sparring.formats.notebook import NotebookBar
from sparring.formats.readable import Readable
from sparring.games.interface import Game
from sparring.games.loading import GameSource, make_game
from sparring.play.returns import MAX_GAMES

# If this many games are all alike, the agent is taken to play only one.
TRIAL_GAMES = 8
MOST_OPENING_MOVES, MOST_BARS = 12, 12


@dataclass(frozen=True)
class SeatWins:
    """One seat's share of the games, with Wilson's 95% interval. Team-mates share their wins."""

    seat: int
    role: str
    wins: float
    low: float
    high: float


@dataclass(frozen=True)
class Distribution:
    mean: float
    least: float
    median: float
    most: float
    bars: list[tuple[float, float, float]] = field(metadata={"shown": False})
    """A histogram: each bar's lowest value, its highest, and its share of the games."""


@dataclass(frozen=True)
class MoveUse:
    """How many times a seat used a move in a game that it won, and in one that it lost, on average."""

    move: str
    winners: float
    losers: float


@dataclass(frozen=True)
class Balance(Readable):
    """What many games of one agent against itself say about a game."""

    game: str
    """The game, with its options."""
    agent: str
    """Who played in every seat."""
    games: int
    """How many games count. It is lower than was asked for if the agent has no more different games."""
    seats: list[SeatWins]
    """For each seat: `seat`, `role`, and its share of `wins`, with a 95% interval from `low` to `high`."""
    draws: float
    """The share of games with no single best team."""
    unfinished: float
    """The share of games that were cut off at `max_steps`."""
    length: float
    """The mean number of steps in a game."""
    lengths: Distribution
    """Their `mean`, `least`, `median` and `most`, and the `bars` of a histogram."""
    margins: Distribution | None
    """The same for the winner's lead in points, if the game counts any and somebody won."""
    moves: list[MoveUse]
    """For each `move`, how often `winners` and `losers` used it in a game."""
    opening_moves: float
    """The mean number of random moves that began a game."""
    verdict: str
    """A sentence that says whether the seats' wins differ by more than luck explains."""

    @property
    def telling_moves(self) -> list[MoveUse]:
        """The moves that were used at all, with those first in which winners differ most from losers."""
        used = (use for use in self.moves if use.winners or use.losers)
        return sorted(used, key=lambda use: -abs(use.winners - use.losers))


def balance(
    game: GameSource,
    agent: AgentArgument = "random",
    games: int = 1000,
    *,
    seed: int = 0,
    opening_moves: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Balance:
    """Play the agent against itself, and report each seat's wins, the games' lengths and the moves' uses.

    opening_moves: Random moves that begin each game. By default there are none, unless all games would be
        the same. Then there are as few as make them differ, and as many for each seat.
    progress: It is called now and then, with the number of games so far.
    """
    rules = make_game(game)
    if rules.spec.teams < 2:
        raise InputError(f"{rules.label} has only one side, so no seat can be ahead. Use `eval`")
    if not 1 < games <= MAX_GAMES:
        raise InputError(f"games must be from 2 to {MAX_GAMES:,}, not {games}")
    player, bar = load_agent(agent, rules), NotebookBar()
    has_one_game = rules.spec.deterministic and _has_one_game(player, seed)
    openings = Openings(rules, seed, opening_moves) if opening_moves else None
    if has_one_game and opening_moves is None:
        openings = _even_openings(rules, seed, games)
    tally, parts, known = Tally(rules, games, player), list[Finished](), set[int]()
    for played, slots in play_tallied(tally, player, games, seed, openings):
        if has_one_game:  # A repeated game is no new evidence.
            new = {
                line: slot
                for slot, line in zip(slots, tally.lines[slots].tolist(), strict=True)
                if line not in known
            }
            known |= new.keys()
            slots = np.array(list(new.values()), np.int64)
        parts.append(tally.take(slots))
        bar.show(f"{player.name} against itself in {rules.label}", played / games)
        if progress:
            progress(played)
    finished = Finished(*map(np.concatenate, zip(*parts, strict=True)))
    if not (count := len(finished.lengths)):
        raise InputError(f"{player.name} finished no game. Try it with `sparring check`")
    if count < games:
        why = "the others were repeats" if has_one_game else "the others were forfeited or failed"
        warnings.warn(f"only {count:,} games count: {why}", SparringWarning, stacklevel=2)
    return _summary(rules, player.name, finished, tally.uses / tally.seats.clip(min=1))


def variants(game: GameSource, sweep: str) -> list[Game]:
    """Give the game with each value of one option, from `KEY=A,B,C` or `KEY=LOW..HIGH` in whole steps."""
    key, equals, listed = (part.strip() for part in sweep.partition("="))
    low, dots, high = listed.partition("..")
    values = [value.strip() for value in listed.split(",") if value.strip()]
    if dots and low.strip().lstrip("-").isdigit() and high.strip().lstrip("-").isdigit():
        values = list(map(str, range(int(low), int(high) + 1)[:101]))
    if not (equals and 0 < len(values) <= 100):
        raise InputError(f"--sweep {sweep}: expected KEY=A,B,C or KEY=LOW..HIGH, with at most 100 values")
    return [make_game(game, **{key: value}) for value in values]


def _has_one_game(player: Agent, seed: int) -> bool:
    if player.deterministic:
        return True
    tally = Tally(player.game, TRIAL_GAMES, player)
    lines = [tally.lines[slots] for _, slots in play_tallied(tally, player, TRIAL_GAMES, seed + 1, None)]
    return len(np.unique(np.concatenate(lines))) == 1


def _even_openings(game: Game, seed: int, games: int) -> Openings | None:
    """Give the shortest openings that are enough, in which every seat makes as many random moves."""
    round_, found = 1 if game.spec.simultaneous else len(game.spec.seats), None
    for moves in range(round_, max(round_, min(MOST_OPENING_MOVES, game.spec.max_steps // 2)) + 1, round_):
        with suppress(InputError):  # The game may not last that long.
            is_enough, found = (openings := Openings(game, seed, moves)).has(games), openings
            if is_enough:
                break
    return found


def _summary(game: Game, agent: str, finished: Finished, uses: np.ndarray) -> Balance:
    results, count = finished.results, len(finished.lengths)
    is_won = (results == results.max(axis=1, keepdims=True)).sum(axis=1) == 1
    winners, seats = results[is_won].argmax(axis=1), []
    for number, seat in enumerate(game.spec.seats):
        wins = int((winners == seat.team).sum())
        low, high = binomtest(wins, count).proportion_ci(method="wilson")
        seats.append(SeatWins(number, seat.role, wins / count, float(low), float(high)))
    points, own = finished.points[is_won], winners[:, None] == np.arange(game.spec.teams)
    leads = points[own] - np.where(own, -np.inf, points).max(axis=1)
    # Scores of ±1, or of 1 and 0, only say who won.
    counts_points = len(leads) and np.isfinite(leads).all() and not np.isin(points, (-1, 0, 1)).all()
    used = zip(all_move_names(game), *uses.tolist(), strict=True)
    return Balance(
        game.label,
        agent,
        count,
        seats,
        float((~is_won).mean()),
        float(finished.truncated.mean()),
        float(finished.lengths.mean()),
        _distribution(finished.lengths),
        _distribution(leads) if counts_points else None,
        [MoveUse(*use) for use in used],
        float(finished.openings.mean()),
        _verdict(game, np.bincount(winners, minlength=game.spec.teams)),
    )


def _verdict(game: Game, wins: np.ndarray) -> str:
    """Apply Pearson's test of equal chances, at the 5% level, to the teams' wins."""
    if not wins.any():
        return "Nobody won a game."
    if chisquare(wins).pvalue >= 0.05:
        return "No seat wins more often than luck explains."
    seats = np.flatnonzero(game.spec.team_of == wins.argmax()).tolist()
    who = f"Seat {seats[0]} wins" if len(seats) == 1 else f"Seats {' and '.join(map(str, seats))} win"
    return f"{who} most, and the differences are more than luck explains."


def _distribution(values: np.ndarray) -> Distribution:
    least, most = float(values.min()), float(values.max())
    if (values == values.round()).all():
        width = (most - least) // MOST_BARS + 1
        edges, last = np.arange(least, most + width + 1, width)[: int((most - least) // width) + 2], 1
    else:
        edges, last = np.histogram_bin_edges(values, MOST_BARS), 0
    shares = np.histogram(values, edges)[0] / len(values)
    bars = list(zip(edges[:-1].tolist(), (edges[1:] - last).tolist(), shares.tolist(), strict=True))
    return Distribution(float(values.mean()), least, float(np.median(values)), most, bars)
