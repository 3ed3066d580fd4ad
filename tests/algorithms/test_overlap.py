import threading

import pytest

from sparring.algorithms.overlap import OverlappedActor
from sparring.algorithms.seating import Lineup
from sparring.errors import GameError


class Counting:
    """An actor whose rounds are numbered. Its third never ends by itself."""

    turnover = 0.0

    def __init__(self, failing=0):
        self.rounds, self.failing, self.closed, self.began = 0, failing, False, threading.Semaphore(0)

    def play(self, moves, lineup, stop):
        self.rounds += 1
        self.began.release()
        if self.rounds == self.failing:
            raise GameError("it broke")
        while self.rounds == 3 and not stop():
            threading.Event().wait(0.001)
        self.experience = self.rounds
        return self.rounds

    def close(self):
        self.closed = True


def test_the_next_round_is_played_while_the_last_ones_experience_is_in_use():
    actor = OverlappedActor(inner := Counting())
    for number in (1, 2):
        assert actor.play(8, Lineup(), bool) == number
        assert all(inner.began.acquire(timeout=10) for _ in range(3 - number))
        assert (inner.rounds, actor.experience) == (number + 1, number)
    actor.close()
    assert inner.closed and inner.experience == 3


def test_a_failure_is_raised_in_its_own_round_and_a_stop_ends_a_round():
    actor = OverlappedActor(inner := Counting(failing=2))
    assert actor.play(8, Lineup(), bool) == 1
    with pytest.raises(GameError, match="it broke"):
        actor.play(8, Lineup(), bool)
    assert actor.play(8, Lineup(), lambda: True) == inner.rounds == 3
