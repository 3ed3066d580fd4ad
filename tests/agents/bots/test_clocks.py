"""Game clocks, limits and statistics in sparring's own protocol and in GTP, and other tools' referees."""

import json
import shlex
import shutil
import sys

import pytest
from engines import stored_games
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient

import sparring
from sparring.agents.bots.verdicts import read_verdict
from sparring.agents.terms import TimeControl
from sparring.web.dashboard.app import create_dashboard

TELLING = """
import json
HISTORY = True
def act(turn):
    print(json.dumps({key: turn.get(key) for key in ("seat", "step", "clock", "nodes", "history")}))
    print("[PDATA] lines = 2.5")
    return {"move": turn["legal"][0], "stats": {"<b>": 4, "not a number": "x"}}
"""


def turns_of(replay):
    (log,) = replay.logs.values()
    return [json.loads(line) for line in log.splitlines() if line.startswith("{")]


@pytest.fixture
def bot(tmp_path):
    (file := tmp_path / "telling.py").write_text(TELLING)
    return file


@given(st.integers(1, 10**6), st.integers(0, 10**4), st.integers(0, 99))
def test_a_time_control_reads_back_as_it_is_written(milliseconds, increment, moves):
    control = TimeControl(milliseconds / 1000, increment / 1000, moves)
    assert TimeControl.parse(str(control)) == control and TimeControl.parse("1:30+.5") == (90, 0.5, 0)


def test_a_bot_gets_its_clock_its_limit_and_the_history(bot, tmp_path):
    clocks = {"tc": ["20+1", "rival=50"], "nodes": 7}
    sparring.match("connect4", bot, "rival=random", 1, out=tmp_path / "m", **clocks)
    ((_, replay),) = stored_games(tmp_path / "m")
    first, second, *_ = turns_of(replay)
    assert first["clock"] == {"left": [20, 50], "increment": 1, "moves_to_go": None} and first["nodes"] == 7
    assert 20 < second["clock"]["left"][0] <= 21 and replay.time_controls == ["20+1", "50"]
    assert second["history"] == [str(move + 1) for ((_, move),) in replay.actions[: second["step"]]]


def test_a_bot_cannot_count_its_rivals_hidden_tries(bot, tmp_path):
    sparring.match("phantom", bot, "random", 10, out=tmp_path / "m", tc="20+1", seed=0)
    for _, replay in stored_games(tmp_path / "m"):
        turns = turns_of(replay)
        assert [turn["step"] for turn in turns] == list(range(len(turns)))
        assert all(turn["clock"]["left"][1 - turn["seat"]] is None is turn["history"] for turn in turns)


def test_statistics_are_averaged_kept_and_shown(bot, tmp_path):
    sparring.tournament("connect4", [bot, "random"], tmp_path / "cup", games=2)
    bot_again = sparring.tournament("connect4", [bot, "random"], tmp_path / "cup", games=2, resume=True)
    assert bot_again.stats == {"telling": {"lines": 2.5, "<b>": 4}}
    with TestClient(create_dashboard(tmp_path), "http://localhost") as client:
        assert "&lt;b&gt;: 4" in client.get("/tournaments/cup").text


def test_our_own_search_spends_a_share_of_its_clock(tmp_path):
    sparring.match("go", "mcts:sims=200000", "random", 1, out=tmp_path / "m", tc="0.5", max_moves=5)
    ((result, replay),) = stored_games(tmp_path / "m")
    clocks = [note["clock"] for _, seat, note in replay.notes if replay.players[seat] != "random"]
    assert result.forfeiter is None and clocks == sorted(clocks, reverse=True) and clocks[0] < 0.5


def test_a_gtp_engine_takes_a_clock_and_a_depth_but_refuses_nodes():
    if not (found := shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")):
        pytest.skip("gnugo is not installed")
    engine = f"gtp:{found} --mode gtp"
    assert not sparring.match("go", engine, "random", 1, tc="30+1", depth=1, max_moves=4).forfeits
    with pytest.raises(sparring.InputError, match="cannot limit its nodes"):
        sparring.match("go", engine, "random", 1, nodes=10)


@pytest.mark.parametrize(
    ("output", "scores", "forfeit"),
    [
        ("WARNING: reflection\n12\n7\nseed=1\n\nmap=big\n", (12, 7), None),
        ("-1\r\n0\r\n", (-1, 0), 0),
        ('{"ranks": [1, 0], "errors": [0, 0], "test_data": {"seed": 3}}', (-1, 0), None),
        ('{\n  "ranks": [0, 1],\n  "errors": [false, true]\n}', (0, -1), 1),
        ('{"ranks": [0, 0], "errors": [1, 1]}', (0, 0), None),
        ("3\n12\n7\n", None, None),
        ("12\n7\nException in thread main", None, None),
        ('{"ranks": [0, 1, 2]}', None, None),
    ],
)
def test_other_tools_results_are_read_where_they_leave_no_doubt(output, scores, forfeit):
    verdict = read_verdict(output, 2, "")
    assert (verdict.scores, verdict.forfeit) == (scores, forfeit)


def test_a_psyleague_script_is_a_referee(tmp_path):
    (script := tmp_path / "play_game.py").write_text(
        "import json, sys\nsizes = [len(word) for word in sys.argv[1:]]\n"
        "print(json.dumps({'ranks': [int(size < max(sizes)) for size in sizes], 'errors': [0, 0], "
        "'player_data': [{'longest': str(int(size == max(sizes)))} for size in sizes]}))"
    )
    referee = f"{shlex.join([sys.executable, str(script)])} %P1% %P2%"
    result = sparring.match("any", "a=cmd:echo much longer", "b=cmd:echo", 2, referee=referee)
    assert (result.wins, result.stats) == (2, {"a": {"longest": 1}, "b": {"longest": 0}})
