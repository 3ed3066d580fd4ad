"""Play the next round while the learner learns from the last, as the actors of a cluster do."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from sparring.algorithms.interface import Actor, ActorReport, Stop
from sparring.algorithms.seating import Lineup

_SECONDS_BETWEEN_CHECKS = 0.05


class OverlappedActor:
    """Keeps an actor one round ahead, in a thread of its own.

    A round's experience is then up to one round of updates old. Each decision is stored with the probability
    that it had at the time, so PPO's ratio and V-trace's weights allow for that.
    """

    def __init__(self, actor: Actor) -> None:
        self.experience: Any = None
        self.turnover = 0.0
        self._actor, self._stopping = actor, threading.Event()
        self._thread = ThreadPoolExecutor(1, "actor")
        self._round: Future[ActorReport] | None = None

    def play(self, moves: int, lineup: Lineup, stop: Stop) -> ActorReport:
        """Finish the round that is under way, and begin the next with this lineup."""
        under_way = self._round = self._round or self._begin(moves, lineup)
        while not wait([under_way], _SECONDS_BETWEEN_CHECKS).done:
            if stop():
                self._stopping.set()
        self._round, self.turnover = None, self._actor.turnover
        report, self.experience = under_way.result(), self._actor.experience
        if not stop():
            self._round = self._begin(moves, lineup)
        return report

    def come_to_rest(self) -> None:
        """Wait for the round that is under way. The next `play` gives it."""
        if self._round:
            wait([self._round])

    def close(self) -> None:
        self._stopping.set()
        self.come_to_rest()
        self._round = None
        self._actor.close()

    def _begin(self, moves: int, lineup: Lineup) -> Future[ActorReport]:
        if fetch := lineup.fetch:  # The league may prune a guest before its turn comes.
            lineup = lineup._replace(fetch={guest: fetch(guest) for guest in set(lineup.guests)}.__getitem__)
        self._stopping.clear()
        return self._thread.submit(self._actor.play, moves, lineup, self._stopping.is_set)
