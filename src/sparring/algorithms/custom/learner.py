"""The class that a user's algorithm extends, and the `RoleLearner` that runs it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from sparring.algorithms.custom.transitions import Transitions, transitions_of
from sparring.algorithms.interface import Setup
from sparring.algorithms.optim.gradient_step import GradientStep
from sparring.algorithms.policy_gradient.distribution import ActionDistribution
from sparring.algorithms.policy_gradient.learner import RoleLearner
from sparring.algorithms.policy_gradient.rollout_buffer import Rollout, joined
from sparring.algorithms.settings import LearnSettings
from sparring.errors import InputError
from sparring.games.interface import Game
from sparring.games.spec import Role
from sparring.nets.network import SHAPE_CHANGED, Network, seeded

_OPTIMISERS, _RATES = "optimisers.", "rates."


class LearnerSettings(LearnSettings):
    """The `[learn]` settings of your own algorithm. Extend this class with annotated fields and defaults."""

    trace_decay: float = Field(0.95, ge=0, le=1)
    """The λ of the advantages and returns in `Transitions`."""
    temperature: float | None = Field(None, ge=0, le=100)
    """The saved agent's temperature. The default is 1 where others could exploit a habit, and else 0."""


class Prediction(NamedTuple):
    """What the present weights make of some transitions. Each field is `[rows]`."""

    log_probabilities: Tensor
    entropy: Tensor
    values: Tensor


class TorchLearner(nn.Module):
    """The base class of your own algorithm: `--algo FILE.py`. Each of the game's roles gets one instance.

    The actors sample from `network`, and `update` improves it. Modules, buffers and torch optimisers that you
    make attributes in `setup` go into every checkpoint.
    """

    Settings: ClassVar[type[LearnerSettings]] = LearnerSettings
    """Your settings, which `--set learn.NAME=VALUE` changes. Define a subclass of `LearnerSettings` here."""
    network: Network
    """The role's network. It takes features, and gives `policy` and `values`, one for each reward term."""
    role: Role
    """The role's observations and action heads."""
    settings: Any
    """The run's instance of `Settings`."""
    progress: float
    """The share of the run's budget that is used, from 0 to 1."""

    def __init__(self, network: Network, role: Role, settings: LearnerSettings) -> None:
        super().__init__()
        self.network, self.role, self.settings, self.progress = network, role, settings, 0.0
        self._reports: list[dict[str, float] | None] = []
        self._gradient_step: GradientStep | None = None

    @staticmethod
    def why_unsuited(game: Game) -> str | None:
        """Override this to refuse a game before training, with a clause such as "it needs one team"."""
        return None

    @staticmethod
    def defaults(game: Game) -> Mapping[str, Any]:
        """Override this to give defaults for any other settings by dotted key, such as `self_play.games`."""
        return {}

    def setup(self) -> None:
        """Override this to make any further modules and optimisers. It is called once, before any update."""

    def update(self, transitions: Transitions) -> None:
        """Learn from one round. Call `step` for each gradient step, or `log` after one of your own."""
        raise NotImplementedError

    def predict(self, batch: Transitions) -> Prediction:
        """Give the batch's actions' `log_probabilities`, the `entropy` and `values`, with gradients."""
        outputs = self.network(batch.features)
        policy = ActionDistribution(self.role, outputs.policy, batch.masks, batch.active_heads)
        by_head = policy.log_prob(batch.actions), policy.entropy(), outputs.values
        return Prediction(*(columns.sum(dim=1) for columns in by_head))

    def step(self, loss: Tensor, /, **metrics: Tensor | float) -> None:
        """Take one AdamW step on all of this module's parameters that need a gradient, and log the metrics.

        The gradient is clipped, the learning rate falls with the budget, and a step that is not finite is
        refused.
        """
        if self._gradient_step is None:
            raise TypeError("`step` can be called only from `update`")
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise TypeError("`step` takes a loss that is one number with a gradient, such as `losses.mean()`")
        rate = self.settings.learning_rate * max(1 - self.progress, 0.0)
        report = self._gradient_step.minimise(loss.sum(), rate, {"loss": loss})
        self._reports.append(report and report | _finite(metrics))

    def log(self, /, **metrics: Tensor | float) -> None:
        """Count one update that your own optimiser has made, and log its metrics."""
        # An update with no metrics would not count.
        self._reports.append(_finite(metrics) or {"progress": self.progress})


