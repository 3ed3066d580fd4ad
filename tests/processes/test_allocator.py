import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the options are glibc's")

BUSY_THREADS = """
import sys, threading, psutil
from sparring.processes import allocator

def work():
    block = b"x" * 3_000_000
    together.wait()

getattr(allocator, sys.argv[1])()
together, before = threading.Barrier(4), psutil.Process().memory_info().rss
for _ in range(3):
    threads = [threading.Thread(target=work) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
print((psutil.Process().memory_info().rss - before) / 1e6)
"""


def megabytes_held(policy):
    return float(subprocess.check_output([sys.executable, "-c", BUSY_THREADS, policy]))


def test_a_servers_threads_give_back_what_they_free():
    assert megabytes_held("return_freed_memory") < 3


def test_trainings_threads_keep_what_they_free():
    assert megabytes_held("keep_freed_memory") > 9
