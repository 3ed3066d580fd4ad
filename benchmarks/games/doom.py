"""Doom: the adapter's speed beside the bare engine's, and what the default settings learn.

For speed, both sides play as many games side by side at random, and the CPU time of every process counts. The
adapter also resizes and greys each frame, while the bare engine only hands its frame over.
"""

import tempfile
from contextlib import ExitStack, chdir

import numpy as np

from benchmarks.cases import Figures, in_fresh_process
from benchmarks.commands import sparring_json
from benchmarks.games.adapters import Loop, alternate, batched_loop
from benchmarks.training.policy_gradient import alone, train
from sparring import make_game

BASIC, DUEL = "vizdoom:basic", "vizdoom:multi_duel"
FRAME_SKIP, SECONDS, DUELS = 4, 1.5, 200


def bare_loop(stack: ExitStack, copies: int) -> Loop:
    import vizdoom

    stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
    engines, generator = [vizdoom.DoomGame() for _ in range(copies)], np.random.default_rng(0)
    for engine in engines:
        engine.load_config(f"{vizdoom.scenarios_path}/basic.cfg")
        engine.set_window_visible(False)
        engine.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        engine.set_screen_format(vizdoom.ScreenFormat.RGB24)
        engine.init()
        stack.callback(engine.close)

    def play() -> int:
        for engine, (strafe, attack) in zip(
            engines, generator.integers((3, 2), size=(copies, 2)).tolist(), strict=True
        ):
            if engine.is_episode_finished():
                engine.new_episode()
            engine.get_state()
            engine.make_action([strafe == 1, strafe == 2, attack], FRAME_SKIP)
        return copies

    return play


def _speed() -> Figures:
    with ExitStack() as stack:
        game = stack.enter_context(make_game(BASIC))
        loops = batched_loop(game, game.most_slots), bare_loop(stack, game.most_slots)
        return alternate(*loops, ("adapter", "bare"), SECONDS)


def speed() -> Figures:
    figures = in_fresh_process(_speed)  # ViZDoom's library takes over its process's signals.
    return figures | {"passed": figures["ratio"] >= 0.85}


def basic(*, minutes: float = 5) -> Figures:
    figures = alone("doom-basic", BASIC, minutes)
    return figures | {"pass_mark": "a mean return of 70", "passed": figures["mean_return"] >= 70}


def duel(*, minutes: float = 20, games: int = DUELS) -> Figures:
    run, totals = train("doom-duel", DUEL, minutes)
    result = sparring_json("match", DUEL, run, "random", "--games", games, "--seed", 1)
    figures = totals | {key: result[key] for key in ("score", "wins", "draws", "losses")}
    return figures | {"pass_mark": "a score of 0.8", "passed": figures["score"] >= 0.8}


CASES = {case.__name__: case for case in (speed, basic, duel)}
