"""Inference in torch, which can run any network. `gpu_engine.py` runs the same on a GPU."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sparring.errors import DivergedError
from sparring.nets.cpu.mlp import NOT_FINITE
from sparring.nets.hardware import Placement
from sparring.nets.network import Network, for_each_team

# oneDNN and cuDNN build and keep a kernel for each batch size that they meet, so batches are padded.
BATCH_MULTIPLE = 16
MAX_BATCH = 1024


class TorchEngine:
    """A frozen copy of a network, which is called as an `Inference` is."""

    def __init__(self, network: Network, placement: Placement) -> None:
        self._device, self._dtype = placement.device, placement.dtype
        self._network = frozen_copy(network, placement)

    def __call__(self, features: np.ndarray, memory: np.ndarray | None) -> np.ndarray:
        return in_batches(self._run, features, memory, MAX_BATCH)

    def _run(self, features: np.ndarray, memory: np.ndarray | None) -> np.ndarray:
        rows = len(features)
        state = self._padded(memory) if memory is not None and self._network.memory_size else None
        with torch.inference_mode():
            outputs, state = joined_outputs(self._network, self._padded(features).to(self._dtype), state)
            if memory is not None and state is not None:
                memory[:] = state[:rows].cpu().numpy()
            return outputs[:rows].cpu().numpy()

    def _padded(self, values: np.ndarray) -> torch.Tensor:
        rows = len(values)
        padding = -rows % BATCH_MULTIPLE if rows > BATCH_MULTIPLE else 0
        padded = np.zeros((rows + padding, values.shape[1]), np.float32)
        padded[:rows] = values
        return torch.from_numpy(padded).to(self._device)


def frozen_copy(network: Network, placement: Placement) -> Network:
    return copy.deepcopy(network).to(placement.device, placement.dtype).requires_grad_(False).eval()


def joined_outputs(network: Network, inputs: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Give the outputs as `Inference` lays them out, and the next recurrent state."""
    policy, values, state = network(inputs, state)
    columns = for_each_team(values[:, : network.outcomes]) if network.for_search else [values]
    return torch.cat([policy, *columns], dim=1), state


def in_batches(
    run: Callable[[np.ndarray, np.ndarray | None], np.ndarray],
    features: np.ndarray,
    memory: np.ndarray | None,
    most_rows: int,
) -> np.ndarray:
    """Run at most that many rows at a time, and refuse outputs that are not finite."""
    parts = [slice(start, start + most_rows) for start in range(0, len(features), most_rows)]
    found = [run(features[rows], None if memory is None else memory[rows]).copy() for rows in parts]
    outputs = found[0] if len(found) == 1 else np.concatenate(found)
    if not np.isfinite(outputs).all():
        raise DivergedError(NOT_FINITE)
    return outputs
