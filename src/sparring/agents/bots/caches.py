"""Let Numba read compiled code from a read-only directory, as in a sandbox or a container."""

import os
import sys
from pathlib import Path

from sparring.processes.scratch import Scratch

_scratch = Scratch()


def borrow_compiled_code() -> None:
    """Numba ignores a cache that it cannot write to, and compiling takes longer than a bot has to start.

    So this gives it one of links to that code. Call it before any module with kernels is imported.
    """
    package = Path(__file__).parents[2]
    if os.access(package, os.W_OK) or os.environ.get("NUMBA_CACHE_DIR") or sys.platform == "win32":
        return
    os.environ["NUMBA_CACHE_DIR"] = str(_scratch.path)

    from numba.core.caching import UserProvidedCacheLocator

    from sparring.games.compiler import cache_directory

    for cache in [*package.rglob("__pycache__"), cache_directory() / "__pycache__"]:
        own = _scratch.path / UserProvidedCacheLocator.get_suitable_cache_subpath(str(cache))
        for file in cache.glob("*.nb[ic]"):
            own.mkdir(exist_ok=True)
            (own / file.name).symlink_to(file)
