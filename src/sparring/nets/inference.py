"""A network as a function from NumPy arrays to NumPy arrays, which is all that search needs."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from sparring.errors import DivergedError
from sparring.nets.fused import NOT_FINITE, Dense, FusedMLP
from sparring.nets.hardware import Placement

# oneDNN and cuDNN build and keep a kernel for each batch size that they meet.
BATCH_MULTIPLE = 16
MAX_BATCH = 1024


class Inference:
    """A frozen copy of a two-team network. Threads may call it at once."""

    def __init__(self, network: nn.Module, placement: Placement) -> None:
        self._placement = placement
        self.load(network)

    def load(self, network: nn.Module) -> None:
        """Take the network's present weights."""
        fusible = self._placement == Placement("cpu", "fp32")
        layers: list[Dense] = getattr(network, "dense_layers", list)() if fusible else []
        self._engine: Callable[[np.ndarray], np.ndarray]
        self._engine = FusedMLP(layers) if layers else _TorchEngine(network, self._placement)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """`[rows, moves + 2]`: the logits, the value for the team to move, and that for the other."""
        return self._engine(features)


class _TorchEngine:
    def __init__(self, network: nn.Module, placement: Placement) -> None:
        self._device, self._dtype = placement.device, placement.dtype
        self._network = copy.deepcopy(network).to(self._device, self._dtype).requires_grad_(False).eval()

    def __call__(self, features: np.ndarray) -> np.ndarray:
        rows = len(features)
        if rows > MAX_BATCH:
            return np.concatenate([self(part) for part in np.array_split(features, -(-rows // MAX_BATCH))])
        padding = -rows % BATCH_MULTIPLE if rows > BATCH_MULTIPLE else 0
        inputs = np.zeros((rows + padding, features.shape[1]), np.float32)
        inputs[:rows] = features
        with torch.inference_mode():
            logits, values = self._network(torch.from_numpy(inputs).to(self._device, self._dtype))
        values = values.cpu().numpy()[:rows]
        outputs = np.column_stack([logits.cpu().numpy()[:rows], values, -values])
        if not np.isfinite(outputs).all():
            raise DivergedError(NOT_FINITE)
        return outputs
