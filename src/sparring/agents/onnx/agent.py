"""An agent that plays by an ONNX model."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sparring.agents.interface import Agent, Decision, Turn
from sparring.agents.onnx.inputs import connect
from sparring.agents.onnx.model import CARD_KEY, ModelError, OnnxModel
from sparring.agents.onnx.origins import origin_of
from sparring.agents.onnx.outputs import OutputDecoder, find_policy
from sparring.errors import InputError, unknown
from sparring.formats.settings import Settings, validate
from sparring.games.interface import Game, with_options

_TRIAL_ROWS = 3


class OnnxSettings(Settings):
    temperature: float = Field(0.0, ge=0)
    """At 0 the best legal choice is played. At 1, choices are drawn with the model's probabilities."""
    output: str | None = None
    """The name of the output that holds the policy. By default it is the output that fits the game."""
    units: Literal["box", "unit"] | None = None
    """The units of continuous actions: `box` is the environment's own range, and `unit` is −1 to 1. The
    default is `unit` if the model ends with a tanh, and `box` otherwise."""


def load_onnx(path: Path, game: Game | None, options: Mapping[str, Any]) -> Agent:
    model = OnnxModel(path)
    if CARD_KEY in model.metadata:
        from sparring.agents.onnx.exported import load_exported  # Torch is slow to import.

        return load_exported(path, model, game, options)
    if game is None:
        raise InputError(f"'{path}' can play many games, so name one with --game")
    options = {key: value for key, value in options.items() if (key, value) != ("sims", 0)}
    settings = validate(OnnxSettings, options, str(path), "option")
    names = [port.name for port in model.outputs]
    if settings.output is not None and settings.output not in names:
        raise unknown("output", settings.output, names, str(path))
    return OnnxAgent(with_options(str(path), options), game, model, settings)


class OnnxAgent(Agent):
    """The model must fit at least one role. It is an error only to seat it in a role that it does not fit."""

    def __init__(self, name: str, game: Game, model: OnnxModel, settings: OnnxSettings) -> None:
        self.name, self.game, self._model, self._settings = name, game, model, settings
        self.deterministic = not (settings.temperature or model.random)
        self._roles = np.array([seat.role for seat in game.spec.seats])
        self._players: dict[str, _RolePlayer] = {}
        self._refusals: dict[str, str] = {}
        for role in game.spec.roles:
            try:
                self._players[role] = _RolePlayer(model, game, role, settings)
            except ModelError as error:
                what = f"'{role}' in {game.label}" if len(game.spec.roles) > 1 else game.label
                self._refusals[role] = f"{name} cannot play {what}: {error}"
        if not self._players:
            raise InputError(next(iter(self._refusals.values())))

    @property
    def fingerprint(self) -> str:
        return f"{self._model.digest[:16]} {self._settings.model_dump_json()}"

    def act(self, turn: Turn, memory: Any) -> tuple[Decision, Any]:
        spec, roles, temperature = self.game.spec, self._roles[turn.seats], self._settings.temperature
        actions = np.zeros((len(turn), spec.action_width), np.float32)
        policies: np.ndarray | None = np.zeros((len(turn), spec.mask_width), np.float32)
        forfeits: dict[int, str] = {}
        for role in dict.fromkeys(roles.tolist()):
            if role in self._refusals:
                raise InputError(self._refusals[role])
            player, rows = self._players[role], np.flatnonzero(roles == role)
            seen = {name: turn.observations[name][rows] for name in spec.roles[role].observations}
            values, failures = player.ask(seen, masks := turn.masks[rows])
            forfeits |= {rows.item(row): f"crash: {reason}" for row, reason in failures.items()}
            seeds = turn.seeds[rows] if temperature else None
            chosen, probabilities = player.decoder.actions(values, masks, seeds, temperature)
            actions[rows, : chosen.shape[1]] = chosen
            if probabilities is None or policies is None or self._model.random:
                policies = None
            else:
                policies[rows, : probabilities.shape[1]] = probabilities
        for row in np.flatnonzero(np.isnan(actions).any(axis=1)).tolist():
            forfeits.setdefault(row, "illegal move: the model gave NaN")
            actions[row] = 0
        return Decision(actions, forfeits, policies=policies), memory


