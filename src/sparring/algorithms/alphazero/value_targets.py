"""The moves that an actor has played, and the targets that later moves give to earlier ones."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sparring.algorithms.alphazero.loss import ILLEGAL, MOST_MOVES_LEFT
from sparring.algorithms.alphazero.replay_buffer import Samples


class Moves(NamedTuple):
    """The learner's moves in one step of a table. All arrays start with `[moves]`."""

    slots: np.ndarray
    samples: Samples
    """These hold the search's values, which are not yet the targets."""
    teams: np.ndarray
    trusts_future: np.ndarray
    """Whether what followed tells more about the position than its search did."""
    waiting: np.ndarray
    """Whether the move had the full search, and so becomes a sample, and has not been handed over yet."""


@dataclass(eq=False)
class Step:
    """The games that moved at once, whoever moved in them. All arrays start with `[games]`."""

    slots: np.ndarray
    over: np.ndarray
    outcomes: np.ndarray
    """`[games, teams]`: the values of those that are over."""
    moves: Moves | None
    final_targets: np.ndarray | None = None
    """`[games that are over, teams, columns]`: the game's own targets."""
    rewards: np.ndarray | float = 0.0
    """`[games, teams]`: what the step paid, where the values are returns."""
    dropped: list[int] = field(default_factory=list)
    """The slots whose game was given up after this step, with no result."""


def value_targets(steps: list[Step], slots: int, discount: float, value_lambda: float) -> list[np.ndarray]:
    """Give TD(λ) targets over the searches' values, for each step in which the learner moved.

    An exploring move or a proof cuts the chain, and a rival's move passes it on.
    """
    teams = steps[0].outcomes.shape[1]
    future, targets = np.full((slots, teams), np.nan, np.float32), []
    for step in reversed(steps):
        future[step.dropped] = np.nan
        if step is not steps[-1]:
            after = np.where(step.over[:, None], step.outcomes, future[step.slots])
            future[step.slots] = step.rewards + discount * after
        if made := step.moves:
            found = made.samples.values.astype(np.float32).reshape(len(made.slots), -1)
            values = np.hstack([found, -found]) if teams == 2 else found
            places = made.slots[:, None], (made.teams[:, None] + np.arange(teams)) % teams
            values += value_lambda * made.trusts_future[:, None] * np.nan_to_num(future[places] - values)
            future[places] = values
            targets.append(values if teams > 2 else values[:, 0])
    return targets[::-1]


class Endings(NamedTuple):
    """How the games of each step's moves turned out."""

    stopped: list[np.ndarray]
    """Whether the move's game has ended, or was given up."""
    rows: list[np.ndarray]
    """The move's row of `targets`."""
    targets: np.ndarray
    """The games' own targets as probabilities. The first row is for those that are unknown."""


def endings(steps: list[Step], slots: int, width: int) -> Endings:
    """Match each move with the end of its game. Like `value_targets`, it ignores the last step's result."""
    stopped, first_rows = np.zeros(slots, np.bool_), np.zeros(slots, np.int64)
    teams = steps[0].outcomes.shape[1]
    tables, count = [np.full((teams, width), ILLEGAL, np.float32)], teams
    all_stopped, rows = [], []
    for step in reversed(steps):
        stopped[step.dropped], first_rows[step.dropped] = True, 0
        if step is not steps[-1] and len(ended := step.slots[step.over]):
            stopped[ended] = True
            if step.final_targets is not None:
                first_rows[ended], count = count + teams * np.arange(len(ended)), count + teams * len(ended)
                tables.append((1 + step.final_targets.reshape(-1, width).clip(-1, 1)) / 2)
        if made := step.moves:
            all_stopped.append(stopped[made.slots])
            rows.append(first_rows[made.slots] + made.teams)
    return Endings(all_stopped[::-1], rows[::-1], np.concatenate(tables))


def reply_targets(steps: list[Step], slots: int, width: int) -> list[np.ndarray]:
    """Give the next move's search policy if the learner made that move for the other team, and else zeros."""
    policies, teams, targets = np.zeros((slots, width), np.float32), np.zeros(slots, np.int64), []
    for step in reversed(steps):
        policies[step.dropped] = policies[step.slots[step.over]] = 0
        if made := step.moves:
            targets.append(policies[made.slots] * (teams[made.slots] != made.teams)[:, None])
        policies[step.slots] = 0
        if made:
            policies[made.slots], teams[made.slots] = made.samples.policies.clip(0), made.teams
    return targets[::-1]


def moves_left_targets(steps: list[Step], slots: int) -> list[np.ndarray]:
    """Give the number of moves left, this one included, one-hot. It is all zeros if not yet known."""
    left, ends, targets = np.zeros(slots, np.int64), np.zeros(slots, np.bool_), []
    classes = np.eye(MOST_MOVES_LEFT, dtype=np.float32)
    for step in reversed(steps):
        left[step.dropped], ends[step.dropped] = 0, False
        left[step.slots] = np.where(step.over, 1, np.minimum(left[step.slots] + 1, MOST_MOVES_LEFT))
        ends[step.slots] |= step.over
        if made := step.moves:
            known = ends[made.slots] | (left[made.slots] == MOST_MOVES_LEFT)
            targets.append(classes[left[made.slots] - 1] * known[:, None])
    return targets[::-1]
