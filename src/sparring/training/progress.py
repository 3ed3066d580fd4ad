"""What a run tells its caller while it trains, and the words in which that is shown."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from sparring.agents.interface import Agent
from sparring.errors import InputError
from sparring.store.records import Point
from sparring.store.runs import EVALUATION_PREFIX, MEAN_RETURN

MOST_LOSSES_SHOWN = 3
MAX_NAME_LENGTH = 100
_COUNTERS = ("steps", "seconds", "games", "updates")


class Steering(Protocol):
    def present_agent(self) -> Agent: ...

    def log(self, metrics: Mapping[str, float]) -> None: ...

    def stop(self) -> None: ...


@dataclass(frozen=True)
class Progress:
    """What `train` gives its `progress` function. Use it during that call, while the run waits."""

    title: str
    """The game, the algorithm and the hardware."""
    notes: Sequence[str]
    point: Point
    done: float
    """The share of the budget that is used, from 0 to 1."""
    metrics: Mapping[str, float]
    """The latest value of each metric, by name."""
    headline: Sequence[str]
    _run: Steering = field(repr=False)

    @property
    def steps(self) -> int:
        """The steps of play in the run's whole life."""
        return self.point.steps

    @property
    def seconds(self) -> float:
        """The time that the run has trained for."""
        return self.point.seconds

    @cached_property
    def agent(self) -> Agent:
        """An `Agent` with a copy of the present weights. It can be kept."""
        return self._run.present_agent()

    def log(self, metrics: Mapping[str, float] | None = None, /, **more: float) -> None:
        """Store numbers of your own with the run's metrics, for `history`, the dashboard and TensorBoard."""
        given = {**(metrics or {}), **more}
        for name, value in given.items():
            if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_NAME_LENGTH):
                raise InputError(
                    f"a metric's name is text of at most {MAX_NAME_LENGTH} characters, not {name!r:.60}"
                )
            if name in _COUNTERS:
                raise InputError(f"the run counts its '{name}' itself, so give your metric another name")
            if not (isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()):
                raise InputError(f"the metric '{name}' should be a number, not {value!r:.60}")
        self._run.log({name: float(value) for name, value in given.items()})

    def stop(self) -> None:
        """End the run. It saves its agent and a checkpoint, and `train` returns as usual."""
        self._run.stop()


def status_lines(progress: Progress) -> list[str]:
    point, metrics = progress.point, progress.metrics
    counts = (
        f"{as_clock(point.seconds)}  {progress.done:4.0%}  {point.games:,} games  {point.updates:,} updates"
    )
    for unit in ("simulations", "steps"):
        if rate := metrics.get(f"{unit}_per_second"):
            counts += f"  {rate / 1000:,.{0 if rate > 10_000 else 1}f}k {unit}/s"
            break
    losses = [name for name in metrics if name.endswith("loss")]
    shown = progress.headline or [name.rpartition("/")[2] for name in losses[:MOST_LOSSES_SHOWN]]
    learning = [
        f"{name.replace('_', ' ')} {value:.3f}"
        for name, value in metrics.items()
        if name.rpartition("/")[2] in shown
    ]
    measured = []
    for name, value in metrics.items():
        if (figure := name.removeprefix(EVALUATION_PREFIX)) == name or figure.startswith(f"{MEAN_RETURN}_"):
            continue
        style = ".4g" if figure.startswith((MEAN_RETURN, "return_vs_", "exploitability")) else ".0%"
        measured.append(f"{figure.replace('_', ' ').removeprefix('score ')} {value:{style}}")
        if f"{name}_low" in metrics:
            measured[-1] += f" (95%: {metrics[f'{name}_low']:.4g} to {metrics[f'{name}_high']:.4g})"
    return [line for line in (counts, "  ".join(learning), "  ".join(measured)) if line]


def as_clock(seconds: float) -> str:
    return f"{round(seconds) // 60}:{round(seconds) % 60:02}"
