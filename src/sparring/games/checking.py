"""The conformance test that every game should pass: random games, replayed in ways that must agree."""

import json
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from sparring.errors import GameError, InputError, SparringWarning
from sparring.games.actions import are_legal
from sparring.games.checks.learnability import is_blind, unlearnable_results
from sparring.games.checks.redealing import redeal_problems
from sparring.games.checks.secrecy import hidden_deal, hides_moves, omits_declaration
from sparring.games.checks.symmetry import asymmetric_targets, check_symmetries
from sparring.games.checks.trials import (
    TrialStep,
    final_targets,
    observe_active,
    random_steps,
    repeats,
    started,
)
from sparring.games.classes import ClassBatch, ClassGame
from sparring.games.faults import FaultContext, read_fault
from sparring.games.functions import FunctionBatch, FunctionGame
from sparring.games.interface import Batch, Game
from sparring.games.loading import BUILT_IN, GameSource, make_game
from sparring.games.seeds import derive
from sparring.games.spec import OUTCOME_TERM

# Compiled rules are fast enough to be searched for rare faults, until either of these limits is reached.
_SOAK_STEPS, _SOAK_SECONDS = 1_500_000, 2.0
_SOAK_GAMES, _SOAK_BYTES = 4096, 1 << 22


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    """Any of these fails the check."""
    cautions: list[str] = field(default_factory=list)
    """The game runs despite these, but its author should know about them."""
    undeclared: str | None = None
    """The problem that asks for `perfect_information`, if there is one."""


def check_game(game: GameSource, games: int | None = None) -> list[str]:
    """Return a list of the game's problems, which is empty if it conforms. Doubts are given as warnings."""
    game = make_game(game)
    findings = examine(game, games)
    _warn(game, findings.cautions)
    return findings.problems


def vet_for_training(game: Game, resuming: bool = False) -> None:
    """Refuse a user's game that fails the check. Rare faults are not sought, as training survives them."""
    findings = examine(game, soak=False)
    if resuming and findings.undeclared:  # The run's algorithm is already chosen.
        findings.problems.remove(findings.undeclared)
        findings.cautions.append(findings.undeclared)
    if findings.problems:
        raise InputError(f"{game.sources[0].name} fails `sparring check`: {findings.problems[0]}")
    _warn(game, findings.cautions)


def examine(game: Game, games: int | None = None, soak: bool = True, fault: Path | None = None) -> Findings:
    """Check a game. `fault` is the record of an earlier failure, which is replayed first."""
    findings, games = Findings(), game.slots_for(games or (256 if game.compiled else 24))
    try:
        if fault:
            _replay_fault(game, read_fault(fault))
        for problem in _problems(game, games, findings):
            findings.problems += [] if problem in findings.problems else [problem]
        if soak and game.compiled and game.sources and not findings.problems:
            _soak(game)
    except GameError as error:
        return Findings([str(error)])
    return findings


def _warn(game: Game, cautions: list[str]) -> None:
    for caution in cautions:
        warnings.warn(f"{game.name}: {caution}", SparringWarning, stacklevel=1)


def _problems(game: Game, games: int, findings: Findings) -> Iterator[str]:
    """Yield the game's problems, and add cautions directly to `findings`."""
    spec, seeds = game.spec, derive(1, np.arange(games))
    batch = started(game, seeds)
    if batch.over(np.arange(games)).any():
        yield "a game is over before its first move"
        return
    steps: list[TrialStep] = []
    acted, returns = np.zeros(len(spec.seats), np.bool_), np.zeros((games, len(spec.seats)))
    for step in random_steps(batch):
        if steps:
            returns[step.slots] += batch.spec.earned(batch.rewards[step.slots])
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
    yield from _ending_problems(batch)
    targets = final_targets(batch)
    for name, span in spec.target_columns.items():
        if not targets[:, span].any():
            findings.cautions.append(f"target '{name}' was 0 in every game, so it teaches nothing")
    if game.sources or game.name not in BUILT_IN:
        findings.cautions += unlearnable_results(batch, returns + batch.spec.earned(batch.rewards))
    if blind := is_blind(batch, steps):
        if any(step.seen.any() for step in steps):
            findings.cautions.append("observations never change, so an agent cannot tell positions apart")
        else:
            yield "observations never change: `observe` gave nothing but zeros. It must show the position"
    if game.reproducible and not repeats(started(game, seeds), steps, batch):
        yield (
            "the same seed and actions gave another game. Keep everything in the state, and take random "
            "numbers from the game's own generator"
        )
    elif spec.deterministic and not repeats(started(game, derive(seeds, 1)), steps, batch):
        yield "the game is declared deterministic, but another seed changed it. Declare deterministic=False"
    else:
        yield from _symmetry_problems(batch, steps, findings)
        yield from redeal_problems(game)
        if not (blind and spec.deterministic):
            yield from _secrecy_problems(batch, steps, findings)


