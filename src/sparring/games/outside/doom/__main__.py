"""The program that runs a batch's engines, since ViZDoom's library forks, takes signals and cannot time out.

Each request is a line such as `step 0 1 5`. The reply is a line of JSON that says why any of those slots
failed. All else passes through shared memory.
"""

import ctypes
import json
import mmap
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager, suppress

from sparring.games.outside.doom.engines import Deathmatch, Engines
from sparring.games.outside.doom.setup import EngineSetup

_SECONDS_BETWEEN_CHECKS = 0.2
# Engines that join a network game mostly sleep.
_STARTED_AT_ONCE = 8
_LIBC = ctypes.CDLL(None)


class Server:
    def __init__(self, setup: EngineSetup, memory: mmap.mmap) -> None:
        self._setup, self._shared = setup, setup.views(memory)
        self._engines: dict[int, Engines] = {}
        self._checks = 0
        """The watchdog's clock. It stands still while the run is suspended."""
        self._deadlines: dict[int, float] = {}
        self._failures: dict[int, str] = {}

    def answer(self, request: str, slots: list[int]) -> dict[int, str]:
        self._failures = {}
        if request == "reset":
            self._start([slot for slot in slots if slot not in self._engines])
        call = Engines.reset if request == "reset" else Engines.step
        with _on_this_core() as core:
            for slot in slots:
                if engines := self._engines.get(slot):
                    _move(engines, core)
                    self._attempt(slot, call, self._setup.step_seconds)
                else:
                    self._failures.setdefault(slot, "the engines' process was started again")
        return self._failures

    def watch(self) -> None:
        """Kill the engines of any call that takes too long."""
        while True:
            time.sleep(_SECONDS_BETWEEN_CHECKS)
            self._checks += 1
            for slot, deadline in self._deadlines.copy().items():
                if self._checks > deadline and (engines := self._engines.get(slot)):
                    self._failures.setdefault(slot, "its engine stopped answering")
                    engines.kill()

    def _start(self, slots: list[int]) -> None:
        if not slots:
            return
        kind = Deathmatch if self._setup.is_deathmatch else Engines
        self._engines |= {slot: kind(self._setup, self._shared, slot) for slot in slots}
        # An engine makes a folder in its working directory as it starts, and never uses it.
        with (
            tempfile.TemporaryDirectory() as scratch,
            chdir(scratch),
            ThreadPoolExecutor(_STARTED_AT_ONCE) as threads,
        ):
            for slot in slots:
                threads.submit(self._attempt, slot, kind.start, self._setup.start_seconds)

    def _attempt(self, slot: int, call: Callable[[Engines], None], seconds: float) -> None:
        engines = self._engines[slot]
        self._deadlines[slot] = self._checks + 1 + seconds / _SECONDS_BETWEEN_CHECKS
        try:
            call(engines)
        except Exception as error:  # The library's exceptions share no other base.
            self._failures.setdefault(slot, f"its engine failed: {str(error).strip().rstrip('.')}")
        del self._deadlines[slot]
        if slot in self._failures:
            self._engines.pop(slot).kill()


@contextmanager
def _on_this_core() -> Iterator[int | None]:
    """Stay on the core that the system chose for this request.

    The library and an engine wake each other twice in every tic. That costs half as much on one core.
    """
    if sys.platform != "linux":
        yield None
        return
    allowed, core = os.sched_getaffinity(0), _LIBC.sched_getcpu()
    os.sched_setaffinity(0, [core])
    try:
        yield core
    finally:
        os.sched_setaffinity(0, allowed)


def _move(engines: Engines, core: int | None) -> None:
    if core is not None and core != engines.core:
        engines.core = core
        for process in engines.processes:
            with suppress(OSError):
                os.sched_setaffinity(process.pid, [core])


def main() -> None:
    setup = EngineSetup(*json.loads(sys.argv[1]))
    server = Server(setup, mmap.mmap(int(sys.argv[2]), 0))
    # The engines inherit the standard streams, and must neither read requests nor print among the replies.
    requests, replies = os.fdopen(os.dup(0)), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=server.watch, daemon=True).start()
    for line in requests:
        request, *slots = line.split()
        os.write(replies, json.dumps(server.answer(request, list(map(int, slots)))).encode() + b"\n")
    os._exit(0)  # The supervisor ends the engines, which is quicker than asking them.


if __name__ == "__main__":
    main()
