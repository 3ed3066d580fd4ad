"""DQN: deep Q-learning (Mnih et al. 2015, https://doi.org/10.1038/nature14236).

It has double Q-learning (van Hasselt et al. 2016, https://arxiv.org/abs/1509.06461), n-step returns, and a
dueling network (Wang et al. 2016, https://arxiv.org/abs/1511.06581). The network's value head holds V(s) and
its policy head the advantages, so the greedy policy is the ordinary agent at temperature 0. Where an action
has several heads, each head that counts adds its own advantage to Q.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.agents.policy import valued_columns
from sparring.algorithms.interface import LearnerContext
from sparring.algorithms.off_policy.actor import Exploration
from sparring.algorithms.off_policy.algorithm import OffPolicyAlgorithm
from sparring.algorithms.off_policy.choices import by_head, greedy
from sparring.algorithms.off_policy.learner import ReplayLearner
from sparring.algorithms.off_policy.presets import fit_dqn
from sparring.algorithms.off_policy.replay_buffer import ReplayBatch
from sparring.algorithms.off_policy.settings import DQNRun, DQNSettings
from sparring.algorithms.off_policy.target_network import Loss, TrainedWithTarget
from sparring.algorithms.presets import Defaults, Situation
from sparring.games.interface import Game
from sparring.games.spec import Role
from sparring.nets.network import Network


def dqn_loss(
    role: Role, online: Network, target: Network, batch: ReplayBatch[Tensor], double: bool, column: int
) -> Loss:
    """Give the squared n-step TD error. `column` is the column of the value head that holds V(s)."""
    with torch.no_grad():
        advantages = (online if double else target)(batch.next_features).policy
        best = greedy(role, advantages, batch.next_masks)
        next_q = q_value(role, target, batch.next_features, batch.next_masks, best, column)
        returns = batch.rewards + batch.discounts * next_q
    q = q_value(role, online, batch.features, batch.masks, batch.choices, column)
    loss = (q - returns).square().mean()
    return loss, {"q_loss": loss, "q": q.detach().mean()}


def q_value(
    role: Role, network: Network, features: Tensor, masks: Tensor, choices: Tensor, column: int
) -> Tensor:
    """Give Q(s, a) = V(s) + A(s, a) − max A(s, ·), in the units of scaled rewards.

    The maximum is over legal choices. With it, no head can raise Q above V, so the best action is made of
    each head's best choice even where one head depends on another.
    """
    outputs = network(features)
    heads = by_head(role, outputs.policy, masks)
    advantages = torch.cat([head - head.amax(dim=1, keepdim=True) for head in heads], dim=1)
    return outputs.values[:, column] / network.value_head.scale[column] + (advantages * choices).sum(dim=1)


class DQNLearner(ReplayLearner[DQNSettings]):
    def __init__(self, context: LearnerContext[Any], role: str) -> None:
        super().__init__(context, role)
        self._q = TrainedWithTarget(self.network, self.settings, context.setup.placement, context.group)
        # An agent reports this column as its value.
        self._column = valued_columns(self._spec.rewards, self._spec.shaping)[0]

    @property
    def updates(self) -> int:
        return self._q.step.updates

    def exploration(self) -> Exploration:
        settings = self.settings
        left = max(1 - self.totals.progress / settings.exploration_share, 0)
        return Exploration(
            epsilon=settings.final_epsilon + left * (settings.epsilon - settings.final_epsilon)
        )

    def update(
        self, batch: ReplayBatch[Tensor], learning_rate: float, generator: np.random.Generator
    ) -> dict[str, float] | None:
        online, target, double = self._q.online, self._q.target, self.settings.double
        # Agents then report their value in the game's own units.
        online.value_head.scale[self._column] = self.reward_scale
        return self._q.minimise(
            lambda: dqn_loss(self.role, online, target, batch, double, self._column), learning_rate
        )

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"epsilon": self.scalars["epsilon"]}

    def tensors(self) -> dict[str, Tensor]:
        return self._q.tensors("network")


class DQN(OffPolicyAlgorithm[DQNRun]):
    name = "dqn"
    method = "deep Q-learning (Mnih et al. 2015), double and dueling, with n-step returns"
    settings = DQNRun
    role_learner = DQNLearner

    def why_unsuited(self, game: Game) -> str | None:
        if any(role.continuous_width for role in game.spec.roles.values()):
            return "it needs discrete actions, and this game has continuous ones"
        return None

    def defaults(self, situation: Situation, defaults: Defaults) -> None:
        super().defaults(situation, defaults)
        fit_dqn(situation, defaults)

    def opponent_exploration(self, settings: DQNRun, temperature: float) -> Exploration:
        return Exploration(epsilon=min(settings.learn.final_epsilon * temperature, 1))
