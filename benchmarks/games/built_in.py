"""The random-play speed of the larger built-in games beside PettingZoo's `simple_tag`, and their baselines.

Speeds are steps for each second of one core's time, with every active seat's observation. A game and
`simple_tag` alternate, so that both meet the same load, and each figure is the median of its repeats.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
from mpe2 import simple_tag_v4

from benchmarks.cases import Figures
from sparring import make_game, match
from sparring.experiments.bench import random_stepper

GAMES = ("tanks", "hunt", "lane", "bombs")
BATCH = 2048
REPEATS, REPEAT_SECONDS = 7, 0.5
MATCH_GAMES = 400


def simple_tag_stepper() -> Callable[[], int]:
    """Use the parallel interface, with default settings. A step moves and observes all four agents."""
    world, generator = simple_tag_v4.parallel_env(), np.random.default_rng(0)
    world.reset(seed=0)
    choices = world.action_space(world.agents[0]).n

    def step() -> int:
        if not world.agents:
            world.reset()
        moves = generator.integers(choices, size=len(world.agents)).tolist()
        world.step(dict(zip(world.agents, moves, strict=True)))
        return 1

    return step


def rate(step: Callable[[], int]) -> float:
    began, done = time.thread_time(), 0
    while (spent := time.thread_time() - began) < REPEAT_SECONDS:
        done += step()
    return done / spent


def speed(name: str) -> Figures:
    steppers = random_stepper(make_game(name), BATCH), simple_tag_stepper()
    # The first repeat compiles the game, and lets the games drift apart from their common start.
    rates = [[rate(step) for step in steppers] for _ in range(1 + REPEATS)][1:]
    ours, theirs = map(median, zip(*rates, strict=True))
    return {
        "steps_per_second": round(ours),
        "simple_tag_steps_per_second": round(theirs),
        "times_simple_tag": round(ours / theirs),
    }


def baseline(name: str) -> Figures:
    """Play `scripted` against `random`. Seats alternate, so in `hunt` the score is the mean of both roles."""
    result = match(name, "scripted", "random", games=MATCH_GAMES, seed=0)
    return {"score": result.score, "wins": result.wins, "draws": result.draws, "losses": result.losses}


def bombs_against_stillness() -> Figures:
    result = match("bombs", "scripted", lambda observation: 0, games=MATCH_GAMES, seed=0)
    return {"wins": result.wins, "draws": result.draws, "passed": result.wins >= 0.8 * MATCH_GAMES}


CASES = {"bombs_against_stillness": bombs_against_stillness} | {
    f"{name}_{measure.__name__}": partial(measure, name) for measure in (speed, baseline) for name in GAMES
}
