import json
import resource
import shutil
import signal
import subprocess
import sys
import time
import tomllib

import numpy as np
import pytest

import sparring
from sparring import InputError, SparringError
from sparring.errors import GameError, SparringWarning
from sparring.store.store import Store, has_store
from sparring.training.checkpoints import load_checkpoint


def checkpoints(run):
    with Store(run, read_only=True) as store:
        return store.checkpoints()


def last_state(run):
    with Store(run) as store:
        return load_checkpoint(store)


def contents(directory):
    files = (
        path for path in directory.rglob("*") if path.is_file() and not path.name.endswith(("-shm", "-wal"))
    )
    return {path: path.read_bytes() for path in files}


def test_a_run_records_what_it_is(finished_run):
    info = json.loads((finished_run / "run.json").read_text())
    assert (info["format"], info["sparring"], info["seed"]) == (1, sparring.__version__, 3)
    assert info["hardware"].keys() >= {"cpu", "cores", "device", "precision"}
    settings = tomllib.loads((finished_run / "settings.toml").read_text())
    assert (settings["game"], settings["search"]["sims"]) == ("connect4:width=7,height=6,k=4", 8)
    assert 0.9 < settings["learn"]["discount"] < 1
    with Store(finished_run, read_only=True) as store:
        assert store.metrics().keys() >= {"policy_loss", "eval/score_vs_random", "eval/move_accuracy"}
        assert [snapshot.reason for snapshot in store.snapshots()][-2:] == ["evaluation", "final"]


def test_a_runs_settings_file_repeats_the_run_exactly(finished_run, tmp_path):
    sparring.train(finished_run / "settings.toml", tmp_path / "same")
    sparring.train(finished_run / "settings.toml", tmp_path / "other", seed=4)
    first, same, other = (
        sparring.load_agent(run) for run in (finished_run, tmp_path / "same", tmp_path / "other")
    )
    assert first.fingerprint == same.fingerprint != other.fingerprint


def test_a_run_on_several_cores_repeats_too(tmp_path, tiny):
    for name in "ab":
        sparring.train("mnk", tmp_path / name, steps=3000, settings=tiny | {"cores": 2})
    assert sparring.load_agent(tmp_path / "a").fingerprint == sparring.load_agent(tmp_path / "b").fingerprint


def test_a_resumed_run_carries_on_with_its_counters_optimiser_window_and_snapshots(tmp_path, tiny):
    first = sparring.train("connect4", tmp_path, steps=2000, settings=tiny)
    before, agent = last_state(tmp_path), sparring.load_agent(tmp_path).fingerprint
    second = sparring.train(None, tmp_path, steps=3000, resume=True)
    after = last_state(tmp_path)
    assert 3000 <= second.steps < 3064
    assert second.games > first.games > 0
    assert second.seconds > first.seconds
    assert after.arrays["optimiser.steps"][0] == second.updates > first.updates
    kept = len(before.arrays["window.features"])
    assert np.array_equal(after.arrays["window.features"][:kept], before.arrays["window.features"])
    assert sparring.load_agent(f"{tmp_path}@step-{first.steps}").fingerprint == agent
    assert sparring.load_agent(tmp_path).fingerprint != agent


def test_resuming_a_finished_run_says_so_and_changes_nothing(tmp_path, tiny):
    first = sparring.train("mnk", tmp_path, steps=500, settings=tiny)
    with pytest.warns(SparringWarning, match="used up its budget.* Give it --minutes"):
        assert sparring.train(None, tmp_path, resume=True) == first
    with pytest.warns(SparringWarning, match="Starting up took all of the new minutes"):
        assert sparring.train(None, tmp_path, minutes=1e-6, resume=True) == first


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_resumes_and_a_second_process_is_refused_meanwhile(
    cli, tmp_path, tiny_flags, number, status
):
    run = tmp_path / "a run"
    arguments = ["train", "connect4", "--out", run, *tiny_flags, "--set", "checkpoint_seconds=0.05"]
    with subprocess.Popen(
        [sys.executable, "-m", "sparring", *arguments], stderr=subprocess.PIPE, text=True
    ) as first:
        try:
            assert "connect4" in first.stderr.readline()
            while first.poll() is None and not (has_store(run) and len(checkpoints(run)) >= 2):
                time.sleep(0.05)
            with pytest.raises(InputError, match="in use by another"):
                sparring.train(None, run, resume=True)
        finally:
            first.send_signal(number)
        assert "Traceback" not in first.stderr.read()
    assert first.returncode == status
    reached = checkpoints(run)[0].point
    totals = cli(*arguments, "--resume", "--steps", reached.steps + 600, "--json").json
    assert totals.keys() >= {"run", "seconds", "games", "steps", "updates"}
    assert reached.steps + 600 <= totals["steps"] < reached.steps + 664
    assert totals["updates"] > reached.updates
    assert len(list((run / "checkpoints").iterdir())) == 2


@pytest.mark.filterwarnings("ignore:the budget ran out")
def test_minutes_count_from_the_start_of_each_call(tmp_path, tiny):
    sparring.train("mnk", tmp_path, minutes=1, settings=tiny, started=time.monotonic() - 61)
    totals = sparring.train(None, tmp_path, minutes=2, resume=True, started=time.monotonic() - 121)
    assert totals.steps == 0
    assert totals.seconds > 182


