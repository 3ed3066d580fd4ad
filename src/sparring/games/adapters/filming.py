"""Take an environment's frames for replays."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.games.adapters.episodes import Episode
from sparring.games.adapters.observations import SpacePart
from sparring.games.drawing import Bitmap, Picture, as_jpeg
from sparring.games.screens import Screen

_LONGEST_SIDE = 480


class Camera(NamedTuple):
    pixels: Callable[[Episode], Any]
    steps_per_frame: int = 1
    """A frame that is slow to draw stands for this many steps."""
    advice: str = ""
    """What may help if it fails."""


def find_camera(env: Any, parts: Sequence[Sequence[SpacePart]]) -> Camera | None:
    """Use `render` if the user asked for frames, or else a lone seat's image. `parts` are by seat."""
    if getattr(env, "render_mode", None) == "rgb_array":
        return Camera(lambda episode: episode.env.render())
    for part in parts[0] if len(parts) == 1 else ():
        if part.observation.kind == "image" and part.observation.shape[2] in (1, 3):
            return Camera(lambda episode: part.read([episode.observation(0)])[0])  # noqa: B023
    return None


def take_picture(camera: Camera, episode: Episode) -> Picture:
    image = np.atleast_3d(np.asarray(camera.pixels(episode), np.uint8))[:, :, :3]
    factor = math.ceil(max(image.shape) / _LONGEST_SIDE)
    height, width = (math.ceil(side / factor) for side in image.shape[:2])
    image = Screen((height, width)).convert(image[None])[0]
    jpeg = as_jpeg(image[:, :, 0] if image.shape[2] == 1 else np.ascontiguousarray(image))
    return Picture(width, height, [Bitmap(0, 0, width, height, jpeg)])
