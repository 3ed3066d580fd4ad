"""AlphaZero's learner, which fits the network to the searches in the replay buffer."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.alphazero.device_buffer import MOST_DEVICE_BYTES, DeviceReplayBuffer
from sparring.algorithms.alphazero.loss import Targets, alphazero_loss
from sparring.algorithms.alphazero.loss_kernels import LOSSES, loss_gradients
from sparring.algorithms.alphazero.replay_buffer import ReplayBuffer, Samples, bytes_per_position
from sparring.algorithms.alphazero.settings import AlphaZeroRun
from sparring.algorithms.interface import (
    POLICY,
    LearnerContext,
    LearnerState,
    Scalars,
    Schedule,
    Stop,
    Update,
)
from sparring.algorithms.optim.gradient_step import ROWS, GradientStep, Sums
from sparring.algorithms.optim.process_group import serial_map
from sparring.nets.engines import best_pass, can_fuse, fused_rows, suits_threads
from sparring.nets.hardware import upload

WARM_UP_UPDATES = 30
LOWEST_IN_CYCLE = 0.1
FEWEST_THREAD_ROWS = 32
# A compiled pass gains nothing from more rows at once, and would keep all their activations.
FUSED_ROWS = 1024
_BUFFER = "window."


class AlphaZeroLearner:
    """Every process of a group sees the whole buffer and draws the same batches, and works on a share."""

    def __init__(self, context: LearnerContext[AlphaZeroRun]) -> None:
        setup, threads, settings = context.setup, context.threads, context.setup.settings.learn
        self._settings, self._group, self._placement = settings, context.group, setup.placement
        self.networks, self.published = setup.networks, {POLICY: setup.networks}
        self.scalars: Scalars = {}
        self.network = next(iter(setup.networks.values())).to(setup.placement.device)
        spec, self._layout = setup.game.spec, Targets.of(setup.game.spec, settings)
        self.buffer: ReplayBuffer
        if (
            setup.placement.is_gpu
            and settings.window * bytes_per_position(spec, settings) <= MOST_DEVICE_BYTES
        ):
            self.buffer = DeviceReplayBuffer(spec, settings, context.group, setup.placement.device)
        else:
            self.buffer = ReplayBuffer(spec, settings, context.group)
        self._generator, self._owed_updates = np.random.default_rng(setup.settings.seed), 0.0

        # This is the one door to the kernels. They serve built-in networks on a CPU, and torch all else.
        uses_kernels = suits_threads(self.network, setup.placement)
        share_out = threads.shared if uses_kernels else serial_map
        self._step = GradientStep(
            self.network,
            setup.placement,
            max_norm=settings.max_gradient_norm,
            weight_decay=settings.weight_decay,
            muon=True,
            group=context.group,
            threads=share_out,
            muon_threads=share_out,
        )
        workers = max(1, min(threads.cores, settings.batch // context.group.size // FEWEST_THREAD_ROWS))
        self._passes = [
            best_pass(self.network, self._step.weights, self._step.gradient(worker), setup.placement)
            for worker in range(workers if uses_kernels else 0)
        ]
        is_fused = can_fuse(self.network, setup.placement)
        self._rows_at_once = fused_rows(self.network, FUSED_ROWS) if is_fused else settings.batch
        if uses_kernels:
            threads.keep_to_one_thread()
        if context.state:
            self._restore(context.state)

    def share(self, parts: int) -> range:
        return range(0 if self._group.shares_memory and self._group.rank else parts)

    def add(self, parts: Sequence[Samples | None]) -> None:
        count = self.buffer.add(*filter(None, parts))
        self._owed_updates += count * self._settings.sample_reuse / self._settings.batch

    def learn(self, steps: tuple[int, int], schedule: Schedule, stop: Stop) -> Iterator[Update]:
        """The round's updates are spread over the steps that it played."""
        for step in np.linspace(*steps, int(self._owed_updates), endpoint=False).tolist():
            if stop():
                break
            self._owed_updates -= 1
            draw = self._settings.batch, self._generator
            if isinstance(self.buffer, DeviceReplayBuffer):
                yield Update(self._torch_update(self.buffer.sample_on_device(*draw), schedule(step)))
            else:
                yield Update(self.update(self.buffer.sample(*draw), schedule(step)))

    def update(self, batch: Samples, progress: float) -> dict[str, float] | None:
        """Take one gradient step. `batch` is this process's share of it."""
        if not self._passes:
            return self._torch_update(
                [upload(part, self._placement.device).float() for part in batch], progress
            )
        shares = np.array_split(np.arange(len(batch.values)), len(self._passes))
        work, rate = self._kernel_gradient, self.learning_rate(progress)
        return self._step.take(len(shares), lambda worker: [work(worker, batch, shares[worker])], rate)

    def learning_rate(self, progress: float) -> float:
        """Give the rate at that share of the budget."""
        updates, cycle = self._step.updates, self._settings.cycle_updates
        share = min(1.0, (updates + 1) / WARM_UP_UPDATES) * max(1 - progress, 0.0)
        if cycle:
            share *= 1 - (1 - LOWEST_IN_CYCLE) * abs(2 * (updates % cycle) / cycle - 1)
        return self._settings.learning_rate * share

    def metrics(self) -> dict[str, float]:
        return {"window": len(self.buffer)}

    def state(self) -> LearnerState:
        arrays = {
            name: tensor.detach().cpu().contiguous().numpy() for name, tensor in self._tensors().items()
        }
        arrays |= {_BUFFER + name: array for name, array in self.buffer.state().items()}
        values = {"sampler": self._generator.bit_generator.state, "owed_updates": self._owed_updates}
        return LearnerState(arrays, values)

    def _restore(self, state: LearnerState) -> None:
        with torch.no_grad():
            for name, tensor in self._tensors().items():
                tensor.copy_(torch.from_numpy(state.arrays[name]))
        self.buffer.restore({name.removeprefix(_BUFFER): array for name, array in state.arrays.items()})
        self._generator.bit_generator.state = state.values["sampler"]
        self._owed_updates = state.values["owed_updates"]

    def _tensors(self) -> dict[str, Tensor]:
        weights = {f"network.{name}": weight for name, weight in self.network.state_dict().items()}
        return weights | self._step.tensors()

    def _torch_update(self, batch: Sequence[Tensor], progress: float) -> dict[str, float] | None:
        return self._step.take(1, lambda _: [self._torch_gradient(*batch)], self.learning_rate(progress))

    def _torch_gradient(self, features: Tensor, policies: Tensor, values: Tensor) -> Sums:
        with self._placement.autocast():
            outputs = self.network(features)
        loss, parts = alphazero_loss(outputs, policies, values, self._layout, self._settings)
        sums = self._step.backward(loss.sum(), wanted=[torch.stack(list(parts.values())).sum(dim=1)])
        return dict(zip(parts, sums, strict=True)) | {ROWS: len(values)}

    def _kernel_gradient(self, worker: int, batch: Samples, rows: np.ndarray) -> Sums:
        network_pass, sums = self._passes[worker], np.zeros(len(LOSSES))
        settings, layout = self._settings, self._layout
        weights = (
            float(settings.value_weight),
            float(settings.target_weight),
            float(settings.auxiliary_weight),
        )
        network_pass.begin()
        for start in range(0, len(rows), self._rows_at_once):
            part = rows[start : start + self._rows_at_once]
            outputs = network_pass.forward(batch.features, part)
            targets = batch.policies[part], batch.values[part].reshape(len(part), -1), tuple(layout)
            gradients, part_sums = loss_gradients(outputs, *targets, *weights)
            network_pass.backward(gradients)
            sums += part_sums
        network_pass.finish()
        widths = {"target_loss": layout.final, "auxiliary_loss": layout.reply + layout.moves_left}
        named = zip(LOSSES, sums.tolist(), strict=True)
        return {name: total for name, total in named if widths.get(name, 1)} | {ROWS: len(rows)}
