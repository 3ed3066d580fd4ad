"""A linear layer on plain matrices, forward and backward.

Weights are `[1 + inputs, outputs]`, with the bias first. Every matrix has whole vectors of columns, and an
even number of rows that is at least `LOW_TILE_ROWS`.
"""

import numpy as np

from sparring.games.jit import njit
from sparring.nets.cpu.gemm import ADDED, VECTOR_BYTES, address, multiply
from sparring.nets.cpu.layers import add_rows


@njit(cache=True, nogil=True, _nrt=False)
def linear(inputs: np.ndarray, weights: np.ndarray, outputs: np.ndarray, epilogue: int) -> None:
    left, stride = (address(inputs), inputs.strides[0], 4), weights.strides[0]
    right, target = (address(weights) + stride, stride, VECTOR_BYTES), (address(outputs), outputs.strides[0])
    multiply(
        left, right, address(weights), target, (len(inputs), weights.shape[1], inputs.shape[1]), epilogue
    )


@njit(cache=True, nogil=True, _nrt=False)
def add_weight_gradients(
    inputs: np.ndarray, gradients: np.ndarray, zeros: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums`, which is laid out as the weights are. `zeros` is at least as long as one of its rows."""
    add_rows(gradients, 0, len(gradients), gradients.shape[1], sums[0])
    left, right = (
        (address(inputs), 4, inputs.strides[0]),
        (address(gradients), gradients.strides[0], VECTOR_BYTES),
    )
    target = address(sums) + sums.strides[0], sums.strides[0]
    multiply(left, right, address(zeros), target, (inputs.shape[1], gradients.shape[1], len(inputs)), ADDED)
