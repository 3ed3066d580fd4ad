"""Run the game's source files, which this file carries, with no access to sparring or to Numba."""

import builtins
import importlib.util
import sys
from types import ModuleType
from typing import Any


class Modules:
    """`homes` says which module holds each of the names that `sparring` offers."""

    def __init__(self, sources: dict[str, str], homes: dict[str, str]) -> None:
        self.sources, self.homes, self.loaded = sources, homes, {"numba": without_numba()}

    def load(self, name: str) -> ModuleType:
        if name not in self.loaded:
            # Dataclasses look their module up by name, which must not be that of a real one.
            module = self.loaded[name] = sys.modules[f"bot_{id(self)}_{name}"] = ModuleType(
                f"bot_{id(self)}_{name}"
            )
            is_package = f"{name}.__init__" in self.sources
            vars(module).update(
                __builtins__={
                    **vars(builtins),
                    "__import__": self.import_for(name if is_package else name.rpartition(".")[0]),
                },
                __getattr__=lambda attribute: self.member(name, attribute),
            )
            source = self.sources.get(f"{name}.__init__" if is_package else name, "")
            exec(compile(source, f"{name}.py", "exec", dont_inherit=True), vars(module))
        return self.loaded[name]

    def holds(self, name: str) -> bool:
        return name in self.loaded or any(f"{held}.".startswith(f"{name}.") for held in self.sources)

    def member(self, name: str, attribute: str) -> Any:
        if self.holds(f"{name}.{attribute}"):
            return self.load(f"{name}.{attribute}")
        if name == "sparring" and attribute in self.homes:  # Those for training are not carried.
            return getattr(self.load(self.homes[attribute]), attribute, None)
        raise AttributeError(f"module '{name}' has no attribute '{attribute}'")

    def import_for(self, package: str) -> Any:
        def import_(
            name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            name = importlib.util.resolve_name("." * level + name, package) if level else name
            top = name.partition(".")[0]
            if top in ("numba", "sparring") or self.holds(top):
                return self.load(name if fromlist and top != "numba" else top)
            if top != "numpy" and top not in sys.stdlib_module_names:
                raise ImportError(f"it imports {top}, and an exported file has only NumPy")
            return __import__(name, scope, local, fromlist)

        return import_


def without_numba() -> ModuleType:
    def njit(function: Any = None, *_: Any, **__: Any) -> Any:
        return function if callable(function) else njit

    module = ModuleType("numba")
    vars(module).update(njit=njit, jit=njit, register_jitable=njit, prange=range)
    return module
