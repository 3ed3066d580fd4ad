"""Find the files that a game imports from the project around it, and make them importable.

In alpha-zero-general's layout, each game's folder is a package, and `Game.py` lies above it. A run copies all
of a game's files into one folder, so each of these imports must also work there.
"""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from sparring.formats.imports import imported_names, imported_neighbours, parsed

_BASE_MODULE = "Game"
_MOST_LEVELS = 2


@dataclass(frozen=True)
class Layout:
    sources: list[Path]
    """The game's file, and then the files that it imports."""
    root: Path | None
    """The folder above the game's from which it imports, if there is one."""
    packages: set[str]
    """The names by which the files import their own folder, as in `from othello.Logic import Board`."""

    @classmethod
    def of(cls, file: Path) -> Self:
        home, sources = file.parent, [file, *imported_neighbours(file)]
        root, packages = _root_of(home, sources), set[str]()
        for source in sources:
            found = []
            for package, name in _imports_from_packages(source):
                if (files := _files_of(home, name)) and (not package or _is_home(package, home, root)):
                    packages |= {package} - {""}
                    found += files
            for name in imported_names(source):
                if name not in (*packages, "sparring"):
                    found += _files_of(home, name) or _files_of(root or home, name)
            sources += [path for path in dict.fromkeys(found) if path not in sources]
        return cls(sources, root, packages)

    @contextmanager
    def importable(self, package: str) -> Iterator[None]:
        """Let the game import its files. Its relative imports start from `package`."""
        home = str(self.sources[0].parent)
        folders = [home, str(self.root)] if self.root else [home]
        # The user's script may have imported another `Game`, or another folder of the same name.
        names = self.packages | ({_BASE_MODULE} if self.root else set())
        hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in names}
        for name in (package, *self.packages):
            sys.modules[name] = ModuleType(name)
            sys.modules[name].__path__ = [home]
        known = set(sys.modules)
        sys.path[:0] = folders
        try:
            yield
        finally:
            for folder in folders:
                sys.path.remove(folder)
            # Unload the files, so that another game's file of the same name is not mistaken for one.
            for name in sys.modules.keys() - known:
                if Path(getattr(sys.modules[name], "__file__", None) or "") in self.sources:
                    del sys.modules[name]
            for name in self.packages:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)


def place_of(source: Path, home: Path) -> str:
    """Return where a game's source goes in a folder of copies. One from above `home` goes beside the rest."""
    top = next(folder for folder in (home, *home.parents) if source.is_relative_to(folder))
    return source.relative_to(top).as_posix()


def _root_of(home: Path, sources: list[Path]) -> Path | None:
    if _files_of(home, _BASE_MODULE) or not any(_BASE_MODULE in imported_names(file) for file in sources):
        return None
    return next((top for top in home.parents[:_MOST_LEVELS] if _files_of(top, _BASE_MODULE)), None)


def _imports_from_packages(file: Path) -> Iterator[tuple[str, str]]:
    """Yield the first two parts of each name that a file imports. The first is empty in `from . import X`."""
    tree = parsed(file)
    for node in ast.walk(tree) if tree else ():
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{name}" for name in names if not (node.level and node.module)]
        for package, _, rest in (name.partition(".") for name in names if "." in name):
            yield package, rest.partition(".")[0]


def _is_home(package: str, home: Path, root: Path | None) -> bool:
    """A copy's folder has another name, so any package counts that is found nowhere else."""
    if package == "sparring" or _files_of(home, package):
        return False
    if root and _files_of(root, package):
        return root / package == home
    return package not in sys.modules and importlib.util.find_spec(package) is None


def _files_of(folder: Path, name: str) -> list[Path]:
    module = folder / f"{name}.py"
    return [module] if module.is_file() else sorted((folder / name).rglob("*.py"))
