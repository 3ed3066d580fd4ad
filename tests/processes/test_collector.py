import subprocess
import sys

import pytest

COUNTING = """
import gc, time
from sparring.processes.collector import skip_needless_collections

def full_collections():
    before = gc.get_stats()[2]["collections"]
    kept = [[] for _ in range(400_000)]
    return gc.get_stats()[2]["collections"] - before

clock = [0]
time.monotonic = lambda: clock[0]
skip_needless_collections()
print(full_collections())
clock[0] = 60
print(full_collections() > 0)
"""
CARELESS = "\nlog = open('log.txt', 'w')\nlog.write('kept')\n"


def test_full_collections_come_back_after_start_up():
    assert subprocess.check_output([sys.executable, "-c", COUNTING], text=True).split() == ["0", "True"]


def test_a_command_with_a_built_in_game_skips_the_last_collection():
    program = "import atexit, gc; atexit.register(lambda: print(gc.get_freeze_count() > 0))\n"
    program += "from sparring.cli.main import main; main()"
    command = [sys.executable, "-c", program, "match", "connect4", "random", "random", "--games=2"]
    assert subprocess.check_output(command, text=True).endswith("True\n")


@pytest.mark.parametrize("game", ["own.py", "gymnasium:own:CartPole-v1"])
def test_a_file_that_a_users_code_leaves_open_is_still_written(cli, examples, tmp_path, game):
    (tmp_path / "own.py").write_text((examples / "nim.py").read_text() + CARELESS)
    assert cli("check", game, "--json", cwd=tmp_path).json["ok"]
    assert (tmp_path / "log.txt").read_text() == "kept"
