"""A game's rules as `portable/rules.py` reads them: its source, and the parts of sparring that it uses."""

import ast
import importlib.util
import inspect
from pathlib import Path
from typing import Any

import numpy as np

import sparring
from sparring.errors import InputError
from sparring.formats.text import MEGABYTE, read_text
from sparring.games.alpha_zero_general import Position
from sparring.games.classes import RNG_PARAMETER, ClassGame
from sparring.games.data_files import game_files
from sparring.games.functions import FunctionGame
from sparring.games.interface import Game

# These need nothing but NumPy and each other.
_CARRIED = ["sparring.errors"] + [
    f"sparring.games.{name}" for name in ("boards", "controls", "drawing", "kit", "spec", "symmetries")
]


def portable_game(game: Game) -> dict[str, Any]:
    spec = game.spec
    if not isinstance(game, FunctionGame | ClassGame):
        raise refusal(game, "its rules are in another library or program")
    if isinstance(game, ClassGame) and issubclass(game.rules, Position):
        raise refusal(game, "it is written for alpha-zero-general")
    if not spec.uniform_moves or len(spec.roles) > 1:
        raise refusal(game, "its seats do not take turns at like moves")
    if data := [file.source for file in game_files(game).values() if file.source not in game.sources]:
        raise refusal(game, f"it reads the file {data[0]}")
    sources = _own_sources(game)
    module, carried, homes = next(iter(sources)), *_used_parts(sources)
    facts = {
        "game": game.label,
        "module": module,
        "sources": sources | carried,
        "homes": homes,
        "options": dict(game.options),
        "moves": spec.move_names(),
        "teams": spec.team_of.tolist(),
        "max_steps": spec.max_steps,
        "chance": not spec.deterministic,
        "observations": {name: (space.shape, space.dtype) for name, space in spec.observations.items()},
    }
    if isinstance(game, FunctionGame):
        return facts | {"class": None, "layout": _layout(game.state_dtype)}
    is_dealt = RNG_PARAMETER in inspect.signature(game.rules).parameters
    return facts | {"class": game.rules.__name__, "dealt": is_dealt, "rolls": game.moves_by_chance}


def refusal(game: Game, cause: str) -> InputError:
    return InputError(
        f"{game.label} cannot go into one NumPy file: {cause}. Export it as ONNX, or as a container"
    )


def _own_sources(game: FunctionGame | ClassGame) -> dict[str, str]:
    """Give each of the game's files by its module's name, with the main one first."""
    if not game.sources:
        assert isinstance(game, FunctionGame)
        return {"rules": _shortened(Path(str(game.module.__file__)))}
    home = game.sources[0].parent
    names = [".".join(path.relative_to(home).with_suffix("").parts) for path in game.sources[1:]]
    texts = (read_text(path, 16 * MEGABYTE) for path in game.sources)
    return dict(zip(["the_rules", *names], texts, strict=True))


def _used_parts(sources: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Give the carried modules that the sources reach, and the module of each public name that they use."""
    carried, homes, waiting = dict[str, str](), dict[str, str](), list(sources.values())
    while waiting:
        words = set[str]()
        for node in ast.walk(ast.parse(waiting.pop())):
            words |= {getattr(node, field) for field in ("module", "name", "attr") if hasattr(node, field)}
            if isinstance(node, ast.ImportFrom):
                words |= {f"{node.module}.{alias.name}" for alias in node.names}
        public = sparring._HOMES.keys() if "*" in words else words & sparring._HOMES.keys()
        homes |= {name: f"sparring.{sparring._HOMES[name]}" for name in sorted(public)}
        for module in _CARRIED:
            if module not in carried and (module in words or module in homes.values()):
                found = importlib.util.find_spec(module)
                assert found and found.origin
                carried[module] = _shortened(Path(found.origin))
                waiting.append(carried[module])
    return carried, homes


def _shortened(file: Path) -> str:
    """Leave out the comments and docstrings, which would use up a contest's limit."""
    tree = ast.parse(file.read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            code = [
                line
                for line in node.body
                if not (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
            ]
            node.body = code or [ast.Pass()]
    return ast.unparse(tree)


def _layout(dtype: np.dtype) -> Any:
    if not dtype.fields:
        return dtype.str
    formats = [(_layout(field[0].base), field[0].shape) for field in dtype.fields.values()]
    offsets = [field[1] for field in dtype.fields.values()]
    return {"names": list(dtype.fields), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
