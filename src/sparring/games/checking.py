"""The conformance test that every game should pass: random games, replayed in ways that must agree."""

import json
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparring.errors import GameError, InputError, SparringWarning
from sparring.games.actions import are_legal, random_actions
from sparring.games.interface import Batch, Game, features
from sparring.games.loading import make_game
from sparring.games.seeds import derive
from sparring.games.spec import OUTCOME_TERM


@dataclass(frozen=True, eq=False)
class _Step:
    """One step of the games that were still going. `seen` and `masks` have a row per active seat."""

    slots: np.ndarray
    seen: np.ndarray
    masks: np.ndarray
    actions: np.ndarray


def check_game(game: str | os.PathLike[str] | Game, games: int | None = None) -> list[str]:
    """What is wrong with the game; nothing if it conforms."""
    game = make_game(game)
    games = game.slots_for(games or (256 if game.compiled else 24))
    try:
        return list(dict.fromkeys(_problems(game, games)))
    except GameError as error:
        if game.compiled:
            # The same games in plain Python fail at a line that can be named.
            return check_game(game.interpreted(), games) or [str(error)]
        return [str(error)]


def vet_for_training(game: Game, resuming: bool = False) -> None:
    """Refuse a user's game that fails the check."""
    if problems := check_game(game):
        raise InputError(f"{game.sources[0].name} fails `sparring check`: {problems[0]}")


def _problems(game: Game, games: int) -> Iterator[str]:
    spec, seeds = game.spec, derive(1, np.arange(games))
    batch = _started(game, seeds)
    if batch.over(np.arange(games)).any():
        yield "a game is over before its first move"
        return
    steps, acted = [], np.zeros(len(spec.seats), np.bool_)
    for step in _random_steps(batch):
        steps.append(step)
        acted |= batch.active.any(axis=0)
        if len(steps) <= 64:
            yield from _position_problems(batch, step)
    if losses := [loss for slot in range(games) if (loss := batch.why_lost(slot))]:
        yield losses[0]
        return
    _show(batch, 0)
    if not acted.all():
        yield f"seat {acted.argmin()} never gets to act. Set `seat` to whoever is next"
    yield from _ending_problems(batch, steps)
    if game.reproducible and not _repeats(_started(game, seeds), steps, batch):
        yield (
            "the same seed and actions gave another game. Keep everything in the state, and take random "
            "numbers from the game's own generator"
        )
    elif spec.deterministic and not _repeats(_started(game, derive(seeds, 1)), steps, batch):
        yield "the game is declared deterministic, but another seed changed it. Declare deterministic=False"
    elif spec.symmetries:
        yield from _symmetry_problems(batch, steps)


def _symmetry_problems(batch: Batch, steps: list[_Step]) -> Iterator[str]:
    """Turned moves must give the turned game. That can be tried only from a fixed, symmetric start."""
    game, untested = batch.game, []
    for number, (cells, moves) in enumerate(zip(*game.spec.symmetry_tables, strict=True)):
        to_turned = np.argsort(moves).astype(np.float32)
        turned = [
            _Step(step.slots, step.seen[:, cells], step.masks[:, moves], to_turned[step.actions.astype(int)])
            for step in steps
        ]
        if not (game.spec.deterministic and np.array_equal(turned[0].seen, steps[0].seen)):
            untested += [str(number)] if number else []
        elif not _repeats(_started(game, batch.seeds), turned, batch):
            yield f"symmetry {number} is not one: the turned moves did not give the turned game"
    if untested:
        cause = "it changes the starting position" if game.spec.deterministic else "the game has chance"
        message = f"{game.name}: symmetry {', '.join(untested)} could not be checked, as {cause}"
        warnings.warn(message, SparringWarning, stacklevel=1)


def _started(game: Game, seeds: np.ndarray) -> Batch:
    batch = game.batch(len(seeds))
    batch.reset(np.arange(len(seeds)), seeds)
    return batch


