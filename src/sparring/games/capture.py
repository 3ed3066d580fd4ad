"""Write an object from a notebook or a script, with all that it uses, as a Python file.

Workers, clusters and later sessions can then load it as they do a user's own file, and a run keeps a copy
under the same rules of trust. Classes and functions are written as their source. Any other object is written
as the calls that `copy.deepcopy` would make to rebuild it.
"""

import ast
import copyreg
import hashlib
import inspect
import math
import re
import site
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from sparring.errors import InputError
from sparring.formats.imports import imported_neighbours
from sparring.games.definitions import definition_of, methods_of
from sparring.games.fingerprints import cache_directory

MOST_BYTES = 16_000_000
_HEADER = '"""sparring wrote this file from objects in a notebook or a script."""\n'
_SET_STATE = """def _set_state(thing, state):
    if hasattr(thing, "__setstate__"):
        return thing.__setstate__(state)
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(thing).update(attributes)
    for name, value in slots.items():
        object.__setattr__(thing, name, value)
"""


class SourceFile:
    """Collects statements. `what` names the object in a message."""

    def __init__(self, what: str) -> None:
        self._what, self._imports, self._statements = what, dict[str, None](), list[str]()
        self._globals: dict[str, Any] = {}
        self._written: dict[int, tuple[str, Any]] = {}
        """The expression of each object by its id. The object is kept, so that its id stays its own."""
        self._neighbours: dict[Path, None] = {}
        self._last_class: type | None = None

    def add(self, statement: str) -> None:
        self._statements.append(statement)

    def add_last_class(self, kind: type) -> None:
        """Define a class so that it is the file's last, by which games and networks are found."""
        if (expression := self.expression(kind)) != kind.__name__:
            self.add(f"class {kind.__name__}({expression}):\n    pass\n")
        elif self._last_class is not kind:
            self.add(f"{expression} = globals().pop({expression!r})")

    def save(self, stem: str) -> Path:
        """Write the file to the cache, in a directory that is named by its contents."""
        text = "\n".join([_HEADER, *self._imports, "", *self._statements, ""]).encode()
        if len(text) > MOST_BYTES:
            raise InputError(
                f"{self._what} holds over {MOST_BYTES // 10**6} MB of data. Load that from a file"
            )
        files = {f"{re.sub(r'[^A-Za-z0-9_-]', '_', stem)}.py": text}
        for path in self._neighbours:
            used = path, *imported_neighbours(path)
            files = {file.relative_to(path.parent).as_posix(): file.read_bytes() for file in used} | files
        digest = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
        home = cache_directory() / "captured" / digest
        for name, contents in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=home, prefix=".", delete=False) as draft:
                draft.write(contents)
            Path(draft.name).replace(home / name)
        return home / next(name for name, contents in files.items() if contents is text)

    def expression(self, value: Any) -> str:
        """Give an expression for the value, after writing the statements that it needs."""
        kind = type(value)
        if kind in (type(None), bool, int, str, bytes, range) or (kind is float and math.isfinite(value)):
            return repr(value)
        if kind is float:
            return f"float('{value}')"
        if id(value) in self._written:
            return self._written[id(value)][0]
        if kind is tuple:
            return f"({''.join(f'{self.expression(item)}, ' for item in value)})"
        if isinstance(value, ModuleType):
            return self._module(value.__name__)
        is_function = callable(value) and isinstance(inspect.unwrap(value), FunctionType)
        if isinstance(value, type) or (is_function and not inspect.ismethod(value)):
            return self._imported(value, getattr(value, "__qualname__", "")) or self._defined(value)
        if kind in (list, set, dict):
            variable = self._assigned(value, f"{kind.__name__}()")
            self._fill(variable, value if kind is not dict else (), value.items() if kind is dict else ())
            return variable
        return self._rebuilt(value)

    def _assigned(self, value: Any, expression: str) -> str:
        variable = f"_value_{len(self._written)}"
        self._written[id(value)] = variable, value
        self.add(f"{variable} = {expression}")
        return variable

    def _fill(self, variable: str, items: Any, pairs: Any) -> None:
        if listed := list(map(self.expression, items or ())):
            self.add(f"{variable}.{'update' if type(items) is set else 'extend'}([{', '.join(listed)}])")
        if listed := [f"{self.expression(key)}: {self.expression(item)}" for key, item in pairs or ()]:
            self.add(f"{variable}.update({{{', '.join(listed)}}})")

    def _rebuilt(self, value: Any) -> str:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        try:
            recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            recipe = ""
        if isinstance(recipe, str):
            if imported := recipe and self._imported(value, recipe):
                return imported
            raise InputError(
                f"{self._what} uses a {type(value).__name__}, which cannot be copied to a worker"
            )
        make, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        variable = self._assigned(value, f"{self.expression(make)}(*{self.expression(arguments)})")
        if state is not None:
            self._imports[_SET_STATE] = None
            self.add(f"_set_state({variable}, {self.expression(state)})")
        self._fill(variable, items, pairs)
        return variable

    def _module(self, name: str, alias: str = "") -> str:
        alias, top = alias or f"_{name.replace('.', '_')}", sys.modules[name.partition(".")[0]]
        self._imports[f"import {name}" if alias == name else f"import {name} as {alias}"] = None
        if not (_is_installed(top) or hasattr(top, "__path__")):
            self._neighbours[Path(str(top.__file__))] = None
        return alias

    def _imported(self, value: Any, path: str) -> str | None:
        """Give an expression that imports the value, if another process could."""
        homes = [home] if (home := getattr(value, "__module__", None)) else list(sys.modules)
        for home in filter(_is_importable, homes):
            found: Any = sys.modules[home]
            for name in path.split("."):
                found = getattr(found, name, None)
            if found is value:
                return f"{self._module(home)}.{path}"
        return "type(None)" if value is type(None) else None

    def _defined(self, value: Any) -> str:
        thing = value if isinstance(value, type) else inspect.unwrap(value)
        if "_field_defaults" in vars(thing) and not thing.__annotations__:
            # `collections.namedtuple` writes this class, so it has no source.
            names, given = (thing.__name__, value._fields), tuple(value._field_defaults.values())
            call = f"namedtuple(*{names!r}, defaults={self.expression(given)}, rename=True)"
            return self._assigned(value, f"{self._module('collections')}.{call}")
        definition = definition_of(thing)
        functions = methods_of(thing) if isinstance(thing, type) else [thing]
        scope = dict(functions[0].__globals__ if functions else vars(sys.modules[thing.__module__]))
        for function in functions:
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                with suppress(ValueError):  # The variable has no value yet.
                    scope[name] = cell.cell_contents
        self._bind(definition.needed_first, scope, definition.attributes)
        if isinstance(definition.node, ast.Lambda):
            name = self._assigned(value, definition.source)
            for defaults in ("__defaults__", "__kwdefaults__"):
                if getattr(value, defaults):
                    self.add(f"{name}.{defaults} = {self.expression(getattr(value, defaults))}")
        else:
            self._claim(name := thing.__name__, value)
            self._written[id(value)] = name, value
            self.add(f"\n{definition.source}\n")
        if isinstance(definition.node, ast.ClassDef):
            self._last_class = thing
            self._add_later_changes(thing, definition.node)
        self._bind(definition.needed_later, scope, definition.attributes)
        return name

    def _add_later_changes(self, kind: type, node: ast.ClassDef) -> None:
        """A later cell may have given the class another method or number."""
        written = {
            ast.unparse(line.targets[0]): line.value.value
            for line in node.body
            if isinstance(line, ast.Assign) and isinstance(line.value, ast.Constant)
        }
        for name, item in list(vars(kind).items()) if type(kind) is type else ():
            is_added = isinstance(item, FunctionType) and item not in methods_of(kind)
            is_added = is_added and item.__module__ == kind.__module__ and not hasattr(item, "__wrapped__")
            is_changed = isinstance(item, bool | int | float | str) and written.get(name) != item
            if (is_added or is_changed) and not name.startswith("__"):
                self.add(f"{kind.__name__}.{name} = {self.expression(item)}")

    def _bind(self, names: list[str], scope: Mapping[str, Any], attributes: set[str]) -> None:
        for name in dict.fromkeys(name for name in names if name in scope and name != "__name__"):
            value, is_new = scope[name], name not in self._globals
            if isinstance(value, ModuleType):
                self._module(value.__name__, name)
                for inner in sorted({f"{value.__name__}.{part}" for part in attributes} & sys.modules.keys()):
                    self._module(inner)
            elif is_new and (expression := self.expression(value)) != name:
                self.add(f"{name} = {expression}")
            self._claim(name, value)

    def _claim(self, name: str, value: Any) -> None:
        if self._globals.setdefault(name, value) is not value:
            advice = "Run the cells that define and use it again, in order"
            raise InputError(f"{self._what} uses two different things that are called '{name}'. {advice}")


def captured_class(kind: type) -> Path:
    """Give a file whose last class is this one."""
    file = SourceFile(kind.__name__)
    file.add_last_class(kind)
    return file.save(kind.__name__)


def _is_installed(module: ModuleType) -> bool:
    homes = sys.prefix, sys.base_prefix, site.getusersitepackages(), str(Path(__file__).parents[1])
    file = getattr(module, "__file__", None)
    return not file or any(map(Path(file).is_relative_to, homes)) or "site-packages" in Path(file).parts


def _is_importable(name: str) -> bool:
    """A script, and a file that was run by its path, are not on the path of imports."""
    if name == "__main__" or name not in sys.modules or not (top := sys.modules.get(name.partition(".")[0])):
        return False
    if _is_installed(top):
        return _is_installed(sys.modules[name])
    file = Path(str(top.__file__)).resolve()
    place = file.parent if hasattr(top, "__path__") else file.with_suffix("")
    return place.name == top.__name__ and any(place.parent == Path(entry).resolve() for entry in sys.path)
