"""`unity-tanks:COMMAND`, which takes the options of `tanks`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from sparring.errors import InputError
from sparring.games.functions import FunctionGame
from sparring.games.loading import make_game
from sparring.games.outside.arguments import Option, OutsideArgument
from sparring.games.outside.game import OutsideGame
from sparring.games.outside.launching import Launching, require_program
from sparring.games.outside.pool import Pool
from sparring.games.outside.unity.copy import UnityCopy
from sparring.games.outside.unity.mirror import BULLETS

_THE_BUILDS_OWN = ("bullets", "random_starts", "start_gap")


def load(argument: OutsideArgument, launching: Launching, options: Mapping[str, Option]) -> OutsideGame:
    require_program(argument)
    known = "level" in options
    given: dict[str, Option] = {"observation": "normalised" if known else "raw", **options}
    if fixed := [key for key in _THE_BUILDS_OWN if key in given]:
        raise InputError(f"{argument.title}: '{fixed[0]}' is the build's to decide, and not an option")
    if not known and given["observation"] != "raw":
        raise InputError(
            f"{argument.title}: that observation shows walls, so it needs level=THE_BUILDS_LEVEL.json"
        )
    if known and os.path.isfile(file := launching.directory / str(given["level"])):  # noqa: PTH113
        given["level"] = str(file)
    try:
        # In plain Python, which is quicker than the build and has nothing to compile.
        tanks = make_game("tanks", **given, bullets=BULLETS, random_starts=False).interpreted()
    except InputError as error:
        raise InputError(f"{argument.title}: {str(error).removeprefix('tanks: ')}") from None
    assert isinstance(tanks, FunctionGame)
    pool = Pool(argument.title, launching.copies, partial(UnityCopy, argument.words, launching, tanks, known))
    spec = replace(tanks.spec, deterministic=False, copyable=False)
    named = {key: value for key, value in tanks.options.items() if key in given}
    return OutsideGame(argument, pool, argument.protocol, named, spec, has_baseline=known)
