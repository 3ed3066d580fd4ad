"""The whole lane for a spectator, as text and as a picture."""

import math
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from sparring.games.built_in.lane.options import Options
from sparring.games.built_in.lane.units import BOLT, HERO, MELEE, MEND, NONE, NOVA, TOWER, forward, listed
from sparring.games.drawing import SEAT_COLOURS, Circle, Label, Line, Picture, Rectangle, Shape

_SYMBOLS = ("HTMR", "htmr")
_TEXT_COLUMNS, _TEXT_ROWS = 57, 7

# Pictures have one width, so that units and lettering keep their size on a lane of any length.
_WIDTH, _MARGIN, _BANNER = 30.0, 1.0, 2.6
_PANEL, _GRASS, _TREES, _GROUND, _ROAD = "#10182b", "#1d3a2f", "#27503c", "#33473c", "#4a5243"
_BASES, _ZONES, _SHADES = ("#5e3a3c", "#625a2c"), ("#8a4a48", "#8f8136"), ("#8f2a30", "#96780c")
_INK, _FAINT, _HEALTH, _MANA, _GOLD = "#f4f6fb", "#9aa5bd", "#5fd68b", "#5aa9ff", "#ffe58a"
_BOLT, _NOVA = "#8fe3ff", "#c9a2ff"
_RADII = (0.62, 0.85, 0.34, 0.28)


def text(state: Any, options: Options) -> str:
    """A map, with team 0 in capitals (hero, tower, melee and ranged creep), over a line for each team."""
    units, heroes = listed(state.units), listed(state.progress)
    grid = [["."] * _TEXT_COLUMNS for _ in range(_TEXT_ROWS)]
    for unit in reversed(units):
        if unit.alive:
            row = round((unit.y / options.width + 0.5) * (_TEXT_ROWS - 1))
            column = round((unit.x / options.length + 0.5) * (_TEXT_COLUMNS - 1))
            grid[row][column] = _SYMBOLS[unit.team][unit.kind]
    lines = ["".join(row) for row in grid]
    for team in range(2):
        tower = units[len(heroes) + team]
        lines.append(f"{_SYMBOLS[team][TOWER]} {tower.health:.0f}, kills {state.kills[team]}")
        for unit, hero in zip(units[team : len(heroes) : 2], heroes[team::2], strict=True):
            life = f"{unit.health:.0f}/{unit.max_health:.0f}" if unit.alive else f"back in {hero.respawn}"
            lines.append(
                f"{_SYMBOLS[team][HERO]} {life}, mana {hero.mana:.0f}, level {hero.level}, "
                f"gold {hero.gold:.0f}, last hits {hero.last_hits}, denies {hero.denies}"
            )
    return "\n".join(lines)


def picture(state: Any, options: Options) -> Picture:
    units, heroes = listed(state.units), listed(state.progress)
    scale = (_WIDTH - 2 * _MARGIN) / options.length
    height = _BANNER + 2 * _MARGIN + options.width * scale
    middle = (_BANNER + height) / 2
    for unit in units:
        unit.x, unit.y = _WIDTH / 2 + unit.x * scale, middle + unit.y * scale
    shapes = _terrain(height, scale, options)
    for unit, hero in zip(units, heroes, strict=False):
        if hero.cast in (NOVA, MEND):
            reach, colour = (options.nova_range, _NOVA) if hero.cast == NOVA else (1.2 / scale, _HEALTH)
            shapes += _ring(unit.x, unit.y, reach * scale, colour, 0.16)
    for index, unit in enumerate(units):
        if unit.struck != NONE:
            shapes += _blow(unit, units[unit.struck], index < len(heroes) and heroes[index].cast == BOLT)
    for index, unit in reversed(list(enumerate(units))):
        shapes += _body(unit, heroes[index] if index < len(heroes) else None, options)
    for unit in units[len(heroes) + 2 :]:
        if not unit.alive and unit.max_health and unit.striker != NONE:
            word, colour = ("deny", _INK) if unit.striker % 2 == unit.team else ("+gold", _GOLD)
            shapes.append(Label(unit.x, unit.y - 0.9, word, colour, 0.7))
    shapes += _banner(state, units[len(heroes) : len(heroes) + 2], heroes, options)
    return Picture(_WIDTH, round(height, 2), [_rounded(shape) for shape in shapes], _GRASS)


def _terrain(height: float, scale: float, options: Options) -> list[Shape]:
    top, depth, base = _BANNER + _MARGIN, options.width * scale, options.base_depth * scale
    left, right, middle = _MARGIN, _WIDTH - _MARGIN, top + depth / 2
    shapes: list[Shape] = [Rectangle(left, top, right - left, depth, _GROUND)]
    for team, x in enumerate((left, right - base)):
        tower = _WIDTH / 2 - forward(team) * options.tower_distance * scale
        shapes.append(Circle(tower, middle, options.tower_range * scale, _ZONES[team]))
        shapes.append(Circle(tower, middle, options.tower_range * scale - 0.07, _GROUND))
        shapes.append(Rectangle(x, top, base, depth, _BASES[team]))
    shapes.append(Rectangle(left + base, middle - depth / 6, right - left - 2 * base, depth / 3, _ROAD))
    for y in (_BANNER, height - _MARGIN):
        shapes.append(Rectangle(0, y, _WIDTH, _MARGIN, _GRASS))
        for tree in range(15):
            shapes.append(Circle(1 + 2 * tree, y + _MARGIN / 2, 0.42 - 0.07 * (tree * tree % 3), _TREES))
    return shapes


