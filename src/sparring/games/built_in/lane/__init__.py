"""Heroes, creeps and towers fight over one lane; destroy the other side's tower."""

from sparring.games.built_in.lane.baseline import scripted
from sparring.games.built_in.lane.drawing import picture, text
from sparring.games.built_in.lane.observations import describe, observe
from sparring.games.built_in.lane.options import Options
from sparring.games.built_in.lane.orders import legal
from sparring.games.built_in.lane.rules import fields, reset, spec, step
from sparring.games.built_in.lane.steering import controls, steer

__all__ = [
    "Options",
    "controls",
    "describe",
    "fields",
    "legal",
    "observe",
    "picture",
    "reset",
    "scripted",
    "spec",
    "steer",
    "step",
    "text",
]
