"""Break every part of a run on two real Ray nodes, with PostgreSQL and S3, and check what it kept."""

import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import namespace
import psutil
from namespace import wait_for
from postgres import PASSWORD, Postgres
from seaweed import SECRET, Seaweed

from sparring.store.records import LOST
from sparring.store.store import Store

CHECKPOINT_SECONDS = 1
EVALUATION_GAMES = 4
SETTINGS = {
    "network.width": 32,
    "self_play.games": 64,
    "self_play.round_moves": 8,
    "learn.batch": 256,
    "checkpoint_seconds": CHECKPOINT_SECONDS,
    "evaluation.seconds": 1,
    "evaluation.games": EVALUATION_GAMES,
    "cluster.learners": 2,
    "cluster.inference_servers": 1,
}
PATIENCE = 240


class Seen(NamedTuple):
    """What the store held at one moment."""

    checkpoint: object
    snapshots: list
    results: dict
    counted: int
    """Training games. All are against one opponent, so each game that the run counts is among them."""
    workers: list


class Trial:
    def __init__(self, directory, stack):
        self.run, self.log, self.stack = directory / "run", directory / "log", stack
        self.services = [stack.enter_context(kind(directory)) for kind in (Postgres, Seaweed)]
        for service in self.services:
            os.environ.update(service.environment)
        self.head = stack.enter_context(namespace.head(1))
        self.node = stack.enter_context(namespace.node(self.head, 1))
        self.history, self.figures = [], {}

    def launch(self, *arguments):
        with self.log.open("a") as log:
            place = "--out", self.run, "--cluster", self.head.address
            self.driver = namespace.start("train", *place, *arguments, stdout=subprocess.DEVNULL, stderr=log)
        self.stack.callback(self.driver.wait)
        self.stack.callback(self.driver.kill)

    def look(self):
        with Store(self.run, read_only=True) as store:
            newest = next(iter(store.checkpoints()), None)
            counted = sum(series.counts.games for series in store.series("training"))
            workers = (store.fact("workers") or {}).get("workers", [])
            self.history.append(Seen(newest, store.snapshots(), store.results(), counted, workers))
        return self.history[-1]

    def wait(self, condition):
        def holds():
            assert self.driver.poll() is None, self.log.read_text()
            time.sleep(0.2)
            has_begun = any(self.run.glob("checkpoints/step-*"))
            return has_begun and (seen := self.look()).checkpoint and condition(seen) and seen

        return wait_for(holds, PATIENCE)

    def learns(self, lost=(), actors=1):
        """Wait until that many have been lost, by role, and then for a checkpoint with more learning."""

        def is_staffed(seen):
            states = [(own["role"], own["state"]) for own in seen.workers]
            noticed = all(states.count((role, "lost")) >= number for role, number in dict(lost).items())
            return (
                noticed and ("learner", "working") in states and states.count(("actor", "working")) >= actors
            )

        before = self.wait(is_staffed).checkpoint.point.updates
        return self.wait(lambda seen: seen.checkpoint.point.updates > before)

    def surplus(self):
        """Stored training games, less the checkpoint's. They are written first, so it takes the least."""
        first, found = self.look().checkpoint.point.updates, []
        self.wait(
            lambda seen: (
                found.append(seen.counted - seen.checkpoint.point.games)
                or (seen.checkpoint.point.updates > first and found[-2:] == [min(found)] * 2)
            )
        )
        return min(found)

    def kill(self, role):
        """The first of that role that the run lists, which for a learner is rank 0."""
        listed = (own for own in self.look().workers if (own["role"], own["state"]) == (role, "working"))
        psutil.Process(next(listed)["pid"]).kill()

    def age_of_checkpoint(self):
        return time.time() - max(path.stat().st_mtime for path in (self.run / "checkpoints").glob("step-*"))

    def stop_services(self, seconds):
        for service in self.services:
            service.stop()
        time.sleep(seconds)
        for service in self.services:
            service.start()

    def timed(self, fault, began):
        self.figures[f"{fault}: seconds to the next checkpoint"] = round(time.monotonic() - began, 1)


def survive_faults(directory, outage_seconds, one_at_a_time):
    """Raises AssertionError unless all is well. Gives the figures."""
    others = set(namespace.processes())  # As multiprocessing's tracker, after an earlier benchmark.
    with ExitStack() as stack:
        trial = Trial(directory, stack)
        postgres, seaweed = trial.services
        changes = [word for key, value in SETTINGS.items() for word in ("--set", f"{key}={value}")]
        storage = "--database", postgres.url, "--files", seaweed.url
        trial.launch("mnk", "--algo", "ppo", "--opponent", "random", "--minutes", 60, *storage, *changes)
        trial.learns(actors=2)
        _lose_what_costs_no_learning(trial, outage_seconds, one_at_a_time)
        _lose_learners(trial, one_at_a_time)
        _lose_the_driver(trial, one_at_a_time)
        _check_the_store(trial)
    wait_for(lambda: set(namespace.processes()) <= others, 30)
    return trial.figures


