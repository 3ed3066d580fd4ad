import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import vizdoom
from hypothesis import given
from hypothesis import strategies as st

from sparring.errors import InputError, SparringWarning
from sparring.games.loading import make_game
from sparring.games.outside.doom import loading
from sparring.games.outside.doom.buttons import group_buttons
from sparring.store.store import Store

DUEL = "vizdoom:multi_duel"


def engines(parent=None):
    children = psutil.Process(parent).children(recursive=True)
    return [child for child in children if child.name() == "vizdoom"]


def step(batch, *action):
    slots = np.flatnonzero(batch.active.any(axis=1))
    batch.step(slots, np.broadcast_to(np.float32(action), (len(slots), len(batch.spec.seats), len(action))))


@given(st.lists(st.sampled_from(list(vizdoom.Button.__members__)), unique=True))
def test_every_plain_button_is_one_choice_of_one_head(buttons):
    heads = group_buttons(buttons)
    pressed = [buttons[press.button] for presses in heads.values() for press in presses]
    plain = sorted(name for name in buttons if not name.endswith("_DELTA"))
    assert sorted(name for name in pressed if not name.endswith("_DELTA")) == plain
    assert all(len({press.name for press in presses}) == len(presses) for presses in heads.values())


def test_basic_gives_the_screens_and_the_return_of_the_bare_engine(load, started, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    batch = started(load("vizdoom:basic,resize=none,grey=false"))
    assert not list(tmp_path.iterdir())
    # The library takes over its process's signals, so the bare engine gets a process of its own.
    script = """if True:
        import numpy, vizdoom
        game = vizdoom.DoomGame()
        game.load_config(vizdoom.scenarios_path + "/basic.cfg")
        game.set_window_visible(False)
        game.set_screen_resolution(vizdoom.RES_160X120)
        game.set_screen_format(vizdoom.RGB24)
        game.init()
        game.set_seed(0)
        game.new_episode()
        numpy.save("first", game.get_state().screen_buffer)
        while not game.is_episode_finished():
            game.make_action([0, 1, 1], 4)
        print(game.get_total_reward())
        game.close()
    """
    wanted = float(subprocess.check_output([sys.executable, "-c", script], text=True))
    seen, earned = batch.observe(*np.nonzero(batch.active)), 0
    assert (seen["screen"][0] == np.load("first.npy")).all() and seen["variables"].tolist() == [[50]]
    while not batch.over(0):
        step(batch, 2, 1)
        earned += batch.rewards.sum()
    assert earned == wanted


def test_a_duel_is_scored_by_frags_on_a_private_network(load, started):
    batch, generator = started(load(f"{DUEL},seconds=30")), np.random.default_rng(0)
    ours = Path("/proc/self/ns/net").readlink()
    assert [Path(f"/proc/{engine.pid}/ns/net").readlink() != ours for engine in engines()] == [True, True]
    for _ in range(2):
        totals = np.zeros((2, 4))
        while not batch.over(0):
            step(batch, generator.integers(3), 1)
            totals += batch.rewards[0]
        frags, rivals, dealt, taken = totals.T
        assert batch.steps[0] == batch.spec.max_steps and not batch.why_lost(0)
        assert (rivals == -frags[::-1]).all() and (dealt > 0).all() and (taken < 0).all()
        assert (batch.outcome[0] == np.sign(frags + rivals)).all()
        batch.reset(np.arange(1), np.ones(1, np.uint64))


def test_the_engines_bots_join_every_game_and_fight(load, started):
    batch = started(load("vizdoom:cig,players=1,bots=7,seconds=300,frame_skip=35"))
    for _ in range(2):
        while not (batch.over(0) or batch.rewards[0, 0, batch.spec.rewards.index("rival_frags")] < 0):
            step(batch, *[0] * batch.spec.action_width)
        assert not batch.over(0)
        batch.reset(np.arange(1), np.ones(1, np.uint64))


@pytest.mark.parametrize("name", ["vizdoom:basic", DUEL])
def test_an_engine_that_hangs_or_dies_costs_only_its_game(load, started, name):
    batch = started(load(name, step_seconds=2), 2)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        engines()[-1].send_signal(number)
        with pytest.warns(SparringWarning, match="That game is lost"):
            step(batch, 0, 0)
        (lost,) = [slot for slot in range(2) if batch.why_lost(slot)]
        assert batch.truncated.tolist() == [slot == lost for slot in range(2)]
        batch.reset(np.array([lost]), np.zeros(1, np.uint64))
        step(batch, 0, 0)
        assert batch.active.all() and len(engines()) == batch.active.size


@pytest.mark.parametrize("isolated", [True, False])
def test_nothing_outlives_a_killed_program(tmp_path, isolated):
    script = """if True:
        import numpy, sparring
        batch = sparring.make_game("vizdoom:basic").batch(1)
        batch.reset(numpy.arange(1), numpy.zeros(1, numpy.uint64))
        print(flush=True)
        input()
    """
    environment = os.environ | {"TMPDIR": str(tmp_path)} | ({} if isolated else {"PATH": str(tmp_path)})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment, **pipes) as program:
        program.stdout.readline()
        family, words = program.children(recursive=True), engines(program.pid)[0].cmdline()
        program.kill()
    alive = psutil.wait_procs(family, 10, lambda _: None)[1]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    assert not list(tmp_path.iterdir())
    assert not list(Path("/dev/shm").glob("*" + words[words.index("+viz_instance_id") + 1]))


