"""One interface to a game that is written as functions, and to one that is written as a class."""

import copy
import random
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np


class Fields(SimpleNamespace):
    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


def as_dtype(layout: Any) -> np.dtype:
    if isinstance(layout, str):
        return np.dtype(layout)
    fields: Any = {**layout, "formats": [(as_dtype(base), tuple(shape)) for base, shape in layout["formats"]]}
    return np.dtype(fields)


class FunctionRules:
    def __init__(self, module: ModuleType, facts: dict[str, Any]) -> None:
        self.module, self.facts, self.dtype = module, facts, as_dtype(facts["layout"])
        options = module.Options(**facts["options"]) if hasattr(module, "Options") else None
        self.options = module.prepare(options) if hasattr(module, "prepare") else options

    def from_record(self, record: bytes) -> Fields:
        """Small integers are widened, because compiled rules do their arithmetic in 64 bits."""
        values, state = np.frombuffer(record, self.dtype).copy(), Fields()
        for name in self.dtype.names or ():
            value = values[name]
            if value.dtype.names:
                value = value.view(np.recarray)
            elif value.dtype.kind in "iu" and value.dtype.itemsize < 8:
                value = value.astype(np.int64)
            setattr(state, name, value[0] if value.ndim > 1 or value.dtype.kind in "uV" else value.item())
        return state

    def start(self) -> Fields:
        state = self.from_record(bytes(self.dtype.itemsize))
        self.module.reset(state, self.options)
        return state

    def after(self, state: Fields, move: int) -> Fields:
        shared = (int, float, bool, np.number)
        state = Fields(
            **{name: one if isinstance(one, shared) else one.copy() for name, one in vars(state).items()}
        )
        if self.facts["chance"]:
            state.rng = np.uint64(random.getrandbits(64))
        self.module.step(state, move, self.options)
        state.steps += 1
        return state

    def legal(self, state: Fields) -> list[int]:
        mask = np.zeros(len(self.facts["moves"]), np.uint8)
        self.module.legal(state, int(state.seat), mask, self.options)
        return mask.nonzero()[0].tolist()

    def observe(self, state: Fields) -> np.ndarray:
        seen = {name: np.zeros(shape, dtype) for name, (shape, dtype) in self.facts["observations"].items()}
        out = Fields(**seen) if len(seen) > 1 else next(iter(seen.values()))
        self.module.observe(state, int(state.seat), out, self.options)
        return np.concatenate([part.ravel() for part in seen.values()])

    def outcome(self, state: Fields) -> list[float] | None:
        is_over = state.terminated or state.truncated or state.steps >= self.facts["max_steps"]
        return state.outcome.tolist() if is_over else None


class ClassRules:
    def __init__(self, module: ModuleType, facts: dict[str, Any]) -> None:
        self.kind, self.facts = getattr(module, facts["class"]), facts
        self.moves = list(self.start().moves)
        self.indices = {move: index for index, move in enumerate(self.moves)}

    def start(self) -> Any:
        return self.kind(**self.facts["options"], **({"rng": random.Random()} if self.facts["dealt"] else {}))

    def after(self, state: Any, move: int) -> Any:
        state = state.copy() if hasattr(state, "copy") else copy.deepcopy(state)
        state.apply(self.moves[move], **({"rng": random.Random()} if self.facts["rolls"] else {}))
        return state

    def legal(self, state: Any) -> list[int]:
        return sorted(self.indices[move] for move in state.legal_moves())

    def observe(self, state: Any) -> np.ndarray:
        return np.ravel(state.observe(state.seat))

    def outcome(self, state: Any) -> list[float] | None:
        """An outcome is the share of rivals beaten, less the share lost to."""
        if (scores := state.outcome()) is None:
            return None
        points = np.asarray(scores, float)
        ranks = np.sign(points[:, None] - points).sum(axis=1) / max(len(points) - 1, 1)
        return (ranks if len(points) > 1 else points.clip(-1, 1)).tolist()
