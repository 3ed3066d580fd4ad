"""Paint a replay's states as images."""

import base64
import io
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from sparring.arena.replays.fonts import MONOSPACED, font_for
from sparring.games.drawing import (
    HEX_RADIUS,
    Bitmap,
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
"""The pixels along a picture's longer side, unless that would make its text too small."""
_CAPTION_LINE, _CAPTION_SIZE = 24, 14
_CAPTION_WIDTH = 360
_CAPTION_BACKGROUND, _TEXT_BACKGROUND = "#10182b", "#1c2333"
_INK = "#e8ecf4"
# Pillow draws hard edges, so pictures are painted larger and then reduced.
_OVERSAMPLING = 2
_DISC_RADIUS = 0.42
# Hexagons are drawn slightly small, so that the background shows between them as a grid.
_HEX_CORNERS = [
    (0.93 * HEX_RADIUS * math.cos(corner * math.pi / 3), 0.93 * HEX_RADIUS * math.sin(corner * math.pi / 3))
    for corner in range(6)
]
_TEXT_COLUMNS, _TEXT_ROWS, _PROSE_COLUMNS = 160, 80, 48
# These sizes are in pixels.
_SMALLEST_LABEL, _SMALLEST_LETTER, _LARGEST_LETTER = 11, 18, 36
# These are fractions of a font's size.
_LETTER_WIDTH, _LINE_HEIGHT = 0.602, 1.2
_LABEL_SIZE = 0.92
"""The font size as a fraction of a label's height. The browser uses the same."""
_MOST_BITMAP_PIXELS = 1 << 24
_ESCAPE_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")

States = Sequence[Picture] | Sequence[str]


def paint_frames(states: States, captions: Sequence[Sequence[str]]) -> Iterator[Image.Image]:
    """Yield an image of each state, with its caption below. All have the same even width and height."""
    (width, high), painter = _painter(states)
    wide = max(width, _CAPTION_WIDTH)
    for state, lines in zip(states, captions, strict=True):
        frame = Image.new("RGB", (wide, high + _CAPTION_LINE * len(lines) + 12), _CAPTION_BACKGROUND)
        painted = painter(state)
        frame.paste(painted, ((wide - painted.width) // 2, 0))
        pen = ImageDraw.Draw(frame)
        for row, line in enumerate(lines):
            centre, font = (wide / 2, high + 6 + _CAPTION_LINE * (row + 0.5)), font_for(line, _CAPTION_SIZE)
            pen.text(centre, _shortened(line, font, wide - 12), _INK, font, anchor="mm")
        yield frame


def paint(picture: Picture, scale: float) -> Image.Image:
    """Paint a picture, at `scale` pixels for each of its units."""
    size = (_OVERSAMPLING * _even(side * scale) for side in (picture.width, picture.height))
    image = Image.new("RGB", (next(size), next(size)), picture.background)
    pen = ImageDraw.Draw(image)
    for shape in chain.from_iterable(map(_simple_shapes, picture.visible())):
        if isinstance(shape, Bitmap):
            _paste(image, shape, scale * _OVERSAMPLING)
        else:
            _paint_shape(pen, shape, scale * _OVERSAMPLING)
    return image.reduce(_OVERSAMPLING)


def _painter(states: States) -> tuple[tuple[int, int], Callable[[Any], Image.Image]]:
    """Return a size that holds every state with legible text, and a function that paints one state."""
    if pictures := [state for state in states if isinstance(state, Picture)]:
        width, height = (
            max(picture.width for picture in pictures),
            max(picture.height for picture in pictures),
        )
        labels = (shape for picture in pictures for shape in picture.visible() if isinstance(shape, Label))
        smallest = min((label.height for label in labels if label.height > 0), default=math.inf)
        usual = SIDE / max(width, height)
        scale = min(max(usual, _SMALLEST_LABEL / smallest), 2 * usual)
        return (_even(width * scale), _even(height * scale)), partial(paint, scale=scale)
    boards = [_rows(str(text)) for text in states]
    width = 2 + _LETTER_WIDTH * max((len(row) for rows in boards for row in rows), default=0)
    height = 2 + _LINE_HEIGHT * max(map(len, boards))
    letter = min(max(round(SIDE / max(width, height)), _SMALLEST_LETTER), _LARGEST_LETTER)
    size = max(_even(width * letter), SIDE), _even(height * letter)
    left = (size[0] - (width - 2) * letter) / 2
    return size, partial(_paint_text, size=size, letter=letter, left=left)


def _rows(text: str) -> list[str]:
    """Split a state's text into rows. A single very long line is prose, and is wrapped to fit the board."""
    lines = [line.rstrip() for line in _ESCAPE_CODE.sub("", text).expandtabs().splitlines()[:_TEXT_ROWS]]
    width = min(max([_PROSE_COLUMNS, *sorted(map(len, lines))[-2:-1]]), _TEXT_COLUMNS)
    rows = [row for line in lines for row in textwrap.wrap(line, width) or [""]]
    return [
        "".join(character if character.isprintable() else " " for character in row)
        for row in rows[:_TEXT_ROWS]
    ]


def _paint_text(text: str, size: tuple[int, int], letter: int, left: float) -> Image.Image:
    image = Image.new("RGB", size, _TEXT_BACKGROUND)
    pen = ImageDraw.Draw(image)
    for number, row in enumerate(_rows(text)):
        y = letter * (1 + _LINE_HEIGHT * (number + 0.5))
        if (font := font_for(row, letter, MONOSPACED)).path == MONOSPACED:
            pen.text((left, y), row, _INK, font, "lm")
            continue
        # One letter in each cell keeps the columns straight in any font.
        for column, character in enumerate(row):
            x = left + letter * _LETTER_WIDTH * (column + 0.5)
            pen.text((x, y), character, _INK, font_for(character, letter, MONOSPACED), "mm")
    return image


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
            font = font_for(str(text), max(1, round(_LABEL_SIZE * scale * height)))
            pen.text((scale * x, scale * y), str(text), colour, font, "mm")


def _paste(image: Image.Image, bitmap: Bitmap, scale: float) -> None:
    """Only the part that lies on the image is computed, however large the rectangle is."""
    left, top, width, height = (scale * length for length in bitmap[:4])
    (x1, x2), (y1, y2) = (
        [min(max(round(edge), 0), side) for edge in (start, start + length)]
        for start, length, side in ((left, width, image.width), (top, height, image.height))
    )
    if x1 >= x2 or y1 >= y2:
        return
    try:
        source = Image.open(io.BytesIO(base64.b64decode(bitmap.jpeg)), formats=["JPEG"])
        if source.width * source.height > _MOST_BITMAP_PIXELS:
            raise ValueError(f"a bitmap has more than {_MOST_BITMAP_PIXELS:,} pixels")
        pixels = source.convert("RGB")
    except (OSError, Image.DecompressionBombError):
        raise ValueError("a bitmap is not a readable JPEG") from None
    across, down = pixels.width / width, pixels.height / height
    extent = (x1 - left) * across, (y1 - top) * down, (x2 - left) * across, (y2 - top) * down
    image.paste(pixels.transform((x2 - x1, y2 - y1), Image.Transform.EXTENT, extent), (x1, y1))


def _shortened(line: str, font: ImageFont.FreeTypeFont, width: int) -> str:
    """Shorten a line to fit by cutting its middle, since names often differ only at their ends."""
    kept = min(len(line), 200)
    while font.getlength(shown := line if kept == len(line) else _ends(line, kept)) > width:
        kept -= 1
    return shown


def _ends(line: str, kept: int) -> str:
    return f"{line[: kept // 2]}…{line[len(line) - (kept + 1) // 2 :]}"


def _even(pixels: float) -> int:
    return 2 * max(1, round(pixels / 2))
