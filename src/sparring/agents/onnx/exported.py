"""A file that `sparring export` wrote: the same agent as was saved, with onnxruntime for its networks."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparring.agents.interface import Agent
from sparring.agents.onnx.model import CARD_KEY, ModelError, OnnxModel
from sparring.agents.saved import AGENT_FORMAT, AgentCard, assemble, require_fit
from sparring.agents.screened import playing
from sparring.errors import InputError, SparringError
from sparring.formats.settings import validate
from sparring.games.interface import Game, with_options
from sparring.games.loading import make_game
from sparring.games.spec import Spec
from sparring.games.stored_environments import with_stored_screen


class Ports(NamedTuple):
    """The names of one network's outputs, and of the input that takes its `next_memory` back."""

    policy: str
    values: str
    next_memory: str
    memory: str

    @classmethod
    def of(cls, role: str, card: AgentCard) -> "Ports":
        is_shared = card.searches or len(card.spaces["roles"]) == 1
        return cls(*(name if is_shared else f"{role}_{name}" for name in cls._fields))


def input_name(observation: str) -> str:
    return f"obs_{observation}"


def load_exported(path: Path, model: OnnxModel, game: Game | None, changes: Mapping[str, Any]) -> Agent:
    card = card_of(path, model)
    if game is None and card.game.reference is None:
        raise InputError(f"{path} plays {card.game.title}, which is not built in. Name it with --game")
    fitted = with_stored_screen(game, card.game) if game else make_game(card.game.reference or "")
    engines = onnx_engines(path, model, card, fitted)
    return playing(game, assemble(card, fitted, engines, with_options(str(path), changes), changes))


def card_of(path: Path, model: OnnxModel) -> AgentCard:
    try:
        values = json.loads(model.metadata[CARD_KEY])
        is_newer = values["format"] > AGENT_FORMAT
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path}: its '{CARD_KEY}' metadata is damaged") from None
    if is_newer:
        raise InputError(f"{path}: it is from a newer sparring. Upgrade sparring")
    return validate(AgentCard, values | {"weights_sha256": model.digest}, str(path), "key")


def onnx_engines(path: Path, model: OnnxModel, card: AgentCard, game: Game) -> dict[str, "OnnxEngine"]:
    require_fit(card, str(path), game)
    try:
        return {role: OnnxEngine(path, model, card, game.spec, role) for role in game.spec.roles}
    except SparringError as error:
        raise InputError(str(error)) from None


class OnnxEngine:
    """One role's network, called as an `Inference` is. The inputs of other roles get zeros."""

    def __init__(self, path: Path, model: OnnxModel, card: AgentCard, spec: Spec, role_name: str) -> None:
        role = spec.roles[role_name]
        self._path, self._model, self._ports = path, model, Ports.of(role_name, card)
        self._spaces, self._is_two_sided = role.observations, card.searches and card.value_columns == 1
        self._shapes = {port.name: [side or 1 for side in port.shape[1:]] for port in model.inputs}
        self._one_row = any(port.shape[:1] == (1,) for port in model.inputs)
        self.policy_width = role.mask_width + 2 * role.continuous_width
        self.memory_size = self._shapes.get(self._ports.memory, [0])[-1]
        self._width = self.policy_width + card.value_columns + self._is_two_sided
        features = sum(space.size for space in role.observations.values())
        self(np.zeros((1, features), np.float32), np.zeros((1, self.memory_size), np.float32))

    def __call__(self, features: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        rows = len(features)
        if self._one_row and rows > 1:
            parts = [slice(row, row + 1) for row in range(rows)]
            return np.concatenate(
                [self(features[row], None if memory is None else memory[row]) for row in parts]
            )
        given, start = {}, 0
        for name, space in self._spaces.items():
            columns = np.ascontiguousarray(features[:, start : (start := start + space.size)], np.float32)
            given[input_name(name)] = columns.reshape(rows, *space.shape)
        wanted = [self._ports.policy, self._ports.values]
        if self.memory_size and memory is not None:
            given[self._ports.memory] = memory
            wanted.append(self._ports.next_memory)
        inputs = {
            name: given[name] if name in given else np.zeros((rows, *shape), np.float32)
            for name, shape in self._shapes.items()
        }
        try:
            policy, values, *remembered = self._model.run(wanted, inputs)
            outputs = np.concatenate(
                [policy, values, -values] if self._is_two_sided else [policy, values], axis=1
            )
            if memory is not None and remembered:
                memory[:] = remembered[0]
        except (ModelError, ValueError) as error:
            raise SparringError(f"{self._path}: the model failed: {error}") from None
        # Compiled code reads these outputs without checking them.
        if outputs.shape != (rows, self._width) or not np.isfinite(outputs).all():
            raise SparringError(f"{self._path}: the model must give {self._width} finite numbers a row")
        return outputs.astype(np.float32, copy=False)
