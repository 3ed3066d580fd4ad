import sys
import time
from contextlib import closing

import psutil

from sparring.processes.launch import Launch
from sparring.processes.process import Process
from sparring.processes.waiting import Waiter

# It answers each line, while a child of its own keeps busy.
SPINNER = """
import os, sys, time
if (child := os.fork()) == 0:
    end = time.time() + 120
    while time.time() < end: time.sleep(0.001)
for line in sys.stdin:
    print(child, flush=True)
"""


def test_a_capped_program_is_frozen_while_it_rests_and_wakes_when_it_is_needed():
    with closing(Waiter()) as waiter:
        output = bytearray()
        launch = Launch([sys.executable, "-c", SPINNER], memory_bytes=1 << 30)
        process = Process(launch, waiter, output.extend, output.extend)

        def until(condition):
            deadline = time.monotonic() + 60
            while not condition():
                assert time.monotonic() < deadline
                waiter.wait(0.01)

        try:
            process.send(b"\n")
            until(lambda: output.endswith(b"\n"))
            child = psutil.Process(int(output))
            process.rest()
            until(lambda: child.status() == psutil.STATUS_STOPPED)
            process.send(b"\n")
            until(lambda: output.count(b"\n") == 2 and child.status() != psutil.STATUS_STOPPED)
            process.rest()
            until(lambda: child.status() == psutil.STATUS_STOPPED)
        finally:
            process.stop()
    assert not child.is_running()
