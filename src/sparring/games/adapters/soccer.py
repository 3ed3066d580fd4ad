"""What PettingZoo's adapter needs to know about Shimmy's wrapper of dm_control's soccer."""

import os
import sys
from contextlib import suppress
from ctypes.util import find_library
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

WRAPPER = "DmControlMultiAgentCompatibilityV0"
GAMES_AT_ONCE = 8
"""Each environment holds about 85 MB, and is slow to build."""
STEPS_PER_FRAME = 4
ADVICE = ". MuJoCo needs OSMesa or EGL for that: apt install libosmesa6"
_CAMERA, _HEIGHT, _WIDTH = "soccer_ball/ball_cam_far", 240, 320


def prepare() -> bool:
    """Import dm_control with a renderer that needs no screen, or none. Tell whether it is installed."""
    if not all(map(find_spec, ("dm_control", "shimmy"))):
        return False
    if sys.platform != "linux" or "MUJOCO_GL" in os.environ or "dm_control.mujoco" in sys.modules:
        return True
    # A thread for rendering would be gone before dm_control frees its contexts at exit.
    os.environ.setdefault("DISABLE_RENDER_THREAD_OFFLOADING", "1")
    for backend, library in (("osmesa", "OSMesa"), ("egl", "EGL")):
        if find_library(library):
            os.environ["MUJOCO_GL"] = backend
            with suppress(Exception):  # EGL may be there without a driver.
                import_module("dm_control.mujoco")
                return True
    os.environ["MUJOCO_GL"] = "off"
    return True


def is_soccer(env: Any) -> bool:
    return type(getattr(env, "unwrapped", env)).__name__ == WRAPPER and hasattr(_task(env), "players")


def teams(env: Any) -> list[str]:
    """Name each agent's team. Random play seldom scores, so the rewards would not show them."""
    return [player.team.name.lower() for player in _task(env).players]


def step_seconds(env: Any) -> float:
    return _task(env).control_timestep


def render(env: Any) -> np.ndarray:
    """Draw the view that follows the ball. The wrapper itself renders only to a window."""
    physics = env.unwrapped._env.physics
    quality = physics.model.vis.quality
    # Without a GPU, shadows and smoothing make a frame a hundred times as slow.
    quality.offsamples = quality.shadowsize = 0
    quality.numslices, quality.numstacks, quality.numquads = 8, 6, 1
    flags = {"shadow": False, "reflection": False}
    return physics.render(_HEIGHT, _WIDTH, _CAMERA, render_flag_overrides=flags)


def _task(env: Any) -> Any:
    return getattr(env.unwrapped._env, "task", None)