def _symmetry_problems(batch: Batch, steps: list[TrialStep], findings: Findings) -> Iterator[str]:
    results = dict(check_symmetries(batch, steps)) if batch.spec.symmetries else {}
    for number in (number for number, holds in results.items() if holds is False):
        yield (
            f"symmetry {number} is not one: transformed moves did not give the transformed game. Its "
            "`moves` must be transformed in the same way as its observation. "
            "For a square board, use sparring.square_symmetries"
        )
    for number, name in asymmetric_targets(batch, steps, [number for number in results if results[number]]):
        yield (
            f"target '{name}' does not follow symmetry {number}. A target of cells is laid out like the "
            "seat's observation, and a number must be the same in the transformed game"
        )
    if untested := [str(number) for number, holds in results.items() if holds is None]:
        cause = "it changes the starting position" if batch.spec.deterministic else "the game has chance"
        findings.cautions.append(
            f"symmetry {', '.join(untested)} could not be checked, as {cause}, and observations do not show "
            "clearly what each move did"
        )


def _secrecy_problems(batch: Batch, steps: list[TrialStep], findings: Findings) -> Iterator[str]:
    game = getattr(batch.game, "original", batch.game)  # A worker does not expose its states.
    if not omits_declaration(game):
        return
    equals, where = (" = ", "in the class") if isinstance(game, ClassGame) else ("=", "in `spec`")
    advice = (
        f"while the mover's observations do not, and search would see the difference. If it is a secret, "
        f"declare `perfect_information{equals}False` {where}. If not, show it in `observe`, or declare True"
    )
    if game.spec.deterministic:
        # Without chance, the cause is just as often an observation that omits something public.
        findings.cautions += [f"states differ {advice}"] if hides_moves(batch, steps) else []
    elif part := hidden_deal(game):
        complaint = f"states differ in `{part}` {advice}"
        if len(game.spec.seats) == 1:  # By default such a game is trained without search.
            findings.cautions.append(complaint)
        else:
            findings.undeclared = complaint
            yield complaint


def _soak(game: Game) -> None:
    """Play many random games, and raise `GameError` if a rare fault appears."""
    size = _SOAK_BYTES // (4 * game.spec.feature_count * len(game.spec.seats) + game.batch(0).states.itemsize)
    played, deadline = 0, time.thread_time() + _SOAK_SECONDS
    for number in count():
        batch = started(game, derive(7, number, np.arange(np.clip(size, 1, _SOAK_GAMES))))
        played += batch.size
        for step in random_steps(batch):
            played += len(step.slots)
            if time.thread_time() > deadline:
                return
        final_targets(batch)
        if played >= _SOAK_STEPS:
            return


def _replay_fault(game: Game, context: FaultContext) -> None:
    """Repeat the call that failed, and then observe and display the position in every way."""
    batch, only = game.batch(1), np.zeros(1, np.int64)
    if not isinstance(batch, FunctionBatch | ClassBatch) or bool(context.state) != isinstance(
        game, FunctionGame
    ):
        raise InputError(f"that fault is not one of {game.label}")
    batch.restore(context)
    seats = only + context.seat % len(game.spec.seats)
    if context.call == "reset":
        batch.reset(only, np.array([context.seed], np.uint64))
    elif context.call == "step":
        batch.step(only, np.resize(context.action, (1, len(game.spec.seats), game.spec.action_width)))
    elif context.call == "play_out":
        batch.play_out(only)
    elif context.call == "baseline" and game.has_baseline:
        batch.baseline(only, seats, np.array([context.dice], np.uint64))
    if batch.active.any():
        observe_active(batch)
    else:
        final_targets(batch)
    batch.observe(only, seats)
    _show(batch, 0)


def _position_problems(batch: Batch, step: TrialStep) -> Iterator[str]:
    game = batch.game
    _show(batch, int(step.slots[0]))
    if game.has_baseline:
        slots, seats = np.nonzero(batch.active)
        actions = batch.baseline(slots, seats, derive(0, slots))
        if not are_legal(game.spec, seats, step.masks, actions).all():
            yield "`scripted` chose an illegal action"
    if game.spec.copyable:
        copied = game.batch(batch.size)
        copied.copy(step.slots, batch, step.slots, batch.seeds[step.slots])
        copied.step(step.slots, step.actions)
        if not all(map(np.array_equal, observe_active(batch), (step.seen, step.masks))):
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
        if unknown := {str(spot.move) for spot in batch.spots(slot, seat)} - set(batch.spec.move_names(seat)):
            raise GameError(f"{batch.game.label}: `spots` names the move '{min(unknown)}', and there is none")


def _ending_problems(batch: Batch) -> Iterator[str]:
    spec = batch.spec
    must_end = spec.plain_moves and OUTCOME_TERM in spec.rewards
    if must_end and not batch.terminated.any() and not batch.outcome.any():
        yield f"none of {batch.size} random games ended within max_steps = {spec.max_steps}"
    if np.abs(batch.outcome).max() > 1:
        yield f"outcomes run from -1 to 1, but one was {batch.outcome.flat[np.abs(batch.outcome).argmax()]:g}"
    if spec.teams == 2 and not np.allclose(batch.outcome.sum(axis=1), 0):
        yield "the outcomes of two teams must add up to 0"
