"""Start and talk to the program that runs a batch's engines."""

import json
import mmap
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from sparring.games.outside.doom.setup import EngineSetup
from sparring.games.outside.tasks import CopyFailure
from sparring.processes.channel import nameless_file
from sparring.processes.launch import Launch
from sparring.processes.logs import CappedLog, last_line
from sparring.processes.process import Process
from sparring.processes.waiting import Waiter

_LOG_BYTES = 1 << 12
_TRIAL_SECONDS = 20
# Short waits show a worker's watchdog that the worker is not stuck.
_POLL_SECONDS = 0.05


@cache
def isolation() -> list[str]:
    """Give the command prefix for a private network and a private /dev/shm, if the system allows them."""
    if not (bwrap := shutil.which("bwrap")):
        return []
    # fmt: off
    prefix = [
        bwrap, "--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc",
        "--tmpfs", "/dev/shm", "--setenv", "TMPDIR", "/dev/shm", "--die-with-parent", "--",
    ]
    # fmt: on
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True, timeout=_TRIAL_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return []
    return prefix


class EngineServer:
    """The program starts with the first request, and again after it has failed."""

    def __init__(self, setup: EngineSetup) -> None:
        self._setup, self._waiter = setup, Waiter(seconds_before_sleep=0)
        self._file = nameless_file()
        self._file.truncate(setup.shared_dtype.itemsize)
        self.shared = setup.views(mmap.mmap(self._file.fileno(), 0))
        self._process: Process | None = None

    def ask(self, request: str, slots: list[int]) -> dict[int, str]:
        """Reset or step these slots, and say why any failed. `CopyFailure` means that all games are lost."""
        process, setup = self._process or self._launch(), self._setup
        # The program times each engine itself, so this limit is only for a hang of its own.
        seconds = setup.start_seconds + len(slots) * setup.step_seconds
        deadline = self._waiter.deadline(seconds)
        try:
            process.send(f"{request} {' '.join(map(str, slots))}\n".encode())
            while not self._reply.endswith(b"\n"):
                if process.exit:
                    printed = last_line(self._errors.text())
                    raise CopyFailure(f"the engines' process {process.exit}{printed and ': '}{printed}")
                if self._waiter.clock >= deadline:
                    raise CopyFailure(f"the engines' process did not answer within {seconds:g} s")
                self._waiter.wait(_POLL_SECONDS)
        except BaseException:  # After Ctrl-C too, or a late reply would pass for the next one.
            self.close()
            raise
        failures = json.loads(self._reply)
        self._reply.clear()
        return {int(slot): why for slot, why in failures.items()}

    def close(self) -> None:
        """End the program and its engines. They are gone when this returns."""
        process, self._process = self._process, None
        if process:
            process.stop()

    def _launch(self) -> Process:
        self._reply, self._errors, memory = bytearray(), CappedLog(_LOG_BYTES), self._file.fileno()
        command = [
            *isolation(),
            sys.executable,
            "-P",
            "-m",
            str(__package__),
            json.dumps(self._setup),
            str(memory),
        ]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        launch = Launch(command, Path("/"), environment, descriptors=[memory])
        self._process = Process(launch, self._waiter, self._reply.extend, self._errors.add)
        return self._process
