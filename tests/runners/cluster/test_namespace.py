import os
import socket
import sys

import namespace
import pytest
from namespace import isolated


@isolated
def look_around():
    return [name for _, name in socket.if_nameindex()], namespace.processes()


@isolated
def fail(number):
    assert number == 2


def test_a_body_sees_only_loopback_and_no_other_process():
    assert look_around() == (["lo"], [])


def test_a_bodys_failure_fails_its_caller():
    with pytest.raises(AssertionError, match="assert 1 == 2"):
        fail(1)


def test_a_process_that_is_left_behind_is_named():
    daemon = "import subprocess; subprocess.Popen(['sleep', '321'], start_new_session=True)"
    with pytest.raises(AssertionError, match=r"left behind: \d+ sleep 321"):
        namespace.run([sys.executable, "-c", daemon], env={**os.environ, "SECONDS_TO_LEAVE": "0.2"})


def test_nothing_starts_ray_outside_a_namespace(monkeypatch):
    monkeypatch.delenv("SPARRING_TEST_NAMESPACE", raising=False)
    with pytest.raises(AssertionError, match="must run under"):
        namespace.sparring("--help")
