import errno
import subprocess
import sys

import pytest

from sparring.errors import InputError, SparringError
from sparring.store.files import (
    check_output,
    draft_directory,
    draft_file,
    output_file,
    write_file,
    write_output,
)
from sparring.store.lock import LOCK_FILE, lock_directory

HOLD = """
import sys, pathlib
from sparring.store.files import draft_directory
from sparring.store.lock import LOCK_FILE, lock_directory
directory = pathlib.Path(sys.argv[1])
with lock_directory(directory), draft_directory(directory / "half-written"):
    print(flush=True)
    input()
"""


def test_a_users_file_is_replaced_only_by_force_even_if_it_appears_meanwhile(tmp_path):
    path = tmp_path / "grades.csv"
    with pytest.raises(InputError, match="--force"), output_file(path, force=False) as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]
    path.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_output(link, "ours", force=True)
    assert link.is_symlink() and path.read_text() == "ours" and path.stat().st_mode & 0o777 == 0o600
    for hopeless, cause in ((tmp_path, "is a directory"), (path / "under", "is not a directory")):
        with pytest.raises(InputError, match=cause):
            check_output(hopeless, force=True)


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    path = tmp_path / "new" / "file"
    write_file(path, "old")
    with pytest.raises(SparringError, match="file: cannot be written: No space"), draft_file(path) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_directory_appears_whole_and_never_replaces_another(tmp_path):
    path = tmp_path / "agent"
    with draft_directory(path) as draft:
        (draft / "weights").write_text("first")
        assert not path.exists()
    with pytest.raises(SparringError), draft_directory(path) as draft:
        (draft / "weights").write_text("second")
    assert list(tmp_path.iterdir()) == [path] and (path / "weights").read_text() == "first"


def test_a_lock_refuses_a_second_process_until_the_first_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="in use by another"), lock_directory(tmp_path):
            pass
        holder.kill()
    assert len(list(tmp_path.iterdir())) == 2
    with lock_directory(tmp_path):
        assert [path.name for path in tmp_path.iterdir()] == [LOCK_FILE]


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_a_file_in_the_way_is_named(name, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=name), lock_directory(tmp_path / name):
        pass
