"""A network's forward pass in NumPy."""

import base64
import json
import zlib
from typing import Any

import numpy as np


def unpack(text: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Give the facts and the weights. A quantised weight is whole numbers, with a step for each row."""
    first = zlib.decompressobj()
    facts = json.loads(first.decompress(base64.b85decode("".join(text.split()))))
    data, arrays, start = zlib.decompress(first.unused_data), {}, 0
    for name, dtype, shape in facts["arrays"]:
        array = np.frombuffer(data, dtype, int(np.prod(shape)), start)
        arrays[name], start = array.reshape(shape).astype(np.float32), start + array.nbytes
    return facts, {name: array * arrays.get(f"{name}.step", 1) for name, array in arrays.items()}


class Network:
    def __init__(self, facts: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
        self.facts, self.weights = facts, weights

    def __call__(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the logits of the moves, and the values, which start with that of the team to move."""
        facts, width = self.facts, len(self.facts["moves"])
        inputs = features * self.weights["scale"]
        hidden, cells = self.convolve(inputs) if facts["kind"] == "conv" else (self.perceive(inputs), None)
        outputs = self.linear("heads", hidden)
        if cells is not None and "cells" in self.weights:
            logits = self.linear("cells", cells)
            for index, columns in enumerate(facts["cell_columns"]):
                outputs[:, columns] += logits[:, :, index]
        values = np.tanh(outputs[:, width:]) if facts["tanh"] else outputs[:, width:].clip(-1, 1)
        return outputs[:, :width], np.hstack([values, -values]) if values.shape[1] == 1 else values

    def linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        weight = self.weights[name]
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ weight.T
        return (outputs + self.weights.get(f"{name}.bias", 0)).reshape(*inputs.shape[:-1], len(weight))

    def perceive(self, hidden: np.ndarray) -> np.ndarray:
        if self.facts["kind"] == "mlp":
            for layer in range(self.facts["depth"]):
                hidden = np.maximum(self.linear(f"layers.{layer}", hidden), 0)
            return hidden
        hidden = self.linear("stem", hidden)
        for block in range(self.facts["depth"]):
            active = np.maximum(self.linear(f"blocks.{block}.inner", hidden), 0)
            hidden = hidden + self.linear(f"blocks.{block}.outer", active * active)
        return hidden

    def convolve(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Boards are `[rows, height, width, channels]` here."""
        planes = inputs.reshape(-1, *self.facts["shape"]).transpose(0, 2, 3, 1)
        board = np.maximum(self.around("stem", np.concatenate([planes, np.ones_like(planes[..., :1])], 3)), 0)
        for block in range(self.facts["depth"]):
            change = self.around(f"blocks.{block}.2", np.maximum(self.around(f"blocks.{block}.0", board), 0))
            if f"gates.{block}.inner" in self.weights:
                summary = np.maximum(self.linear(f"gates.{block}.inner", change.mean(axis=(1, 2))), 0)
                change = (
                    change * (1 + np.tanh(self.linear(f"gates.{block}.outer", summary) / 2))[:, None, None]
                )
            board = np.maximum(board + change, 0)
        cells = board.reshape(len(board), -1, board.shape[3])
        squeezed = np.maximum(self.linear("squeeze", cells), 0).transpose(0, 2, 1).reshape(len(cells), -1)
        return np.maximum(self.linear("summary", np.hstack([squeezed, cells.max(axis=1)])), 0), cells

    def around(self, name: str, board: np.ndarray) -> np.ndarray:
        """Apply a 3×3 convolution, as a linear layer on each cell's neighbourhood."""
        rows, height, width, channels = board.shape
        padded = np.zeros((rows, height + 2, width + 2, channels), np.float32)
        padded[:, 1:-1, 1:-1] = board
        shifted = [padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)]
        return self.linear(name, np.concatenate(shifted, axis=3))
