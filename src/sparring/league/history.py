"""The window of a learner's earlier weights that the `past` rule draws from."""

from typing import Generic, TypeVar

import numpy as np

from sparring.league.settings import LeagueSettings

PAST_PREFIX = "past-"
"""The names of a learner's past weights start with this."""

Member = TypeVar("Member")


class PastWeights(Generic[Member]):
    """The gaps between members grow with the run, so the window always covers the same fraction of it."""

    def __init__(self, settings: LeagueSettings) -> None:
        self._settings = settings
        self.members: dict[int, Member] = {}
        """The members, oldest first, keyed by the run's step count when each joined."""

    def is_due(self, steps: int) -> bool:
        newest = max(self.members, default=-1)
        return steps > newest and steps >= newest * (1 + self._settings.past_growth)

    def add(self, steps: int, member: Member) -> None:
        self.members[steps] = member
        while len(self.members) > self._settings.past_window:
            del self.members[min(self.members)]

    def temperature(self, steps: int) -> float:
        """Return the temperature of the member that joined then. It is log-uniform, and survives a resume."""
        return self._settings.past_temperature ** np.random.default_rng(steps).random()
