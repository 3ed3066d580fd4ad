"""The frame options that a new run takes if its game shows a large image, and the user gave none."""

import math

from sparring.games.adapters.game import AdaptedGame
from sparring.games.adapters.screened import screened
from sparring.games.interface import Game
from sparring.games.options import Option

LARGEST_KEPT_PIXELS = 128 * 128
SHRUNK_PIXELS = 84 * 84


def for_learning(game: Game) -> Game:
    """Give the game with its image shrunk, or as its library's users usually process it."""
    if not (isinstance(game, AdaptedGame) and game.is_plain):
        return game
    sizes = {space.shape[:2] for space in game.spec.observations.values() if space.kind == "image"}
    # One size is for all images, so it would blow up a small one.
    if not sizes or min(map(math.prod, sizes)) <= LARGEST_KEPT_PIXELS:
        return game
    height, width = max(sizes, key=math.prod)
    scale = math.sqrt(SHRUNK_PIXELS / (height * width))
    shrunk: dict[str, Option] = {"resize": "x".join(str(math.ceil(side * scale)) for side in (height, width))}
    options = game.usual_screen or shrunk
    if not options.keys() <= game.screen_options:
        return game
    game = screened(game, options)
    listed = ",".join(f"{key}={value}" for key, value in options.items())
    game.notes.append(
        f"The image of {height}×{width} is large, so the run takes the options {listed}. "
        "The option resize=none keeps it as it is."
    )
    return game
