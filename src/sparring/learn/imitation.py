"""Behaviour cloning: raise the likelihood of recorded actions, and learn the returns that followed them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numba import njit

from sparring.games.spec import Role
from sparring.learn.demonstrations import first_rows
from sparring.learn.desk import Look, Verdict
from sparring.learn.experience import NO_ROW, Experience
from sparring.learn.slopes import Chosen, odds, take
from sparring.learn.student import Student
from sparring.nets.inference import Inference
from sparring.nets.sampling import Heads

# They compare the weights with those that played, and none did.
_MEANINGLESS = ("kl", "explained_variance", "weight_age")
# Errors below this are weighed as squares.
SMALL_ERROR = 0.05


def imitate(
    student: Student,
    heads: Heads,
    parts: Sequence[Experience],
    action_weight: float,
    progress: float,
    generator: np.random.Generator,
) -> Iterator[dict[str, float] | None]:
    """Learn from rows of `Demonstrations`. Yields as `Student.learn` does."""

    def judge(look: Look) -> Verdict:
        rows, shown = look.shard.rows, look.lesson.experience
        actions, counted = take(shown.actions, rows), take(shown.counted, rows)
        # A policy gradient whose advantages are all 1 is the gradient of the log-likelihood.
        return Verdict(
            np.ones(len(rows), np.bool_),
            np.full(len(rows), action_weight, np.float32),
            take(shown.rewards, rows),
            {"policy_loss": -float(look.log_ratios.sum())},
            action_weight * median_slopes(heads, look.outputs, actions, counted, shown.masks.shape[1]),
        )

    for metrics in student.learn(parts, judge, progress, generator):
        yield metrics and {name: value for name, value in metrics.items() if name not in _MEANINGLESS}


@njit(cache=True, nogil=True, error_model="numpy")
def median_slopes(
    heads: Heads, outputs: np.ndarray, actions: np.ndarray, counted: np.ndarray, first: int
) -> np.ndarray:
    """For the continuous columns, from `first` on: Huber's loss on each mean, and likelihood on its spread.

    Likelihood would put a mean halfway between two good actions, and spend the network on the head with the
    least spread. Absolute error seeks the commoner action, and weighs all heads alike.
    """
    slopes = np.zeros((len(outputs), 2 * heads.spread_offset), np.float32)
    for index, head in enumerate(heads.table):
        for row in range(len(outputs) * head.continuous):
            for part in range(head.size * counted[row, index]):
                column, action = head.output + part, actions[row, head.action + part]
                error = outputs[row, column] - action
                if abs(action) == 1 and error * action > 0:  # It is clipped to the same action.
                    error = 0
                slopes[row, column - first] = min(max(error / SMALL_ERROR, -1), 1)
                # The floor keeps a spread from 0, where PPO could not go on from it.
                squared = (error**2 + SMALL_ERROR**2) * math.exp(-2 * outputs[row, column + heads.spread_offset])
                slopes[row, column - first + heads.spread_offset] = 1 - squared
    return slopes


def run_through(network: Inference, rows: Experience) -> tuple[np.ndarray, np.ndarray]:
    """Each row's outputs, and the recurrent state before it, which starts afresh with each game."""
    states = np.zeros((len(rows.following), network.memory_size), np.float32)
    if not network.memory_size:
        return network(rows.features), states
    outputs = np.empty((len(states), network.policy_width + rows.rewards.shape[1]), np.float32)
    now = first_rows(rows)
    while len(now):
        memory, later = states[now], rows.following[now]
        outputs[now] = network(rows.features[now], memory)
        now = later[later != NO_ROW]
        states[now] = memory[later != NO_ROW]
    return outputs, states


def measure(network: Inference, role: Role, rows: Experience, reward_terms: int) -> dict[str, float]:
    """How well the network foresees these decisions."""
    outputs = run_through(network, rows)[0]
    found = odds(Heads.of(role), outputs, Chosen(*rows[1:5]))
    figures = {"policy_loss": -float(found.log_ratios.mean())}
    for index, name in enumerate(role.heads):
        if not (counts := rows.counted[:, index]).any():
            continue
        columns, actions = role.policy_columns[name], rows.actions[counts, role.action_columns[name]]
        if name in role.mask_columns:
            likeliest = found.shares[counts, columns].argmax(axis=1)
            figures[f"accuracy/{name}"] = float((likeliest == actions[:, 0]).mean())
        else:
            errors = outputs[counts, columns].clip(-1, 1) - actions
            figures[f"error/{name}"] = float(np.square(errors).mean() ** 0.5)
    missed, spread = np.square(outputs[:, network.policy_width :] - rows.rewards).mean(0), rows.rewards.var(0)
    for name, terms in (("explained_variance", slice(reward_terms)), ("paired", slice(reward_terms, None))):
        if spread[terms].sum():
            figures[name] = float(1 - missed[terms].sum() / spread[terms].sum())
    return figures
