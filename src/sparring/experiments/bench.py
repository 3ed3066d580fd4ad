"""How fast a game, its self-play and its learning run on this machine."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparring.agents.simple import RandomAgent
from sparring.algorithms.interface import never
from sparring.errors import InputError
from sparring.games.interface import Game
from sparring.nets.arithmetic import operations, peak_operations
from sparring.play.table import Table
from sparring.processes.machine import available_cores, cpu_name
from sparring.training.backends.local import UPDATES_BEFORE_FORKING, LocalBackend
from sparring.training.league.loop import LeagueLoop
from sparring.training.setup.plan import Plan
from sparring.training.setup.request import new_run


@dataclass(frozen=True)
class Speed:
    """Random play is on one core, observations included. The last six are AlphaZero's alone."""

    game: str
    cpu: str
    compiled: bool
    random_steps_per_second: float
    algo: str
    cores: int
    device: str
    precision: str
    training_steps_per_second: float | None = None
    """The steps of an algorithm that does not search, with its learning included."""
    self_play_share: float | None = None
    simulations_per_second: float | None = None
    share_outside_network: float | None = None
    trained_positions_per_second: float | None = None
    peak_gflops: float | None = None
    """The peak rate of matrix products, on the same cores or device and at the same precision."""
    self_play_gflops: float | None = None
    """The network's arithmetic, over all the time of self-play."""
    learning_gflops: float | None = None
    """The arithmetic of its forward and backward passes, over all the time of an update."""


def bench(
    game: str | os.PathLike[str] | Game,
    agent: str | os.PathLike[str] | None = None,
    seconds: float = 3.0,
    settings: Mapping[str, Any] | None = None,
) -> Speed:
    """Time each part for `seconds`, with `train`'s settings, and starting from `agent` if given."""
    if not 0 < seconds <= 3600:
        raise InputError(f"seconds must be above 0 and at most 3600, not {seconds}")
    plan = new_run(game, dict(settings or {}) | ({"start_from": os.fspath(agent)} if agent else {}))
    algo, cores = plan.algorithm.name, plan.settings.cores or available_cores()
    if not plan.algorithm.plays_games:
        raise InputError(f"{algo} plays no games, so there is nothing to time")
    with ExitStack() as stack:
        backend = LocalBackend(plan, stack)
        loop = LeagueLoop(backend.open(stack), backend, stack)
        figures = _time_rounds(plan, loop, backend, seconds)
    rules = plan.game
    hardware = cores, plan.placement.device, plan.placement.arithmetic
    speed = Speed(rules.label, cpu_name(), rules.compiled, _random_play(rules, seconds), algo, *hardware)
    return replace(speed, **figures)


def _time_rounds(plan: Plan, loop: LeagueLoop, backend: LocalBackend, seconds: float) -> dict[str, Any]:
    """Time whole rounds as a run plays them once it has forked, with weights that do not change."""
    counters = loop.counters

    def rounds(least_seconds: float) -> int:
        before, until = counters.updates, time.monotonic() + least_seconds
        while counters.updates == before or time.monotonic() < until:  # Long games give samples late.
            loop.play(never)
            loop.learn(lambda steps: 1, never)
        return counters.updates - before

    rounds(0)
    backend.count_updates(UPDATES_BEFORE_FORKING)
    rounds(0)
    counters.take()
    updates = rounds(seconds * (2 if plan.algorithm.searches else 1))
    metrics, sums = counters.take()
    if not sums["simulations"]:
        rate, share = metrics["steps_per_second"], metrics["self_play_share"]
        return {"training_steps_per_second": rate, "self_play_share": share}
    trained = updates * plan.settings.learn.batch / (sums["seconds"] - sums["playing"])
    cost = operations(next(iter(plan.networks.values()))) / 1e9
    return {
        "simulations_per_second": sums["simulations"] / sums["playing"],
        "share_outside_network": 1 - sums["inference"] / sums["acting"],
        "trained_positions_per_second": trained,
        "peak_gflops": peak_operations(plan.placement, backend.threads.each, backend.cores, seconds) / 1e9,
        "self_play_gflops": sums["evaluations"] / sums["playing"] * cost,
        "learning_gflops": 3 * trained * cost,  # The backward pass makes two products for each forward one.
    }


def _rate(work: Callable[[], int], seconds: float) -> float:
    work()
    began, done = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        done += work()
    return done / spent


def _random_play(game: Game, seconds: float) -> float:
    return _rate(random_stepper(game, game.slots_for(4096 if game.compiled else 64)), seconds)


def random_stepper(game: Game, size: int) -> Callable[[], int]:
    """Make a step of the whole play loop: resets, observations, masks, the random agent and the rules."""
    table, generator = Table(game, [RandomAgent(game)], size), np.random.default_rng(0)

    def step() -> int:
        idle = np.flatnonzero(~table.playing)
        table.start(idle, generator.integers(2**63, size=len(idle), dtype=np.uint64), 0)
        table.batch.observe(*np.nonzero(table.batch.active))
        table.advance()
        return size

    return step
