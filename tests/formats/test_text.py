import pytest

from sparring.errors import InputError, SparringWarning
from sparring.formats.text import MEGABYTE, load_text, read_text

WESTERN = [
    "Zoë",
    "José",
    "Müller",
    "Søren",
    "François",
    "O\u2019Neil",
    "Åsa",
    "Straße",
    "½",
    "£5",
    "Šimon",
    "Éric",
]


def results(*names):
    return "first,second,result\n" + "".join(f"{name},Bob,1\n" for name in names)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_short_file_reads_rightly(tmp_path, encoding):
    for name in WESTERN:
        (tmp_path / "a").write_text(results(name), encoding, newline="\r\n")
        assert read_text(tmp_path / "a", MEGABYTE) == results(name)


@pytest.mark.parametrize(
    ("encoding", "names", "label"),
    [("shift_jis", ["田中太郎", "さくら", "佐藤"], "Shift-JIS"), ("gbk", ["王伟", "张三", "红队"], "GBK")],
)
def test_japanese_and_chinese_files_are_recognised_and_the_guess_is_named(tmp_path, encoding, names, label):
    (tmp_path / "a").write_text(results(*names), encoding)
    with pytest.warns(SparringWarning, match=f"read as {label}.*--encoding"):
        assert load_text(tmp_path / "a", MEGABYTE).read() == results(*names)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late_in_a_long_file(tmp_path, encoding):
    (tmp_path / "a").write_text(text := results(*["Ann"] * 50_000, "Müller"), encoding)
    assert read_text(tmp_path / "a", MEGABYTE) == text


def test_a_given_encoding_settles_the_rest_and_a_wrong_one_is_refused(tmp_path):
    (tmp_path / "a").write_text(results("Иванов"), "cp1251")
    assert read_text(tmp_path / "a", MEGABYTE, "windows-1251") == results("Иванов")
    for encoding, cause in [("utf-8", "not in the encoding utf-8"), ("hex", "unknown"), ("no", "unknown")]:
        with pytest.raises(InputError, match=cause):
            read_text(tmp_path / "a", MEGABYTE, encoding)
