"""Random play of a PettingZoo game through the adapter, beside the game's own bare loop.

Both sides reset, observe, read masks, draw a legal action and step. They alternate, so that a busy spell
slows both. A rate is steps per second of CPU time, including the worker's. `wall_ratio` uses the clock.
The case `openspiel` compares a small game stepped from its tree with the same game stepped by OpenSpiel.
"""

import random
import statistics
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib import import_module

import numpy as np
import psutil

from benchmarks.cases import Figures
from sparring import Game, make_game
from sparring.games.actions import random_actions
from sparring.games.adapters.arguments import parse
from sparring.games.adapters.from_openspiel import load_live
from sparring.games.workers import WorkerGame

MODULES = {
    "tictactoe": "pettingzoo.classic.tictactoe_v3",
    "connect_four": "pettingzoo.classic.connect_four_v3",
    "simple_spread": "mpe2.simple_spread_v4",
}
SLOTS = 64
REPEATS = 7
REPEAT_SECONDS = 0.5

Loop = Callable[[], int]
"""A loop plays a little further at each call, and returns the number of steps that it made."""


def bare_loop(module: str) -> Loop:
    """Play one whole game a call. Actions come from `random`, because `Space.sample` would slow this side."""
    with warnings.catch_warnings(action="ignore"):
        library = import_module(module)
    generator = random.Random(0)
    env = library.parallel_env() if hasattr(library, "parallel_env") else library.env()

    def play_cycle() -> int:
        steps = 0
        env.reset(seed=generator.getrandbits(31))
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            done = terminated or truncated
            env.step(None if done else generator.choice(seen["action_mask"].nonzero()[0].tolist()))
            steps += not done
        return steps

    def play_parallel() -> int:
        steps = 0
        env.reset(seed=generator.getrandbits(31))
        while env.agents:
            env.step({agent: generator.randrange(choices[agent]) for agent in env.agents})
            steps += 1
        return steps

    choices = {agent: int(env.action_space(agent).n) for agent in env.possible_agents}
    return play_parallel if hasattr(library, "parallel_env") else play_cycle


def batched_loop(game: Game, size: int) -> Loop:
    """Step every slot once a call."""
    spec, batch, everywhere = game.spec, game.batch(size), np.arange(size)
    draw_seeds = partial(np.random.default_rng(0).integers, 0, 1 << 64, dtype=np.uint64)
    actions = np.zeros((size, len(spec.seats), spec.action_width), np.float32)

    def play() -> int:
        if len(idle := np.flatnonzero(~batch.active.any(axis=1))):
            batch.reset(idle, draw_seeds(len(idle)))
        slots, seats = np.nonzero(batch.active)
        batch.observe(slots, seats)
        actions[slots, seats] = random_actions(spec, seats, batch.legal(slots, seats), draw_seeds(len(slots)))
        batch.step(everywhere, actions)
        return size

    return play


def cpu_seconds() -> float:
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def alternate(ours: Loop, theirs: Loop, names: tuple[str, str], seconds: float = REPEAT_SECONDS) -> Figures:
    ours(), theirs()
    rates: dict[Loop, list[tuple[float, float]]] = {ours: [], theirs: []}
    for _ in range(REPEATS):
        for loop, timings in rates.items():
            steps, cpu, start = 0, cpu_seconds(), time.perf_counter()
            while (wall := time.perf_counter() - start) < seconds:
                steps += loop()
            timings.append((steps / (cpu_seconds() - cpu), steps / wall))
    ratios = np.array(rates[ours]) / np.array(rates[theirs])
    return {
        f"{name}_steps_per_second": round(statistics.median(rate for rate, _ in timings))
        for name, timings in zip(names, rates.values(), strict=True)
    } | {
        "ratio": float(np.median(ratios[:, 0])),
        "lowest_ratio": float(ratios[:, 0].min()),
        "wall_ratio": float(np.median(ratios[:, 1])),
    }


def pettingzoo_case(module: str, in_worker: bool) -> Figures:
    game = make_game(f"pettingzoo:{module}")
    with WorkerGame(game) if in_worker else nullcontext(game) as played:
        return alternate(batched_loop(played, SLOTS), bare_loop(module), ("adapter", "bare"))


def openspiel_case() -> Figures:
    name = "openspiel:leduc_poker"
    tabled, live = make_game(name), load_live(parse(name))
    return alternate(batched_loop(tabled, 4096), batched_loop(live, 4096), ("tree", "live"))


CASES = {
    name + ("_worker" if in_worker else ""): partial(pettingzoo_case, module, in_worker)
    for in_worker in (False, True)
    for name, module in MODULES.items()
} | {"openspiel": openspiel_case}
