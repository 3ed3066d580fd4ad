"""Work out teams and outcomes for games that report only rewards."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError

# In fewer games than this, rivals may earn alike by luck.
FEWEST_GAMES = 8


class PlayedGame(NamedTuple):
    rewards: np.ndarray
    """`[steps, seats]`."""
    terminated: bool


def kind_of(agent: object) -> str:
    """Return an agent's name without its number: `adversary` for `adversary_2`."""
    return re.sub(r"[\W_]*\d+$", "", str(agent)) or "player"


def assign_teams(rule: object, agents: Sequence[object]) -> list[int]:
    """Return each seat's team for the option `teams`: `one`, `each`, `names`, or a list like `0-0-1-1`."""
    labels: Sequence[object]
    if rule == "one":
        labels = [0] * len(agents)
    elif rule == "each":
        labels = range(len(agents))
    elif rule == "names":
        kinds = [kind_of(agent) for agent in agents]
        # A `leadadversary` sides with an `adversary`.
        sides = [min((end for end in kinds if kind.endswith(end)), key=len) for kind in kinds]
        labels = sides if len(set(sides)) > 1 else kinds if len(set(kinds)) > 1 else range(len(agents))
    else:
        labels = re.findall(r"\w+", str(rule))
        if len(labels) != len(agents):
            raise InputError(
                f"option 'teams' = {rule!r}: should be one, each, names, or a team for each of "
                f"{', '.join(map(str, agents))}, such as {'-'.join(str(n % 2) for n in range(len(agents)))}"
            )
    order = list(dict.fromkeys(labels))
    return [order.index(label) for label in labels]


def declared_teams(declared: Any, agents: Sequence[Any]) -> list[str]:
    """Return the name of each seat's team, from `metadata["teams"]`.

    That is a dict from teams to lists of agents, a list of such lists, or a dict from agents to teams.
    """
    groups = dict(enumerate(declared)) if isinstance(declared, list | tuple) else declared
    pairs = [
        pair
        for key, value in (groups.items() if isinstance(groups, Mapping) else ())
        for pair in (
            [(one, key) for one in value] if isinstance(value, list | tuple | set) else [(key, value)]
        )
    ]
    team_of = {str(agent): str(team) for agent, team in pairs}
    if len(pairs) != len(agents) or team_of.keys() != set(map(str, agents)):
        example = {"red": list(agents[::2]), "blue": list(agents[1::2])}
        raise InputError(f"metadata['teams'] should put each agent in one team, as in {example!r:.200}")
    return [team_of[str(agent)] for agent in agents]


def infer_teams(agents: Sequence[object], games: Sequence[PlayedGame], has_winner: bool) -> str:
    """Return the `teams` option that random games show. Names decide whatever the rewards leave open."""
    named = assign_teams("names", agents)
    if not games:
        return "names"
    alike, returns = _paid_alike(games), _returns(games)
    if alike.all():
        return "one" if _rewards_depend_on_play(games) and not has_winner else "names"
    teams = np.array(named)
    if len(games) >= FEWEST_GAMES:
        for members in _constant_sum_teams(named, returns):
            if np.ptp(returns[:, members], axis=0).any():
                teams[members] = len(agents) + members
        # Rivals that never win are also paid alike, but so is every other loser.
        stood_apart = ((returns[:, :, None] == returns[:, None, :]) == alike).all(axis=2).any(axis=0)
        for one, other in np.argwhere(alike & stood_apart & (np.ptp(returns, axis=0) > 0)):
            teams[teams == teams[other]] = teams[one]
    rule = rule_of(teams.tolist())
    return "names" if rule == rule_of(named) or not np.ptp(teams) else rule


def could_change(agents: Sequence[object], games: Sequence[PlayedGame]) -> bool:
    """Tell whether more games could still show other teams than the agents' names do."""
    named = np.array(assign_teams("names", agents))
    has_partners = (_paid_alike(games) & (named[:, None] != named)).any()
    return bool(has_partners or _constant_sum_teams(named.tolist(), _returns(games)))


def rule_of(teams: Sequence[object]) -> str:
    """Return the `teams` option that groups the seats whose labels are equal."""
    order = list(dict.fromkeys(teams))
    return "-".join(str(order.index(team)) for team in teams)


def _returns(games: Sequence[PlayedGame]) -> np.ndarray:
    return np.array([game.rewards.sum(axis=0, dtype=np.float64) for game in games])


def _paid_alike(games: Sequence[PlayedGame]) -> np.ndarray:
    """Return `[seats, seats]`: whether two seats got the same reward at every step."""
    paid = [(column + 0).tobytes() for column in np.concatenate([game.rewards for game in games]).T]
    kinds = np.array([paid.index(column) for column in paid])
    return kinds[:, None] == kinds


def _rewards_depend_on_play(games: Sequence[PlayedGame]) -> bool:
    """A cost or a bonus that only follows the clock says nothing, since rivals get it too."""
    longest = max((game.rewards for game in games), key=len)
    differ = any((game.rewards != longest[: len(game.rewards)]).any() for game in games)
    return differ or any(game.terminated and game.rewards.any() for game in games)


def _constant_sum_teams(teams: Sequence[int], returns: np.ndarray) -> list[np.ndarray]:
    """List the seats of each team in which one member's gain has always been the others' loss."""
    groups = [np.flatnonzero(np.array(teams) == team) for team in set(teams)]
    return [seats for seats in groups if len(seats) > 1 and np.ptp(returns[:, seats].sum(axis=1)) < 1e-5]


def outcomes(returns: np.ndarray, team_of: np.ndarray) -> np.ndarray:
    """Convert returns, `[games, seats]`, to outcomes, `[games, teams]`.

    An outcome is the fraction of rivals that scored less, minus the fraction that scored more. A lone team
    has no rival, so it gets its seats' mean return, clipped.
    """
    teams = team_of.max() + 1
    if teams == 1:
        return returns.mean(axis=1, keepdims=True).clip(-1, 1)
    scores = (returns @ (team_of[:, None] == np.arange(teams))).round(9)
    return np.sign(scores[:, :, None] - scores[:, None, :]).sum(axis=2) / (teams - 1)
