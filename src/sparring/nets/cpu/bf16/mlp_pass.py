"""The forward and backward passes of an MLP for search. Weights and gradients stay in fp32."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from sparring.nets.bodies.mlp import PlainMLP, ResidualMLP
from sparring.nets.cpu.bf16.instructions import WIDE, WIDE_ADDED
from sparring.nets.cpu.bf16.matrices import (
    NO_BIAS,
    NO_EXTRA,
    add_rows,
    matrix,
    multiply,
    narrow,
    pack,
    pack_transposed,
    padded,
    panels,
    transpose,
    wide_matrix,
)
from sparring.nets.cpu.bf16.mlp import read_features
from sparring.nets.cpu.bf16.processor import may_use_tiles
from sparring.nets.cpu.folding import body_layers
from sparring.nets.cpu.gemm import ADDED, GATED, LINEAR, RELU, SQUARED_RELU
from sparring.nets.flat import FlatWeights
from sparring.nets.network import Network

# With more rows than this in one product for a gradient, its left side would not fit in the L1 cache.
GRADIENT_ROWS = 512


class _Layer:
    """One or more of torch's layers, side by side."""

    def __init__(
        self, parts: Sequence[nn.Linear], epilogue: int, weights: FlatWeights, gradient: Tensor
    ) -> None:
        self.inputs, self.outputs = parts[0].in_features, sum(part.out_features for part in parts)
        self.epilogue, self._plain = epilogue, matrix(self.outputs, self.inputs)
        self.forward, self.backward = panels(self.inputs, self.outputs), panels(self.outputs, self.inputs)
        self.bias, self._bias_sums = np.zeros((2, padded(self.outputs)), np.float32)
        self._sums, self._begun = wide_matrix(self.outputs, self.inputs), False
        self._matrices: list[tuple[slice, np.ndarray, np.ndarray]] = []
        self._biases: list[tuple[slice, np.ndarray, np.ndarray]] = []
        rows = slice(0)
        for part in parts:
            rows = slice(rows.stop, rows.stop + part.out_features)
            for parameter, listed in ((part.weight, self._matrices), (part.bias, self._biases)):
                if parameter is not None:
                    listed.append(
                        (
                            rows,
                            weights.part(weights.values, parameter).numpy(),
                            weights.part(gradient, parameter).numpy(),
                        )
                    )
        if self._matrices[0][2].shape == self._sums.shape:
            self._sums = self._matrices[0][2]

    def begin(self) -> None:
        for rows, weight, _ in self._matrices:
            narrow(weight, self._plain[rows])
        for rows, bias, _ in self._biases:
            self.bias[rows] = bias
        pack_transposed(self._plain, self.forward)
        pack(self._plain, self.backward)
        self._bias_sums[:], self._begun = 0, False

    def add_gradient(self, gradients: np.ndarray, inputs: np.ndarray, workspace: "_Workspace") -> None:
        if self._biases:
            add_rows(gradients, self._bias_sums)
        transposed, target = workspace.transposed[: padded(self.outputs)], self._sums.view(np.uint16)
        for start in range(0, len(gradients), GRADIENT_ROWS):
            chunk = gradients[start : start + GRADIENT_ROWS]
            packed = workspace.panels(len(chunk), padded(self.inputs))
            transpose(chunk, len(transposed), transposed)
            pack(inputs[start:], packed)
            epilogue, self._begun = WIDE_ADDED if self._begun else WIDE, True
            multiply(transposed, packed, 1.0, NO_BIAS, epilogue, NO_EXTRA, target, workspace.tiles)

    def finish(self) -> None:
        if not self._begun:
            self._sums[:] = 0
        for rows, _, gradient in self._matrices:
            if gradient is not self._sums:
                gradient[:] = self._sums[rows, : self.inputs]
        for rows, _, gradient in self._biases:
            gradient[:] = self._bias_sums[rows]


