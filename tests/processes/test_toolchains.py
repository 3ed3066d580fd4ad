import shutil
import zipfile
from io import BytesIO

import pytest

from sparring.errors import InputError
from sparring.processes.building import build
from sparring.processes.toolchain import Toolchain

PATIENT = 120, 1 << 20


def files_of(done):
    assert not done.problem, done.log
    with zipfile.ZipFile(BytesIO(done.archive)) as packed:
        return {name: packed.read(name).decode() for name in packed.namelist()}


def test_only_allowed_packages_and_what_they_need_can_be_imported(tmp_path):
    (tmp_path / "probe.py").write_text(
        "from importlib.util import find_spec\n"
        "print([name for name in ('jinja2', 'markupsafe', 'numpy', 'torch', 'sparring') if find_spec(name)])"
    )
    done = build(tmp_path, "python probe.py > found", *PATIENT, Toolchain(("Jinja2",)))
    assert files_of(done)["found"] == "['jinja2', 'markupsafe']\n"
    assert Toolchain(("Jinja2",)).modules() == ["jinja2", "markupsafe"]


def test_the_cover_over_the_packages_is_not_a_place_to_write(tmp_path):
    command = """touch "$(python -c 'import site; print(site.getsitepackages()[0])')/x" """
    assert "Read-only" in build(tmp_path, command, *PATIENT, Toolchain()).log


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_compiler_runs_only_if_it_is_allowed(tmp_path):
    assert build(tmp_path, "gcc --version", *PATIENT, Toolchain()).problem
    assert not build(tmp_path, "gcc --version", *PATIENT, Toolchain(compilers=("gcc",))).problem


def test_what_is_not_installed_is_named():
    with pytest.raises(InputError, match="'no-such-package' is not installed"):
        Toolchain(("no-such-package",)).modules()
    with pytest.raises(InputError, match="'no-such-cc' is not installed"):
        Toolchain(compilers=("no-such-cc",)).programs()


@pytest.mark.parametrize("toolchain", [None, Toolchain()], ids=["at home", "isolated"])
def test_a_build_works_on_a_copy(tmp_path, toolchain):
    (tmp_path / "a").write_text("one")
    done = build(tmp_path, "echo building; cp a b; rm a", *PATIENT, toolchain)
    assert (files_of(done), done.log) == ({"b": "one"}, "building\n")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


@pytest.mark.parametrize(
    ("command", "seconds", "problem"),
    [
        ("exit 4", 120, "exited with status 4"),
        ("sleep 1000", 0.2, "not done within 0.2 s"),
        ("head -c 3000000 /dev/urandom > big", 120, "more than 1 MB"),
    ],
)
def test_a_build_that_fails_says_why(tmp_path, command, seconds, problem):
    assert problem in build(tmp_path, command, seconds, 1 << 20, Toolchain()).problem
