import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from sparring.processes.launch import Launch
from sparring.processes.logs import CappedLog
from sparring.processes.process import Process
from sparring.processes.waiting import Waiter

# It has a child, and a daemon in a session of its own. All ignore polite signals, and end by themselves.
FAMILY = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            print("all here", flush=True)
        else:
            os._exit(0)
time.sleep(120)
"""
OWNER = """
import sys
from pathlib import Path
from sparring.processes.launch import Caps, Launch
from sparring.processes.process import Process
from sparring.processes.sandbox import Sandbox
from sparring.processes.waiting import Waiter

arguments, waiter = [sys.executable, "-c", sys.argv[1]], Waiter()
sandbox = Sandbox({}, Path("/"), Caps(1 << 28, 16, 1 << 20))
launch = sandbox.launch(arguments, {}) if sys.argv[2] == "True" else Launch(arguments)
show = lambda data: print(data.decode(), flush=True)
process = Process(launch, waiter, show, show)
while True:
    waiter.wait(1)
"""


def living(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


def run_until(waiter, done):
    deadline = time.monotonic() + 60
    while not done():
        assert time.monotonic() < deadline
        waiter.wait(0.05)


@pytest.mark.parametrize("isolated", [False, True])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_is_left_when_its_owner_is_ended(ending, isolated):
    source = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + OWNER
    command = [sys.executable, "-c", source, FAMILY, str(isolated)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0
    ) as owner:
        greeting = owner.stdout.readline()
        family = psutil.Process(owner.pid).children(recursive=True)
        os.killpg(owner.pid, ending)
    assert greeting == b"all here\n" and len(family) >= 4
    run_until(Waiter(), lambda: not living(family))


def test_stopping_a_program_ends_its_daemons_before_it_returns():
    waiter, heard, before = Waiter(), [], set(psutil.Process().children(recursive=True))
    process = Process(Launch([sys.executable, "-c", FAMILY]), waiter, heard.append, heard.append)
    run_until(waiter, lambda: heard)
    family = set(psutil.Process().children(recursive=True)) - before
    process.stop()
    assert len(family) >= 4 and not living(family)


def test_children_end_with_a_program_that_exits():
    waiter, heard = Waiter(), []
    source = (
        "from subprocess import *; print(Popen(['/bin/sleep', '120'], start_new_session=True).pid); exit(4)"
    )
    process = Process(Launch([sys.executable, "-c", source]), waiter, heard.append, heard.append)
    run_until(waiter, lambda: process.exit)
    assert process.exit.status == 4
    assert not psutil.pid_exists(int(b"".join(heard)))


def test_input_larger_than_a_pipe_arrives_whole_and_in_order():
    waiter, heard, data = Waiter(), bytearray(), os.urandom(1 << 20)
    process = Process(Launch(["/bin/cat"]), waiter, heard.extend, heard.extend)
    process.send(data)
    process.send(b"end")
    run_until(waiter, lambda: len(heard) > len(data) + 2)
    process.stop()
    assert heard == data + b"end"


def test_a_log_keeps_its_start_and_its_end():
    log = CappedLog(8)
    for piece in (b"ab", b"cdefgh", b"ijklmnop"):
        log.add(piece)
    assert log.take() == "abcd\n[8 bytes left out]\nmnop"
    assert log.take() == ""
