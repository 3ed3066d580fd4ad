"""A hang-up stops a command as SIGTERM does."""

import json
import os
import pty
import signal
import subprocess
import sys
import urllib.request

WAITER = """
import os, signal, sys, time
from sparring.processes.interrupts import stop_on_signals
stop_on_signals()
try:
    print("ready", flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    os.kill(os.getpid(), signal.SIGHUP)  # The shell sends one, and the system another.
    print("saving", file=sys.stderr, flush=True)
    sys.exit(7)
"""


def test_the_clean_up_survives_a_closed_terminal_and_a_second_hang_up():
    window, terminal = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", WAITER], stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with os.fdopen(window, "rb") as screen:
            screen.readline()
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 7


def test_a_job_under_nohup_carries_on():
    script = WAITER.replace("time.sleep(60)", "os.kill(os.getpid(), signal.SIGHUP); time.sleep(0.1)")
    assert subprocess.run(["nohup", sys.executable, "-c", script], capture_output=True).returncode == 0


def test_a_server_shuts_down_in_order(tmp_path):
    command = [sys.executable, "-m", "sparring", "serve", tmp_path, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            urllib.request.urlopen(json.loads(server.stdout.readline())["url"]).close()
        finally:
            server.send_signal(signal.SIGHUP)
        assert server.wait() == 130 and "Traceback" not in server.stderr.read()
