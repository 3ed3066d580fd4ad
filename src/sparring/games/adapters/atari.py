"""What Gymnasium's adapter needs to know about ale-py's Atari games."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from sparring.games.adapters.atari_seeding import seed_quickly
from sparring.games.options import Option

USUAL_SCREEN: dict[str, Option] = {"frame_stack": 4, "grey": True, "resize": "84x84"}
"""The observations of nearly all published results, since Mnih et al. (2015)."""
_FRAMES_PER_SECOND = 60


def is_atari_id(name: str) -> bool:
    """Older ids, such as `Pong-v4`, cannot be told by their form."""
    return bool(re.match(r"ALE/|\w+NoFrameskip(-v\d+)?$", name))


def register() -> bool:
    """Register the games with Gymnasium, and tell whether ale-py is installed."""
    try:
        ale_py = import_module("ale_py")
    except ImportError:
        return False
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # Or each process prints a banner.
    return True


def is_atari(env: Any) -> bool:
    return type(getattr(env, "unwrapped", env)).__module__.startswith("ale_py.")


def quickly_seeded(build: Callable[[], Any]) -> Any:
    env = build()
    seed_quickly(env.unwrapped)
    return env


def step_seconds(env: Any) -> float:
    return float(np.mean(getattr(env.unwrapped, "_frameskip", 0))) / _FRAMES_PER_SECOND


def most_steps(env: Any) -> int | None:
    """Give the longest game that the emulator's own limit on frames allows, if it has one."""
    frames = env.unwrapped.ale.getInt("max_num_frames_per_episode")
    return frames if frames > 0 else None
