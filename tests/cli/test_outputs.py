"""No command replaces a user's file unasked."""

import zipfile

import pytest

import sparring
from sparring.errors import InputError


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    sparring.match("connect4", "random", "b=random", games=2, out=folder / "match")
    tiny = {"self_play.games": 16, "search.sims": 4, "evaluation.games": 2}
    sparring.train("connect4", folder / "run", steps=50, settings=tiny)
    return folder


@pytest.mark.parametrize(
    "words",
    [
        "plot run --out taken.svg",
        "replay match 1 --out taken.gif",
        "rate match --export taken.pgn",
        "export run --out taken.zip",
    ],
)
def test_a_file_is_replaced_only_with_force(cli, stored, words):
    (file := stored / words.split()[-1]).write_bytes(b"mine")
    assert "--force" in cli(*words.split(), cwd=stored).refusal()
    assert file.read_bytes() == b"mine"
    assert cli(*words.split(), "--force", "--json", cwd=stored).json and file.read_bytes() != b"mine"


def test_the_python_api_refuses_likewise(stored, tmp_path):
    (file := tmp_path / "games.csv").write_text("mine")
    standings, picture = sparring.rate(stored / "match"), sparring.plot(stored / "run")
    for write in (lambda: standings.export(file), lambda: sparring.plot(stored / "run")):
        with pytest.raises(InputError, match="already exists"):
            write()
    assert file.read_text() == "mine" and sparring.plot(stored / "run", force=True) == picture


def test_a_submission_holds_the_data_that_its_bot_reads(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "BEST = open('weights.txt').read()\ndef act(turn): return turn['legal'][0]"
    )
    for name in ("weights.txt", "diary.txt"):
        (tmp_path / name).write_text("4")
    assert cli("export", tmp_path / "mine.py", "--out", tmp_path / "entry.zip", "--json").json
    assert sorted(zipfile.ZipFile(tmp_path / "entry.zip").namelist()) == ["bot.py", "weights.txt"]