def _ring(x: float, y: float, radius: float, colour: str, dot: float) -> list[Shape]:
    angles = (math.tau * spoke / 18 for spoke in range(18))
    return [Circle(x + radius * math.cos(a), y + radius * math.sin(a), dot, colour) for a in angles]


def _blow(unit: SimpleNamespace, target: SimpleNamespace, bolt: bool) -> list[Shape]:
    if not bolt:
        colour, thickness = (_INK, 0.1) if unit.kind == HERO else (SEAT_COLOURS[unit.team], 0.05)
        return [Line(unit.x, unit.y, target.x, target.y, colour, 0.18 if unit.kind == TOWER else thickness)]
    dx, dy = target.x - unit.x, target.y - unit.y
    bends = ((0.0, 0.0), (0.35, 0.1), (0.5, -0.08), (0.7, 0.07), (1.0, 0.0))
    points = [(unit.x + on * dx - off * dy, unit.y + on * dy + off * dx) for on, off in bends]
    return [Line(*start, *end, _BOLT, 0.16) for start, end in pairwise(points)]


def _body(unit: SimpleNamespace, hero: SimpleNamespace | None, options: Options) -> list[Shape]:
    x, y, radius = unit.x, unit.y, _RADII[unit.kind]
    colour, shade = SEAT_COLOURS[unit.team], _SHADES[unit.team]
    if not unit.alive:
        if not (hero or unit.kind == TOWER):
            return []
        return [Line(x - 0.45, y - tilt, x + 0.45, y + tilt, colour, 0.2) for tilt in (-0.45, 0.45)]
    width = 2.4 * radius
    shapes = _bar(x - width / 2, y - radius - 0.42, width, 0.18, unit.health / unit.max_health, _HEALTH)
    if hero:
        shapes = _bar(x - width / 2, y - radius - 0.62, width, 0.24, unit.health / unit.max_health, _HEALTH)
        shapes += _bar(x - width / 2, y - radius - 0.34, width, 0.14, hero.mana / options.hero_mana, _MANA)
        shapes += [Circle(x, y, radius, _BOLT if unit.slowed else _INK), Circle(x, y, radius - 0.11, colour)]
        shapes.append(Label(x, y, str(hero.level), _PANEL, 0.75))
    elif unit.kind == TOWER:
        shapes.append(Rectangle(x - 0.6, y - 0.4, 1.2, 1.3, shade))
        shapes.append(Rectangle(x - radius, y - 0.55, 2 * radius, 0.5, colour))
        shapes += [Rectangle(x + left, y - 0.9, 0.4, 0.4, colour) for left in (-radius, -0.2, radius - 0.4)]
        shapes.append(Rectangle(x - 0.18, y + 0.35, 0.36, 0.55, _PANEL))
    else:
        shapes.append(Circle(x, y, radius, colour))
        shapes.append(Circle(x, y, radius - 0.1, shade if unit.kind == MELEE else _PANEL))
    return shapes


def _banner(
    state: Any, towers: list[SimpleNamespace], heroes: list[SimpleNamespace], options: Options
) -> list[Shape]:
    shapes: list[Shape] = [Rectangle(0, 0, _WIDTH, _BANNER, _PANEL)]
    shapes.append(Label(_WIDTH / 2, 0.95, f"{state.kills[0]} : {state.kills[1]}", _INK, 1.15))
    shapes += _bar(_WIDTH / 2 - 1.5, 1.85, 3, 0.16, state.steps / options.max_steps, _FAINT, _ROAD)
    for team, tower in enumerate(towers):
        left, own = (_MARGIN, _WIDTH - _MARGIN - 11)[team], heroes[team::2]
        shapes += _bar(left, 0.55, 11, 0.5, tower.health / tower.max_health, SEAT_COLOURS[team], _ROAD)
        last_hits, denies = sum(hero.last_hits for hero in own), sum(hero.denies for hero in own)
        shapes.append(Label(left + 5.5, 1.8, f"last hits {last_hits}    denies {denies}", _FAINT, 0.75))
    return shapes


def _bar(
    x: float, y: float, width: float, height: float, share: float, colour: str, empty: str = _PANEL
) -> list[Shape]:
    shapes: list[Shape] = [Rectangle(x, y, width, height, empty)]
    return [*shapes, Rectangle(x, y, width * share, height, colour)] if share > 0 else shapes


def _rounded(shape: Shape) -> Shape:
    """Short numbers keep a stored replay small."""
    return shape._make(round(float(part), 2) if isinstance(part, float) else part for part in shape)
