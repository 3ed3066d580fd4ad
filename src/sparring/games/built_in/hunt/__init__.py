"""An aircraft hunts a hidden submarine on a hex map."""

from sparring.games.built_in.hunt.baseline import scripted
from sparring.games.built_in.hunt.drawing import MOVE_MEANINGS, describe, picture, spots, text
from sparring.games.built_in.hunt.layout import fields
from sparring.games.built_in.hunt.observations import observe
from sparring.games.built_in.hunt.options import Options, complete, prepare
from sparring.games.built_in.hunt.rules import legal, reset, spec, step

__all__ = [
    "MOVE_MEANINGS",
    "Options",
    "complete",
    "describe",
    "fields",
    "legal",
    "observe",
    "picture",
    "prepare",
    "reset",
    "scripted",
    "spec",
    "spots",
    "step",
    "text",
]
