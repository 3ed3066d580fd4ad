"""A network as a function from NumPy arrays to NumPy arrays, which is all that search needs."""

import copy

import numpy as np
import torch
from torch import nn

from sparring.errors import DivergedError
from sparring.nets.hardware import Placement

# oneDNN and cuDNN build and keep a kernel for each batch size that they meet.
BATCH_MULTIPLE = 16
MAX_BATCH = 1024


class Inference:
    """A frozen copy of a two-team network. Threads may call it at once."""

    def __init__(self, network: nn.Module, placement: Placement) -> None:
        self.placement = placement
        self._network = (
            copy.deepcopy(network).to(placement.device, placement.dtype).requires_grad_(False).eval()
        )
        convolves = any(isinstance(layer, nn.Conv2d) for layer in network.modules())
        self._pads = convolves or placement != Placement("cpu", "fp32")

    def load(self, network: nn.Module) -> None:
        """Take another network's weights."""
        with torch.no_grad():
            for own, new in zip(self._network.parameters(), network.parameters(), strict=True):
                own.copy_(new)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """`[rows, moves + 2]`: the logits, the value for the team to move, and that for the other."""
        rows = len(features)
        if rows > MAX_BATCH:
            return np.concatenate([self(part) for part in np.array_split(features, -(-rows // MAX_BATCH))])
        padding = -rows % BATCH_MULTIPLE if self._pads and rows > BATCH_MULTIPLE else 0
        inputs = np.zeros((rows + padding, features.shape[1]), np.float32)
        inputs[:rows] = features
        with torch.inference_mode():
            logits, values = self._network(
                torch.from_numpy(inputs).to(self.placement.device, self.placement.dtype)
            )
        outputs = np.empty((rows, logits.shape[1] + 2), np.float32)
        outputs[:, :-2] = logits.cpu().numpy()[:rows]
        outputs[:, -2] = values.cpu().numpy()[:rows]
        outputs[:, -1] = -outputs[:, -2]
        if not np.isfinite(outputs).all():
            raise DivergedError("the network's output holds NaN or infinity")
        return outputs
