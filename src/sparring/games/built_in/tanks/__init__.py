"""A twin-stick tank duel in real time; one hit wins."""

from sparring.games.built_in.tanks.baseline import scripted
from sparring.games.built_in.tanks.drawing import describe, picture, text
from sparring.games.built_in.tanks.layout import fields
from sparring.games.built_in.tanks.observations import observe
from sparring.games.built_in.tanks.options import Options
from sparring.games.built_in.tanks.preparing import complete, located, prepare
from sparring.games.built_in.tanks.rules import legal, reset, spec, step
from sparring.games.built_in.tanks.steering import controls, steer

__all__ = [
    "Options",
    "complete",
    "controls",
    "describe",
    "fields",
    "legal",
    "located",
    "observe",
    "picture",
    "prepare",
    "reset",
    "scripted",
    "spec",
    "steer",
    "step",
    "text",
]
