"""Programs that speak the line protocol, and what becomes of them when they fail."""

import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import sparring
from sparring.agents.simple import RandomAgent
from sparring.errors import GameError, InputError, SparringWarning
from sparring.games.checking import check_game
from sparring.games.survey import survey_game
from sparring.games.workers import WorkerGame
from sparring.play.checking import check_agent
from sparring.play.returns import play_games
from sparring.play.terminal import play_against

BOTH = np.arange(2)


@pytest.fixture
def counting(load, command):
    return lambda **options: load(f"outside:{command('lines_game.py')}", **{"copies": 2, **options})


def add_two(batch, slots=BOTH):
    batch.step(slots, np.ones((len(slots), 2, 1), np.float32))


def seen(batch, name):
    slots = np.arange(batch.size)
    return batch.observe(slots, batch.seat[slots])[name][:, 0].astype(int).tolist()


def test_a_game_is_played_through_messages_that_come_in_pieces(counting, started):
    batch = started(counting(split=9), 2)
    add_two(batch)
    batch.step(BOTH, np.array([[[0], [0]], [[0], [1]]], np.float32))
    add_two(batch)
    assert (batch.text(0), batch.legal(BOTH[:1], BOTH[1:]).tolist()) == ("total → 5", [[True, False]])
    assert batch.active.tolist() == [[False, True], [False, False]]
    assert (batch.terminated.tolist(), batch.outcome[1].tolist()) == ([False, True], [1, -1])
    assert batch.rewards[:, :, 0].tolist() == [[0, 0], [1, -1]]


def test_every_copy_is_asked_before_any_is_waited_for(counting, started, tmp_path):
    batch = started(counting(fault="meet", at="step", place=tmp_path, step_seconds=20), 2)
    add_two(batch)
    assert seen(batch, "total") == [2, 2] and not batch.truncated.any()


@pytest.mark.parametrize(
    ("fault", "cause"), [("crash", "exited with status 7"), ("hang", "did not answer `step` within 2 s")]
)
def test_a_copy_that_fails_loses_only_its_own_game(counting, started, tmp_path, fault, cause):
    seconds = 2 if fault == "hang" else 20
    batch = started(counting(fault=fault, at="step", once=tmp_path / "once", step_seconds=seconds), 2)
    before = seen(batch, "process")
    with pytest.warns(SparringWarning, match=f"(?s)lines_game.py: it {cause}.*the gears have slipped"):
        add_two(batch)
    (lost,) = np.flatnonzero(batch.truncated)
    assert cause in batch.why_lost(lost) and batch.why_lost(1 - lost) is None
    assert not psutil.pid_exists(before[lost])
    batch.reset(np.array([lost]), np.zeros(1, np.uint64))
    add_two(batch)
    assert [seen(batch, "total")[slot] for slot in (lost, 1 - lost)] == [2, 4]
    assert seen(batch, "process")[1 - lost] == before[1 - lost]


def test_a_lost_game_is_played_again_and_never_scored(counting, tmp_path):
    with pytest.warns(SparringWarning, match="That game is lost"):
        result = sparring.match(
            counting(fault="crash", at="step", once=tmp_path / "a"), "random", "random", games=6
        )
    assert (result.wins + result.losses, result.draws) == (6, 0)
    game = counting(fault="crash", at="step", once=tmp_path / "b")
    with pytest.warns(SparringWarning, match="That game is lost"):
        outcomes, _ = play_games([RandomAgent(game)], np.zeros((6, 2), np.int64))
    assert np.abs(outcomes).tolist() == [[1, 1]] * 6


def test_a_check_of_an_agent_does_not_count_a_lost_game(counting, tmp_path):
    class Watcher(RandomAgent):
        games_begun = 0

        def forget(self, memory, slots):
            self.games_begun += len(slots)

    agent = Watcher(counting(fault="crash", at="step", once=tmp_path / "a"))
    with pytest.warns(SparringWarning, match="That game is lost"):
        report = check_agent(agent, games=2)
    assert (report.ok, report.games, agent.games_begun) == (True, 2, 3)


@pytest.mark.filterwarnings("ignore::sparring.errors.SparringWarning")
def test_a_game_that_always_crashes_is_given_up(counting):
    game = counting(fault="crash", at="step", copies=1)
    with pytest.raises(GameError, match=r"(?s)3 failures running.*status 7.*the gears have slipped"):
        sparring.match(game, "random", "random", games=2)
    assert "exited with status 7" in check_game(game)[0]
    with pytest.raises(GameError, match="exited with status 7"):
        survey_game(game)
    with pytest.raises(GameError, match="exited with status 7"):
        play_against(RandomAgent(game), 1, 0, input, print)