def test_a_duel_trains_resumes_and_replays_its_frames(cli, tmp_path):
    game, run, cup = f"{DUEL},seconds=2,copies=1,resize=30x40", tmp_path / "run", tmp_path / "cup"
    quick = ["--set", "cores=1", "--set", "evaluation.games=0", "--set", "workers=false"]
    assert cli("train", game, "--out", run, "--steps", 64, *quick).returncode == 0
    assert cli("train", "--resume", "--out", run, "--steps", 128).returncode == 0
    assert cli("match", game, run, "random", "--games", 2, "--out", cup).returncode == 0
    with Store(cup, read_only=True) as store:
        result, replay = store.game(1)
    assert len(replay.pictures) == result.steps + 1 and replay.pictures[0].has_bitmaps
    assert replay.pictures[0].visible([0])[0].jpeg != replay.pictures[0].visible([1])[1].jpeg


def test_a_users_own_scenario_is_played(load, started, tmp_path):
    wad = Path(vizdoom.scenarios_path, "basic.wad")
    (tmp_path / "basic.wad").write_bytes(wad.read_bytes())
    (tmp_path / "my own.cfg").write_text(
        "doom_scenario_path = basic.wad\nliving_reward = 2\nepisode_timeout = 6\n"
        "available_buttons = { TURN_LEFT_RIGHT_DELTA }\n"
    )
    batch = started(load(f"vizdoom:{tmp_path}/my own.cfg"))
    assert batch.spec.move_names() == ("none", "turn_left", "turn_right")
    step(batch, 1)
    step(batch, 1)
    assert batch.truncated[0] and batch.rewards[0].sum() == 4


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("basics", "choose from: basic, .*multi_duel"),
        ("gone.cfg", "no such file"),
        ("basic,players=2", "only a deathmatch"),
        ("cig,players=1", "2 to 8 players and bots"),
        ("multi_duel,bots=1", "takes 2 players and bots together, not 3"),
        ("basic:frame_skip=0", "frame_skip"),
    ],
)
def test_a_bad_argument_is_refused(argument, cause):
    with pytest.raises(InputError, match=cause):
        make_game(f"vizdoom:{argument}")


def test_a_duel_is_refused_without_a_private_network(monkeypatch):
    monkeypatch.setattr(loading, "isolation", list)
    with pytest.raises(InputError, match="bubblewrap"):
        make_game(DUEL)


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "vizdoom", None)
    with pytest.raises(InputError, match=r"pip install '\.\[doom\]'"):
        make_game("vizdoom:basic")
