"""Keep Python's garbage collector from walking all of torch as one of our own programs starts and ends.

Those walks find nothing, and took a third of a short command's time.
"""

import atexit
import gc
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

_START_UP_SECONDS = 15.0
_NEVER = 1 << 30
_GENERATED = "sparring_game_"


@cache
def skip_needless_collections() -> None:
    """Only full collections are put off, and only while the libraries load."""
    usual, deadline = gc.get_threshold(), time.monotonic() + _START_UP_SECONDS

    def end_start_up(*_: Any) -> None:
        if time.monotonic() > deadline:
            gc.set_threshold(*usual)
            gc.callbacks.remove(end_start_up)

    gc.set_threshold(*usual[:2], _NEVER)
    gc.callbacks.append(end_start_up)
    atexit.register(_leave_quickly)


def _leave_quickly() -> None:
    """Not once a user's code is loaded, since it takes the last collection to close the files left open."""
    homes = sys.prefix, sys.base_prefix, str(Path(__file__).parents[1])
    modules = [module for name, module in sys.modules.copy().items() if not name.startswith(_GENERATED)]
    files = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
    if all(str(file).startswith(homes) for file in files if file):
        gc.freeze()
