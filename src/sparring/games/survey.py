"""A few random games, from which training takes its defaults and the scale of its inputs."""

from dataclasses import dataclass

import numpy as np

from sparring.errors import GameError
from sparring.games.actions import random_actions
from sparring.games.interface import Batch, Game, status_fields
from sparring.games.seeds import derive

# These limits are keyed by whether the game is compiled.
GAMES = {True: 64, False: 16}
MOST_STEPS = {True: 100_000, False: 3000}
MOST_FRAMES = 63


@dataclass(frozen=True, eq=False)
class Survey:
    length: float
    """The mean number of steps in a game. It is too low for very long games, which are cut short."""
    largest: dict[str, np.ndarray]
    """For each observation, the largest magnitude that each entry reached."""
    largest_fields: np.ndarray
    """The largest magnitude that each entry of `own_fields` reached."""
    backgrounds: dict[str, np.ndarray]
    """For each image observation, the median of each pixel."""
    moving_pixels: int
    """The most pixels of one image that differed from its background."""
    returns: np.ndarray
    """`[games]`: the sum of all seats' rewards."""


def survey_game(game: Game, seed: int = 0) -> Survey:
    spec, size = game.spec, game.slots_for(GAMES[game.compiled])
    batch, going = game.batch(size), np.arange(size)
    batch.reset(going, derive(seed, going))
    largest = {name: np.zeros(space.shape, np.float32) for name, space in spec.observations.items()}
    fields = np.abs(own_fields(batch, going)).max(axis=0)
    frames: dict[str, list[np.ndarray]] = {
        name: [] for name, space in spec.observations.items() if space.kind == "image"
    }
    returns = np.zeros(size)
    while len(going := going[~batch.over(going)]) and batch.steps.sum() < MOST_STEPS[game.compiled]:
        slots, seats = np.nonzero(batch.active)
        for name, seen in batch.observe(slots, seats).items():
            np.maximum(largest[name], np.abs(seen, dtype=np.float32).max(axis=0), out=largest[name])
            if name in frames and len(frames[name]) < MOST_FRAMES:
                frames[name].append(seen[len(frames[name]) % len(seen)].copy())
        fields = np.maximum(fields, np.abs(own_fields(batch, going)).max(axis=0))
        actions = np.zeros((size, len(spec.seats), spec.action_width), np.float32)
        seeds = derive(batch.seeds[slots], batch.steps[slots], seats)
        actions[slots, seats] = random_actions(spec, seats, batch.legal(slots, seats), seeds)
        batch.step(going, actions[going])
        returns[going] += spec.earned(batch.rewards[going]).sum(axis=1)
    if all(losses := [batch.why_lost(slot) for slot in range(size)]):
        raise GameError(losses[0])
    backgrounds = {
        name: np.sort(images, axis=0)[len(images) // 2] for name, images in frames.items() if images
    }
    moving = [
        (frames[name] != still).any(axis=3).sum(axis=(1, 2)).max() for name, still in backgrounds.items()
    ]
    length, most_moving = max(float(batch.steps.mean()), 1.0), int(max(moving, default=0))
    return Survey(length, largest, fields, backgrounds, most_moving, returns)


def own_fields(batch: Batch, slots: np.ndarray) -> np.ndarray:
    """Return `[slots, numbers]`: the fields that a compiled game added to its state, or else none."""
    names = (batch.states.dtype.names or ())[len(status_fields(batch.spec)) :] if batch.game.compiled else ()
    numbers = [column for name in names for column in _numbers(batch.states[name][slots])]
    return np.nan_to_num(np.concatenate([np.empty((len(slots), 0)), *numbers], axis=1, dtype=np.float32))


def _numbers(values: np.ndarray) -> list[np.ndarray]:
    if values.dtype.names:
        return [column for name in values.dtype.names for column in _numbers(values[name])]
    return [values.reshape(len(values), -1)] if values.dtype.kind in "biuf" else []
