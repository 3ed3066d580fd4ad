import subprocess
import sys

PROGRAM = """
import gc, time
from sparring.processes.collector import skip_needless_collections

def full_collections():
    before = gc.get_stats()[2]["collections"]
    kept = [[] for _ in range(400_000)]
    return gc.get_stats()[2]["collections"] - before

clock = [0]
time.monotonic = lambda: clock[0]
skip_needless_collections()
log = open("log.txt", "w")
log.write(str(full_collections()))
clock[0] = 60
log.write(f" {full_collections() > 0}")
"""


def test_full_collections_come_back_after_start_up_and_a_users_open_file_is_still_written(tmp_path):
    (tmp_path / "own.py").write_text(PROGRAM)
    subprocess.run([sys.executable, "-c", "import own"], cwd=tmp_path, check=True)
    assert (tmp_path / "log.txt").read_text() == "0 True"


def test_a_command_with_a_built_in_game_skips_the_last_collection():
    program = "import atexit, gc; atexit.register(lambda: print(gc.get_freeze_count() > 0))\n"
    program += "from sparring.cli.main import main; main()"
    command = [sys.executable, "-c", program, "match", "connect4", "random", "random", "--games=2"]
    assert subprocess.check_output(command, text=True).endswith("True\n")
