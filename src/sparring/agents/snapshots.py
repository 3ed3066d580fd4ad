"""Pick one of a run's saved agents."""

import math
from pathlib import Path

from sparring.errors import InputError, unknown
from sparring.ratings import Finishes, Ratings, Results, as_evidence, fit_ratings
from sparring.store.runs import EVALUATION_PREFIX, MEAN_RETURN
from sparring.store.store import Store

RUN_ANCHOR = "random"
RETURN_METRIC = EVALUATION_PREFIX + MEAN_RETURN


def run_evidence(store: Store) -> tuple[Results | Finishes, list[tuple[str, str]]]:
    """A run's evaluation games, and the links from each snapshot to its parent."""
    games, snapshots = store.results().values(), store.snapshots()
    results = as_evidence(games, [RUN_ANCHOR, *(snapshot.name for snapshot in snapshots)])
    return results, [(snapshot.name, snapshot.parent) for snapshot in snapshots if snapshot.parent]


def rate_snapshots(store: Store) -> Ratings | None:
    """One fit of a run's evaluation games, with `random` at 0. None before the first game."""
    if not store.count_games():
        return None
    results, links = run_evidence(store)
    return fit_ratings(results, anchor=RUN_ANCHOR, links=links)


def find_snapshot(run: Path, which: str) -> Path:
    """The directory of the `latest`, the `best` by its evaluations, or the one of that name."""
    with Store(run, read_only=True) as store:
        directories = {snapshot.name: run / snapshot.directory for snapshot in store.snapshots()}
        if not directories:
            raise InputError(f"{run} has not saved an agent yet")
        newest_first = list(reversed(directories))
        if which == "best" and (returns := store.metrics([RETURN_METRIC]).get(RETURN_METRIC)):
            earned = dict(returns)
            best = max(
                reversed(store.snapshots()), key=lambda snapshot: earned.get(snapshot.point, -math.inf)
            )
            return directories[best.name]
        if which == "best" and (ratings := rate_snapshots(store)):
            return directories[max(newest_first, key=lambda name: ratings[name].elo)]
    if which in ("latest", "best"):
        return directories[newest_first[0]]
    if which not in directories:
        raise unknown("snapshot", which, ["latest", "best", *directories], str(run))
    return directories[which]
