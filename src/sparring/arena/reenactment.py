"""Play stored games again from their seeds and actions, to learn what each seat saw."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring.games.actions import are_legal
from sparring.games.identity import GameIdentity
from sparring.games.interface import Batch, Game
from sparring.play.logbook import NOBODY, Logbook
from sparring.store.replays import Replay
from sparring.store.runs import is_run, read_run
from sparring.store.store import Store


class _Script(NamedTuple):
    number: int
    name: str
    seed: int
    opening: int
    players: list[int]
    outcomes: tuple[float, ...]
    steps: np.ndarray
    """`[steps, seats, 1 + action_width]`: whether the seat acted, and how."""


def game_of_replays(store: Store, game_id: int) -> str:
    """The GAME argument, unless that would run code that only a stored file names."""
    if is_run(store.directory):
        return read_run(store.directory).own_game(store.directory)
    identity = _identity(store.game(game_id)[1])
    if identity.reference is None and is_run(run := store.directory.resolve().parent):
        return read_run(run).own_game(run)  # People's games against a run's agents are kept inside it.
    if identity.reference is None:
        raise InputError(f"{store.directory} is of {identity.title}, which is not built in. Give --game")
    return identity.reference


def reenact(
    game: Game, stored: Sequence[tuple[Store, int]], players: Sequence[str], logbook: Logbook, size: int
) -> Iterator[tuple[int, list[str]]]:
    """Yields how many games have just ended, and why any of them are left out."""
    if not game.reproducible:
        raise InputError(f"{game.label} cannot repeat a game from its seed. Record it as it is played")
    batch, numbers = game.batch(size), {name: number for number, name in enumerate(players)}
    for start in range(0, len(stored), size):
        read = [
            _script(game, *place, number, numbers)
            for number, place in enumerate(stored[start : start + size], start)
        ]
        scripts = [script for script in read if isinstance(script, _Script)]
        strayed = _follow(batch, scripts, logbook) if scripts else []
        yield len(read), [why for why in read if isinstance(why, str)] + strayed


def _identity(replay: Replay) -> GameIdentity:
    return GameIdentity(
        name=replay.game, options=dict(replay.options), version=replay.game_version, built_in=True
    )


def _script(game: Game, store: Store, game_id: int, number: int, players: dict[str, int]) -> _Script | str:
    """Or why the game cannot be used."""
    (result, replay), spec, name = store.game(game_id), game.spec, f"game {game_id} of {store.directory}"
    if not (identity := _identity(replay)).matches(game):
        raise InputError(f"{name} is of {identity.differences(game)}")
    if result.ending == "forfeit" or not replay.actions:
        return f"{name} {'was forfeited' if result.ending == 'forfeit' else 'has no stored moves'}"
    steps = np.zeros((len(replay.actions), len(spec.seats), 1 + spec.action_width), np.float32)
    try:
        acted = np.array(list(chain.from_iterable(replay.actions)), np.float32)
        places = np.arange(len(steps)).repeat(list(map(len, replay.actions))), acted[:, 0].astype(int)
        acted[:, 0] = 1
        steps[places] = acted
        seated = [players.get(replay.players[seat], NOBODY) for seat in range(len(spec.seats))]
    except (ValueError, IndexError):
        return f"{name} has other seats or actions than {game.label} now has"
    return _Script(number, name, replay.seed, replay.opening, seated, result.outcomes, steps)


def _follow(batch: Batch, scripts: Sequence[_Script], logbook: Logbook) -> list[str]:
    numbers, names, seeds, openings, players, outcomes, parts = zip(*scripts, strict=True)
    slots, lengths, steps = np.arange(len(scripts)), np.array(list(map(len, parts))), np.concatenate(parts)
    starts, faithful = np.cumsum(lengths) - lengths, np.ones(len(slots), np.bool_)
    batch.reset(slots, np.array(seeds, np.uint64))
    logbook.began(batch, slots, np.array(numbers), np.array(players), np.array(openings))
    for step in range(lengths.max()):
        going = np.flatnonzero(faithful & (step < lengths))
        faithful[going] = (steps[starts[going] + step, :, 0] == batch.active[going]).all(axis=1)
        rows, seats = map(np.ascontiguousarray, np.nonzero(batch.active[going]))
        if not len(acting := going[rows]):
            break
        actions = steps[starts[acting] + step, seats, 1:]
        faithful[acting[~are_legal(batch.spec, seats, batch.legal(acting, seats), actions)]] = False
        if len(going := going[faithful[going]]):
            actions = np.ascontiguousarray(steps[starts[going] + step, :, 1:])
            batch.step(going, actions)
            logbook.stepped(batch, going, actions)
    faithful &= batch.over(slots) & np.isclose(batch.outcome[slots], outcomes).all(axis=1)
    logbook.ended(batch, slots, faithful)
    return [f"{names[slot]} goes otherwise under today's rules" for slot in np.flatnonzero(~faithful)]