class _Workspace:
    """Space for the activations and gradients of `rows` rows."""

    def __init__(self, layers: Sequence[_Layer], rows: int) -> None:
        widest = max(layer.outputs for layer in layers)
        self.rows, self.tiles = rows, may_use_tiles()
        self.inputs = [matrix(rows, layer.inputs) for layer in layers]
        self.gates = [
            matrix(rows, layer.outputs) if layer.epilogue in (RELU, SQUARED_RELU) else NO_EXTRA
            for layer in layers
        ]
        self.outputs = wide_matrix(rows, layers[-1].outputs)
        self.gradients = [matrix(rows, widest) for _ in range(3)]
        self.transposed = matrix(widest, GRADIENT_ROWS)
        self._words = panels(GRADIENT_ROWS, max(layer.inputs for layer in layers))

    def panels(self, terms: int, columns: int) -> np.ndarray:
        return self._words.ravel()[: terms * columns // 2].reshape(-1, terms // 2, self._words.shape[2])


class Bf16Pass:
    def __init__(self, network: Network, weights: FlatWeights, gradient: Tensor) -> None:
        assert isinstance(network.body, PlainMLP | ResidualMLP) and network.for_search
        hidden = zip(network.body.linear_layers, body_layers(network.body), strict=True)
        self._layers = [_Layer([layer], dense.epilogue, weights, gradient) for layer, dense in hidden]
        self._layers.append(_Layer([network.policy_head, network.value_head], WIDE, weights, gradient))
        self._scale, background = network.input.scale.numpy(), network.input.background
        self._background = np.zeros_like(self._scale) if background is None else background.numpy()
        self._value_columns, self._workspace = network.outcome_columns, _Workspace(self._layers, 1)

    def begin(self) -> None:
        for layer in self._layers:
            layer.begin()

    def forward(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        memory: Tensor | None = None,
        sizes: np.ndarray | None = None,
    ) -> np.ndarray:
        if len(rows) > self._workspace.rows:
            self._workspace = _Workspace(self._layers, len(rows))
        workspace, count = self._workspace, padded(len(rows))
        read_features(features, rows, self._background, self._scale, workspace.inputs[0][:count])
        targets = *workspace.inputs[1:], workspace.outputs.view(np.uint16)
        for index, (layer, target) in enumerate(zip(self._layers, targets, strict=True)):
            extra = workspace.inputs[index - 1] if layer.epilogue == ADDED else workspace.gates[index]
            multiply(
                workspace.inputs[index][:count],
                layer.forward,
                1.0,
                layer.bias,
                layer.epilogue,
                extra,
                target,
                workspace.tiles,
            )
        outputs = workspace.outputs[: len(rows), : self._layers[-1].outputs].copy()
        outputs[:, self._value_columns] = self._values = np.tanh(outputs[:, self._value_columns])
        return outputs

    def backward(self, output_gradients: np.ndarray) -> None:
        workspace, layers = self._workspace, self._layers
        current, below, above = (part[: padded(len(output_gradients))] for part in workspace.gradients)
        gradients = output_gradients.astype(np.float32, order="C")
        gradients[:, self._value_columns] *= 1 - self._values**2
        narrow(gradients, current)
        current[len(gradients) :] = 0
        for index in range(len(layers) - 1, 0, -1):
            layers[index].add_gradient(current, workspace.inputs[index], workspace)
            epilogue, extra = GATED, workspace.gates[index - 1]
            if extra is NO_EXTRA:  # The residual stream also gets the gradients that skip a block.
                epilogue, extra = (
                    (ADDED, above) if layers[index].epilogue == SQUARED_RELU else (LINEAR, NO_EXTRA)
                )
            multiply(current, layers[index].backward, 1.0, NO_BIAS, epilogue, extra, below, workspace.tiles)
            current, below, above = below, above, current
        layers[0].add_gradient(current, workspace.inputs[0], workspace)

    def finish(self) -> None:
        for layer in self._layers:
            layer.finish()
