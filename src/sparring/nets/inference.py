"""A network as a function from NumPy arrays to NumPy arrays, which is all that agents need."""

import copy
import os
from functools import cached_property

import numpy as np

from sparring.nets.batching import Engine
from sparring.nets.choice import FEWEST_ROWS, repays_gpu, rough_operations
from sparring.nets.engines import best_engine, uses_one_core
from sparring.nets.hardware import Placement, leaves_choice, place
from sparring.nets.network import Network
from sparring.nets.settings import Device, Precision


class Inference:
    """A frozen copy of a network. Threads may call it at once."""

    def __init__(self, network: Network, placement: Placement) -> None:
        self._placement = placement
        self.policy_width, self.memory_size = network.policy_width, network.memory_size
        self.load(network)

    def load(self, network: Network) -> None:
        """Copy the network's current weights."""
        self._engine = best_engine(network, self._placement)
        self.uses_one_core = uses_one_core(self._engine)

    def __call__(self, features: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        """Return `[rows, policy_width + values]`.

        A search network has a value for each team, starting with the one to move, and at least two.
        A recurrent network updates `memory: [rows, memory_size]` in place.
        """
        return self._engine(features, memory)


class AutoInference(Inference):
    """Runs on the CPU, and takes a GPU only for a call that is large enough to repay it."""

    def __init__(self, network: Network, precision: Precision) -> None:
        self._precision, self._process = precision, os.getpid()
        super().__init__(network, place("cpu", precision))

    def load(self, network: Network) -> None:
        super().load(network)
        self._network = copy.deepcopy(network)
        vars(self).pop("_large_engine", None)

    def __call__(self, features: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        rows, is_fork = len(features), os.getpid() != self._process  # CUDA does not survive a fork.
        if rows >= FEWEST_ROWS and not is_fork and repays_gpu(self._operations, rows):
            return self._large_engine(features, memory)
        return self._engine(features, memory)

    @cached_property
    def _operations(self) -> int:
        return rough_operations(self._network)

    @cached_property
    def _large_engine(self) -> Engine:
        return best_engine(self._network, place("auto", self._precision))


def inference_on(device: Device, precision: Precision, network: Network) -> Inference:
    """Freeze a network for an agent, which cannot know how many positions it will be shown at a time."""
    if leaves_choice(device):
        return AutoInference(network, precision)
    return Inference(network, place(device, precision))
