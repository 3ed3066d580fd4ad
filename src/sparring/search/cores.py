"""Spread the search of one game over the cores. The compiled code that does the work releases the GIL."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from time import perf_counter
from typing import TypeVar

import numpy as np

from sparring.processes.machine import available_cores

# Handing work to another thread costs about a third of this.
LEAST_PART_SECONDS = 150e-6
Answer = TypeVar("Answer")


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, available_cores() - 1), "search")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def side_by_side(count: int, work: Callable[[int], Answer]) -> list[Answer]:
    """Call `work` with each number below `count`, on a core each."""
    futures = [_helpers().submit(work, index) for index in range(1, count)]
    try:
        return [work(0), *(future.result() for future in futures)]
    except Exception:
        wait(futures)
        raise


class Spread:
    """Splits a batch's rows between as many cores as its cost repays. No row's result depends on that."""

    def __init__(self, cores: int) -> None:
        self.cores, self._seconds_each = cores, 0.0

    def __call__(self, work: Callable[[int, slice], np.ndarray], rows: int) -> np.ndarray:
        """`work` takes a core's number and its rows."""
        parts = max(1, min(self.cores, rows, int(rows * self._seconds_each / LEAST_PART_SECONDS)))
        size = math.ceil(rows / parts)

        def timed(core: int) -> np.ndarray:
            began, answer = perf_counter(), work(core, slice(core * size, (core + 1) * size))
            if not core:
                self._seconds_each = (perf_counter() - began) / size
            return answer

        answers: Sequence[np.ndarray] = side_by_side(math.ceil(rows / size), timed)
        return answers[0] if len(answers) == 1 else np.concatenate(answers)
