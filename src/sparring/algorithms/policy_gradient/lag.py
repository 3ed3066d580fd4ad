"""Re-evaluate a rollout that older weights played, as a cluster's actors do while the learner works.

PPO's clip keeps the policy near the one in the ratio's denominator. If that policy is a round old, the clip
pulls against the last round's learning, and most games are learned far worse. So the denominator is the
policy that the round's updates start from: the proximal policy of Hilton et al. (2022).
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.algorithms.interface import LearnerContext, freeze
from sparring.algorithms.policy_gradient.learner import PolicyLearner
from sparring.algorithms.policy_gradient.loss_kernels import Chosen, distribution
from sparring.algorithms.policy_gradient.rollout_buffer import Rollout
from sparring.games.spec import Role
from sparring.nets.inference import Inference
from sparring.nets.sampling import Heads

Part = Mapping[str, Rollout]


def without_lag(
    parts: Sequence[Part], learners: Mapping[str, PolicyLearner], context: LearnerContext[Any]
) -> Sequence[Part]:
    """Re-evaluate the rollouts that lag, where the objective asks for that. It takes one forward pass."""
    setup = context.setup

    def lags(role: str, rollout: Rollout) -> bool:
        # The few decisions that are held over from the round before do not count.
        is_old = context.overlaps or rollout.versions.max() < learners[role].updates
        return learners[role].objective.is_proximal and is_old

    def caught_up(role: str, rollout: Rollout) -> Rollout:
        rest = networks[role], critics.get(role), setup.settings.learn.batch
        return _reevaluated(rollout, setup.game.spec.roles[role], *rest) if lags(role, rollout) else rollout

    if not any(lags(*item) for part in parts for item in part.items()):
        return parts
    networks, critics = freeze(setup.networks, setup.placement), freeze(setup.critics, setup.placement)
    return context.threads.shared(parts, lambda part: {role: caught_up(role, part[role]) for role in part})


def _reevaluated(
    rollout: Rollout, role: Role, network: Inference, critic: Inference | None, most_rows: int
) -> Rollout:
    """Give the rollout with the log-probabilities and values that these networks would have recorded."""
    pieces = [slice(first, first + most_rows) for first in range(0, len(rollout.features), most_rows)]
    states = rollout.states.copy()  # A recurrent network overwrites them.
    outputs = np.concatenate(
        [network(rollout.features[rows], states[rows] if network.memory_size else None) for rows in pieces]
    )
    values = outputs[:, network.policy_width :]
    if critic:
        values = np.concatenate([critic(rollout.full_views[rows]) for rows in pieces])
        values = values[:, critic.policy_width :]
    log_ratios = distribution(Heads.of(role), outputs, Chosen.of(rollout)).log_ratios
    return rollout._replace(
        log_probabilities=rollout.log_probabilities + log_ratios, values=np.ascontiguousarray(values)
    )