def test_a_worker_outlasts_a_copy_that_hangs_for_longer_than_its_own_time_out(counting, started, tmp_path):
    game = counting(fault="hang", at="step", once=tmp_path / "once", step_seconds=1.5, copies=1)
    with WorkerGame(game, timeout=1) as remote, pytest.warns(SparringWarning, match="within 1.5 s"):
        batch = started(remote)
        add_two(batch, BOTH[:1])
        assert remote.most_slots == 1 and "did not answer" in batch.why_lost(0)


def test_copies_is_a_true_limit(counting, started):
    game = counting()
    with pytest.raises(InputError, match="3 games at once need 3 copies"):
        game.batch(3)
    first = started(game, 2)
    assert seen(started(game), "process")[0] in seen(first, "process")
    add_two(first)
    assert [bool(first.why_lost(slot)) for slot in BOTH] == [True, False]


def test_openings_are_drawn_within_the_limit_and_only_where_they_can_be_repeated(counting):
    result = sparring.match(counting(fixed=True), "random", "random", games=12)
    assert result.wins + result.losses == 12
    with pytest.raises(InputError, match="takes no opening moves"):
        sparring.match(counting(), "random", "random", games=2, opening_moves=1)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (
            "sh -c 'echo no licence >&2; exit 3'",
            r"sh -c .*: it exited with status 3, and did not connect.*\nno lic",
        ),
        ("sh -c 'echo loading; sleep 600':start_seconds=1", r"it did not connect within 1 s.*\nloading"),
    ],
)
def test_a_game_that_never_connects_is_explained(load, program, message):
    with pytest.raises(InputError, match=message):
        load(f"outside:{program}")


def test_a_broken_protocol_is_explained_and_not_retried(counting, started, tmp_path):
    with pytest.raises(InputError, match=r"(?s)lines_game.py: its declaration: teams count from 0.*slipped"):
        counting(fault="nonsense", at="hello")
    with pytest.raises(GameError, match="two of its copies declared different games"):
        started(counting(fault="other", at="hello", once=tmp_path / "once"), 2)
    shape = r"lines_game.py: its answer to `step`: seat 1: observation 'total' has the shape \[3\]"
    with pytest.raises(GameError, match=shape):
        add_two(started(counting(fault="shape", at="step"), 2))


def test_a_program_can_refuse_its_options(load, examples):
    with pytest.raises(InputError, match=r"quickdraw.js: its answer to `hello`: the only option is rounds"):
        load(f"outside:{examples / 'outside'}", round=2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_sparring(command, tmp_path, number):
    ids, struck = tmp_path / "ids", tmp_path / "struck"
    game = f"outside:{command('lines_game.py')}:fault=hang,at=step,copies=1,child={ids},once={struck}"
    arguments = [sys.executable, "-m", "sparring", "match", game, "random", "random"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as match:
        while not struck.exists():
            assert match.poll() is None, match.stderr.read()
            time.sleep(0.02)
        programs = [psutil.Process(int(word)) for word in ids.read_text().split()]
        match.send_signal(number)
        assert "Traceback" not in match.stderr.read()
    assert psutil.wait_procs(programs, timeout=10)[1] == []


def test_the_example_conforms_and_draws_itself(load, started, examples):
    game = load(f"outside:{examples / 'outside'}", copies=2)
    assert game.reproducible and check_game(game) == []
    assert len(started(game).picture(0).shapes) == 6


def test_the_example_is_learned_and_its_agent_runs_no_command(cli, examples, tmp_path):
    game, run = f"outside:{examples / 'outside'}:copies=4", tmp_path / "run"
    settings = ["self_play.games=4", "evaluation.games=2", "cores=1", "workers=false", "learn.batch=128"]
    sets = [word for setting in settings for word in ("--set", setting)]
    assert cli("train", game, "--out", run, "--steps", 3000, *sets, "--json").json["steps"] >= 3000
    assert cli("match", game, run, "random", "--games", 40, "--json").json["score"] > 0.8
    assert sparring.load_agent(str(run)).game.label == "outside:quickdraw:rounds=3"
    saved = next((run / "agents").iterdir()).rename(tmp_path / "agent")
    assert "quickdraw.js" not in (saved / "agent.json").read_text()
    with pytest.raises(InputError, match="--game"):
        sparring.load_agent(str(saved))
