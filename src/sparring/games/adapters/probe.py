"""Play at random as an environment loads, to refuse a broken one and to see how it behaves."""

import random
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from sparring.errors import GameError, InputError
from sparring.games.actions import random_actions
from sparring.games.adapters.environments import EnvironmentBatch, EnvironmentGame, MismatchError
from sparring.games.adapters.masks import mask_readers
from sparring.games.adapters.teams import FEWEST_GAMES, PlayedGame, could_change
from sparring.games.seeds import derive

GAMES = 8
STEPS = 40
ENOUGH_SECONDS = 2.0
HUNG_SECONDS = 5.0
WHOLE_GAMES = 32
_ONLY = np.zeros(1, np.int64)


class _Hung(BaseException):
    """Interrupts a hung probe. It is not an `Exception`, which the game might catch."""


def probe(game: EnvironmentGame) -> None:
    """Play a few steps, and set the game's `read_mask` and `shared_generators`.

    Errors and hangs pass, since training survives them, unless no game can start.
    """
    batch, steps = game.batch(1), 0
    failures: list[GameError] = []
    deadline, before = time.monotonic() + ENOUGH_SECONDS, _shared_generators()
    with suppress(_Hung), _alarm(HUNG_SECONDS):
        for seed in range(GAMES):
            started = False
            try:
                batch.reset(_ONLY, np.array([seed], np.uint64))
                started = True
                if seed == len(failures):
                    _find_masks(batch)
                steps += len(_play(batch, STEPS - steps, deadline, observes=True))
            except MismatchError as error:
                raise InputError(str(error).removeprefix(f"{game.label}: ")) from None
            except GameError as error:
                failures += [] if started else [error]
                continue
            if steps >= STEPS or time.monotonic() > deadline:
                break
    if len(failures) == GAMES:
        raise InputError(str(failures[0]).removeprefix(f"{game.label}: ")) from failures[0]
    game.shared_generators = [seed for seed, now in _shared_generators().items() if now != before[seed]]


def whole_games(game: EnvironmentGame, seconds: float) -> list[PlayedGame]:
    """Play random games until the teams are clear, or for `seconds`. A game that fails is left out.

    If no game can end in that time, the list holds the start of one.
    """
    games: list[PlayedGame] = []
    batch, began, before = game.batch(1), time.monotonic(), (random.getstate(), np.random.get_state())
    with suppress(_Hung), _alarm(seconds + HUNG_SECONDS):
        for seed in range(WHOLE_GAMES):
            deadline = began + (seconds if len(games) < FEWEST_GAMES else min(seconds, ENOUGH_SECONDS / 2))
            if time.monotonic() > deadline or (games and not could_change(game.agents, games)):
                break
            with suppress(GameError):
                batch.reset(_ONLY, np.array([seed], np.uint64))
                rewards = _play(batch, game.spec.max_steps, deadline, observes=False)
                if rewards and (batch.over(0) or not games):
                    games.append(PlayedGame(np.array(rewards), bool(batch.terminated[0])))
    random.setstate(before[0])
    np.random.set_state(before[1])
    return games


def _find_masks(batch: EnvironmentBatch) -> None:
    game, episode = batch.game, batch.episode(0)
    seats = [seat for seat in episode.acting if game.translations[seat].actions.mask_width]
    with suppress(Exception):  # Play will report it.
        if not seats or any(episode.mask(seat) is not None for seat in seats):
            return
        for name, read in mask_readers(episode, seats[0]):
            try:
                game.translations[seats[0]].actions.masks([read(episode, seats[0])])
            except Exception as error:
                game.allowances.note(f"{name} is left out, as it gives no mask of the actions ({error})")
                continue
            game.read_mask = read
            game.notes.append(f"The legal actions come from {name}.")
            return


def _shared_generators() -> dict[Callable[[int], None], object]:
    """Map each global generator's seeding function to its state."""
    return {random.seed: random.getstate(), np.random.seed: repr(np.random.get_state(legacy=False))}


def _play(batch: EnvironmentBatch, most_steps: int, deadline: float, observes: bool) -> list[np.ndarray]:
    """Play on at random, and return the rewards of each step, `[seats]`."""
    spec = batch.spec
    rewards: list[np.ndarray] = []
    while True:
        seats = batch.active[0].nonzero()[0]
        if observes:
            batch.observe(np.zeros_like(seats), seats)
        if not len(seats) or len(rewards) >= most_steps or time.monotonic() > deadline:
            return rewards
        actions = np.zeros((1, len(spec.seats), spec.action_width), np.float32)
        masks = batch.legal(np.zeros_like(seats), seats)
        actions[0, seats] = random_actions(spec, seats, masks, derive(batch.seeds[0], len(rewards), seats))
        batch.step(_ONLY, actions)
        rewards.append(batch.rewards[0, :, 0].copy())


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """Raise `_Hung` after that time. This works only in the main thread, and if the timer is free."""
    has_timer = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if not has_timer or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def interrupt(*_: Any) -> None:
        raise _Hung

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before or signal.SIG_DFL)
