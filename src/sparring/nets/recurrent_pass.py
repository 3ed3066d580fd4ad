"""A GRU or an LSTM on top of any compiled body, for inference and for training.

The heads are linear, and read the body's summary plus the recurrent layer's output. So a compiled body runs
as if there were no memory, with the inputs' share of the gates as one more head (`Network.gate_heads`). The
code here then runs through time, and adds what the heads make of the layer's output.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sparring.errors import DivergedError
from sparring.nets.batching import Engine
from sparring.nets.cpu import recurrent_kernels
from sparring.nets.cpu.gemm import LANES, LINEAR, TILE_ROWS, rounded_up
from sparring.nets.cpu.matrices import Matrices, head_layers, padded_rows, side_by_side
from sparring.nets.cpu.mlp import NOT_FINITE
from sparring.nets.cpu.recurrent_kernels import Trace
from sparring.nets.flat import FlatWeights
from sparring.nets.network import Network
from sparring.nets.passes import Pass

_STATE, _HEADS = range(2)


def suits(network: Network) -> bool:
    """A pointer head is not linear in the summary."""
    return not any(part.is_pointer for part in network.part_logits)


class _Layer:
    """The recurrent layer's weights at one moment."""

    def __init__(self, network: Network) -> None:
        assert network.recurrence
        weight, bias = (
            network.recurrence.layer.get_parameter(f"{kind}_hh_l0") for kind in ("weight", "bias")
        )
        heads = torch.cat(head_layers(network))
        self.width, self.size, self._state_size = len(heads), network.body.size, network.memory_size
        layers = torch.cat([bias[:, None], weight], dim=1), pad(heads[:, 1:], (1, 0))
        self.matrices = Matrices([side_by_side([layer]) for layer in layers])

    def run(self, from_body: np.ndarray, memory: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, Trace]:
        """Give the network's outputs. Each sequence's first state in `memory` becomes its last."""
        rows, weights = len(from_body), self.matrices.weights.matrices[_STATE]
        if memory.shape != (sizes[0], self._state_size) or sizes.sum() != rows:
            raise ValueError(f"{rows} rows do not fit sequences whose states have the shape {memory.shape}")
        widths = len(weights) - 1, self._state_size - self.size, weights.shape[1], len(weights) - 1
        trace = Trace(from_body, *(np.zeros((rows + TILE_ROWS, width), np.float32) for width in widths))
        recurrent_kernels.forward(weights, self.width, self.size, sizes, memory, trace)
        added = self.matrices.forward(_HEADS, trace.outputs[: padded_rows(rows)], LINEAR)
        return from_body[:, : self.width] + added[:rows, : self.width], trace


class RecurrentEngine:
    """A frozen copy of a recurrent network, which is called as an `Inference` is."""

    def __init__(self, body: Engine, network: Network) -> None:
        with torch.no_grad():
            self._body, self._layer = body, _Layer(network)

    def __call__(self, features: np.ndarray, memory: np.ndarray | None) -> np.ndarray:
        if memory is None:
            raise ValueError("a recurrent network needs its memory")
        state = np.array(memory, np.float32, order="C")
        outputs, _ = self._layer.run(self._body(features, None), state, np.array([len(features)]))
        if not np.isfinite(outputs).all():
            raise DivergedError(NOT_FINITE)
        memory[:] = state
        return outputs


class RecurrentPass:
    memory: np.ndarray
    """Each sequence's state after the last forward pass."""

    def __init__(self, body: Pass, network: Network, weights: FlatWeights, gradient: Tensor) -> None:
        assert network.recurrence
        self._body, self._network = body, network
        own = [network.recurrence.layer.get_parameter(f"{kind}_hh_l0") for kind in ("weight", "bias")]
        self._trained: list[Tensor] = [*own, network.policy_head.weight, network.value_head.weight]
        self._gradients = [weights.part(gradient, weight) for weight in self._trained]

    def begin(self) -> None:
        self._body.begin()
        with torch.enable_grad():
            self._layer = _Layer(self._network)

    def forward(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        memory: Tensor | None = None,
        sizes: np.ndarray | None = None,
    ) -> np.ndarray:
        assert memory is not None
        self.memory, self._sizes = memory.numpy().copy(), np.array([len(rows)] if sizes is None else sizes)
        outputs, self._trace = self._layer.run(self._body.forward(features, rows), self.memory, self._sizes)
        return outputs

    def backward(self, output_gradients: np.ndarray) -> None:
        layer, trace, (rows, width) = self._layer, self._trace, output_gradients.shape
        matrices, padded = layer.matrices, padded_rows(rows)
        gradients = np.zeros((padded, rounded_up(width, LANES)), np.float32)
        gradients[:rows, :width] = trace.from_body[:, :width] = output_gradients
        matrices.backward(_HEADS, trace.outputs[:padded], gradients, LINEAR)
        carried = np.zeros((2, self._sizes[0] + TILE_ROWS, trace.outputs.shape[1]), np.float32)
        transposed = matrices.transposed.matrices[_STATE]
        recurrent_kernels.backward(transposed, width, layer.size, self._sizes, carried, trace)
        trace.gates[rows:] = 0
        matrices.add_gradients(_STATE, trace.previous[:padded], trace.gates[:padded])
        self._body.backward(trace.from_body)

    def finish(self) -> None:
        """The body's pass writes its share of the heads' gradients, and this adds the rest."""
        torch._foreach_zero_(self._gradients)
        self._body.finish()
        torch._foreach_add_(self._gradients, self._layer.matrices.gradients(self._trained))
