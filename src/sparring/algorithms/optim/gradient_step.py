"""The one gradient step: work out shards, add them up over all processes, refuse NaN, clip, and descend."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, product

import torch
from torch import Tensor, nn

from sparring.algorithms.optim.optimiser import Optimiser
from sparring.algorithms.optim.process_group import ALONE, ParallelMap, ProcessGroup, serial_map
from sparring.nets.flat import FlatWeights
from sparring.nets.hardware import Placement

ROWS = "rows"
Sums = dict[str, float]
"""Metrics summed over some rows of a minibatch, with the number of those rows under `ROWS`."""


class GradientStep:
    """Trains every parameter of `module` that requires a gradient. The module must be on its device already.

    Args:
        muon: Whether the hidden layers' matrices are trained by Muon. All else is trained by AdamW.
        threads: Runs the workers that share a minibatch within this process.
        muon_threads: Runs Muon's matrices side by side, which pays only where they are large.
    """

    def __init__(
        self,
        module: nn.Module,
        placement: Placement,
        *,
        max_norm: float,
        weight_decay: float = 0.0,
        muon: bool = False,
        group: ProcessGroup = ALONE,
        threads: ParallelMap = serial_map,
        muon_threads: ParallelMap = serial_map,
    ) -> None:
        self.weights = FlatWeights(module, muon)
        self.optimiser = Optimiser(
            self.weights, weight_decay, placement.dtype, not placement.is_gpu, placement.uses_int16
        )
        self._is_gpu = placement.is_gpu
        self._norms: dict[int, float] = {}
        """By worker, the norm of its gradient, where `backward` has read it."""
        self._max_norm, self._group = max_norm, group
        self._threads, self._muon_threads = threads, muon_threads
        self._gradients: list[Tensor] = []
        self.constraint: Callable[[Tensor], object] | None = None
        """A linear projection that each worker's gradient goes through, in place."""

    @property
    def updates(self) -> int:
        return self.optimiser.steps

    def tensors(self) -> dict[str, Tensor]:
        """Give the optimiser's live state, for a checkpoint."""
        return {f"optimiser.{name}": tensor for name, tensor in self.optimiser.state.items()}

    def gradient(self, worker: int) -> Tensor:
        """Give the tensor in which that worker leaves its gradient. It is laid out as `weights.values` is."""
        while len(self._gradients) <= worker:
            self._gradients.append(torch.zeros_like(self.weights.values))
        return self._gradients[worker]

    def backward(self, loss: Tensor, worker: int = 0, wanted: Sequence[Tensor] = ()) -> list[float]:
        """Leave the gradient of a torch loss in that worker's tensor, and read the numbers in `wanted`.

        On a GPU the gradient's norm is read with them, so that an update waits for the device only once.
        """
        gradient = self.weights.gradient(loss, self.gradient(worker))
        if not self._is_gpu:
            return [number for part in wanted for number in part.flatten().tolist()]
        if self.constraint:  # It changes the norm, so it cannot wait for `take`.
            self.constraint(gradient)
        parts = [part.detach().flatten().to(gradient) for part in (*wanted, gradient.norm())]
        *numbers, self._norms[worker] = torch.cat(parts).tolist()
        return numbers

    def minimise(
        self, loss: Tensor, learning_rate: float, metrics: Mapping[str, Tensor | float] = {}
    ) -> dict[str, float] | None:
        """Take a step on a loss that is a mean over this process's rows. See `take` for the result."""

        def work(worker: int) -> list[Sums]:
            tensors = {name: value for name, value in metrics.items() if isinstance(value, Tensor)}
            total, *numbers = self.backward(loss, worker, [loss, *tensors.values()])
            found = {**metrics, **dict(zip(tensors, numbers, strict=True))}
            values = {name: float(value) for name, value in found.items()}
            return [values | {ROWS: 1.0 if math.isfinite(total) else math.nan}]

        return self.take(1, work, learning_rate)

    def take(
        self,
        workers: int,
        work: Callable[[int], Sequence[Sums]],
        learning_rate: float,
        frozen: Sequence[Tensor] = (),
    ) -> dict[str, float] | None:
        """Take a step on the mean loss of all the rows that the workers of all processes have.

        Args:
            workers: How many workers this process has rows for. It may be 0 in a group.
            work: Leaves the gradient of a worker's summed loss in `gradient(worker)`, and gives its sums.
            frozen: Weights that this step leaves alone. They gather no momentum, and do not decay.

        Returns:
            Each metric's mean over the rows, with `gradient_norm` and `learning_rate`. There are no metrics
            if there were no rows. None means that a loss or the gradient was not finite, and nothing changed.
        """
        sums: Sums = {}
        self._norms.clear()
        answers = self._threads(range(workers), work) if workers else []
        for shard in chain.from_iterable(chain.from_iterable(self._group.all_gather(answers))):
            for name, amount in shard.items():
                sums[name] = sums.get(name, 0) + amount
        if not math.isfinite(sum(sums.values())):
            return None
        if not (rows := sums.pop(ROWS, 0)):
            return {}
        if self.constraint and workers and not self._is_gpu:
            self._threads(self._gradients[:workers], self.constraint)
        gradients = self._group.all_reduce(self._gradients[:workers] or [self.gradient(0).zero_()])
        with self._holding(frozen, gradients):
            is_whole = workers == self._group.size == 1 and not frozen
            helpers = self._muon_threads, self._group, self._norms.get(0) if is_whole else None
            norm = self.optimiser.step(gradients, learning_rate, self._max_norm, 1 / rows, *helpers)
        if not math.isfinite(norm):
            return None
        means = {name: total / rows for name, total in sums.items()}
        return means | {"gradient_norm": norm, "learning_rate": learning_rate}

    @contextmanager
    def _holding(self, frozen: Sequence[Tensor], gradients: Sequence[Tensor]) -> Iterator[None]:
        before = [weight.detach().clone() for weight in frozen]
        for weight, gradient in product(frozen, gradients):
            self.weights.part(gradient, weight).zero_()
        yield
        for weight, values in zip(frozen, before, strict=True):
            weight.data.copy_(values)
