"""Run an image through Docker or Podman, under the same caps as a sandbox."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.processes.launch import Caps, Launch
from sparring.processes.logs import last_line, printable
from sparring.processes.supervisor import INSTANCE

ENGINE_VARIABLE = "SPARRING_CONTAINER_ENGINE"
_ANSWER_SECONDS = 60
_PULL_SECONDS = 900
# With these statuses, an engine's `run` reports that it did not get as far as the program.
_ENGINE_STATUSES = (125, 126, 127)
# An engine reports a program that the kernel killed for its memory with this status.
_KILLED_STATUS = 128 + 9
# Podman leaves a file called `oom` in its working directory, unless that cannot be written.
_DIRECTORY = Path("/proc") if sys.platform == "linux" else None
_ENGINE_ERROR = re.compile(r"^(docker: |Error: |Error response from daemon)", re.MULTILINE)
_UNUSABLE_COMMAND = re.compile(
    r'executable file .*not found|exec format error|exec: \\?".*": |open executable|exec container process',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Container:
    engine: str
    image: str
    """The image's id, so that a tag which moves during a tournament changes nothing."""
    arguments: Sequence[str]
    caps: Caps
    is_podman: bool

    @classmethod
    def of(cls, image: str, arguments: Sequence[str], caps: Caps) -> "Container":
        if image.startswith("-"):
            raise InputError(f"docker:{image}: an image's name comes first, and the engine takes no options")
        engine = _find_engine()
        identity, config = _inspect(engine, image)
        if config and not (arguments or config.get("Cmd") or config.get("Entrypoint")):
            raise InputError(f"docker:{image}: it has no CMD or ENTRYPOINT. Give a command after its name")
        return cls(engine, identity, arguments, caps, _is_podman(engine))

    def launch(self, environment: Mapping[str, str]) -> Launch:
        variables = [word for name, value in environment.items() for word in ("--env", f"{name}={value}")]
        run = [
            self.engine,
            "run",
            "--name",
            INSTANCE,
            *self._options(),
            *variables,
            self.image,
            *self.arguments,
        ]
        # Killing the client leaves its container running.
        remove = [self.engine, "rm", "--force", INSTANCE]
        return Launch(run, _DIRECTORY, dict(os.environ), clean_up=remove, out_of_memory_status=_KILLED_STATUS)

    def problem(self) -> str | None:
        """Return why the engine cannot create this container with its caps, if so. No image code runs."""
        with self._created() as (_, problem):
            return problem

    def start_problem(self, status: int, log: str) -> str | None:
        """Return why the engine is to blame, if it is, for a run that ended before its program answered.

        A program can imitate the engine's status and words, so the engine is asked to start it once more.
        """
        with self._created() as (name, problem):
            if problem:
                return problem
            done = _ask(self.engine, "start", name)
        # An engine confirms a start by printing the container's name. Without that, the run's report stands.
        is_reported = status in _ENGINE_STATUSES and _ENGINE_ERROR.search(log)
        if done.returncode == 0 and (done.stdout.strip() or not is_reported):
            return None
        output = done.stderr if done.returncode else log
        if _UNUSABLE_COMMAND.search(output):
            return None
        cause = next((line for line in output.splitlines() if _ENGINE_ERROR.match(line)), last_line(output))
        return f"{Path(self.engine).name} cannot start the container: {printable(cause[:300])}"

    @contextmanager
    def _created(self) -> Iterator[tuple[str, str | None]]:
        """Create a container, and yield its name and any reason why it could not be created."""
        name = f"sparring-{secrets.token_hex(8)}"
        try:
            done = _ask(self.engine, "create", "--name", name, *self._options(), self.image, *self.arguments)
            # An engine that cannot apply a limit only warns of it.
            dropped = [line for line in done.stderr.splitlines() if "discarded" in line or "ignored" in line]
            cause = last_line(dropped[0] if dropped else done.stderr)
            problem = f"{Path(self.engine).name} cannot make the container: {cause}"
            yield name, problem if done.returncode or dropped else None
        finally:
            _ask(self.engine, "rm", "--force", name)

    def _options(self) -> list[str]:
        caps = self.caps
        # Podman would add writable directories with no cap, pass on our proxies with their passwords, and
        # copy the image's /tmp into the scratch space.
        podman = ["--read-only-tmpfs=false", "--http-proxy=false"] if self.is_podman else []
        scratch = f"/tmp:rw,exec,mode=1777,size={caps.scratch_bytes}{',notmpcopyup' * self.is_podman}"
        # fmt: off
        return [
            "--rm", "--interactive", "--pull", "never", "--network", "none", "--read-only", *podman,
            "--user", "65534:65534", "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
            "--memory", str(caps.memory_bytes), "--memory-swap", str(caps.memory_bytes),
            "--pids-limit", str(caps.processes), "--shm-size", str(caps.shared_bytes),
            "--tmpfs", scratch, "--log-driver", "none", "--env", "HOME=/tmp", "--no-healthcheck",
            # A container's first process ignores SIGTERM, and Podman's `rm --force` would wait for it.
            "--stop-timeout", "0",
        ]
        # fmt: on


def pull(image: str, alias: str) -> str:
    """Fetch an image and return its id. It stays tagged as `alias`, even if its own tag moves later."""
    engine = _find_engine()
    for command in (("pull", "--", image), ("tag", "--", image, alias)):
        if (done := _ask(engine, *command, seconds=_PULL_SECONDS)).returncode:
            raise InputError(f"{image} could not be pulled: {last_line(done.stderr)}")
    return _inspect(engine, alias)[0]


def _inspect(engine: str, image: str) -> tuple[str, dict[str, Any]]:
    """Return the id and the configuration of an image that can be contained."""
    done = _ask(engine, "image", "inspect", image)
    try:
        details = json.loads(done.stdout)[0]
        identity, config = details["Id"], details.get("Config") or {}
    except (ValueError, LookupError, TypeError):
        advice = "The engine must be running, and the image built or pulled."
        raise InputError(f"docker:{image}: {last_line(done.stderr).rstrip('.')}. {advice}") from None
    if config.get("Volumes"):
        raise InputError(f"docker:{image}: it declares a VOLUME, whose disk use cannot be capped")
    return identity, config


def _is_podman(engine: str) -> bool:
    """Many systems install Podman as `docker`, by a link or a script."""
    return "podman" in Path(engine).resolve().name or "podman" in _ask(engine, "--version").stdout.lower()


def _find_engine() -> str:
    names = [os.environ[ENGINE_VARIABLE]] if os.environ.get(ENGINE_VARIABLE) else ["docker", "podman"]
    for name in names:
        if path := shutil.which(name):
            return str(Path(path).absolute())
    raise InputError(f"a docker: bot needs {' or '.join(names)}, which is not installed")


def _ask(*arguments: str, seconds: int = _ANSWER_SECONDS) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            arguments, input="", capture_output=True, errors="replace", timeout=seconds, cwd=_DIRECTORY
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(arguments, 1, "", f"no answer within {seconds} s")
