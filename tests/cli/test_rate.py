import errno
import gzip
import json
import os
import subprocess
import sys

import pytest

from sparring.cli.main import main

MATCH = "a,b,1\nb,a,0\n" * 15 + "a,b,0\nb,a,1\n" * 5


@pytest.fixture
def games(tmp_path):
    return tmp_path / "games.csv"


@pytest.fixture
def rate(games, monkeypatch, capsys, recwarn):
    """Rate these CSV rows in this process. Gives the exit status, stdout, and stderr with any warnings."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def rate(rows, *options, source=games):
        games.write_text(f"first,second,result\n{rows}", encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["sparring", "rate", str(source), *map(str, options)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return rate


def test_json_has_the_contract_keys_in_elo(rate):
    status, out, err = rate(MATCH, "--json", "--anchor", "b", "--prior", "0", "--no-seat-advantage")
    result = json.loads(out)
    assert (status, err, result["seat_advantage"], result["games"]) == (0, "", None, 40)
    assert result["players"][0] == pytest.approx(
        {"name": "a", "elo": 190.85, "low": 66.5, "high": 315.2, "games": 40, "group": 1}, abs=0.1
    )
    assert result["cross_table"] == {
        "names": ["a", "b"],
        "wins": [[0, 30], [10, 0]],
        "draws": [[0, 0], [0, 0]],
    }


def test_table_shows_ratings_the_cross_table_and_the_chance_that_a_beats_b(rate):
    _, out, _ = rate(MATCH, "--anchor", "b", "--prior", "0", "--compare", "a", "b")
    for shown in ("+191", "+67 to +315", "30-0-10", "Expected score of a: 75.0%", "stronger: 99.9%"):
        assert shown in out


def test_markup_in_a_name_stays_text(rate):
    assert "[/bold]:smile:" in rate("[/bold]:smile:,b,1\n")[1]


def test_separate_groups_get_a_warning_and_cannot_be_compared(rate):
    rows = MATCH + "c,d,1\n"
    _, out, err = rate(rows, "--json")
    assert [player["group"] for player in json.loads(out)["players"]] == [1, 1, 2, 2]
    assert "2 groups" in err
    status, _, err = rate(rows, "--compare", "a", "c")
    assert status == 2 and "cannot be compared" in err


def test_cycle_gets_a_warning_and_a_nash_mixture(rate):
    _, out, err = rate("a,b,1\nb,c,1\nc,a,1\nd,a,0\nd,b,0\nd,c,0\n" * 12, "--json")
    assert "'a' beats 'b' beats 'c' beats 'a'" in err
    assert json.loads(out)["nash"] == pytest.approx({"a": 1 / 3, "b": 1 / 3, "c": 1 / 3, "d": 0})


@pytest.mark.parametrize("suffix", ["csv", "pgn"])
def test_exported_results_give_the_same_ratings(rate, tmp_path, suffix):
    rows, copy = MATCH + "=1+1,a,0.5\n", tmp_path / f"copy.{suffix}"
    assert rate(rows, "--json", "--export", copy)[:2] == rate("", "--json", source=copy)[:2]


def test_export_replaces_a_file_only_with_force_and_then_all_or_nothing(rate, tmp_path, monkeypatch):
    (copy := tmp_path / "copy.csv").write_text("mine")
    status, _, err = rate("a,b,not even read\n", "--export", copy)
    assert status == 2 and "--force" in err

    def half(_):
        yield "first,second,result\n"
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr("sparring.formats.results.csv_lines", half)
        assert rate(MATCH, "--export", copy, "--force")[0] == 1
    assert copy.read_text() == "mine" and len(list(tmp_path.iterdir())) == 2
    assert rate(MATCH, "--export", copy, "--force")[0] == 0 and copy.read_text().count("\n") == 41


def test_export_never_overwrites_its_source(rate, games):
    status, _, err = rate(MATCH, "--export", games)
    assert status == 2 and "overwrite" in err


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("a,b,1\na,b,maybe\n", [], "games.csv, line 3: unknown result 'maybe'"),
        (MATCH, ["--anchor", "z"], "unknown anchor 'z'"),
        (MATCH, ["--compare", "a", "z"], "unknown player 'z'"),
        (MATCH, ["--prior", "-1"], "prior"),
        (MATCH, ["--export", "games.xlsx"], ".csv or .pgn"),
        ("a,b,1\n", ["--prior", "0"], "'a' won every game"),
    ],
)
def test_bad_input_exits_with_status_2_and_its_cause(rate, rows, options, cause):
    status, out, err = rate(rows, *options)
    assert (status, out) == (2, "")
    assert cause in err


def test_a_name_that_the_terminal_cannot_show_is_escaped(games):
    games.write_text("first,second,result\nZoë,b,1\n", "utf-8")
    command, ascii_only = [sys.executable, "-m", "sparring", "rate", games], {"PYTHONIOENCODING": "ascii"}
    assert rb"Zo\xeb" in subprocess.check_output(command, env=os.environ | ascii_only)


def test_rating_a_file_loads_neither_torch_nor_numba(games):
    games.write_text(f"first,second,result\n{MATCH}")
    command = [sys.executable, "-X", "importtime", "-m", "sparring", "rate", str(games)]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"torch", "numba"}


def test_several_files_with_their_own_headings_and_skipped_games(rate, tmp_path):
    (other := tmp_path / "other.csv.gz").write_bytes(
        gzip.compress("H;A;R\nb;Zoë;1\nb;BYE;1\n".encode("cp850"))
    )
    (again := tmp_path / "again.csv").write_text("A,H,R\nb,a,1\nb,a,*\n")
    options = "--columns", "first=H,second=A,result=R", "--encoding", "cp850", "--json"
    result = json.loads(rate("", again, *options, source=other)[1])
    assert [player["name"] for player in result["players"]] == ["a", "b", "Zoë"]
    assert (result["games"], result["unfinished"]) == (2, 1)
    assert result["skipped"] == {"unplayed": 1, "unfinished": 1}


def test_a_player_with_too_few_games_has_no_rank_but_its_games_count(rate):
    rows = MATCH + "lucky,a,1\n"
    everyone, result = (json.loads(rate(rows, "--json", "--min-games", least)[1]) for least in (0, 2))
    assert result["unranked"] + result["players"] == everyone["players"] and len(result["players"]) == 2
    out = rate(rows, "--min-games", 2)[1]
    assert "lucky" not in out and "1 player has fewer than 2 games" in out
    assert "The most is 41" in rate(rows, "--min-games", 42)[2]
