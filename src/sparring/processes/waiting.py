"""Wait for many pipes at once, by a clock that stops while this process is busy."""

import selectors
import time
from collections.abc import Callable, Sized

from sparring.processes.machine import available_cores

# Ordinary bookkeeping between two waits is shorter than this, and stays on the clock.
LONGEST_CHARGED_PAUSE = 0.005
# An instant bot answers in less time than it takes to put a core to sleep and wake it.
SECONDS_BEFORE_SLEEP = 0.00015
# Putting a line aside takes less than this.
_BRIEF_PAUSE = 0.0001
_spins = True


def stop_spinning() -> None:
    """Make this process's later waiters sleep at once, since it shares a core with what they wait for."""
    global _spins
    _spins = False


class Waiter:
    """Calls a function when its pipe is ready.

    `clock` is in seconds. It counts only the first few milliseconds of a long gap between two waits, such as
    another agent's search. During such a gap a program may have lacked a core, or room in its pipe.
    """

    def __init__(self, seconds_before_sleep: float = SECONDS_BEFORE_SLEEP) -> None:
        self.clock = 0.0
        self.quiet_until = time.monotonic()
        """The last `time.monotonic` at which the pipes that are now being served had nothing to read."""
        # On one core, a waiter that stayed awake would only hold up the answer.
        self._seconds_before_sleep = seconds_before_sleep if _spins and available_cores() > 1 else 0
        self._selector = selectors.DefaultSelector()
        self._woke = time.monotonic()

    def deadline(self, seconds: float) -> float:
        """Return what `clock` will show after that many more seconds."""
        return self.clock + min(time.monotonic() - self._woke, LONGEST_CHARGED_PAUSE) + seconds

    def watch(self, pipe: int, ready: Callable[[], object], writing: bool = False) -> None:
        self._selector.register(pipe, selectors.EVENT_WRITE if writing else selectors.EVENT_READ, ready)

    def forget(self, pipe: int) -> None:
        if pipe in self._selector.get_map():
            self._selector.unregister(pipe)

    def wait(self, seconds: float, until: Sized | None = None) -> None:
        """Serve the pipes that are ready, waiting at most `seconds` for the first.

        With `until`, go on for that long, unless something is added to it.
        """
        select, began = self._selector.select, time.monotonic()
        events = early = select(0)
        while seconds and not events and time.monotonic() - began < self._seconds_before_sleep:
            events = select(0)
        self.clock += min(began - self._woke, LONGEST_CHARGED_PAUSE)
        while True:
            events = events or (select(seconds) if seconds else [])
            woke = time.monotonic()
            self.clock += min(woke - began, seconds + LONGEST_CHARGED_PAUSE)
            self.quiet_until, self._woke = self._woke if early else woke, woke
            for key, _ in events:
                key.data()
            seconds, began, events, early = seconds - (woke - began), woke, [], []
            if until is None or until or seconds <= 0 or time.monotonic() - woke > _BRIEF_PAUSE:
                return

    def close(self) -> None:
        self._selector.close()
