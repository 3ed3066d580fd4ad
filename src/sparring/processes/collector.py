"""Keep Python's garbage collector from walking all of torch as one of our own programs starts and ends.

Those walks find nothing, and would take a third of a short command's time.
"""

import atexit
import gc
import time
from functools import cache
from typing import Any

_START_UP_SECONDS = 15.0
_NEVER = 1 << 30


@cache
def skip_needless_collections() -> None:
    """Only full collections are skipped: those while the libraries load, and the last."""
    usual, deadline = gc.get_threshold(), time.monotonic() + _START_UP_SECONDS

    def end_start_up(*_: Any) -> None:
        if time.monotonic() > deadline:
            gc.set_threshold(*usual)
            gc.callbacks.remove(end_start_up)

    gc.set_threshold(*usual[:2], _NEVER)
    gc.callbacks.append(end_start_up)
    atexit.register(_skip_last_collection)


def keep_last_collection() -> None:
    """Call this before running a user's code. That collection writes out any file which it leaves open."""
    atexit.unregister(_skip_last_collection)


def _skip_last_collection() -> None:
    gc.freeze()
