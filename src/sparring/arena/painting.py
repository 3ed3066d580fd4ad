"""Paint a replay's states as images."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

from PIL import Image, ImageDraw, ImageFont

from sparring.games.drawing import (
    HEX_RADIUS,
    Circle,
    Discs,
    Hexes,
    Label,
    Line,
    Picture,
    Polygon,
    Rectangle,
    Shape,
)

SIDE = 480
"""Pixels along a picture's longer side."""
_CAPTION_LINE = 24
_CAPTION_WIDTH = 360
_CAPTION_BACKGROUND = "#10182b"
_INK = "#e8ecf4"
# Pillow draws hard edges, so pictures are painted larger and then reduced.
_OVERSAMPLING = 2
_DISC_RADIUS = 0.42
# A little short of the neighbours, so that the background shows as a grid.
_HEX_CORNERS = [
    (0.93 * HEX_RADIUS * math.cos(corner * math.pi / 3), 0.93 * HEX_RADIUS * math.sin(corner * math.pi / 3))
    for corner in range(6)
]
_TEXT_COLUMNS, _TEXT_ROWS = 160, 80


def paint_frames(pictures: Sequence[Picture], captions: Sequence[Sequence[str]]) -> Iterator[Image.Image]:
    """An image for each picture, with lines of caption below. All have one size, even in both directions."""
    width, height = max(picture.width for picture in pictures), max(picture.height for picture in pictures)
    scale = SIDE / max(width, height)
    wide, high = max(_even(width * scale), _CAPTION_WIDTH), _even(height * scale)
    for picture, lines in zip(pictures, captions, strict=True):
        frame = Image.new("RGB", (wide, high + _CAPTION_LINE * len(lines) + 12), _CAPTION_BACKGROUND)
        painted = paint(picture, scale)
        frame.paste(painted, ((wide - painted.width) // 2, 0))
        pen = ImageDraw.Draw(frame)
        for row, line in enumerate(lines):
            centre = wide / 2, high + 6 + _CAPTION_LINE * (row + 0.5)
            pen.text(centre, _shortened(line, wide - 12), _INK, _font(15), anchor="mm")
        yield frame


def paint(picture: Picture, scale: float) -> Image.Image:
    """`scale` is in pixels for each of the picture's units."""
    size = (_OVERSAMPLING * _even(side * scale) for side in (picture.width, picture.height))
    image = Image.new("RGB", (next(size), next(size)), picture.background)
    pen = ImageDraw.Draw(image)
    for shape in chain.from_iterable(map(_simple_shapes, picture.visible())):
        _paint_shape(pen, shape, scale * _OVERSAMPLING)
    return image.reduce(_OVERSAMPLING)


def text_as_picture(text: str) -> Picture:
    """A letter to a cell, which keeps columns straight whatever the font."""
    rows = [row[:_TEXT_COLUMNS] for row in text.expandtabs().splitlines()[:_TEXT_ROWS]]
    letters = [
        Label(1.3 + 0.6 * column, 1.5 + row, letter, _INK, 0.75)
        for row, line in enumerate(rows)
        for column, letter in enumerate(line)
        if letter.isprintable() and letter != " "
    ]
    return Picture(max(12.0, 2 + 0.6 * max(map(len, rows), default=0)), 2 + len(rows), letters)


def _simple_shapes(shape: Shape) -> list[Shape]:
    if not isinstance(shape, Discs | Hexes):
        return [shape]
    return [
        _cell_shape(shape, column, row, shape.colours[cell])
        for row, cells in enumerate(shape.rows)
        for column, cell in enumerate(cells)
        if cell in shape.colours
    ]


def _cell_shape(grid: Discs | Hexes, column: int, row: int, colour: str) -> Shape:
    if isinstance(grid, Discs):
        return Circle(grid.x + column + 0.5, grid.y + row + 0.5, _DISC_RADIUS, colour)
    x, y = grid.centre(column, row)
    return Polygon([(x + across, y + down) for across, down in _HEX_CORNERS], colour)


def _paint_shape(pen: ImageDraw.ImageDraw, shape: Shape, scale: float) -> None:
    match shape:
        case Rectangle(x, y, width, height, colour):
            (left, right), (top, bottom) = sorted((x, x + width)), sorted((y, y + height))
            pen.rectangle([scale * edge for edge in (left, top, right, bottom)], colour)
        case Circle(x, y, radius, colour):
            pen.ellipse([scale * edge for edge in (x - radius, y - radius, x + radius, y + radius)], colour)
        case Line(x1, y1, x2, y2, colour, thickness):
            pen.line([scale * end for end in (x1, y1, x2, y2)], colour, max(1, round(scale * thickness)))
        case Polygon(corners, colour):
            pen.polygon([(scale * x, scale * y) for x, y in corners], colour)
        case Label(x, y, text, colour, height):
            pen.text((scale * x, scale * y), str(text), colour, _font(max(1, round(scale * height))), "mm")


def _shortened(line: str, width: int) -> str:
    shown = line[:200]
    while _font(15).getlength(shown) > width:
        shown = shown[:-4] + "..."
    return shown


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _even(pixels: float) -> int:
    return 2 * max(1, round(pixels / 2))
