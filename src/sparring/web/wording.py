"""Numbers as people read them. Each is a filter in the templates, and shows a missing value as a dash."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

FILTERS: dict[str, Callable[..., str]] = {}


def _filter(write: Callable[..., str]) -> Callable[..., str]:
    @wraps(write)
    def or_dash(value: float | None, *options: Any) -> str:
        known = value is not None and math.isfinite(value)
        return write(value, *options).replace("-", "−") if known else "–"

    FILTERS[write.__name__] = or_dash
    return or_dash


@_filter
def number(value: float) -> str:
    """Whole from 1,000 up, and else to four figures."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


@_filter
def compact(value: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= 0.9995 * size:
            return f"{value / size:.3g}{letter}"
    return f"{value:.3g}"


@_filter
def percent(value: float, decimals: int = 0) -> str:
    return f"{value:.{decimals}%}"


@_filter
def elo(value: float) -> str:
    return f"{round(value):+,}" if round(value) else "0"


@_filter
def duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours} h {minute} min" if hours else f"{minute} min {second} s" if minute else f"{second} s"


@_filter
def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
