"""Numba's `njit`, with a disk cache that notices damaged files, and edits in the files that a kernel calls.

Every kernel of the package that is cached takes `njit` from here.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import get_host_cpu_features
from numba.core.serialize import dumps

from sparring.games.fingerprints import reach_digest


def njit(function: Any = None, /, *, cache: bool = False, stamp: bytes | None = None, **flags: Any) -> Any:
    """Cached code is good until `stamp` changes. By default that is a hash of all that the kernel reaches."""
    if function is None:
        return partial(njit, cache=cache, stamp=stamp, **flags)
    kernel = numba.njit(**flags)(function)
    if cache and kernel is not function:
        with suppress(RuntimeError):  # No directory can be written, so each process compiles for itself.
            kernel._cache = _KernelCache(function, lambda: stamp or reach_digest(function))
    return kernel


def cpu_features() -> list[str]:
    """Those that Numba compiles for, such as `+avx2`. There are none under `NUMBA_CPU_NAME=generic`."""
    given = numba.config.CPU_FEATURES
    return (get_host_cpu_features() if given is None else given).split(",")


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any], stamp: Callable[[], bytes]) -> None:
        super().__init__(function)
        self._cache_file = _SealedFiles(self._cache_path, self._impl.filename_base, stamp)


class _SealedFiles(IndexDataCacheFile):
    """Each entry carries its key and a checksum, and one that does not match counts as missing.

    Numba writes its index before the entry, so another process can meet a new index beside an old entry.
    """

    def __init__(self, directory: str, name: str, stamp: Callable[[], bytes]) -> None:
        super().__init__(directory, name, None)
        del self._source_stamp
        self._stamp = stamp

    @cached_property
    def _source_stamp(self) -> bytes:
        """Worked out at the first call, when every name that the kernel uses is bound."""
        return self._stamp()

    def load(self, key: Any) -> Any:
        try:
            checksum, entry = super().load(key)
            if checksum != self._checksum(entry):
                return None
        except Exception:  # A damaged pickle can raise anything.
            return None
        stored_key, code = pickle.loads(entry)
        return code if stored_key == key else None

    def save(self, key: Any, data: Any) -> None:
        entry = dumps((key, data))
        with suppress(OSError):  # A full disk costs the next process time, and no more.
            super().save(key, (self._checksum(entry), entry))

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:
            return {}

    def _checksum(self, entry: bytes) -> bytes:
        return hashlib.sha256(self._source_stamp + entry).digest()
