"""A run's metrics as a table."""

import math
import os
from dataclasses import asdict

from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.store.records import Point
from sparring.store.runs import is_run
from sparring.store.store import Store


def history(run: str | os.PathLike[str]) -> dict[str, list[float]]:
    """Return every metric of a run, which may be under way, as columns that `pandas.DataFrame` takes.

    The first are `steps`, `seconds`, `games` and `updates`. There is a row for each number of steps at which
    something was measured, with NaN for what was not.
    """
    if not is_run(directory := user_path(run)):
        raise InputError(f"{directory} is not a run")
    with Store(directory, read_only=True) as store:
        series = store.metrics()
    rows: dict[int, dict[str, float]] = {}
    for point, name, value in sorted(
        ((point, name, value) for name, values in series.items() for point, value in values),
        key=lambda measured: (measured[0].steps, measured[0].seconds),
    ):
        rows.setdefault(point.steps, {}).update({name: value, **asdict(point)})
    names = dict.fromkeys(["steps", *asdict(Point()), *series])
    return {name: [row.get(name, math.nan) for row in rows.values()] for name in names}
