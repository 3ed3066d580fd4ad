"""How much arithmetic a network needs, and the most that this machine can do."""

import copy
import time
from collections.abc import Callable, Sequence

import torch
from torch.utils.flop_counter import FlopCounterMode

from sparring.nets.hardware import Placement
from sparring.nets.networks import Network

SIDES = {"cpu": (256, 512, 1024), "cuda": (4096, 8192)}
TRIES = 4


def operations(network: Network) -> int:
    """Multiplications and additions in the matrix products and convolutions for one position."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        copy.deepcopy(network).cpu()(torch.ones(1, len(network.input.scale)))
    return counter.get_total_flops()


def peak_operations(
    placement: Placement, each: Callable[..., Sequence[float]], cores: int, seconds: float
) -> float:
    """A second, in the best of several tries at square products. `each` runs one on every core at once."""
    sides, threads = SIDES[placement.device] * TRIES, cores if placement.device == "cpu" else 1
    return max(
        sum(each([side] * threads, lambda own: _rate(own, placement, seconds / len(sides)))) for side in sides
    )


def _rate(side: int, placement: Placement, seconds: float) -> float:
    left, right, result = torch.rand(3, side, side, dtype=placement.dtype, device=placement.device)

    def multiply() -> None:
        torch.mm(left, right, out=result)[0, 0].item()  # Reading a result waits for a GPU.

    multiply()
    began, count = time.perf_counter(), 0
    while not count or time.perf_counter() - began < seconds:
        multiply()
        count += 1
    return 2 * side**3 * count / (time.perf_counter() - began)
