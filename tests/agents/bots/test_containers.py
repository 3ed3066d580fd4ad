"""`docker:` bots in a real Podman."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from podman import Podman

from sparring.agents.bots.description import Bot
from sparring.errors import InputError, SparringError

BASE = "localhost/base"


@pytest.fixture(scope="module")
def storage():
    with Podman() as podman:
        podman.make_image(BASE)
        yield podman


@pytest.fixture
def podman(storage, monkeypatch, tmp_path):
    """The engine. Whatever a test does, no container remains, and no file in the working directory."""
    for name, value in storage.environment.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    yield storage
    assert storage.leftovers() == []
    assert list(Path.cwd().iterdir()) == []


@pytest.fixture
def contained(podman, program):
    """A bot as `program` makes it, in a container."""

    def contained(source="", image=BASE):
        text = Path(shlex.split(program(source))[-1]).read_text()
        return f"docker:{image} python -c {shlex.quote(text)}"

    return contained


@pytest.fixture
def derive(podman, write):
    """Build an image from the base and some lines of a Dockerfile."""

    def derive(lines):
        podman.build("localhost/derived", Path(write(f"FROM {BASE}\n{lines}\n", "image/Dockerfile")).parent)
        return "localhost/derived"

    return derive


@pytest.fixture
def wrap(podman, write, monkeypatch):
    """Put a script called `docker` in the engine's place. It runs some lines, and then Podman."""

    def wrap(lines):
        script = Path(write(f'#!/bin/sh\n{lines}\nexec {podman.program} "$@"\n', "bin/docker"))
        script.chmod(0o755)
        monkeypatch.setenv("SPARRING_CONTAINER_ENGINE", str(script))

    return wrap


SURVEY = """
def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return error.strerror

def fill(directory, megabytes):
    with open(directory + "/file", "wb") as file:
        file.write(bytes(megabytes << 20))

def fork():
    if not os.fork():
        time.sleep(600)

status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print(json.dumps({
    "user": os.getuid(),
    "rights": [int(status["CapBnd"], 16), int(status["NoNewPrivs"])],
    "interfaces": os.listdir("/sys/class/net"),
    "writable": [top for top in ("/", "/run", "/var/tmp", "/dev", "/tmp") if not attempt(fill, top, 1)],
    "filling": [attempt(fill, "/tmp", 6), attempt(fill, "/tmp", 8), bool(attempt(fill, "/dev/shm", 2))],
    "children": [attempt(fork) for _ in range(30)].count(None),
    "variables": {name: value for name, value in os.environ.items() if "secret" in value or name == "LEVEL"},
    "arguments": sys.argv[1:],
}), file=sys.stderr)
"""


@pytest.mark.parametrize("name", ["podman", "docker"])
def test_a_bot_plays_under_its_caps_whatever_podman_is_called(contained, play, wrap, monkeypatch, name):
    if name == "docker":
        wrap("echo 'Emulate Docker CLI using podman.' >&2")
    monkeypatch.setenv("https_proxy", "http://me:secret@127.0.0.1:9")
    ended = play(Bot(contained(SURVEY) + " --deep", environment={"LEVEL": "3"}), processes=20, disk_mb=8)
    assert ended.forfeit is None
    assert json.loads(ended.log.splitlines()[-1]) == {
        "user": 65534,
        "rights": [0, 1],
        "interfaces": ["lo"],
        "writable": ["/tmp"],
        "filling": [None, "No space left on device", True],
        "children": 19,
        "variables": {"LEVEL": "3"},
        "arguments": ["--deep"],
    }


def test_podman_is_found_where_there_is_no_docker(podman, contained, play, monkeypatch, tmp_path):
    monkeypatch.delenv("SPARRING_CONTAINER_ENGINE")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs docker or podman"):
        play(contained())
    (tmp_path / "podman").symlink_to(podman.program)
    assert [ended.forfeit for ended in play(contained(), seeds=(1, 2))] == [None, None]


@pytest.mark.parametrize(
    ("source", "limits", "reason"),
    [
        ("def act(message): b'x' * (200 << 20)", {"memory_mb": 64}, "memory: used more than 64 MB"),
        ("def act(message): time.sleep(600)", {"move_seconds": 0.2}, "timeout: no move within 0.2 s"),
        ("def act(message): 1 / 0", {}, "crash: exited with status 1. ZeroDivisionError"),
        ("print('Error: OCI', file=sys.stderr); sys.exit(125)", {}, "start-up: exited with status 125"),
    ],
)
def test_a_fault_is_a_forfeit_with_its_reason(contained, play, source, limits, reason):
    assert play(contained(source), **limits).forfeit.reason.startswith(reason)


