import json
import subprocess
import sys
from pathlib import Path

import pytest

from sparring import InputError, evaluate, load_agent, train, tune
from sparring.experiments.journal import Trial
from sparring.experiments.space import Space

SMALL = {"network.width": 16, "network.depth": 1, "learn.batch": 64, "evaluation.games": 0, "cores": 1}
QUICK = {"steps": 600, "settings": SMALL, "against": "random", "games": 20, "sims": 0}
VARY = {"learn.learning_rate": "0.001..0.1", "search.sims": "4..12", "learn.symmetries": "true,false"}


def test_the_search_closes_in_on_the_best_value_and_shuns_those_that_fail():
    space, trials = Space({"x": "0.001..10"}, lambda key, changes: float(changes.get(key, 50))), []
    for number in range(40):
        x = (changes := space.propose(trials, 0)).get("x", 50)
        trials.append(Trial(name=str(number), changes=changes, score=None if x < 0.01 else -abs(x - 0.3)))
    late = sorted(trial.changes["x"] for trial in trials[20:])
    assert trials[0].changes == {} and 0.15 < late[10] < 0.6 and late[3] > 0.01


def test_a_stopped_search_resumes_to_the_same_trials_and_keeps_only_the_best_run(tmp_path):
    def stop(trial):
        if trial.name == "trial-1":
            (tmp_path / "b" / "trial-2").mkdir()
            (tmp_path / "b" / "trial-2" / "half-made").touch()
            raise KeyboardInterrupt

    whole = tune("mnk", tmp_path / "a", VARY, trials=3, **QUICK)
    with pytest.raises(KeyboardInterrupt):
        tune("mnk", tmp_path / "b", VARY, trials=3, progress=stop, **QUICK)
    with pytest.raises(InputError, match="Add --resume"):
        tune("mnk", tmp_path / "b", VARY, trials=3, **QUICK)
    with pytest.raises(InputError, match=r"measure\.games = 20, not 30"):
        tune("mnk", tmp_path / "b", VARY, trials=3, resume=True, **QUICK | {"games": 30})
    resumed = tune("mnk", tmp_path / "b", VARY, trials=3, resume=True, **QUICK)
    assert resumed.trials == whole.trials
    assert isinstance(whole.trials[1].changes["search.sims"], int)
    assert whole.best.score == max(trial.score for trial in whole.trials)
    assert [path.name for path in (tmp_path / "b").glob("trial-*")] == [resumed.best.name]
    assert load_agent(resumed.best_agent).game.name == "mnk"


def test_a_trial_whose_settings_are_refused_is_recorded_and_the_search_goes_on(tmp_path):
    found = tune("mnk", tmp_path, {"network.kind": "entity,pixels"}, trials=3, **QUICK)
    assert all("needs an observation" in trial.failure for trial in found.trials[1:])
    assert found.best.name == "trial-0"


def test_an_agents_options_are_tuned_with_no_training(cli, tmp_path):
    run, positions = tmp_path / "run", tmp_path / "solved.txt"
    train("mnk", run, steps=300, settings=SMALL)
    positions.write_text("a1,b1,a2,b2 a3 2\nc1,b1,c2,b2 c3 2\nb1,a1,b2,a2 b3 2\nc3,a1,b3,a2 a3 2\n")
    flags = "--agent", f"{run}:sims=0", "--vary", "sims=20..60", "--positions", positions, "--trials", 3
    found = cli("tune", *flags, "--out", tmp_path / "tuned", "--json").json
    assert found["trials"][0]["score"] < found["best"]["score"] == 1
    assert evaluate(found["best_agent"], positions).move_accuracy == 1
    assert json.loads((tmp_path / "tuned" / "experiment.json").read_text())["format"] == 1


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "nothing is varied"),
        ({"learn.learning_rat": "1..2"}, "Did you mean 'learn.learning_rate'"),
        ({"learn.discount": "0.5..2"}, "'learn.discount' = '2'"),
        ({"search.sims": "8..4"}, "low end must be below"),
        ({"search.sims": "4.5..8"}, "'search.sims' = '4.5'"),
        ({"search.sims": "8"}, "expected LOW..HIGH"),
        ({"learn.symmetries": "0..1"}, "not a number"),
        ({"steps": "10..20"}, "cannot be varied"),
    ],
)
def test_a_bad_range_is_refused_before_anything_is_written(tmp_path, vary, message):
    with pytest.raises(InputError, match=message):
        tune("mnk", tmp_path / "out", vary, **QUICK)
    assert not (tmp_path / "out").exists()


def test_a_directory_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "trial-0").mkdir()
    with pytest.raises(InputError, match="not empty"):
        tune("mnk", tmp_path, VARY, resume=True, **QUICK)
    assert list(tmp_path.iterdir()) == [Path(tmp_path / "trial-0")]


def test_without_optuna_the_install_command_is_given(tmp_path):
    program = "import sys; sys.modules['optuna'] = None; from sparring.cli.main import main; main()"
    command = [sys.executable, "-c", program, "tune", "mnk", "--vary=search.sims=4..8", f"--out={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "pip install '.[tune]'" in done.stderr
