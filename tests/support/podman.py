"""A real Podman with storage of its own, and images that are made of this machine's files."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

import pytest

PYTHON = Path(sys.executable).resolve()
# Python finds the packages of an image here.
PACKAGES = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": "/opt"}))
# These settings need no systemd, overlay file system or right to raise a limit.
_SETTINGS = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
volumes = {volumes}
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
tmp_dir = "{home}/tmp"
[network]
network_config_dir = "{home}/networks"
"""
_STORAGE = '[storage]\ndriver = "vfs"\ngraphroot = "{home}/root"\nrunroot = "{home}/run"\n'
# The last marks a distribution's own Python, which an image's is not.
_UNUSED = re.compile(r"(/test|/site-packages|/idlelib|/config-3[^/]*|\.opt-\d\.pyc|/EXTERNALLY-MANAGED)$")


class Podman:
    """`environment` points `podman` at the storage. Every container and build can read the `shown` paths."""

    def __init__(self, shown=()):
        self.program = shutil.which("podman")
        if not (self.program and shutil.which("runc")):
            pytest.skip("needs podman and runc")
        # Podman refuses a path as long as those of pytest's directories.
        self._home = home = Path(tempfile.mkdtemp(prefix="sparring-podman-"))
        volumes = json.dumps([f"{path}:{path}:ro" for path in shown])
        (home / "containers.conf").write_text(_SETTINGS.format(home=home, volumes=volumes))
        (home / "storage.conf").write_text(_STORAGE.format(home=home))
        self.environment = {
            "CONTAINERS_CONF": str(home / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(home / "storage.conf"),
            "SPARRING_CONTAINER_ENGINE": self.program,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run("rm", "--all", "--force", "--time", "0")
        self.run("rmi", "--all", "--force")
        shutil.rmtree(self._home)

    def run(self, *arguments):
        command, variables = [self.program, *map(str, arguments)], os.environ | self.environment
        done = subprocess.run(command, env=variables, cwd=self._home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def leftovers(self):
        """List the containers, mounts and layers that should not be there between matches."""
        mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if str(self._home) in line]
        layers = json.loads((self._home / "root/vfs-layers/layers.json").read_text())
        images = json.loads((self._home / "root/vfs-images/images.json").read_text())
        unused = {layer["id"] for layer in layers} - {image["layer"] for image in images}
        unused -= {layer.get("parent") for layer in layers}
        return [*self.run("ps", "--all", "--external", "--quiet").split(), *mounts, *unused]

    def make_image(self, tag, files=None, links=None, programs=(), libraries=()):
        """Import an image of Python and `programs`, with the system libraries that they and `libraries` need.

        `files` and `links` map the image's paths to ours.
        """
        library = Path(sysconfig.get_path("stdlib"))
        binaries = [PYTHON, *map(shutil.which, programs)]
        modules = [*library.glob("lib-dynload/*.so"), *libraries]
        listing = subprocess.run(["ldd", *binaries, *modules], capture_output=True)
        linked = re.findall(r"(/\S+) \(0x", listing.stdout.decode())
        needed = {*binaries, *(path for path in linked if "site-packages" not in path), library}
        links = {"/usr/local/bin/python": PYTHON, "/usr/local/bin/python3": PYTHON, **(links or {})}
        with tarfile.open(self._home / "image.tar", "w", dereference=True) as archive:
            for place, path in ({path: path for path in needed} | (files or {})).items():
                archive.add(path, place, filter=lambda entry: None if _UNUSED.search(entry.name) else entry)
            for place, target in links.items():
                if Path(place) != Path(target):
                    link = tarfile.TarInfo(str(place).lstrip("/"))
                    link.type, link.linkname = tarfile.SYMTYPE, str(target)
                    archive.addfile(link)
        variables = ["--change=ENV PATH=/usr/local/bin:/usr/bin:/bin", "--change=ENV PYTHONUSERBASE=/opt"]
        self.run("import", *variables, archive.name, tag)

    def build(self, tag, directory):
        self.run("build", "--pull-never", "--network=none", "--layers=false", "--tag", tag, directory)
