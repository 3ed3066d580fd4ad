"""Pictures of game states, as plain shapes that any screen can show.

Lengths are in the picture's own units, from its top left corner. Colours are `#rrggbb`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

SEAT_COLOURS = ("#e5484d", "#f5c518", "#30a46c", "#8e4ec6")


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    colour: str


class Line(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    colour: str
    thickness: float = 0.04


class Label(NamedTuple):
    """Text centred on a point."""

    x: float
    y: float
    text: str
    colour: str = "#ffffff"
    height: float = 0.4


class Discs(NamedTuple):
    """A disc in each unit cell of a grid, one character a cell. A character with no colour is left empty."""

    rows: Sequence[str]
    colours: Mapping[str, str]
    x: float = 0
    y: float = 0


Shape = Rectangle | Circle | Line | Label | Discs


class Picture(NamedTuple):
    width: float
    height: float
    shapes: Sequence[Shape]
    background: str = "#1c2333"
