"""Atari Pong and MuJoCo soccer: the adapter's speed beside the bare game's, and a whole run of each.

For speed, both sides play at random and alternate, as in `adapters.py`. The bare game is seeded only once,
which is its quickest way. In `pong_frames_speed` the adapter also resizes, greys and stacks, as it does for
training, while the bare game still does nothing with its frames. Several copies of soccer evict each other
from the CPU's caches, so in `soccer_copies_speed` the bare side steps as many as the adapter has.

A run trains under default settings, resumes, and writes a stored game as a video. That game's actions are
then played again from its seed, which must give the same frames.
"""

import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import Figures
from benchmarks.commands import run_sparring, sparring_json
from benchmarks.games.adapters import Loop, alternate, batched_loop
from sparring import make_game
from sparring.arena.replays.resimulation import resimulate, stored_actions
from sparring.store.replays import Replay
from sparring.store.store import Store

PONG = "gymnasium:ALE/Pong-v5"
SOCCER = "pettingzoo:shimmy:DmControlMultiAgentCompatibilityV0:team_size=2"
PONG_WITH_FRAMES = f"{PONG}:frame_stack=4,grey=true,resize=84x84"
TARGET_RATIO = 0.85
STEPS_A_CALL = 20


def bare_pong() -> Loop:
    import gymnasium

    env, generator = gymnasium.make("ale_py:ALE/Pong-v5", disable_env_checker=True), np.random.default_rng(0)
    env.reset(seed=0)

    def play() -> int:
        for action in generator.integers(env.action_space.n, size=STEPS_A_CALL).tolist():
            if any(env.step(action)[2:4]):
                env.reset()
        return STEPS_A_CALL

    return play


def bare_soccer(copies: int = 1) -> Loop:
    import shimmy

    envs = [shimmy.DmControlMultiAgentCompatibilityV0(team_size=2) for _ in range(copies)]
    generator = np.random.default_rng(0)
    for seed, env in enumerate(envs):
        env.reset(seed=seed)

    def play() -> int:
        for env, actions in zip(cycle(envs), generator.uniform(-1, 1, (STEPS_A_CALL, 4, 3))):
            env.step(dict(zip(env.agents, actions, strict=True)))
            if not env.agents:
                env.reset()
        return STEPS_A_CALL

    return play


def speed_case(name: str, bare: Callable[[], Loop], slots: int, seconds: float) -> Figures:
    """`slots` is one core's share of a default run on two. A repeat lasts about a game, so resets count."""
    return alternate(batched_loop(make_game(name), slots), bare(), ("adapter", "bare"), seconds)


def with_verdict(*arguments: Any) -> Figures:
    figures = speed_case(*arguments)
    return figures | {"passed": figures["ratio"] >= TARGET_RATIO}


def whole_run(name: str, *, minutes: float = 3) -> Figures:
    with tempfile.TemporaryDirectory() as directory:
        run, video = Path(directory, "run"), Path(directory, "game.mp4")
        began = time.monotonic()
        first = sparring_json("train", name, "--out", run, "--minutes", minutes)
        seconds = time.monotonic() - began
        resumed = sparring_json("train", name, "--out", run, "--resume", "--minutes", min(minutes, 1))
        with Store(run, read_only=True) as store:
            replays = {number: store.game(number)[1] for number in store.results()}
        last = max(replays, key=lambda number: (bool(replays[number].pictures), number))
        run_sparring("replay", run, last, "--out", video)
        replay = replays[last]
        reproduces = bool(replay.pictures) and _frames_again(name, replay) == _frames(replay.pictures)
        return {
            "wall_seconds": seconds,
            "steps": first["steps"],
            "steps_after_resuming": resumed["steps"],
            "run_mb": sum(file.stat().st_size for file in run.rglob("*") if file.is_file()) / 1e6,
            "replay_frames": len(replay.pictures),
            "video_mb": video.stat().st_size / 1e6,
            "replay_reproduces": reproduces,
            "passed": reproduces and resumed["steps"] > first["steps"] > 0,
        }


def _frames_again(name: str, replay: Replay) -> list[Any]:
    batch = make_game(name).batch(1)
    batch.reset(np.zeros(1, np.int64), np.array([replay.seed], np.uint64))
    pictures = [batch.picture(0)]
    resimulate(batch, [stored_actions(replay, batch.spec)], lambda *_: pictures.append(batch.picture(0)))
    return _frames(pictures)


def _frames(pictures: Sequence[Any]) -> list[Any]:
    return [picture.visible() for picture in pictures]


CASES = {
    "pong_speed": partial(with_verdict, PONG, bare_pong, 16, 3.0),
    "pong_frames_speed": partial(speed_case, PONG_WITH_FRAMES, bare_pong, 16, 3.0),
    "soccer_speed": partial(with_verdict, SOCCER, bare_soccer, 4, 3.2),
    "soccer_copies_speed": partial(speed_case, SOCCER, partial(bare_soccer, 4), 4, 3.2),
    "pong_run": partial(whole_run, PONG),
    "soccer_run": partial(whole_run, SOCCER),
}