def _lose_what_costs_no_learning(trial, outage_seconds, one_at_a_time):
    faults = {
        "actor": lambda: trial.kill("actor"),
        "inference": lambda: trial.kill("inference"),
        "storage": lambda: trial.stop_services(outage_seconds),
    }
    for group in [[fault] for fault in faults] if one_at_a_time else [faults]:
        began = time.monotonic()
        for fault in group:
            faults[fault]()
        trial.learns({role: 1 for role in group if role != "storage"})
        trial.timed(", ".join(group), began)
    assert "start again" not in trial.log.read_text()
    assert trial.surplus() == 0


def _lose_learners(trial, one_at_a_time):
    """In the short form, the only learner to die is the one on the node."""
    faults = {"learner": lambda: trial.kill("learner")} if one_at_a_time else {}
    for number, (name, fault) in enumerate((faults | {"node": trial.node.kill}).items(), 1):
        saved, began = trial.look().checkpoint.point, time.monotonic()
        trial.figures[f"{name}: seconds of learning lost"] = round(trial.age_of_checkpoint(), 1)
        fault()
        trial.learns({"learner": number}, actors=1 + (name != "node"))
        trial.timed(name, began)
        restarts = re.findall(r"from the checkpoint at step ([\d,]+)", trial.log.read_text())
        assert int(restarts[-1].replace(",", "")) >= saved.steps
    if one_at_a_time:
        trial.node = trial.stack.enter_context(namespace.node(trial.head, 1))
        trial.learns(actors=2)


def _lose_the_driver(trial, one_at_a_time):
    trial.figures["driver: seconds of learning lost"] = round(trial.age_of_checkpoint(), 1)
    began = time.monotonic()
    pids = {own["pid"] for own in trial.look().workers if own["state"] == "working"}
    trial.driver.kill()
    wait_for(lambda: pids.isdisjoint(process.pid for process in namespace.processes()), 60)
    saved, looks = trial.look().checkpoint.point, len(trial.history)
    fewer = [] if one_at_a_time else ["--set", "cluster.learners=1", "--set", "cluster.inference_servers=0"]
    trial.launch("--resume", *fewer)
    trial.wait(lambda seen: seen.checkpoint.point.updates > saved.updates)
    trial.timed("driver", began)
    assert min(seen.checkpoint.point.steps for seen in trial.history[looks:]) >= saved.steps
    trial.driver.send_signal(signal.SIGINT)
    assert trial.driver.wait(PATIENCE) == 130, trial.log.read_text()


def _check_the_store(trial):
    from safetensors.numpy import load_file

    last, log = trial.look(), trial.log.read_text()
    for seen, later in zip(trial.history, trial.history[1:], strict=False):
        for early, final in zip(seen.snapshots, last.snapshots[: len(seen.snapshots)], strict=True):
            # One that was saved after the checkpoint from which the run resumed is marked, and kept.
            assert final in (early, replace(early, reason=LOST))
        assert seen.results.items() <= last.results.items()
        assert seen.counted <= later.counted
    assert len({own.name for own in last.snapshots}) == len(last.snapshots) > 2
    pairings = [result.pairing for result in last.results.values()]
    assert len({result.key for result in last.results.values()}) == len(pairings) > 0
    assert max(map(pairings.count, set(pairings))) == EVALUATION_GAMES
    assert last.counted >= last.checkpoint.point.games
    in_bucket = "\n".join(trial.services[1].keys())
    for path in [last.checkpoint.path, *(f"{own.directory}/weights.safetensors" for own in last.snapshots)]:
        assert path in in_bucket
    state = load_file(trial.run / last.checkpoint.path)
    assert state["learner.player.optimiser.steps"].item() == last.checkpoint.point.updates
    assert {own["state"] for own in last.workers} == {"stopped"}
    stored = "".join(path.read_text() for path in [*trial.run.glob("*.json"), *trial.run.glob("*.toml")])
    for unwanted in ("Traceback", PASSWORD, SECRET, os.environ["RAY_AUTH_TOKEN"]):
        assert unwanted not in log + stored, log
    trial.figures |= {
        "snapshots": len(last.snapshots),
        "results": len(pairings),
        "training games": last.counted,
    }
