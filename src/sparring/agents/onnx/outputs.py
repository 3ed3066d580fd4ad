"""Find the output that holds a model's policy, and turn its rows into a role's actions."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np

from sparring.agents.onnx.model import ModelError, show_shape
from sparring.games.seeds import derive, pick
from sparring.games.spec import Role

Content = Literal["actions", "logits", "probabilities"]
_POLICY_NAME = re.compile(r"act|logit|prob|policy|q_?val|^pi$|^q$|^mu$|^mean", re.IGNORECASE)
_CRITIC_NAME = re.compile(r"(?<!q)(?<!q_)value|critic|log_?prob$|entropy|std|sigma", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class OutputDecoder:
    """Decodes one output. Logits, Q-values and probabilities have `size` columns for every head."""

    role: Role
    content: Content
    middle: np.ndarray
    """`[action columns]`: the model's continuous actions lie within `half_range` of this."""
    half_range: np.ndarray
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray
    """Converts those actions, once they are scaled to −1…1, to the game's."""

    def actions(
        self, values: np.ndarray, masks: np.ndarray, seeds: np.ndarray | None, temperature: float
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the actions, and the probability of each choice if the model scores the choices.

        With no `seeds`, each head takes its best legal choice. An action that the model garbled is NaN.
        """
        role, given = self.role, values.astype(np.float64)
        actions, probabilities = (
            np.zeros((len(given), len(self.middle))),
            np.zeros((len(given), role.mask_width)),
        )
        start = 0
        for number, (name, columns) in enumerate(role.action_columns.items()):
            choices = role.mask_columns.get(name)
            width = 1 if choices and self.content == "actions" else role.heads[name].size
            head_values, start = given[:, start : start + width], start + width
            if choices is None:
                actions[:, columns] = ((head_values - self.middle[columns]) / self.half_range[columns]).clip(
                    -1, 1
                )
            elif self.content == "actions":
                actions[:, columns] = head_values
            else:
                weights = probabilities[:, choices] = self._softmax(
                    head_values, masks[:, choices], temperature or 1
                )
                chosen = weights.argmax(axis=1) if seeds is None else pick(weights, derive(seeds, number))
                actions[:, columns.start] = np.where(np.isnan(weights).any(axis=1), np.nan, chosen)
        return self.convert(actions), None if self.content == "actions" else probabilities

    def _softmax(self, scores: np.ndarray, legal: np.ndarray, temperature: float) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            logits = np.log(scores) if self.content == "probabilities" else scores
            # Legal logits stay finite, so that they beat illegal ones even if the model rules them all out.
            logits = np.where(legal, logits.clip(-1e300, 1e300), -np.inf)
            weights = np.where(legal, np.exp((logits - logits.max(axis=1, keepdims=True)) / temperature), 0)
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)


def find_policy(trials: Mapping[str, np.ndarray], role: Role) -> tuple[str, Content]:
    """Return the output to play by, and what it holds. `trials` has each output's rows for made-up inputs."""
    fitting = {name: content for name, rows in trials.items() if (content := _content(rows, role))}
    if not fitting:
        gives = ", ".join(f"{name!r:.60} {show_shape(rows.shape[1:])}" for name, rows in trials.items())
        raise ModelError(f"each row gets {gives or 'no numbers'}, but the game needs {_needs(role)}")

    def rank(name: str) -> tuple[bool, ...]:
        # Scores can be masked, and actions cannot.
        return bool(_CRITIC_NAME.search(name)), fitting[name] == "actions", not _POLICY_NAME.search(name)

    best = min(fitting, key=rank)
    return best, fitting[best]


def _content(rows: np.ndarray, role: Role) -> Content | None:
    is_choice = [head.kind != "continuous" for head in role.heads.values()]
    action_widths = [span.stop - span.start for span in role.action_columns.values()]
    if rows.shape[1] == sum(action_widths):
        columns = np.repeat(is_choice, action_widths)
        whole = (rows[:, columns] == rows[:, columns].round()).all()
        if whole and (columns.all() or rows.dtype.kind == "f"):
            return "actions"
    sizes = [head.size for head in role.heads.values()]
    if rows.shape[1] != sum(sizes) or not role.mask_width or rows.dtype.kind != "f":
        return None
    heads = compress(np.split(rows, np.cumsum(sizes)[:-1], axis=1), is_choice)
    normalised = all(
        (head_values >= 0).all() and np.allclose(head_values.sum(axis=1), 1, atol=5e-3)
        for head_values in heads
    )
    return "probabilities" if normalised else "logits"


def _needs(role: Role) -> str:
    choices, numbers = len(role.mask_columns), role.continuous_width
    if not choices:
        return f"[{numbers}] continuous values"
    scores = "logits and continuous values" if numbers else "logits"
    action = f"[{choices + numbers}] as an action, with whole numbers for choices"
    return f"[{role.mask_width + numbers}] {scores}, or {action}"
