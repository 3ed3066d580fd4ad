"""The `self` preset's window of past weights."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sparring.league.settings import LeagueSettings

Member = TypeVar("Member")


class Handicap(NamedTuple):
    """How a rival plays otherwise than the learner."""

    temperature: float = 1.0
    frame_skip: int | None = None


NO_HANDICAP = Handicap()


class History(Generic[Member]):
    """The gaps grow with the run, so a window of fixed size always covers the same share of it."""

    def __init__(self, settings: LeagueSettings) -> None:
        self._settings = settings
        self.members: dict[int, Member] = {}
        """By the run's steps when each joined, oldest first."""

    def is_due(self, steps: int) -> bool:
        newest = max(self.members, default=-1)
        return steps > newest and steps >= newest * (1 + self._settings.past_growth)

    def add(self, steps: int, member: Member) -> None:
        self.members[steps] = member
        while len(self.members) > self._settings.past_window:
            del self.members[min(self.members)]

    def handicap(self, steps: int) -> Handicap:
        """For the member that joined then, and the same after a resume."""
        generator, skips = np.random.default_rng(steps), self._settings.past_frame_skips
        temperature = self._settings.past_temperature ** generator.random()
        return Handicap(temperature, int(generator.choice(skips)) if skips else None)
