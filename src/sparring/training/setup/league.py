"""Check a league against its game and its algorithm, and load what it names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparring.agents.interface import Agent
from sparring.algorithms.interface import Algorithm
from sparring.algorithms.settings import SelfPlayRun
from sparring.errors import InputError, unknown
from sparring.formats.settings import overlay, validate
from sparring.games.blame import explain
from sparring.games.interface import Game
from sparring.games.user_files import imported_file
from sparring.league.history import PAST_PREFIX
from sparring.league.league import League
from sparring.league.mutation import Range
from sparring.league.rules import Rivals, Rule
from sparring.league.settings import ROLES
from sparring.store.records import MAIN

RULE_FUNCTION = "weigh"


@dataclass(frozen=True)
class LeaguePlan:
    ranges: Mapping[str, Range] = field(default_factory=dict)
    rule: Rule | None = None
    rule_files: Sequence[Path] = ()


def plan_league(
    algorithm: Algorithm[Any], game: Game, settings: SelfPlayRun, opponents: Sequence[Agent]
) -> LeaguePlan:
    league = settings.league
    if game.spec.teams == 1 and (league.opponents or league.has_pool):
        raise InputError(f"{game.label} has one team, so there is no seat for an opponent")
    if game.most_slots and game.most_slots < len(league.learners):
        raise InputError(f"{len(league.learners)} learners need as many copies of {game.name}, or more")
    ranges = _ranges(algorithm, game, settings) if league.preset == "pbt" else {}
    if not league.rule_file:
        return LeaguePlan(ranges)
    rule, files = _load_rule(Path(league.rule_file))
    trial = League(league, settings.seed, list(by_name(opponents)), own_rule=rule)
    trial.join(f"{MAIN}-step-0", trial.learners[MAIN], 0)
    rule(trial.rivals(trial.learners[MAIN]))
    return LeaguePlan(ranges, rule, files)


def by_name(opponents: Sequence[Agent]) -> dict[str, Agent]:
    """Give each opponent a short name that no other opponent, learner or snapshot of the run has."""
    named: dict[str, Agent] = {}
    for opponent in opponents:
        name = Path(opponent.name).name
        if name.startswith(("step-", PAST_PREFIX, *ROLES)):
            name = f"opponent-{name}"
        while name in named:
            name += "+"
        named[name] = opponent
    return named


def with_values(
    settings: SelfPlayRun, values: Mapping[str, object], where: str = "league.mutate"
) -> SelfPlayRun:
    return validate(type(settings), overlay(settings.model_dump(), values), where) if values else settings


def learner_settings(settings: SelfPlayRun, changes: Mapping[str, Any]) -> SelfPlayRun:
    """Give the settings of one of a league's learners, from those in which it differs from the run.

    Its seed is derived, and may be larger than a user's, so it is not checked.
    """
    mutated = with_values(settings, {key: value for key, value in changes.items() if key != "seed"})
    return mutated.model_copy(update={"seed": changes.get("seed", settings.seed)})


def _ranges(algorithm: Algorithm[Any], game: Game, settings: SelfPlayRun) -> dict[str, Range]:
    starts = algorithm.mutable(game, settings)
    if not settings.league.mutate:
        return {
            key: Range(starts[key] / factor, starts[key], starts[key] * factor)
            for key, factor in algorithm.mutation_factors(game).items()
            if starts.get(key, 0) > 0
        }
    ranges = {}
    for key, (low, high) in settings.league.mutate.items():
        if key not in starts:
            raise unknown("setting to mutate", key, starts, "league.mutate")
        if not low <= (start := starts[key]) <= high:
            raise InputError(
                f"league.mutate: '{key}' starts at {start:g}, which is outside {low:g} to {high:g}"
            )
        ends = (math.ceil(low), math.floor(high)) if isinstance(start, int) else (low, high)
        for end in ends:
            with_values(settings, {key: end})
        ranges[key] = Range(ends[0], start, ends[1])
    return ranges


def _load_rule(path: Path) -> tuple[Rule, list[Path]]:
    with imported_file(path) as (module, files):
        if not callable(weigh := getattr(module, RULE_FUNCTION, None)):
            raise InputError(f"{path} defines no function `{RULE_FUNCTION}(rivals)`")

    def checked(rivals: Rivals) -> np.ndarray:
        try:
            weights = np.asarray(weigh(rivals), float)
        except Exception as error:
            raise InputError(f"{path.name}: `{RULE_FUNCTION}` failed: {explain(error, files)}") from error
        if weights.shape != rivals.name.shape or not (weights >= 0).all() or not np.isfinite(weights.sum()):
            wanted = f"a finite weight of 0 or more for each of the {len(rivals.name)} rivals"
            raise InputError(f"{path}: `{RULE_FUNCTION}` must give {wanted}, and gave {weights!s:.80}")
        return weights

    return checked, files