@pytest.mark.parametrize("damage", [lambda data: data[:-100], lambda data: data[:-4] + b"\xff" * 4])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, tiny, damage):
    sparring.train("mnk", tmp_path, steps=1000, settings=tiny)
    sparring.train(None, tmp_path, steps=2000, resume=True)
    newest, older = checkpoints(tmp_path)
    (tmp_path / newest.path).write_bytes(damage((tmp_path / newest.path).read_bytes()))
    (tmp_path / "checkpoints" / ".draft-killed.safetensors").write_bytes(b"half")
    with pytest.warns(SparringWarning, match="is damaged"):
        totals = sparring.train(None, tmp_path, steps=older.point.steps + 64, resume=True)
    assert totals.steps == older.point.steps + 64
    assert checkpoints(tmp_path)[1] == older
    assert len(list((tmp_path / "checkpoints").iterdir())) == 2


def test_a_full_disk_is_reported_and_the_run_resumes_once_there_is_room(cli, tmp_path, tiny):
    first = sparring.train("connect4", tmp_path, steps=3000, settings=tiny)
    room = (tmp_path / checkpoints(tmp_path)[0].path).stat().st_size

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    message = cli("train", "--out", tmp_path, "--resume", "--steps", 5000, preexec_fn=no_room).refusal(1)
    assert "cannot be written" in message
    assert checkpoints(tmp_path)[0].point.steps == first.steps
    assert sparring.train(None, tmp_path, resume=True).steps >= 5000


def test_existing_work_is_never_overwritten(finished_run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out, message in [
        (finished_run, "already holds a run"),
        (tmp_path, "not empty"),
        (tmp_path / "notes.txt", "is a file"),
        (tmp_path / "notes.txt" / "run", "cannot be written"),
    ]:
        before = contents(finished_run) | contents(tmp_path)
        with pytest.raises(InputError, match=message):
            sparring.train("mnk", out, steps=10)
        assert contents(finished_run) | contents(tmp_path) == before


@pytest.mark.parametrize(
    ("game", "changes", "message"),
    [("mnk", {}, "is a run of connect4"), (None, {"network.width": 8}, "'network' cannot change")],
)
def test_a_run_does_not_resume_as_something_else(finished_run, game, changes, message):
    with pytest.raises(InputError, match=message):
        sparring.train(game, finished_run, resume=True, settings=changes)


def test_a_run_keeps_its_game_file_and_reports_a_change(examples, tmp_path, tiny):
    game, run = tmp_path / "nim.py", tmp_path / "run"
    shutil.copy(examples / "nim.py", game)
    sparring.train(game, run, steps=100, settings=tiny)
    original = game.read_text()
    game.write_text(original.replace("(0, 1) if", "(0, 2) if"))
    with pytest.warns(SparringWarning, match="nim.py has changed"):
        sparring.train(game, run, steps=200, resume=True)
    assert (run / "game" / "nim.py.1").read_text() == original
    game.unlink()
    assert sparring.train(None, run, steps=300, resume=True).steps >= 300
    assert sparring.load_agent(run).choose("a-5,b-4") == "c-3"


def test_a_game_that_returns_nan_ends_the_run_with_its_last_good_weights(examples, tmp_path, tiny):
    game, run, trigger = tmp_path / "nim.py", tmp_path / "run", tmp_path / "trigger"
    broken = f"if __import__('os').path.exists({str(trigger)!r}): return [float('nan')] * 18\n        "
    game.write_text(
        (examples / "nim.py").read_text().replace("return [stones ==", f"{broken}return [stones ==")
    )
    sparring.train(game, run, steps=1000, settings=tiny)
    with (
        pytest.raises(GameError, match=r"keeps failing.*nim.*holds NaN.*seed \d+"),
        pytest.warns(SparringWarning, match="lost its unfinished"),
    ):
        sparring.train(None, run, steps=9000, resume=True, progress=lambda _: trigger.touch())
    state = last_state(run)
    assert state.point.steps >= 1000
    assert all(np.isfinite(array).all() for array in state.arrays.values())


def test_a_run_that_diverges_says_so_and_keeps_its_last_good_checkpoint(tmp_path, tiny):
    sparring.train("connect4", tmp_path, steps=1000, settings=tiny)
    good, agent = checkpoints(tmp_path), sparring.load_agent(tmp_path).fingerprint
    with (
        pytest.raises(SparringError, match="diverged"),
        pytest.warns(SparringWarning, match="update was refused"),
    ):
        sparring.train(None, tmp_path, steps=9000, resume=True, settings={"learn.learning_rate": 1e12})
    assert (checkpoints(tmp_path), sparring.load_agent(tmp_path).fingerprint) == (good, agent)


def test_a_short_budget_of_steps_finishes_games_and_learns_from_them(tmp_path):
    totals = sparring.train("connect4", tmp_path, steps=2000, settings={"evaluation.games": 0})
    assert totals.games > 30
    assert 2000 <= totals.steps < 2100
    with Store(tmp_path, read_only=True) as store:
        assert store.metrics()["learning_rate"][-1][1] > 0
    assert last_state(tmp_path).arrays["network.policy_head.weight"].any()


def test_a_run_whose_database_is_lost_resumes_from_its_checkpoint_files(tmp_path, tiny):
    first = sparring.train("mnk", tmp_path, steps=1000, settings=tiny)
    (tmp_path / "sparring.db").unlink()
    with pytest.warns(SparringWarning, match="lists no checkpoint, so it resumes from"):
        second = sparring.train(None, tmp_path, steps=first.steps + 10, resume=True)
    assert second.updates >= first.updates > 0
    assert checkpoints(tmp_path)[1].point.steps == first.steps


def test_too_few_steps_on_resume_leave_the_budget_as_it_was(finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    with pytest.warns(SparringWarning, match=r"4,0\d\d steps in all"):
        sparring.train(None, run, steps=100, resume=True)
    assert tomllib.loads((run / "settings.toml").read_text())["steps"] == 4000
