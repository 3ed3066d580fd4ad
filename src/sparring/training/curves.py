"""A picture of how a run has learned."""

import os
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sparring.agents.snapshots import rate_snapshots
from sparring.errors import InputError
from sparring.store.files import write_file
from sparring.store.records import Point
from sparring.store.runs import EVALUATION_PREFIX, MEAN_RETURN, is_run, read_run
from sparring.store.store import Store

FORMATS = ("png", "svg", "pdf")
Series = list[tuple[Point, float]]


def plot(run: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> Path:
    """Draw a run's strength and losses. Returns the file: by default, `learning-curve.png` in the run."""
    run = Path(run).expanduser()
    if not is_run(run):
        raise InputError(f"{run} is not a run")
    path = Path(out) if out else run / "learning-curve.png"
    if (kind := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{path}: the picture's name ends in one of {', '.join(FORMATS)}")
    figure = Figure(figsize=(12, 3.6), dpi=110, layout="constrained")
    figure.suptitle(read_run(run).game.title, x=0.005, ha="left", fontweight="bold", parse_math=False)
    rating, shares, losses = figure.subplots(1, 3, sharex=True)
    with Store(run, read_only=True) as store:
        metrics = store.metrics()
        if not metrics:
            raise InputError(f"{run} has measured nothing yet")
        _draw_ratings(rating, store)
    measured = {
        name.removeprefix(EVALUATION_PREFIX): series
        for name, series in metrics.items()
        if name.startswith(EVALUATION_PREFIX)
    }
    measured.pop("score_vs_previous", None)
    if MEAN_RETURN in measured:  # A game of one team has no ratings.
        _draw_series(rating, "Evaluation", measured, marker="o", markersize=3)
        earned = {name: series for name, series in metrics.items() if "reward/" in name}
        _draw_series(shares, "Rewards in a training game", earned)
    else:
        if exploitability := measured.pop("exploitability", None):
            rating.clear()
            _draw_series(rating, "Exploitability", {"exact": exploitability}, marker="o", markersize=3)
            rating.set_yscale("log")
        _draw_series(shares, "Evaluation", measured, marker="o", markersize=3)
        shares.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _draw_series(
        losses, "Losses", {name: series for name, series in metrics.items() if name.endswith("_loss")}
    )
    losses.set_ylim(bottom=min(0, losses.get_ylim()[0]))
    for axes in (rating, shares, losses):
        axes.set_xlabel("minutes")
        axes.set_xlim(left=0)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    picture = BytesIO()
    figure.savefig(picture, format=kind)
    write_file(path, picture.getvalue())
    return path


def _draw_ratings(axes: Axes, store: Store) -> None:
    axes.set_title("Elo above random, with 95% interval", loc="left")
    if not (ratings := rate_snapshots(store)):
        return
    snapshots = sorted(store.snapshots(), key=lambda snapshot: snapshot.point.seconds)
    minutes = [snapshot.point.seconds / 60 for snapshot in snapshots]
    rated = [ratings[snapshot.name] for snapshot in snapshots]
    axes.plot(minutes, [player.elo for player in rated], marker="o", markersize=3)
    axes.fill_between(minutes, [player.low for player in rated], [player.high for player in rated], alpha=0.2)


def _draw_series(
    axes: Axes, title: str, named: Mapping[str, Series], marker: str = "", markersize: int = 0
) -> None:
    axes.set_title(title, loc="left")
    for name, series in named.items():
        minutes, values = [point.seconds / 60 for point, _ in series], [value for _, value in series]
        axes.plot(minutes, values, label=name.replace("_", " "), marker=marker, markersize=markersize)
    if named:
        axes.legend(frameon=False)
