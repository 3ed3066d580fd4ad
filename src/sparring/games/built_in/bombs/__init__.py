"""Lay bombs in a maze, in teams of two, as in Pommerman."""

from sparring.games.built_in.bombs.baseline import scripted
from sparring.games.built_in.bombs.boards import reset
from sparring.games.built_in.bombs.drawing import picture, text
from sparring.games.built_in.bombs.layout import Options, prepare
from sparring.games.built_in.bombs.observations import describe, observe
from sparring.games.built_in.bombs.rules import fields, legal, spec, step
from sparring.games.built_in.bombs.steering import controls, steer

__all__ = [
    "Options",
    "controls",
    "describe",
    "fields",
    "legal",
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