def test_a_container_that_is_stopped_leaves_no_cgroup(contained, play):
    source = "def act(message): print(os.uname().nodename, file=sys.stderr); reply(message, move='none')"
    name = play(contained(f"{source}; time.sleep(600)")).log.strip()
    assert len(name) == 12
    assert [top for top, _, _ in os.walk("/sys/fs/cgroup") if name in top] == []


@pytest.mark.parametrize("seconds", [0.05, 0.15, 0.3])
def test_a_container_that_is_cut_off_as_it_starts_is_removed(contained, play, seconds):
    ended = play(contained("time.sleep(600)"), start_seconds=seconds)
    assert ended.forfeit.reason.startswith("start-up: not ready")


@pytest.mark.parametrize(
    ("command", "cause"), [("absent", "executable file not found"), ("/usr", "permission denied")]
)
def test_a_command_that_cannot_run_forfeits(podman, play, command, cause):
    reason = play(f"docker:{BASE} {command}").forfeit.reason
    assert reason.startswith("start-up") and cause in reason


@pytest.mark.parametrize(
    ("bot", "problem"),
    [
        ("docker:localhost/absent", "image not known. The engine must be running, and the image built"),
        (f"docker:--privileged {BASE}", "takes no options"),
        (f"docker:{BASE}", "it has no CMD or ENTRYPOINT"),
    ],
)
def test_an_image_that_cannot_be_run_is_refused(podman, load, bot, problem):
    with pytest.raises(InputError, match=problem):
        load(bot)


def test_an_image_with_a_volume_is_refused(derive, load):
    with pytest.raises(InputError, match="declares a VOLUME"):
        load(f"docker:{derive('VOLUME /data')} python")


def test_a_rebuilt_image_has_a_new_fingerprint(derive, load):
    first, again = (load(f"docker:{derive('CMD python')}").fingerprint, load("docker:derived").fingerprint)
    assert first == again != load(f"docker:{derive('CMD python3')}").fingerprint


def test_what_a_build_left_in_tmp_takes_none_of_the_scratch_space(contained, derive, play, write):
    write("x" * (3 << 20), "image/download")
    bot = contained("print(os.listdir('/tmp'), file=sys.stderr)", derive("COPY download /tmp/"))
    ended = play(bot, disk_mb=1)
    assert (ended.forfeit, ended.log) == (None, "[]\n")


def test_a_limit_that_the_engine_drops_refuses_the_bot(contained, load, wrap):
    wrap("[ $1 = create ] && echo 'WARNING: No support for memory limits. Limitation discarded.' >&2")
    with pytest.raises(InputError, match="Limitation discarded"):
        load(contained())


def test_an_engine_that_dies_is_not_scored_against_the_bot(contained, play, wrap, tmp_path):
    dead = tmp_path / "dead"
    wrap(f"[ $1 = run ] && touch {dead}; [ -e {dead} ] && echo 'Cannot connect' >&2 && exit 125")
    with pytest.raises(SparringError, match=r"no fault of its own.*Cannot connect"):
        play(contained())


def test_an_engine_whose_runtime_fails_is_not_scored_against_the_bot(contained, play, wrap, write):
    runtime = Path(write("#!/bin/sh\necho 'cannot set up cgroups' >&2; exit 1\n", "bin/runtime"))
    runtime.chmod(0o755)
    wrap(f'set -- --runtime {runtime} "$@"')
    with pytest.raises(SparringError, match=r"no fault of its own.*cannot start the container"):
        play(contained())


def test_nothing_outlives_a_sparring_that_is_killed(podman, contained, tmp_path):
    marker = f"# {os.urandom(8).hex()}"
    bot = contained(f"def act(message): os.fork(); time.sleep(600)  {marker}")

    def running():
        commands = (process.info["cmdline"] or [""] for process in psutil.process_iter(["cmdline"]))
        return sum(command[0] == "python" and marker in command[-1] for command in commands)

    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline and sparring.poll() in (None, -signal.SIGKILL)
            time.sleep(0.1)

    match = ["match", "connect4", bot, "random", "--games", "2", "--parallel", "1", "--move-time", "600"]
    with subprocess.Popen([sys.executable, "-m", "sparring", *match], cwd=tmp_path) as sparring:
        try:
            wait_until(lambda: running() == 2)
        finally:
            sparring.kill()
    wait_until(lambda: not running() and not podman.leftovers())
