"""Compile a game's plain functions with Numba, cached on disk under a hash of all that they reach."""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from functools import partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from sparring.games import kit, tracing
from sparring.games.fingerprints import (
    cache_directory,
    file_digest,
    fingerprint,
    is_library,
    names_in,
    parts_of,
)
from sparring.games.jit import njit

TEMPLATE = Path(__file__).with_name("loops.py")
# Bounds are always checked: a stray index would else corrupt the game in the next slot.
_FLAGS = {"nogil": True, "boundscheck": True}
# Only compiled code calls a twin, and its wrappers would take much of the time to compile. Inlining
# it lets the options fold into constants.
_TWIN_FLAGS = {**_FLAGS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}


@dataclass(frozen=True)
class Compiled:
    loops: ModuleType
    functions: Sequence[CodeType]
    """Those of the rules, by number."""

    def place_of_failure(self) -> tuple[str, str] | None:
        """The `file:line` and the function where this thread's last call failed, if in a user's rules."""
        if (note := tracing.take_note()) is None:
            return None
        code = self.functions[note[0]]
        return f"{code.co_filename}:{code.co_firstlineno + note[1]}", code.co_name


def compile_loops(bindings: Mapping[str, Any], layout: str, sources: Sequence[Path]) -> Compiled:
    """The loops of `loops.py` around compiled twins of `bindings`. `layout` describes their arrays.

    `sources` are a user's files. Such rules are traced, so that they can be stopped and can name a line.
    """
    source = TEMPLATE.read_text()
    twins = _Twins(traced=bool(sources))
    twins.digest.update(f"{source}{layout}{_TWIN_FLAGS}{numba.__version__}{np.__version__}".encode())
    used = frozenset(names_in(compile(source, TEMPLATE, "exec")))
    bound = {name: twins.of(value, used) for name, value in bindings.items()}
    if sources:
        files = [Path(tracing.__file__), *(() if twins.sees_all else sources)]
        twins.digest.update(b"".join(map(file_digest, files)))
    name = f"sparring_game_{twins.digest.hexdigest()[:24]}"
    if name not in sys.modules:
        twins.adopt(name)
        path = _cached_copy(name, source)
        kernel = partial(njit, cache=path != TEMPLATE, stamp=name.encode(), **_FLAGS)
        # Numba finds a cached function's module by name.
        sys.modules[name] = _run(name, source, path, {**bound, "kernel": kernel})
    return Compiled(sys.modules[name], [function.__code__ for function in twins.functions])


def plain_loops(bindings: Mapping[str, Any]) -> ModuleType:
    """The same loops, left to the interpreter."""
    kernel = np.errstate(over="ignore")  # The random generator wraps around on purpose.
    return _run("sparring_game", TEMPLATE.read_text(), TEMPLATE, {**bindings, "kernel": kernel})


def _run(name: str, source: str, path: Path, bindings: Mapping[str, Any]) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(bindings, __file__=str(path))
    exec(compile(source, path, "exec"), vars(module))
    return module


def _cached_copy(name: str, source: str) -> Path:
    """The template's copy for one game; the template itself where the cache cannot be written."""
    path = cache_directory() / f"{name}.py"
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
                draft.write(source)
            Path(draft.name).replace(path)
    except OSError:
        return TEMPLATE
    return path


class _Twins:
    """Builds a compiled twin of every function that the rules reach, and hashes what it meets on the way."""

    def __init__(self, traced: bool) -> None:
        self.digest, self._traced = hashlib.sha256(), traced
        self.sees_all = True
        """Whether the digest covers all the code that was met."""
        self.functions: dict[Callable[..., Any], Any] = {}

    def of(self, value: Any, used: frozenset[str], inside: tuple[ModuleType, ...] = ()) -> Any:
        """The twin of a value, as seen from code that uses the names `used`."""
        value = getattr(value, "py_func", value)
        if isinstance(value, FunctionType) and not is_library(value.__module__):
            return self._function(value)
        if isinstance(value, ModuleType) and not is_library(value.__name__) and value not in inside:
            twin = ModuleType(value.__name__)
            for name in sorted(used):
                if hasattr(value, name):
                    setattr(twin, name, self.of(getattr(value, name), used, (*inside, value)))
            return twin
        if is_dataclass(value) and not isinstance(value, type):
            # To Numba a module's attributes are constants, and the module costs nothing to pass around.
            twin = ModuleType(type(value).__name__)
            for name, field in vars(value).items():
                self.digest.update(fingerprint(name))
                setattr(twin, name, self.of(field, used, inside))
            return twin
        self.digest.update(fingerprint(value))
        self.sees_all &= not _is_opaque(value)
        return value

    def adopt(self, module: str) -> None:
        """Give the twins one home, so that their symbols differ from every other game's."""
        for twin in self.functions.values():
            twin.py_func.__module__ = twin.py_func.__globals__["__name__"] = module

    def _function(self, function: FunctionType) -> Any:
        self.digest.update(fingerprint((function.__code__, function.__defaults__)))
        if function in self.functions:
            self.digest.update(fingerprint(list(self.functions).index(function)))
            return self.functions[function]
        used = frozenset(names_in(function.__code__))
        scope: dict[str, Any] = {"__builtins__": __builtins__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        flags: dict[str, Any] = dict(_TWIN_FLAGS)
        if self._traced and function.__module__ != kit.__name__:
            setattr(copy, tracing.NUMBER, len(self.functions))
            self.digest.update(fingerprint(_lines(function.__code__)))
            flags["pipeline_class"] = tracing.TracingCompiler
        self.functions[function] = numba.njit(**flags)(copy)
        for name in sorted(used & function.__globals__.keys()):
            scope[name] = self.of(function.__globals__[name], used)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.of(original.cell_contents, used)
        return self.functions[function]


def _is_opaque(value: Any) -> bool:
    """Whether it holds code that no twin stands for, as a `vectorize` function or a `jitclass` does."""
    if isinstance(value, tuple):
        return any(map(_is_opaque, value))
    is_numbas = type(value).__module__.partition(".")[0] == "numba"
    return is_numbas and callable(value) and not isinstance(value, numba.types.Type)


def _lines(code: CodeType) -> list[tuple[int, int]]:
    """Where each line's instructions start. Lines count from the first, so the function may move."""
    return [
        (start, line - code.co_firstlineno)
        for part in parts_of(code)
        for start, _, line in part.co_lines()
        if line
    ]
