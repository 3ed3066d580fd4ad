"""Make a dataset: from games that are played now, or from stored replays."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import Bot
from sparring.agents.interface import Agent
from sparring.agents.loading import AgentArgument, GameArgument, load_agent
from sparring.agents.slow import SlowAgent
from sparring.arena.cores import games_at_once
from sparring.arena.entrants import find_entrants
from sparring.arena.reenactment import game_of_replays, reenact
from sparring.errors import GameError, InputError, SparringWarning, unknown
from sparring.formats.paths import user_path
from sparring.games.actions import random_actions
from sparring.games.interface import Batch, Game
from sparring.games.loading import make_game
from sparring.games.seeds import derive
from sparring.play.logbook import NOBODY, Logbook, row_bytes, slots_that_fit
from sparring.play.table import Table
from sparring.store.datasets import new_dataset
from sparring.store.store import Store

DEFAULT_GAMES = 1000
MAX_GAMES = 100_000_000
SHARD_BYTES = 32 << 20
# Deterministic agents would else play one game over and over.
VARIED_OPENING = 6
MOST_OPENING_TRIES = 1000

Location = str | os.PathLike[str]
Report = Callable[[int, int], None]
"""Takes the games so far, and the games planned."""


@dataclass(frozen=True)
class DatasetTotals:
    """`games` have decisions in the dataset. `left_out` were forfeited, lost or not to be repeated."""

    dataset: str
    game: str
    games: int
    decisions: int
    shards: int
    bytes: int
    players: list[str]
    left_out: int


def record_dataset(
    game: GameArgument,
    agents: Sequence[AgentArgument],
    out: Location,
    games: int = DEFAULT_GAMES,
    seed: int = 0,
    opening_moves: int | None = None,
    only: Sequence[str] = (),
    winners: bool = False,
    progress: Report | None = None,
) -> DatasetTotals:
    """The agents take the teams in turn. `only` keeps the decisions of the players with these names."""
    if not 0 < games <= MAX_GAMES:
        raise InputError(f"--games must be from 1 to {MAX_GAMES:,}, not {games}")
    if game is None or not (entrants := find_entrants(agents)):
        raise InputError("name a game and its players, as in: sparring dataset tanks scripted --out DIR")
    rules = make_game(game)
    spec, sources = rules.spec, [entrant.source for entrant in entrants]
    seated = [load_bot(own, rules) if isinstance(own, Bot) else load_agent(own, rules) for own in sources]
    names = [entrant.name or agent.name for entrant, agent in zip(entrants, seated, strict=True)]
    players = _kept(names, only)
    numbers = np.array([players.index(name) if name in players else NOBODY for name in names])
    if opening_moves is None:
        paired = zip(entrants, seated, strict=True)
        repeats = spec.deterministic and all(
            own.deterministic or agent.deterministic for own, agent in paired
        )
        opening_moves = min(VARIED_OPENING, spec.max_steps // 4) * repeats
    size = slots_that_fit(spec)
    if any(isinstance(agent, SlowAgent) for agent in seated):
        size = games_at_once(len(spec.seats) if spec.simultaneous else 1, None)
    size = rules.slots_for(min(size, games))
    logbook = Logbook(spec, size, winners)
    endings = _play(rules, seated, numbers, logbook, size, games, seed, opening_moves)
    return _write(Path(out), rules, players, logbook, endings, games, progress)


def convert_replays(
    directories: Sequence[Location],
    out: Location,
    game: GameArgument = None,
    only: Sequence[str] = (),
    winners: bool = False,
    progress: Report | None = None,
) -> DatasetTotals:
    """The stored games of matches, tournaments and runs. `game` is needed if it is a user's file."""
    with ExitStack() as stack:
        stores = [
            stack.enter_context(Store(user_path(directory), read_only=True)) for directory in directories
        ]
        stored = [(store, *item) for store in stores for item in store.results().items()]
        if not stored:
            raise InputError(f"{directories[0]} holds no games")
        players = _kept([name for *_, result in stored for name in result.players], only)
        chosen = [
            (store, id_) for store, id_, result in stored if not set(result.players).isdisjoint(players)
        ]
        rules = make_game(game or game_of_replays(*chosen[0]))
        size = rules.slots_for(min(slots_that_fit(rules.spec), len(chosen)))
        logbook = Logbook(rules.spec, size, winners)
        endings = reenact(rules, chosen, players, logbook, size)
        return _write(Path(out), rules, players, logbook, endings, len(chosen), progress)