def _look(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    slots, seats = np.nonzero(batch.active)
    return features(batch.observe(slots, seats)), batch.legal(slots, seats)


def _random_steps(batch: Batch) -> Iterator[_Step]:
    """Play every game out. Each step is handed over before it is taken."""
    spec = batch.spec
    while batch.active.any():
        slots, seats = np.nonzero(batch.active)
        before = batch.states.tobytes()
        seen, masks = _look(batch)
        if batch.states.tobytes() != before:
            raise GameError(f"{batch.game.label}: `legal` or `observe` changed the state; only `step` may")
        actions = np.zeros((batch.size, len(spec.seats), spec.action_width), np.float32)
        dice = derive(batch.seeds[slots], batch.steps[slots], seats)
        actions[slots, seats] = random_actions(spec, seats, masks, dice)
        going = np.unique(slots)
        step = _Step(going, seen, masks, actions[going])
        yield step
        batch.step(step.slots, step.actions)


def _position_problems(batch: Batch, step: _Step) -> Iterator[str]:
    game = batch.game
    _show(batch, int(step.slots[0]))
    if game.has_baseline:
        slots, seats = np.nonzero(batch.active)
        actions = batch.baseline(slots, seats, derive(0, slots))
        if not are_legal(game.spec, seats, step.masks, actions).all():
            yield "`scripted` chose an illegal action"
    if game.spec.copyable:
        twin = game.batch(batch.size)
        twin.copy(step.slots, batch, step.slots, batch.seeds[step.slots])
        twin.step(step.slots, step.actions)
        if not all(map(np.array_equal, _look(batch), (step.seen, step.masks))):
            raise GameError(
                f"{game.label}: a move in a copy changed the original; `copy` must copy all that changes"
            )


def _show(batch: Batch, slot: int) -> None:
    batch.text(slot)
    try:
        json.dumps([batch.picture(slot), batch.describe(slot, 0)], default=lambda array: array.tolist())
    except (AttributeError, TypeError, ValueError) as error:
        raise GameError(
            f"{batch.game.label}: `picture` and `describe` must give plain values: {error}"
        ) from None
    for seat in np.flatnonzero(batch.active[slot]).tolist():
        if strange := {str(spot.move) for spot in batch.spots(slot, seat)} - set(batch.spec.move_names(seat)):
            raise GameError(f"{batch.game.label}: `spots` names the move '{min(strange)}', and there is none")


def _ending_problems(batch: Batch, steps: list[_Step]) -> Iterator[str]:
    spec = batch.spec
    must_end = spec.plain_moves and OUTCOME_TERM in spec.rewards
    if must_end and not batch.terminated.any() and not batch.outcome.any():
        yield f"none of {batch.size} random games ended within max_steps = {spec.max_steps}"
    if np.abs(batch.outcome).max() > 1:
        yield f"outcomes run from -1 to 1, but one was {batch.outcome.flat[np.abs(batch.outcome).argmax()]:g}"
    if spec.teams == 2 and not np.allclose(batch.outcome.sum(axis=1), 0):
        yield "the outcomes of two teams must add up to 0"
    if len(steps) > 1 and not any(step.seen.any() for step in steps):
        yield "`observe` gave nothing but zeros; it must fill in the array that it is given"


def _repeats(batch: Batch, steps: list[_Step], original: Batch) -> bool:
    """Whether a fresh batch shows the same things as it takes these steps, and ends as the original did."""
    for step in steps:
        same_games = np.array_equal(np.flatnonzero(batch.active.any(axis=1)), step.slots)
        if not same_games or not all(map(np.array_equal, _look(batch), (step.seen, step.masks))):
            return False
        batch.step(step.slots[::-1], step.actions[::-1])  # Another order, to catch state that slots share.
    return not batch.active.any() and np.array_equal(batch.outcome, original.outcome)
