"""What the off-policy learners share: fill the replay buffer, and pay for new transitions with updates."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Generic, TypeVar

import numpy as np
from torch import Tensor

from sparring.algorithms.interface import LearnerContext
from sparring.algorithms.off_policy.actor import Exploration
from sparring.algorithms.off_policy.replay_buffer import ReplayBatch, ReplayBuffer, n_step_transitions
from sparring.algorithms.off_policy.settings import ReplaySettings
from sparring.algorithms.policy_gradient.learner import RoleLearner
from sparring.algorithms.policy_gradient.rollout_buffer import Rollout
from sparring.algorithms.settings import SURVIVOR
from sparring.nets.hardware import upload

# Rewards are scaled so that a typical return has this size, whatever the game's units are.
RETURN_SIZE = 2.0
# Random actions that persist reach far more states than those that change at every step.
WARMUP_CORRELATION = 0.95
_REPLAY, _TOTALS = "replay.", "totals."

Learn = TypeVar("Learn", bound=ReplaySettings)


@dataclass
class Totals:
    """The numbers that a learner carries from round to round."""

    transitions: float = 0.0
    reward_sizes: float = 0.0
    """The sum of the transitions' absolute rewards."""
    largest_reward: float = 0.0
    discounted_away: float = 0.0
    """The sum of 1 − discount over the transitions."""
    updates_due: float = 0.0
    progress: float = 0.0

    def add(self, transitions: ReplayBatch[np.ndarray]) -> None:
        sizes = np.abs(transitions.rewards, dtype=np.float64)
        self.transitions += len(sizes)
        self.reward_sizes += sizes.sum().item()
        self.largest_reward = sizes.max(initial=self.largest_reward).item()
        self.discounted_away += (1 - transitions.discounts).sum(dtype=np.float64).item()

    def typical_return(self, max_steps: int) -> float:
        """Estimate the size of a return as the mean reward times the horizon, or else the largest reward."""
        discounted_away = max(self.discounted_away, self.transitions / max_steps, 1e-9)
        return max(self.reward_sizes / discounted_away, self.largest_reward) or 1.0


class ReplayLearner(RoleLearner, Generic[Learn]):
    """Trains one role from its replay buffer. A subclass says how to explore, and makes each update.

    Every process of a group keeps the same buffer and draws the same batches, and takes some of the rows.
    """

    def __init__(self, context: LearnerContext[Any], role: str) -> None:
        setup, spec = context.setup, context.setup.game.spec
        self.settings: Learn = setup.settings.learn
        self.role, self.network = spec.roles[role], setup.networks[role]
        self.buffer, self.totals = ReplayBuffer(self.settings.window), Totals()
        self._spec, self._device, self._is_fresh = spec, setup.placement.device, not setup.settings.start_from
        self._shard = slice(context.group.rank, None, context.group.size)
        weights, cost = self.settings.reward_weights, self.settings.decision_cost
        if context.league_role == SURVIVOR:  # Its rollouts hold a wage in place of the game's rewards.
            weights, cost = {}, 0
        self._reward_weights = np.array([weights.get(term, 1) for term in spec.rewards], np.float32)
        self._decision_cost = (spec.decision_cost if cost is None else cost) * self._reward_weights[0]

    @abstractmethod
    def exploration(self) -> Exploration:
        """Say how the actors should explore once the warm-up is over."""

    @abstractmethod
    def update(
        self, batch: ReplayBatch[Tensor], learning_rate: float, generator: np.random.Generator
    ) -> dict[str, float] | None:
        """Learn from one batch, whose rewards are in units of `reward_scale`."""

    @property
    def reward_scale(self) -> float:
        return self.totals.typical_return(self._spec.max_steps) / RETURN_SIZE

    @property
    def scalars(self) -> dict[str, float]:
        exploration = self.exploration()._replace(correlation=self.settings.noise_correlation)
        if self._is_fresh and self.totals.transitions < self.settings.warmup:
            exploration = Exploration(epsilon=1, correlation=WARMUP_CORRELATION)
        if not self._spec.real_time:
            exploration = exploration._replace(correlation=0)
        return super().scalars | exploration._asdict()

    def learn(
        self, rollouts: Sequence[Rollout], progress: float, generator: np.random.Generator
    ) -> Iterator[dict[str, float] | None]:
        settings, totals = self.settings, self.totals
        before, totals.progress = max(totals.transitions, settings.warmup), progress
        weights = self._reward_weights * self.fade
        for rollout in rollouts:
            rewards = rollout.rewards @ weights - self._decision_cost
            transitions = n_step_transitions(self.role, rollout, rewards, settings.n_step)
            self.buffer.add(transitions)
            totals.add(transitions)
        totals.updates_due += max(totals.transitions - before, 0) * settings.sample_reuse / settings.batch
        learning_rate = settings.learning_rate * max(1 - progress, 0.0) ** settings.decay_power
        while totals.updates_due >= 1:
            totals.updates_due -= 1
            yield self.update(self._draw_batch(generator), learning_rate, generator)

    def action_noise(self, generator: np.random.Generator) -> Tensor:
        """Draw standard normal noise for the continuous actions of a batch."""
        noise = generator.standard_normal((self.settings.batch, self.role.continuous_width), np.float32)
        return self._tensor(noise[self._shard])

    def metrics(self) -> dict[str, float]:
        return {"window": len(self.buffer), "reward_scale": self.reward_scale}

    def state(self) -> dict[str, np.ndarray]:
        replay = {_REPLAY + name: column for name, column in self.buffer.state().items()}
        totals = {
            _TOTALS + name: np.array([total], np.float64) for name, total in asdict(self.totals).items()
        }
        return super().state() | replay | totals

    def restore(self, stored: Mapping[str, np.ndarray]) -> None:
        super().restore(stored)
        self.totals = Totals(*(stored[_TOTALS + field.name].item() for field in fields(Totals)))
        self.buffer.restore(
            {
                name.removeprefix(_REPLAY): column
                for name, column in stored.items()
                if name.startswith(_REPLAY)
            }
        )

    def _draw_batch(self, generator: np.random.Generator) -> ReplayBatch[Tensor]:
        rows = self.buffer.rows(generator.integers(len(self.buffer), size=self.settings.batch)[self._shard])
        batch = ReplayBatch(*map(self._tensor, rows._replace(rewards=rows.rewards / self.reward_scale)))
        return batch._replace(features=batch.features.float(), next_features=batch.next_features.float())

    def _tensor(self, array: np.ndarray) -> Tensor:
        return upload(array, self._device)
