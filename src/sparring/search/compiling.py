"""How the search's kernels are compiled."""

from typing import Any

from sparring.games.jit import njit

# No kernel allocates, so reference counting is off: it would cost more than the arithmetic.
FLAGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "fastmath": {"arcp", "contract", "nsz"},
}
kernel = njit(cache=True, **FLAGS)
inlined = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **FLAGS)
