"""Convert stored games into a dataset's decisions, by playing them again to see what each seat observed."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from sparring.arena.adjudication import ADJUDICATED
from sparring.arena.replays.resimulation import resimulate, stored_actions
from sparring.errors import InputError
from sparring.games.identity import GameIdentity
from sparring.games.interface import Batch, Game
from sparring.play.decisions import NOBODY, DecisionRecorder
from sparring.store.copies import game_of_run, with_kept_files
from sparring.store.dataset_writer import LeftOut
from sparring.store.outages import Outage
from sparring.store.records import Result
from sparring.store.replays import Replay
from sparring.store.runs import GAME_DIRECTORY, is_run
from sparring.store.store import Store

_OTHER_RULES = "of other rules"

Stored = Sequence[tuple[Store, int]]
"""Each game's store, and its id in that store."""
Endings = Iterator[tuple[Sequence[int], list[LeftOut]]]
"""Yields the numbers of the games that have just ended, and the reasons why any are left out."""


class _StoredGame(NamedTuple):
    number: int
    name: str
    seed: int
    opening: int
    players: list[int]
    outcomes: tuple[float, ...]
    scored: bool
    steps: np.ndarray
    """The game's `stored_actions`."""


def game_of_replays(stored: Stored) -> str:
    """Return the GAME argument of stored games. Refuse one that would run code only a stored file names."""
    store, replay = _first_readable(stored)
    if is_run(store.directory):
        return game_of_run(store.directory)
    identity = _identity(replay)
    if identity.reference is None and is_run(run := store.directory.resolve().parent):
        return game_of_run(run)  # People's games against a run's agents are kept inside it.
    if identity.reference is None:
        raise InputError(f"{store.directory} is of {identity.title}, which is not built in. Give --game")
    store.fetch(GAME_DIRECTORY)
    return with_kept_files(identity.reference, store.directory, exact=True)


def _first_readable(stored: Stored) -> tuple[Store, Replay]:
    problem = None
    for store, game_id in stored:
        if not isinstance(found := _read(store, game_id), LeftOut):
            return store, found[1]
        problem = problem or found.detail
    raise InputError(f"none of the {len(stored):,} games can be read. The first: {problem}")


def _read(store: Store, game_id: int) -> tuple[Result, Replay] | LeftOut:
    try:
        return store.game(game_id)
    except Outage:
        raise
    except InputError as error:
        return LeftOut("damaged or missing", f"game {game_id}, in {error}")


def convert_games(
    game: Game,
    stored: Stored,
    players: Sequence[str],
    size: int,
    wanted: Iterator[int],
    recorder: DecisionRecorder,
) -> Endings:
    """Play stored games again into `recorder`.

    `wanted` yields indices into `stored`, which number the games.
    """
    if not game.reproducible:
        raise InputError(f"{game.label} cannot repeat a game from its seed. Record it as it is played")
    batch, numbers = game.batch(size), {name: number for number, name in enumerate(players)}
    while places := list(islice(wanted, size)):
        read = [_load(game, *stored[place], place, numbers) for place in places]
        loaded = [item for item in read if isinstance(item, _StoredGame)]
        diverged = _play_again(batch, loaded, recorder) if loaded else []
        yield places, [why for why in read if isinstance(why, LeftOut)] + diverged


def _identity(replay: Replay) -> GameIdentity:
    return GameIdentity(
        name=replay.game, options=dict(replay.options), version=replay.game_version, built_in=True
    )


def _load(
    game: Game, store: Store, game_id: int, number: int, players: dict[str, int]
) -> _StoredGame | LeftOut:
    """Read a stored game for replaying, or return the reason why it cannot be used."""
    if isinstance(found := _read(store, game_id), LeftOut):
        return found
    (result, replay), spec, name = found, game.spec, f"game {game_id} of {store.directory}"
    if not (identity := _identity(replay)).matches(game):
        raise InputError(f"{name} is of {identity.differences(game)}")
    if result.ending == "forfeit":
        return LeftOut("forfeited", f"{name} was forfeited")
    if result.reason.startswith(ADJUDICATED):
        return LeftOut("adjudicated", f"{name} was not played to its end")
    if replay.board:
        return LeftOut("from a set position", f"{name} did not begin at the start")
    if not replay.actions:
        return LeftOut("without moves", f"{name} has no stored moves")
    if (steps := stored_actions(replay, spec)) is None or len(replay.players) < len(spec.seats):
        return LeftOut(_OTHER_RULES, f"{name} has other seats or actions than {game.label} now has")
    seated = [players.get(player, NOBODY) for player in replay.players[: len(spec.seats)]]
    return _StoredGame(
        number, name, replay.seed, replay.opening, seated, result.outcomes, result.scored, steps
    )


def _play_again(batch: Batch, loaded: Sequence[_StoredGame], recorder: DecisionRecorder) -> list[LeftOut]:
    numbers, names, seeds, openings, players, outcomes, scored, steps = zip(*loaded, strict=True)
    slots = np.arange(len(loaded))
    batch.reset(slots, np.array(seeds, np.uint64))
    recorder.earnings.began(slots)
    recorder.began(batch, slots, np.array(numbers), np.array(players), np.array(openings))
    faithful = resimulate(batch, steps, recorder.stepped)
    reached = np.where(np.array(scored)[:, None], recorder.earnings.returns(slots), batch.outcome[slots])
    faithful &= batch.over(slots) & np.isclose(reached, outcomes, atol=1e-4).all(axis=1)
    recorder.ended(batch, slots, faithful)
    diverged = np.flatnonzero(~faithful)
    return [LeftOut(_OTHER_RULES, f"{names[slot]} goes otherwise under today's rules") for slot in diverged]
