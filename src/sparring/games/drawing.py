"""Pictures of game states, as plain shapes that any screen can show.

Lengths are in the picture's own units, from its top left corner. Colours are `#rrggbb`.
"""

import base64
import io
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, get_args

SEAT_COLOURS = ("#e5484d", "#f5c518", "#30a46c", "#8e4ec6")
HEX_RADIUS = 3**-0.5
"""The distance from the centre of a hexagon in `Hexes` to a corner."""
_JPEG_QUALITY = 70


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
    """Each corner is `(x, y)`."""
    colour: str


class Label(NamedTuple):
    """Text centred on a point."""

    x: float
    y: float
    text: str
    colour: str = "#ffffff"
    height: float = 0.4


class Discs(NamedTuple):
    """A grid of unit cells, with a disc for each character of `rows` that has a colour."""

    rows: Sequence[str]
    colours: Mapping[str, str]
    x: float = 0
    y: float = 0


class Hexes(NamedTuple):
    """Like `Discs`, but with flat-topped hexagons one unit high. Odd columns are half a unit lower."""

    rows: Sequence[str]
    colours: Mapping[str, str]
    x: float = 0
    y: float = 0

    def centre(self, column: int, row: int) -> tuple[float, float]:
        return self.x + HEX_RADIUS * (1 + 1.5 * column), self.y + row + 0.5 + column % 2 / 2


class Bitmap(NamedTuple):
    """An image that is stretched over a rectangle. `jpeg` is the bytes of a JPEG file, in base64."""

    x: float
    y: float
    width: float
    height: float
    jpeg: str


def as_jpeg(pixels: Any) -> str:
    """Encode a uint8 array for a `Bitmap`. It is `[height, width, 3]`, or `[height, width]` if it is grey."""
    from PIL import Image  # Few games need Pillow, which is slow to import.

    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=_JPEG_QUALITY)
    return base64.b64encode(file.getvalue()).decode()


Shape = Rectangle | Circle | Line | Polygon | Label | Discs | Hexes | Bitmap
SHAPES = {shape.__name__: shape for shape in get_args(Shape)}


class Secret(NamedTuple):
    """Shapes that only these seats may see, and spectators of the whole game."""

    seats: Sequence[int]
    shapes: Sequence[Shape]


class Picture(NamedTuple):
    width: float
    height: float
    shapes: Sequence[Shape | Secret]
    background: str = "#1c2333"

    @property
    def marks_secrets(self) -> bool:
        """Whether the picture has a `Secret`. If not, players of a hidden-information game never see it."""
        return any(isinstance(shape, Secret) for shape in self.shapes)

    @property
    def has_bitmaps(self) -> bool:
        return Bitmap in map(type, self.visible())

    def visible(self, seats: Collection[int] | None = None) -> list[Shape]:
        """List the shapes that any of those seats may see, or all shapes. Hidden ones leave no trace."""
        shapes: list[Shape] = []
        for shape in self.shapes:
            if not isinstance(shape, Secret):
                shapes.append(shape)
            elif seats is None or any(seat in seats for seat in shape.seats):
                shapes += shape.shapes
        return shapes


def shapes_as_json(shapes: Sequence[Shape | Secret]) -> list[list[Any]]:
    """Convert each shape to a list of its kind and then its fields."""
    return [
        ["Secret", list(shape.seats), shapes_as_json(shape.shapes)]
        if isinstance(shape, Secret)
        else [type(shape).__name__, *shape]
        for shape in shapes
    ]


def shapes_from_json(shapes: Sequence[Sequence[Any]]) -> list[Any]:
    return [
        Secret(fields[0], shapes_from_json(fields[1])) if kind == "Secret" else SHAPES[kind](*fields)
        for kind, *fields in shapes
    ]
