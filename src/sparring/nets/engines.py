"""The one place that chooses between torch and the compiled CPU code, for inference and for training."""

import copy
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sparring.nets import recurrent_pass
from sparring.nets.batching import Engine
from sparring.nets.bodies.board import BoardConv
from sparring.nets.bodies.custom import CustomBody
from sparring.nets.bodies.mlp import PlainMLP, ResidualMLP
from sparring.nets.choice import LEAST_POSITION_OPERATIONS, weight_count
from sparring.nets.cpu import entity_pass
from sparring.nets.cpu.bf16.mlp import Bf16MLP
from sparring.nets.cpu.bf16.mlp_pass import Bf16Pass
from sparring.nets.cpu.board import board_pass
from sparring.nets.cpu.folding import dense_layers
from sparring.nets.cpu.image import image_pass
from sparring.nets.cpu.mlp import FusedMLP
from sparring.nets.cpu.mlp_pass import MLPPass
from sparring.nets.flat import FlatWeights
from sparring.nets.gpu_engine import GpuEngine
from sparring.nets.hardware import Placement, place
from sparring.nets.network import Network
from sparring.nets.passes import Pass, TorchPass
from sparring.nets.torch_engine import TorchEngine

FUSED_BYTES, FEWEST_FUSED_ROWS = 16 << 20, 8


def best_engine(network: Network, placement: Placement) -> Engine:
    """Return the fastest way to run a frozen copy of the network."""
    engine: Engine
    if placement.is_gpu:
        is_large = 2 * weight_count(network) >= LEAST_POSITION_OPERATIONS
        if is_large or network.recurrence or not _is_mlp(network):
            return GpuEngine(network, placement)
        # A small MLP plays on the actors' own cores, wherever it learns.
        on_cpu = place("cpu", "fp32" if placement.precision == "fp32" else "auto")
        network, placement = copy.deepcopy(network).cpu(), on_cpu
    int16 = placement.uses_int16
    if _is_cpu_mlp(network, placement):
        compiled = partial(FusedMLP, int16=int16) if placement.precision == "fp32" else Bf16MLP
        engine = compiled(dense_layers(network), network.outcomes == 1, network.input.background)
        if network.outcomes > 1 and network.outcome_columns:
            return _Squashed(engine, network.outcome_columns)
    elif _is_cpu_entity_network(network, placement):
        engine = entity_pass.FusedEntityNetwork(network)
    elif _is_cpu_board_network(network, placement):
        engine = board_pass.FusedBoardNetwork(network, int16 and network.for_search)
    elif _is_cpu_image_network(network, placement):
        engine = image_pass.FusedImageNetwork(network)
    else:
        return TorchEngine(network, placement)
    if network.recurrence:
        engine = recurrent_pass.RecurrentEngine(engine, network)
    return engine if network.squashed_columns is None else _Squashed(engine, network.squashed_columns)


def uses_one_core(engine: Engine) -> bool:
    """Torch spreads its own work over the cores."""
    return not isinstance(engine, TorchEngine | GpuEngine)


def can_fuse(network: Network, placement: Placement) -> bool:
    """Tell whether a compiled pass can train the network."""
    if network.squashed_columns is not None:  # No compiled pass has the gradient of that tanh.
        return False
    if _is_cpu_mlp(network, placement):
        return placement.precision == "fp32" or network.for_search
    kinds = _is_cpu_entity_network, _is_cpu_board_network, _is_cpu_image_network
    return any(is_kind(network, placement) for is_kind in kinds)


def fused_rows(network: Network, most: int) -> int:
    """Give the rows, up to `most`, that a compiled pass takes at once, as it keeps their activations."""
    if isinstance(network.body, BoardConv):
        size = board_pass.bytes_per_row(network.body)
    elif image_pass.suits(network):
        size = image_pass.bytes_per_row(network)
    else:
        return most
    return min(most, max(FEWEST_FUSED_ROWS, FUSED_BYTES // size))


def best_pass(network: Network, weights: FlatWeights, gradient: Tensor, placement: Placement) -> Pass:
    """Return the fastest forward and backward pass for the network. It sums into `gradient`."""
    if not can_fuse(network, placement):
        return TorchPass(network, weights, gradient, placement)
    body = _compiled_pass(network, weights, gradient, placement)
    return recurrent_pass.RecurrentPass(body, network, weights, gradient) if network.recurrence else body


def _compiled_pass(network: Network, weights: FlatWeights, gradient: Tensor, placement: Placement) -> Pass:
    if _is_cpu_image_network(network, placement):
        return image_pass.ImagePass(network, weights, gradient)
    if _is_cpu_board_network(network, placement):
        return board_pass.BoardPass(network, weights, gradient)
    if not _is_cpu_mlp(network, placement):
        return entity_pass.EntityPass(network, weights, gradient)
    if placement.precision == "bf16":
        return Bf16Pass(network, weights, gradient)
    return MLPPass(network, weights, gradient, placement.uses_int16)


def suits_threads(network: Network, placement: Placement) -> bool:
    """Tell whether several threads may train the network at once.

    A user's module may keep statistics or draw random numbers, and threads would race for those.
    """
    return not placement.is_gpu and not isinstance(network.body, CustomBody)


def suits_forks(network: Network, placement: Placement) -> bool:
    """Tell whether forks may train the network. Where torch sees a GPU, autograd refuses to run in one."""
    return suits_threads(network, placement) and (
        can_fuse(network, placement) or not torch.cuda.device_count()
    )


def _is_cpu_mlp(network: Network, placement: Placement) -> bool:
    is_plain = not network.recurrence or _is_cpu_policy(network, placement)
    return is_plain and not placement.is_gpu and _is_mlp(network)


def _is_mlp(network: Network) -> bool:
    return isinstance(network.body, PlainMLP | ResidualMLP)


def _is_cpu_policy(network: Network, placement: Placement) -> bool:
    """Tell whether it is in fp32 on a CPU, is not for search, and has no memory that only torch can run."""
    is_plain = not network.for_search and (not network.recurrence or recurrent_pass.suits(network))
    return is_plain and placement == Placement("cpu", "fp32")


def _is_cpu_entity_network(network: Network, placement: Placement) -> bool:
    return _is_cpu_policy(network, placement) and entity_pass.suits(network)


def _is_cpu_image_network(network: Network, placement: Placement) -> bool:
    return _is_cpu_policy(network, placement) and image_pass.suits(network)


def _is_cpu_board_network(network: Network, placement: Placement) -> bool:
    """Winograd's method in fp32 takes fewer instructions than plain convolution does in bf16."""
    is_plain = not network.recurrence or _is_cpu_policy(network, placement)
    return is_plain and not placement.is_gpu and board_pass.suits(network)


class _Squashed:
    """Applies tanh to some columns of a compiled engine's outputs."""

    def __init__(self, engine: Engine, columns: slice) -> None:
        self._engine, self._columns = engine, columns

    def __call__(self, features: np.ndarray, memory: np.ndarray | None) -> np.ndarray:
        outputs = self._engine(features, memory)
        outputs[:, self._columns] = np.tanh(outputs[:, self._columns])
        return outputs
