"""The `self` preset's window of past weights."""

from typing import Generic, TypeVar

from sparring.league.settings import LeagueSettings

Member = TypeVar("Member")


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