def _finite(metrics: Mapping[str, Tensor | float]) -> dict[str, float]:
    """A metric such as the mean of no rows is left out, and does not stop the learning."""
    numbers = {name: float(torch.as_tensor(value).item()) for name, value in metrics.items()}
    return {name: number for name, number in numbers.items() if math.isfinite(number)}


def _rates(optimiser: torch.optim.Optimizer) -> np.ndarray:
    return np.array([float(group["lr"]) for group in optimiser.param_groups])


class UserRoleLearner(RoleLearner):
    """Runs one `TorchLearner`, with torch's random numbers seeded by the run."""

    def __init__(self, kind: type[TorchLearner], setup: Setup[Any], role: str) -> None:
        settings, self._device = setup.settings.learn, setup.placement.device
        self.network, self._count = setup.networks[role].to(self._device), torch.zeros(1, dtype=torch.int64)
        self._learner = kind(self.network, setup.game.spec.roles[role], settings)
        with seeded(setup.settings.seed):
            self._learner.setup()
        if any(map(nn.parameter.is_lazy, self._learner.parameters())):
            raise InputError(f"{kind.__name__}.setup makes a lazy module. Give the sizes of its inputs")
        self._learner.to(self._device)
        self._first_rates = {name: _rates(optimiser) for name, optimiser in self._optimisers().items()}
        self._step = self._learner._gradient_step = GradientStep(
            self._learner,
            setup.placement,
            max_norm=settings.max_gradient_norm,
            weight_decay=settings.weight_decay,
        )

    @property
    def updates(self) -> int:
        return int(self._count)

    def learn(
        self, rollouts: Sequence[Rollout], progress: float, generator: np.random.Generator
    ) -> Iterator[dict[str, float] | None]:
        learner = self._learner
        if not any(rollout.complete.any() for rollout in rollouts):
            return
        learner.progress, learner._reports = progress, []
        rollout = joined(rollouts)
        rollout = rollout._replace(rewards=rollout.rewards * self.fade)
        with seeded(int(generator.integers(2**63))):
            learner.update(transitions_of(rollout, learner.settings.trace_decay, self._device))
        self._count += sum(map(bool, learner._reports))
        yield from learner._reports

    def tensors(self) -> dict[str, Tensor]:
        modules = {f"module.{name}": tensor for name, tensor in self._learner.state_dict().items()}
        return modules | self._step.tensors() | {"updates": self._count}

    def state(self) -> dict[str, np.ndarray]:
        # A rate is kept as a share of its first value, so that a changed setting still takes effect.
        rates = {
            _RATES + name: _rates(self._optimisers()[name]) / first
            for name, first in self._first_rates.items()
            if first.all()
        }
        return (
            super().state()
            | rates
            | {
                f"{_OPTIMISERS}{name}.{index}.{key}": torch.as_tensor(value).cpu().contiguous().numpy()
                for name, optimiser in self._optimisers().items()
                for index, entries in optimiser.state_dict()["state"].items()
                for key, value in entries.items()
                if value is not None
            }
        )

    def restore(self, stored: Mapping[str, np.ndarray]) -> None:
        try:
            super().restore(stored)
        except InputError:
            raise InputError(f"the algorithm's modules, or {SHAPE_CHANGED}") from None
        for name, optimiser in self._optimisers().items():
            state: dict[int, dict[str, Tensor]] = {}
            for path, array in stored.items():
                if path.startswith(prefix := f"{_OPTIMISERS}{name}."):
                    index, _, key = path.removeprefix(prefix).partition(".")
                    state.setdefault(int(index), {})[key] = torch.tensor(array)
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
            shares = stored.get(_RATES + name, ())
            for group, share in zip(optimiser.param_groups, shares, strict=False):
                group["lr"] *= float(share)

    def _optimisers(self) -> dict[str, torch.optim.Optimizer]:
        attributes = vars(self._learner).items()
        return {name: value for name, value in attributes if isinstance(value, torch.optim.Optimizer)}
