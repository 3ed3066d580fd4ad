"""Round a network's weights to a few bits each, by GPTQ (Frantar et al., 2022).

A layer's columns are rounded one by one, and those still to come make up for each error, as far as the
layer's inputs are correlated.
"""

from functools import cached_property
from typing import Any

import numpy as np

from sparring.agents.export.portable.network import Network
from sparring.agents.export.portable_weights import Arrays

# Smaller matrices cost little, and their errors would count for much.
LEAST_QUANTISED = 4096
DAMPING = 0.01
BLOCK_COLUMNS, POSITIONS_AT_ONCE = 32, 64


class _Listening(Network):
    """Adds up the products of each layer's inputs."""

    def __init__(self, facts: dict[str, Any], weights: Arrays) -> None:
        super().__init__(facts, weights)
        self.products: dict[str, Any] = {}

    def linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        rows = inputs.reshape(-1, inputs.shape[-1]).astype(np.float32)
        self.products[name] = self.products.get(name, 0) + (rows.T @ rows).astype(np.float64)
        return super().linear(name, inputs)


class Quantiser:
    """`features` are some positions, which show how the layers' inputs vary."""

    def __init__(self, facts: dict[str, Any], arrays: Arrays, features: np.ndarray) -> None:
        self._facts, self._arrays, self._features = facts, arrays, features

    def stored(self, coarseness: float) -> Arrays:
        """Round each large matrix to steps of `coarseness` times a row's typical weight. 0 gives float16."""
        rounded = {}
        for name, array in self._arrays.items():
            if array.ndim < 2 or not coarseness or array.size < LEAST_QUANTISED:
                rounded[name] = array.astype("<f4" if array.ndim < 2 else "<f2")
                continue
            typical = np.sqrt(np.mean(array**2, axis=1, keepdims=True))
            step = np.maximum(coarseness * typical, np.abs(array).max(axis=1, keepdims=True) / 100)
            rounded[f"{name}.step"] = step = step.clip(min=1e-7).astype("<f2")
            rounded[name] = _rounded(array / step.astype(np.float64), self._corrections[name])
        return rounded

    @cached_property
    def _corrections(self) -> Arrays:
        """For each layer, how much of a column's error each later column takes on."""
        network, corrections = _Listening(self._facts, self._arrays), {}
        for start in range(0, len(self._features), POSITIONS_AT_ONCE):
            network(self._features[start : start + POSITIONS_AT_ONCE].astype(np.float32))
        for name, products in network.products.items():
            damped = products + np.eye(len(products)) * (DAMPING * np.diag(products).mean() + 1e-9)
            upper = np.linalg.cholesky(np.linalg.inv(damped)).T
            corrections[name] = upper / np.diag(upper)[:, None]
        return corrections


def _rounded(steps: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    columns, whole = steps.T.copy(), np.zeros(steps.T.shape, np.int8)
    for start in range(0, len(columns), BLOCK_COLUMNS):
        block = slice(start, end := min(start + BLOCK_COLUMNS, len(columns)))
        for index in range(start, end):
            whole[index] = np.rint(columns[index]).clip(-127, 127)
            columns[index + 1 : end] -= np.outer(
                corrections[index, index + 1 : end], columns[index] - whole[index]
            )
        columns[end:] -= corrections[block, end:].T @ (columns[block] - whole[block])
    return whole.T
