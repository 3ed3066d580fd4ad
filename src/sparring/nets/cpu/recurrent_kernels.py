"""The steps of torch's GRU and LSTM through packed sequences, forward and backward."""

from typing import Any, NamedTuple

import numpy as np

from sparring.games.jit import njit
from sparring.nets.cpu.gemm import ADDED, LINEAR, VECTOR_BYTES, address, copy_floats, multiply

_HALF, _ONE = np.float32(0.5), np.float32(1)
# The fraction in `_tanh` comes closest to 1 here.
_SATURATED = np.float32(7.6)
_STEP: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}


class Trace(NamedTuple):
    """What the forward pass keeps of each row. The backward pass overwrites it with gradients."""

    from_body: np.ndarray
    """The body's outputs, which end with the inputs' share of the gates."""
    previous: np.ndarray
    """The layer's output at the step before."""
    previous_cells: np.ndarray
    """An LSTM's cells at the step before. A GRU has no columns here."""
    gates: np.ndarray
    """The state's share of the gates, and then most of the gates themselves."""
    outputs: np.ndarray


@njit(cache=True, **_STEP)
def forward(
    weights: np.ndarray, first_gate: int, size: int, sizes: np.ndarray, memory: np.ndarray, trace: Trace
) -> None:
    from_body, previous, previous_cells, gates, outputs = trace
    right, start = (address(weights) + weights.strides[0], weights.strides[0], VECTOR_BYTES), 0
    for count in sizes:
        for sequence in range(count):
            copy_floats(memory[sequence], previous[start + sequence], size)
            copy_floats(memory[sequence, size:], previous_cells[start + sequence], previous_cells.shape[1])
        left, target = (address(previous[start]), previous.strides[0], 4), address(gates[start])
        shape = count, gates.shape[1], size
        multiply(left, right, address(weights), (target, gates.strides[0]), shape, np.intp(LINEAR))
        for sequence in range(count):
            row = start + sequence
            if previous_cells.shape[1]:
                _lstm(from_body[row, first_gate:], gates[row], memory[sequence], size)
            else:
                _gru(from_body[row, first_gate:], gates[row], memory[sequence], size)
            copy_floats(memory[sequence], outputs[row], size)
        start += count


@njit(cache=True, **_STEP)
def backward(
    transposed: np.ndarray, first_gate: int, size: int, sizes: np.ndarray, carried: np.ndarray, trace: Trace
) -> None:
    """Go from the gradients in `outputs` to those of both shares of the gates.

    `carried: [2, sequences, size]` is for the gradients of the state: its outputs, and its cells.
    """
    from_body, previous, previous_cells, gates, outputs = trace
    stride, start, later = transposed.strides[0], len(from_body), 0
    right = address(transposed) + stride, stride, VECTOR_BYTES
    for time in range(len(sizes) - 1, -1, -1):
        count = sizes[time]
        start -= count
        for sequence in range(count):
            row, above = start + sequence, carried[0, sequence]
            inputs, direct = from_body[row, first_gate:], outputs[row]
            for unit in range(size):  # The product may have spilt into the row of a sequence that ends here.
                above[unit] = direct[unit] + (above[unit] if sequence < later else np.float32(0))
            if previous_cells.shape[1]:
                _lstm_back(inputs, gates[row], previous_cells[row], above, carried[1, sequence], size)
            else:
                _gru_back(inputs, gates[row], previous[row], above, size)
        left, target = (address(gates[start]), gates.strides[0], 4), (address(carried), carried.strides[1])
        shape, later = (count, size, from_body.shape[1] - first_gate), count
        multiply(left, right, address(transposed), target, shape, np.intp(ADDED))


