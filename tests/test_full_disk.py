"""On a real file system that fills up, a command stops with the cause, and carries on once there is room."""

import json
import shutil
import subprocess
import sys

import pytest

DISK_BYTES = 16 << 20
# The disk exists only inside the namespace, so all the steps are made there.
STEPS = """
import json, os, subprocess, sys

def run(*arguments):
    program = [sys.executable, "-m", "sparring", *arguments, "--json"]
    done = subprocess.run(program, capture_output=True, text=True)
    return {"status": done.returncode, "error": done.stderr, "result": json.loads(done.stdout or "null")}

command, first, second, spare = json.loads(sys.argv[1])
begun = run(*command, *first)
disk = os.statvfs(".")
with open("ballast", "wb") as ballast:
    ballast.write(bytes(disk.f_bavail * disk.f_frsize - spare))
stopped = run(*command, *second, "--resume")
os.remove("ballast")
print(json.dumps([begun, stopped, run(*command, *second, "--resume")]))
"""
pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


def filled_in_between(disk, *request):
    """What the command gave at first, and once it had room again."""
    mounts = ["--dev-bind", "/", "/", "--size", str(DISK_BYTES), "--tmpfs", disk, "--chdir", disk]
    printed = subprocess.check_output(["bwrap", *mounts, sys.executable, "-c", STEPS, json.dumps(request)])
    begun, stopped, resumed = json.loads(printed)
    assert (begun["status"], stopped["status"], resumed["status"]) == (0, 1, 0), printed
    assert "Traceback" not in stopped["error"]
    return begun["result"], stopped["error"].partition("error:")[2], resumed["result"]


def test_a_run_goes_back_to_the_checkpoint_before_the_one_that_did_not_fit(tmp_path):
    command = ["train", "connect4", "--out", "run", "--set=evaluation.games=0"]
    begun, error, resumed = filled_in_between(tmp_path, command, ["--steps=3000"], ["--steps=6000"], 2 << 20)
    assert "checkpoints" in error and "No space left" in error
    assert resumed["steps"] >= 6000 and resumed["updates"] > begun["updates"]


def test_a_tournament_plays_each_game_once(tmp_path):
    command = ["tournament", "connect4", "random", "scripted", "--out", "cup"]
    _, error, resumed = filled_in_between(tmp_path, command, ["--games=10"], ["--games=1000"], 300 << 10)
    assert "disk is full" in error or "No space left" in error
    assert [resumed["games"], *(player["games"] for player in resumed["players"])] == [1000] * 3