def _kept(names: Sequence[str], only: Sequence[str]) -> list[str]:
    for name in only:
        if name not in names:
            raise unknown("player", name, set(names), "--only")
    return list(dict.fromkeys(only or names))


def _write(
    out: Path,
    game: Game,
    players: Sequence[str],
    logbook: Logbook,
    endings: Iterator[tuple[int, list[str]]],
    planned: int,
    progress: Report | None,
) -> DatasetTotals:
    """`endings` gives how many games have just ended, and why any of them are left out."""
    done, reasons, shard_rows = 0, [], SHARD_BYTES // row_bytes(game.spec)
    with new_dataset(out := user_path(out), game, players) as writer:
        try:
            for count, left_out in endings:
                done += count
                reasons += left_out
                if logbook.ended_rows >= shard_rows:
                    writer.add(logbook.take())
                if progress:
                    progress(done, planned)
        except (KeyboardInterrupt, GameError):
            writer.add(logbook.take())
            raise
        writer.add(logbook.take())
    shards, lost = writer.manifest.shards, f"{len(reasons):,} of {planned:,} games are left out"
    if not shards:
        why = f"{lost}. The first: {reasons[0]}" if reasons else "no player that is kept made any, or won"
        raise InputError(f"there are no decisions to write to {out}: {why}")
    if reasons:
        warnings.warn(f"{lost}. The first: {reasons[0]}", SparringWarning, stacklevel=1)
    counts = sum(shard.games or 0 for shard in shards), sum(shard.decisions or 0 for shard in shards)
    size = sum((out / shard.file).stat().st_size for shard in shards)
    return DatasetTotals(str(out), game.label, *counts, len(shards), size, list(players), len(reasons))


def _play(
    game: Game,
    agents: Sequence[Agent],
    players: np.ndarray,
    logbook: Logbook,
    size: int,
    games: int,
    seed: int,
    opening: int,
) -> Iterator[tuple[int, list[str]]]:
    started, count = 0, len(agents)
    with Table(game, agents, size, logbook) as table:
        while started < games or table.playing.any():
            if len(free := np.flatnonzero(~table.playing)[: games - started]):
                numbers, started = started + np.arange(len(free)), started + len(free)
                gaps = 1 + numbers // count % max(count - 1, 1)  # So that each meets all the others.
                seating = (numbers[:, None] + gaps[:, None] * game.spec.team_of) % count
                _open(table, free, derive(seed, numbers), seating, opening)
                logbook.began(table.batch, free, numbers, players[seating], np.zeros_like(free))
            if len(ended := table.advance()):
                doubtful = ended if table.forfeits else ended[table.batch.truncated[ended]]
                faults = {slot: why for slot in doubtful.tolist() if (why := _fault(table, slot))}
                logbook.ended(table.batch, ended, ~np.isin(ended, list(faults)))
                yield len(ended), list(faults.values())


def _fault(table: Table, slot: int) -> str | None:
    if forfeit := table.forfeits.get(slot):
        return f"{table.agents[table.seating[slot, forfeit.seat]].name} forfeited ({forfeit.reason})"
    return table.batch.why_lost(slot)


def _open(table: Table, slots: np.ndarray, seeds: np.ndarray, seating: np.ndarray, moves: int) -> None:
    """Start games with that many random moves, drawn again where they end the game."""
    for _ in range(MOST_OPENING_TRIES):
        table.start(slots, seeds, seating)
        for _ in range(moves):
            if not len(going := slots[~table.batch.over(slots)]):
                break
            _step_at_random(table.batch, going)
        if not (over := table.batch.over(slots)).any():
            return
        slots, seeds, seating = slots[over], derive(seeds[over], 1), seating[over]
    raise InputError(f"{table.batch.game.label} is nearly always over within {moves} random opening moves")


def _step_at_random(batch: Batch, slots: np.ndarray) -> None:
    spec, (rows, seats) = batch.spec, map(np.ascontiguousarray, np.nonzero(batch.active[slots]))
    actions, acting = np.zeros((len(slots), len(spec.seats), spec.action_width), np.float32), slots[rows]
    dice = derive(batch.seeds[acting], batch.steps[acting], seats)
    actions[rows, seats] = random_actions(spec, seats, batch.legal(acting, seats), dice)
    batch.step(slots, actions)
