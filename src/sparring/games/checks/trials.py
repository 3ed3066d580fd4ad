"""Play random games, and record what the seats saw in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sparring.errors import GameError
from sparring.games.actions import random_actions
from sparring.games.interface import Batch, Game, features
from sparring.games.seeds import derive


@dataclass(frozen=True, eq=False)
class TrialStep:
    """One step of the unfinished games. From `movers` to `masks`, there is a row for each active seat."""

    slots: np.ndarray
    movers: np.ndarray
    """The slot of each of `seats`."""
    seats: np.ndarray
    seen: np.ndarray
    masks: np.ndarray
    actions: np.ndarray


def started(game: Game, seeds: np.ndarray) -> Batch:
    batch = game.batch(len(seeds))
    batch.reset(np.arange(len(seeds)), seeds)
    return batch


def observe_active(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    slots, seats = np.nonzero(batch.active)
    return features(batch.observe(slots, seats)), batch.legal(slots, seats)


def final_targets(batch: Batch) -> np.ndarray:
    """Return a row of targets for each seat of each game. All the games are over."""
    slots, seats = np.indices(batch.active.shape).reshape(2, -1)
    return batch.targets(slots, seats)


def random_steps(batch: Batch) -> Iterator[TrialStep]:
    """Play every game to its end, yielding each step before it is taken."""
    spec = batch.spec
    while batch.active.any():
        slots, seats = np.nonzero(batch.active)
        before = batch.states.tobytes()
        seen, masks = observe_active(batch)
        if batch.states.tobytes() != before:
            raise GameError(f"{batch.game.label}: `legal` or `observe` changed the state; only `step` may")
        actions = np.zeros((batch.size, len(spec.seats), spec.action_width), np.float32)
        seeds = derive(batch.seeds[slots], batch.steps[slots], seats)
        actions[slots, seats] = random_actions(spec, seats, masks, seeds)
        going = np.unique(slots)
        step = TrialStep(going, slots, seats, seen, masks, actions[going])
        yield step
        batch.step(step.slots, step.actions)


def moves_of(step: TrialStep) -> np.ndarray:
    """Return the move of each active seat, in a game whose action is one choice."""
    return step.actions[np.searchsorted(step.slots, step.movers), step.seats, 0].astype(np.int64)


def repeats(batch: Batch, steps: Sequence[TrialStep], original: Batch) -> bool:
    """Tell whether a fresh batch gives the same observations on these steps, and ends as the original."""
    for step in steps:
        same_games = np.array_equal(np.flatnonzero(batch.active.any(axis=1)), step.slots)
        if not same_games or not all(map(np.array_equal, observe_active(batch), (step.seen, step.masks))):
            return False
        batch.step(step.slots[::-1], step.actions[::-1])  # The reversed order catches state that slots share.
    return not batch.active.any() and np.array_equal(batch.outcome, original.outcome)
