"""GAME arguments: reading them, finding a game again, and never running code that a stored file names."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from gymnasium.envs.classic_control import PendulumEnv
from hypothesis import given
from hypothesis import strategies as st

from sparring import make_game
from sparring.games.adapters.arguments import parse, python_value
from sparring.games.identity import GameIdentity
from sparring.games.loading import game_file, relative_to
from sparring.store.copies import game_of_run
from sparring.store.runs import GAME_DIRECTORY, SETTINGS_FILE, RunInfo
from sparring.store.trust import vouch_for

NUMBERS = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.none()
WORDS = st.sampled_from(["human", "a,b", "maps/a.py", "x:y=1", "it's", "(open", "4x4", ""])
VALUES = NUMBERS | WORDS | st.lists(NUMBERS | WORDS, max_size=3) | st.tuples(NUMBERS, NUMBERS)


@given(st.dictionaries(st.sampled_from(["N", "n", "size"]), VALUES))
def test_options_keep_their_case_type_and_value_through_a_reference(options):
    again = parse(str(parse("pettingzoo:some.module").given(options)))
    assert (again.target, again.entry) == ("some.module", "")
    assert {key: repr(python_value(value)) for key, value in again.options.items()} == {
        key: repr(value) for key, value in options.items()
    }


def test_openspiels_own_spelling_is_the_same_game():
    assert parse("openspiel:leduc_poker(players=3)") == parse("openspiel:leduc_poker:players=3")
    assert parse("openspiel:misere(game=go(komi=1.5,board_size=5)):max_steps=9").options == {
        "game": "go(komi=1.5,board_size=5)",
        "max_steps": 9,
    }


@pytest.mark.parametrize(
    ("reference", "moved", "file"),
    [
        ("mnk:m=4", "mnk:m=4", None),
        ("rules.py:k=3", "/home/rules.py:k=3", "rules.py"),
        ("pettingzoo:envs/a.py:N=2", "pettingzoo:/home/envs/a.py:N=2", "envs/a.py"),
        ("gymnasium:/b.py:Maze-v0", "gymnasium:/b.py:Maze-v0", "/b.py"),
        ("pettingzoo:classic/go_v6:sgf=a.py", "pettingzoo:classic/go_v6:sgf=a.py", None),
        ("pettingzoo:pack.maze@code", "pettingzoo:pack.maze@/home/code", None),
    ],
)
def test_the_file_in_an_argument_is_found_and_moved(reference, moved, file):
    assert (relative_to(reference, Path("/home")), game_file(reference)) == (moved, file and Path(file))


@pytest.mark.parametrize(
    "name",
    [
        "mnk:k=2",
        "openspiel:kuhn_poker:players=3",
        "gymnasium:FrozenLake-v1:map_name=8x8",
        "pettingzoo:pettingzoo.classic.tictactoe_v3",
        "pettingzoo:classic/rps_v2:num_actions=5",
    ],
)
def test_a_saved_identity_loads_a_librarys_own_game(name):
    game = make_game(name)
    identity = GameIdentity.model_validate_json(GameIdentity.of(game).model_dump_json())
    again = make_game(identity.reference)
    assert (again.label, again.spec) == (game.label, game.spec)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("rules", {}),
        ("rules.py", {}),
        ("connect4", {"k": "rules.py"}),
        ("pettingzoo:mine", {}),
        ("pettingzoo:mine/game-v0", {}),
        ("pettingzoo:pettingzoo.py", {}),
        ("pettingzoo:pettingzoo.classic.rps_v2@/elsewhere", {}),
        ("pettingzoo:pettingzoo.classic.rps_v2:warnings", {}),
        ("gymnasium:mine:Maze-v0", {}),
        ("gymnasium:mine", {"Maze-v0:a": 1}),
        ("gymnasium:mine.py", {}),
    ],
)
def test_a_saved_identity_never_leads_to_a_users_code(name, options):
    assert GameIdentity(name=name, options=options, version=1, built_in=True).reference is None


def own_game(game, run):
    info = RunInfo(sparring="0", seed=0, game=GameIdentity.of(game), spaces={}, hardware={})
    vouch_for(run, GAME_DIRECTORY)
    return make_game(game_of_run(run, info))


def test_a_run_loads_its_copy_of_a_module_from_the_current_directory(corridor, tmp_path, monkeypatch, play):
    corridor(extra="gymnasium.register('Corridor-v0', 'corridor:Corridor', max_episode_steps=3)")
    monkeypatch.chdir(tmp_path)
    game = make_game("gymnasium:corridor:Corridor-v0:length=8")
    (tmp_path / "run" / GAME_DIRECTORY).mkdir(parents=True)
    shutil.move(game.sources[0], tmp_path / "run" / GAME_DIRECTORY)
    again = own_game(game, tmp_path / "run")
    *_, batch = play(again)
    assert (again.label, batch.steps[0]) == (game.label, 3)


def test_a_run_finds_a_package_from_another_directory(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "envs", tmp_path / "code" / "my_races")
    monkeypatch.chdir(tmp_path / "code")
    monkeypatch.setattr(sys, "path", list(sys.path))
    game = make_game("pettingzoo:my_races.relay:length=3")
    (tmp_path / SETTINGS_FILE).write_text(f"game = '{game.reference}'")
    monkeypatch.chdir(tmp_path)
    sys.path.remove(str(tmp_path / "code"))
    del sys.modules["my_races"], sys.modules["my_races.relay"]
    assert own_game(game, tmp_path).label == game.label == "pettingzoo:my_races.relay:length=3"


def test_an_environments_class_is_named_by_its_import_path():
    game = make_game(PendulumEnv, g=3.5)
    assert game.reference == "gymnasium:gymnasium.envs.classic_control.pendulum:PendulumEnv:g=3.5"


@pytest.mark.parametrize(
    ("guard", "printed"),
    [
        ("if __name__ == '__main__': ", "corridor.py:Corridor:length=8,max_steps=3\n"),
        ("", 'Call sparring under `if __name__ == "__main__":`'),
    ],
)
def test_an_id_that_a_script_registers_gets_a_reference_that_workers_can_load(corridor, guard, printed):
    script = corridor(
        extra="import sparring\n"
        "gymnasium.register('Mine-v0', Corridor, max_episode_steps=3, kwargs={'length': 8})\n"
        f"{guard}print(sparring.make_game('gymnasium:Mine-v0').reference)"
    )
    done = subprocess.run([sys.executable, game_file(script)], capture_output=True, text=True, check=False)
    assert printed in done.stdout + done.stderr
