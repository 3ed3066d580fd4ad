"""Pictures of game states, as plain shapes that any screen can show.

Lengths are in the picture's own units, from its top left corner. Colours are `#rrggbb`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

SEAT_COLOURS = ("#e5484d", "#f5c518", "#30a46c", "#8e4ec6")
HEX_RADIUS = 3**-0.5
"""From the centre of one of `Hexes` to a corner."""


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


class Polygon(NamedTuple):
    corners: Sequence[Sequence[float]]
    """Each is `(x, y)`."""
    colour: str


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


class Hexes(NamedTuple):
    """Like `Discs`, but flat-topped hexagons one unit high, with odd columns shifted down by half of that."""

    rows: Sequence[str]
    colours: Mapping[str, str]
    x: float = 0
    y: float = 0

    def centre(self, column: int, row: int) -> tuple[float, float]:
        return self.x + HEX_RADIUS * (1 + 1.5 * column), self.y + row + 0.5 + column % 2 / 2


Shape = Rectangle | Circle | Line | Polygon | Label | Discs | Hexes
SHAPES = {shape.__name__: shape for shape in get_args(Shape)}


class Picture(NamedTuple):
    width: float
    height: float
    shapes: Sequence[Shape]
    background: str = "#1c2333"
