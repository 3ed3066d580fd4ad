"""How to start a program, and the caps on an isolated one."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sparring.errors import InputError

SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))


class NoIsolation(InputError):
    """This machine cannot isolate a program."""


@dataclass(frozen=True)
class Caps:
    memory_bytes: int
    processes: int
    """The most processes and threads together."""
    disk_bytes: int

    @property
    def shared_bytes(self) -> int:
        """The part of the disk cap that goes to /dev/shm."""
        return self.disk_bytes // 8

    @property
    def scratch_bytes(self) -> int:
        """The rest of the disk cap, which goes to /tmp."""
        return self.disk_bytes - self.shared_bytes


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    """The program's path and its arguments. No shell reads them."""
    directory: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    """The whole environment. Nothing is inherited."""
    memory_bytes: int | None = None
    """The program is ended if it and its descendants together use more."""
    clean_up: Sequence[str] = ()
    """A command that ends the program, and removes what it leaves. It may run several times.

    If there is one, `supervisor.INSTANCE` in either command is replaced by a name unique to this launch.
    """
    attachment: bytes = b""
    """A few bytes that the program can read from the descriptor `supervisor.ATTACHMENT`."""
    descriptors: Sequence[int] = ()
    """Open files of ours that the program gets under the same numbers."""
    out_of_memory_status: int | None = None
    """The exit status with which the program reports that it ran into a memory cap of its own."""

    def plan(self) -> str:
        """Return the launch as one line of JSON, for the supervisor."""
        directory = self.directory and str(self.directory)
        plain = {
            "directory": directory,
            "environment": dict(self.environment),
            "attachment": self.attachment.hex(),
        }
        return json.dumps(vars(self) | plain)
