"""Training runs that are to be compared with each other."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparring.training.request import Subject
from sparring.training.run import train

WARM_UP_STEPS = 2000


def with_budget(
    settings: Mapping[str, Any] | None, minutes: float | None, steps: int | None
) -> dict[str, Any]:
    budget = {key: value for key, value in (("minutes", minutes), ("steps", steps)) if value is not None}
    return dict(settings or {}) | budget


def warm_up(subject: Subject, settings: Mapping[str, Any]) -> None:
    """Load and compile what training needs, or the first run would have less of its minutes to learn in."""
    with tempfile.TemporaryDirectory() as scratch:
        train(subject, Path(scratch), settings=with_budget(settings, 2, WARM_UP_STEPS))
