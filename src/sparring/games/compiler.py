"""Compile a game's plain functions with Numba, cached on disk under a hash of all that they reach."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from platformdirs import user_cache_path

TEMPLATE = Path(__file__).with_name("loops.py")
# Numba has its own versions of these libraries' functions.
_LIBRARIES = sys.stdlib_module_names | {"numpy", "numba", "scipy"}
# Bounds are always checked: a stray index would else corrupt the game in the next slot.
_FLAGS = {"nogil": True, "boundscheck": True}
# Only compiled code calls a twin, and its wrappers would take much of the time to compile. Inlining
# it lets the options fold into constants.
_TWIN_FLAGS = {**_FLAGS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}


def cache_directory() -> Path:
    return Path(os.environ.get("SPARRING_CACHE") or user_cache_path("sparring")) / "games"


def compiled_loops(bindings: Mapping[str, Any], layout: str) -> ModuleType:
    """The loops of `loops.py` around compiled twins of `bindings`. `layout` describes their arrays."""
    source = TEMPLATE.read_text()
    twins = _Twins()
    twins.digest.update(f"{source}{layout}{_TWIN_FLAGS}{numba.__version__}{np.__version__}".encode())
    used = frozenset(_names(compile(source, TEMPLATE, "exec")))
    bound = {name: twins.of(value, used) for name, value in bindings.items()}
    name = f"sparring_game_{twins.digest.hexdigest()[:24]}"
    if name in sys.modules:
        return sys.modules[name]
    twins.adopt(name)
    path = _cached_copy(name, source)
    kernel = numba.njit(cache=path != TEMPLATE, **_FLAGS)
    # Numba finds a cached function's module by name.
    sys.modules[name] = _run(name, source, path, {**bound, "kernel": kernel})
    return sys.modules[name]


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

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self._functions: dict[Callable[..., Any], Any] = {}

    def of(self, value: Any, used: frozenset[str], inside: tuple[ModuleType, ...] = ()) -> Any:
        """The twin of a value, as seen from code that uses the names `used`."""
        value = getattr(value, "py_func", value)
        if isinstance(value, FunctionType) and not _is_library(value.__module__):
            return self._function(value)
        if isinstance(value, ModuleType) and not _is_library(value.__name__) and value not in inside:
            twin = ModuleType(value.__name__)
            for name in sorted(used):
                if hasattr(value, name):
                    setattr(twin, name, self.of(getattr(value, name), used, (*inside, value)))
            return twin
        if is_dataclass(value) and not isinstance(value, type):
            # To Numba a module's attributes are constants, and the module costs nothing to pass around.
            twin = ModuleType(type(value).__name__)
            for name, field in vars(value).items():
                self.digest.update(_fingerprint(name))
                setattr(twin, name, self.of(field, used, inside))
            return twin
        self.digest.update(_fingerprint(value))
        return value

    def adopt(self, module: str) -> None:
        """Give the twins one home, so that their symbols differ from every other game's."""
        for twin in self._functions.values():
            twin.py_func.__module__ = twin.py_func.__globals__["__name__"] = module

    def _function(self, function: FunctionType) -> Any:
        self.digest.update(_fingerprint((function.__code__, function.__defaults__)))
        if function in self._functions:
            self.digest.update(_fingerprint(list(self._functions).index(function)))
            return self._functions[function]
        used = frozenset(_names(function.__code__))
        scope: dict[str, Any] = {"__builtins__": __builtins__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        self._functions[function] = numba.njit(**_TWIN_FLAGS)(copy)
        for name in sorted(used & function.__globals__.keys()):
            scope[name] = self.of(function.__globals__[name], used)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.of(original.cell_contents, used)
        return self._functions[function]


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _fingerprint(value: Any) -> bytes:
    """Bytes that change with the value, and are the same in every process."""
    if isinstance(value, CodeType):
        return value.co_code + _fingerprint((value.co_names, value.co_varnames, value.co_consts))
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}".encode() + value.tobytes()
    if isinstance(value, tuple | list):
        return b"(%b)" % b",".join(map(_fingerprint, [*getattr(value, "_fields", ()), *value]))
    if isinstance(value, set | frozenset):
        return b"{%b}" % b",".join(sorted(map(_fingerprint, value)))
    if isinstance(value, type) and hasattr(value, "__members__"):
        return repr(list(value.__members__.items())).encode()
    if isinstance(value, ModuleType) or callable(value):
        return _fingerprint((getattr(value, "__name__", ""), getattr(value, "_fields", ())))
    return repr(value).encode()
