import subprocess
import sys

PROGRAM = """
import time
from sparring.processes.interrupts import stop_on_signals
class Unlucky:
    def __del__(self): raise KeyboardInterrupt
stop_on_signals()
try:
    Unlucky()
    time.sleep(30)
except KeyboardInterrupt:
    print("stopped")
"""


def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_program_quietly():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("stopped\n", "")
