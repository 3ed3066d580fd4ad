"""Run a program under bubblewrap: no network, a read-only view of a few files, and caps."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sparring.errors import InputError
from sparring.processes.keeper import ATTACHMENT
from sparring.processes.launch import KEEPER, Caps, Launch
from sparring.processes.logs import last_line
from sparring.processes.scratch import Scratch
from sparring.processes.system_calls import memory_filter
from sparring.processes.toolchain import SEARCH_PATH, Toolchain

_NOBODY = "65534"
_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc/alternatives", "etc/ld.so.cache", "etc/java*")
_PYTHON = ("bin", "lib", "lib64", "pyvenv.cfg")
# The first process in the sandbox is bubblewrap's own.
_OWN_PROCESSES = 1
_OPEN_FILES = 1024
_TRIAL_SECONDS = 60


@dataclass(frozen=True)
class Sandbox:
    files: Mapping[Path, Path]
    """The program's own files and directories: where each appears inside, and where it is outside."""
    directory: Path
    """The working directory. It is empty but for any of `files` in it."""
    caps: Caps
    toolchain: Toolchain | None = None
    """None shows every package and compiler."""

    @classmethod
    def of(
        cls,
        files: Sequence[Path],
        directory: Path,
        caps: Caps,
        scratch: Scratch,
        toolchain: Toolchain | None = None,
    ) -> "Sandbox":
        """Each file keeps its path. Under root, `scratch` gets a copy of any that `nobody` could not read."""
        sources = {}
        for index, path in enumerate(files):
            private = os.geteuid() == 0 and not all(map(_is_public, _tree(path)))
            sources[path] = _public_copy(path, scratch.path / f"copy-{index}") if private else path
        return cls(sources, directory, caps, toolchain)

    def launch(self, arguments: Sequence[str], environment: Mapping[str, str]) -> Launch:
        caps = self.caps
        # fmt: off
        inside = [
            _tool("bwrap"), "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL",
            "--die-with-parent", "--new-session", "--hostname", "bot", "--proc", "/proc", "--dev", "/dev",
            "--seccomp", str(ATTACHMENT), "--size", str(caps.shared_bytes), "--tmpfs", "/dev/shm",
            "--size", str(caps.scratch_bytes), "--tmpfs", "/tmp",
            *_view({path: path for path in self.files}), "--dir", str(self.directory),
            *(self.toolchain.mounts() if self.toolchain else ()),
            "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(self.directory), "--",
            # Set inside the new user namespace, the process limit counts this sandbox alone.
            _tool("prlimit"), f"--data={caps.memory_bytes}", f"--nproc={caps.processes + _OWN_PROCESSES}",
            f"--fsize={caps.disk_bytes}", f"--nofile={_OPEN_FILES}", "--core=0", "--",
            # The program's variables come last, so that none (LD_PRELOAD) acts on the tools before it.
            _tool("env"), "-i", "--", f"PATH={SEARCH_PATH}", "HOME=/tmp", "LANG=C.UTF-8",
            *(f"{name}={value}" for name, value in environment.items()),
            # `env` would take a program with = in its path for one more variable.
            *([_tool("prlimit"), "--"] if "=" in arguments[0] else []), *arguments,
        ]
        # fmt: on
        outside = self._leave_root() if os.geteuid() == 0 else []
        return Launch(
            [*outside, *inside], Path("/"), memory_bytes=caps.memory_bytes, attachment=memory_filter()
        )

    def problem(self) -> str | None:
        """Why a harmless program does not run in this sandbox, if it does not."""
        plan = self.launch([_tool("true")], {}).plan().encode() + b"\n"
        try:
            done = subprocess.run(
                [*KEEPER, "/dev/stdin"], input=plan, capture_output=True, timeout=_TRIAL_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap does not run: {error}"
        if done.returncode == 0:
            return None
        cause = last_line(done.stderr.decode(errors="replace"))
        return f"bubblewrap (0.8 or newer, with user namespaces) does not work here: {cause}"

    def _leave_root(self) -> list[str]:
        """The kernel exempts root from process limits, so root's sandboxes are made by `nobody`.

        That user may not be able to reach the files (under /root, say), so a first sandbox lays them out.
        """
        # fmt: off
        return [
            _tool("bwrap"), "--die-with-parent", "--cap-drop", "ALL", "--cap-add", "CAP_SETUID",
            "--cap-add", "CAP_SETGID", "--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/tmp",
            *_view({**self.files, Path(_tool("bwrap")): Path(_tool("bwrap"))}), "--",
            _tool("setpriv"), f"--reuid={_NOBODY}", f"--regid={_NOBODY}",
            "--clear-groups", "--inh-caps=-all", "--",
        ]
        # fmt: on


def runtime() -> list[Path]:
    """What every sandbox shows: the system's programs and libraries, this Python, and sparring."""
    system = [path for pattern in _SYSTEM for path in sorted(Path("/").glob(pattern))]
    python = [Path(prefix, part) for prefix in (sys.base_prefix, sys.prefix) for part in _PYTHON]
    found = [path for path in [*python, Path(__file__).parents[1]] if path.exists()]
    return list(dict.fromkeys([*system, *(path for path in found if not path.is_relative_to("/usr"))]))


def _view(files: Mapping[Path, Path]) -> list[str]:
    shown = runtime()
    own = {place: source for place, source in files.items() if not any(map(place.is_relative_to, shown))}
    arguments = []
    for place, source in sorted({**{path: path for path in shown}, **own}.items()):
        # Parents that bubblewrap makes unasked can be closed to other users.
        for parent in reversed(place.parents[:-1]):
            arguments += ["--dir", str(parent)]
        if place.parent == Path("/") and place.is_symlink() and place.resolve().is_relative_to("/usr"):
            # As a mount of its own, /bin would show what a toolchain covers in /usr/bin.
            arguments += ["--symlink", str(place.resolve()), str(place)]
        else:
            arguments += ["--ro-bind", str(source), str(place)]
    return arguments


def _tool(name: str) -> str:
    """Bubblewrap is looked for on the user's path. The others run inside, so they must be the system's."""
    path = shutil.which(name, path=None if name == "bwrap" else "/usr/bin:/bin:/usr/sbin:/sbin")
    if path is None:
        raise InputError(
            f"isolation is not available: '{name}' is missing. It needs Linux, bubblewrap and util-linux "
            "(apt install bubblewrap)"
        )
    return path


def _tree(path: Path) -> list[Path]:
    return [path.resolve(), *(item for item in path.rglob("*") if not item.is_symlink())]


def _is_public(path: Path) -> bool:
    mode = path.stat().st_mode
    return bool(mode & stat.S_IROTH and (mode & stat.S_IXOTH or not mode & stat.S_IXUSR))


def _public_copy(path: Path, copy: Path) -> Path:
    if path.is_dir():
        shutil.copytree(path, copy, symlinks=True)
    else:
        shutil.copy(path, copy)
    for item in _tree(copy):
        item.chmod(0o755 if item.stat().st_mode & stat.S_IXUSR else 0o644)
    return copy