@njit(**_STEP)
def _tanh(value: np.float32) -> np.float32:
    """This is Lambert's continued fraction, to 11 terms. Unlike the library's tanh, it can be vectorised."""
    value = _SATURATED if value > _SATURATED else -_SATURATED if value < -_SATURATED else value  # NaN passes.
    square, single = value * value, np.float32
    above = ((square + single(2145)) * square + single(675675)) * square + single(64324260)
    above = (above * square + single(1964187225)) * square + single(13749310575)
    below = ((single(66) * square + single(45045)) * square + single(7567560)) * square + single(413513100)
    return value * above / ((below * square + single(6547290750)) * square + single(13749310575))


@njit(**_STEP)
def _open_gates(inputs: np.ndarray, gates: np.ndarray, count: int, half: np.float32) -> None:
    """Add the two shares. A `half` of 0.5 gives their sigmoid, and one of 1 gives their tanh."""
    for unit in range(count):
        gates[unit] = half * _tanh(half * (inputs[unit] + gates[unit])) + (_ONE - half)


@njit(**_STEP)
def _gru(inputs: np.ndarray, gates: np.ndarray, state: np.ndarray, size: int) -> None:
    """The candidate state is kept in the place of its inputs."""
    _open_gates(inputs, gates, 2 * size, _HALF)
    update, recalled, candidate = gates[size:], gates[2 * size :], inputs[2 * size :]
    for unit in range(size):
        candidate[unit] = new = _tanh(candidate[unit] + gates[unit] * recalled[unit])
        state[unit] = new + update[unit] * (state[unit] - new)


@njit(**_STEP)
def _gru_back(
    inputs: np.ndarray, gates: np.ndarray, previous: np.ndarray, above: np.ndarray, size: int
) -> None:
    update, recalled, candidate = gates[size:], gates[2 * size :], inputs[2 * size :]
    for unit in range(size):
        kept, new, gradient = update[unit], candidate[unit], above[unit]
        update[unit] = gradient * (previous[unit] - new) * kept * (_ONE - kept)
        candidate[unit], above[unit] = gradient * (_ONE - kept) * (_ONE - new * new), gradient * kept
    for unit in range(size):
        reset, gradient = gates[unit], candidate[unit]
        gates[unit], recalled[unit] = gradient * recalled[unit] * reset * (_ONE - reset), gradient * reset
    copy_floats(gates, inputs, 2 * size)


@njit(**_STEP)
def _lstm(inputs: np.ndarray, gates: np.ndarray, state: np.ndarray, size: int) -> None:
    """The tanh of the cells is kept in the place of the first inputs."""
    for gate in range(4):
        _open_gates(inputs[gate * size :], gates[gate * size :], size, _ONE if gate == 2 else _HALF)
    forget, candidate, shown, cells = gates[size:], gates[2 * size :], gates[3 * size :], state[size:]
    for unit in range(size):
        cells[unit] = forget[unit] * cells[unit] + gates[unit] * candidate[unit]
    for unit in range(size):
        inputs[unit] = squashed = _tanh(cells[unit])
        state[unit] = shown[unit] * squashed


@njit(**_STEP)
def _lstm_back(
    inputs: np.ndarray,
    gates: np.ndarray,
    previous_cells: np.ndarray,
    above: np.ndarray,
    cells_above: np.ndarray,
    size: int,
) -> None:
    forget, candidate, shown = gates[size:], gates[2 * size :], gates[3 * size :]
    for unit in range(size):
        squashed, gate, gradient = inputs[unit], shown[unit], above[unit]
        cells_above[unit] += gradient * gate * (_ONE - squashed * squashed)
        shown[unit], above[unit] = gradient * squashed * gate * (_ONE - gate), 0
    for unit in range(size):
        gate, new, gradient = gates[unit], candidate[unit], cells_above[unit]
        gates[unit], candidate[unit] = (
            gradient * new * gate * (_ONE - gate),
            gradient * gate * (_ONE - new * new),
        )
    for unit in range(size):
        gate, gradient = forget[unit], cells_above[unit]
        forget[unit], cells_above[unit] = (
            gradient * previous_cells[unit] * gate * (_ONE - gate),
            gradient * gate,
        )
    copy_floats(gates, inputs, 4 * size)