class _RolePlayer:
    """Plays one role with the model. Trial runs show what the outputs hold, since files seldom say."""

    def __init__(self, model: OnnxModel, game: Game, role_name: str, settings: OnnxSettings) -> None:
        role, origin = game.spec.roles[role_name], origin_of(game, role_name)
        self._model, self._feeds = model, connect(model.inputs, role, origin)
        fixed_rows = max((feed.rows or 0 for feed in self._feeds), default=0)
        self._rows_at_once: int | None = fixed_rows or 1

        generator = np.random.default_rng(0)
        inputs = [feed.trial_values(_TRIAL_ROWS, generator) for feed in self._feeds]
        names = [port.name for port in model.outputs if port.dtype and settings.output in (None, port.name)]
        trials = dict(zip(names, self._run(names, inputs), strict=True)) if names else {}
        self._output, content = find_policy(trials, role)
        self._width = trials[self._output].shape[1]
        if content == "actions" and settings.temperature:
            raise ModelError("it gives actions and no logits, so it takes no temperature")
        if not fixed_rows:
            self._rows_at_once = None
            if not self._agrees_with(trials[self._output], inputs):
                self._rows_at_once = 1

        squashed = model.outline.last_operator(self._output) == "Tanh"
        middle, half_range = (origin.low + origin.high) / 2, (origin.high - origin.low) / 2
        convert: Callable[[np.ndarray], np.ndarray] = np.asarray
        if settings.units == "unit" or (settings.units is None and squashed):
            middle, half_range, convert = np.zeros_like(middle), np.ones_like(half_range), origin.from_unit
        self.decoder = OutputDecoder(role, content, middle, np.where(half_range > 0, half_range, 1), convert)

    def ask(self, seen: Mapping[str, np.ndarray], masks: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
        """Return the policy output for each row, and the reason for each row on which the model failed."""
        inputs = [feed.values(seen, masks) for feed in self._feeds]
        try:
            return self._policy(inputs), {}
        except ModelError:
            pass  # Retry row by row, so that one game's bad observation does not forfeit the others.
        values, failures = np.zeros((len(masks), self._width)), {}
        for row in range(len(masks)):
            try:
                values[row] = self._policy([array[row : row + 1] for array in inputs])[0]
            except ModelError as error:
                failures[row] = str(error)
        return values, failures

    def _agrees_with(self, singly: np.ndarray, inputs: Sequence[np.ndarray]) -> bool:
        """Tell whether a batch gives what its rows gave one by one.

        Tracing can fix a batch size of 1 inside a model whose inputs claim to take any size.
        """
        try:
            together = self._policy(inputs)
        except ModelError:
            return False
        return self._model.random or np.allclose(together, singly, rtol=1e-2, atol=1e-4)

    def _policy(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        (values,) = self._run([self._output], inputs)
        if values.shape[1] != self._width:
            raise ModelError(f"it gave {values.shape[1]} values a row, and not {self._width} as before")
        return values

    def _run(self, outputs: Sequence[str], inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return each output as `[rows, columns]`. One that does not split into rows gets no columns."""
        rows = len(inputs[0])
        size = self._rows_at_once or rows
        answers = []
        for start in range(0, rows, size):
            taken = np.minimum(np.arange(start, start + size), rows - 1)  # The last row fills a fixed batch.
            given = {
                feed.port.name: values[taken] if feed.batched else values[start, ...]
                for feed, values in zip(self._feeds, inputs, strict=True)
            }
            found = self._model.run(outputs, given)
            answers.append(
                [np.empty((size, 0)) if output.size % size else output.reshape(size, -1) for output in found]
            )
        try:
            return [np.concatenate(pieces)[:rows] for pieces in zip(*answers, strict=True)]
        except ValueError:
            raise ModelError("the size of an output changes from row to row") from None
