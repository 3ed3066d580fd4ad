"""Training runs that are to be compared with each other."""

import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparring.errors import SparringWarning
from sparring.training.run import train
from sparring.training.setup.objects import as_files
from sparring.training.setup.request import Subject

WARM_UP_STEPS = (2000, 8000, 32000)
"""These are tried in turn, as long games and a league's many learners put off the first update."""


def with_budget(
    settings: Mapping[str, Any] | None, minutes: float | None, steps: int | None
) -> dict[str, Any]:
    budget = {key: value for key, value in (("minutes", minutes), ("steps", steps)) if value is not None}
    return as_files(settings or {}) | budget


def warm_up(subject: Subject, settings: Mapping[str, Any]) -> None:
    """Load and compile what training needs, or the first run would have less of its minutes to learn in."""
    for steps in WARM_UP_STEPS:
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
            warnings.simplefilter("ignore", SparringWarning)  # The real run gives those that apply to it.
            totals = train(subject, Path(scratch), settings=with_budget(settings, 2, steps))
        ran_out_of_time = totals.steps < steps
        if totals.updates or ran_out_of_time:
            return
