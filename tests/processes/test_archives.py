import stat
import struct
import zipfile

import pytest

from sparring.errors import InputError
from sparring.processes import archives


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def pack(path, *entries, mode=0o644, method=zipfile.ZIP_DEFLATED, text="text" * 50):
    with zipfile.ZipFile(path, "w") as archive:
        for name in entries:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            archive.writestr(entry, text, method)
    return path


def test_files_keep_their_places_and_only_the_permission_to_run(tmp_path, out):
    archives.unpack(pack(tmp_path / "a.zip", "run", "data\\book", mode=0o4777), out)
    assert (out / "data/book").read_text() == "text" * 50
    assert stat.S_IMODE((out / "run").stat().st_mode) == 0o755


@pytest.mark.parametrize(
    "name", ["../escaped", "a/../../escaped", "..\\escaped", "C:/escaped", "{root}/escaped"]
)
def test_a_path_outside_is_refused_before_anything_is_written(tmp_path, out, name):
    with pytest.raises(InputError, match="outside the archive"):
        archives.unpack(pack(tmp_path / "a.zip", "fine", name.format(root=tmp_path)), out)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "out"]


@pytest.mark.parametrize(
    ("entries", "options", "problem"),
    [
        (["link"], {"mode": stat.S_IFLNK | 0o777}, "is a link"),
        (["a"], {"method": zipfile.ZIP_BZIP2}, "not compressed with deflate"),
        (["a", "a/b"], {}, "same name"),
        (["a/" * 40 + "b"], {}, "too long"),
        ([str(number) for number in range(archives.MAX_ENTRIES + 1)], {"text": ""}, "limit of 10,000 files"),
    ],
)
def test_a_strange_archive_is_refused(tmp_path, out, entries, options, problem):
    with pytest.raises(InputError, match=problem):
        archives.unpack(pack(tmp_path / "a.zip", *entries, **options), out)


@pytest.mark.parametrize(("stated", "problem"), [(1 << 30, "limit of 512 MB"), (10, "not a sound zip")])
def test_the_stated_size_is_judged_and_never_exceeded(tmp_path, out, stated, problem):
    path = pack(tmp_path / "a.zip", "a")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, stated)
    path.write_bytes(data)
    with pytest.raises(InputError, match=problem):
        archives.unpack(path, out)
    assert sum(file.stat().st_size for file in out.iterdir()) <= 10


def test_a_huge_index_is_refused_unread(tmp_path, out):
    index = 5 << 20
    (tmp_path / "a.zip").write_bytes(
        bytes(index) + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, 1, 1, index, 0, 0)
    )
    with pytest.raises(InputError, match="limit of 10,000 files"):
        archives.unpack(tmp_path / "a.zip", out)


def test_any_damaged_byte_is_refused_or_harmless(tmp_path):
    sound, refused = pack(tmp_path / "a.zip", "a").read_bytes(), 0
    for place in range(len(sound)):
        (tmp_path / "a.zip").write_bytes(sound[:place] + b"\xff" + sound[place + 1 :])
        (tmp_path / str(place)).mkdir()
        try:
            archives.unpack(tmp_path / "a.zip", tmp_path / str(place))
        except InputError:
            refused += 1
    assert refused > 20
