import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from sparring.errors import InputError
from sparring.store.store import Store

NOISY = 'def act(turn):\n    print("\\x1b]0;title\\x07[bold]loud")\n    return turn["legal"][0]\n'


@pytest.fixture(scope="module")
def played(cli, tmp_path_factory):
    """A finished tournament's directory, and what the command printed."""
    home = tmp_path_factory.mktemp("tournament")
    (home / "bots").mkdir()
    (home / "bots" / "[red]\x1b[2Jnoisy.py").write_text(NOISY)
    done = cli("tournament", "connect4", "bots", "scripted", "--games", 4, "--out", "out", cwd=home)
    assert done.returncode == 0, done.stderr
    return home / "out", done.stdout


def every_game(directory):
    with Store(directory, read_only=True) as store:
        return Counter((result, str(replay.actions)) for result, replay in map(store.game, store.results()))


def count_games(directory):
    with suppress(InputError), Store(directory, read_only=True) as store:
        return store.count_games()
    return 0


def test_match_prints_the_promised_keys(cli):
    result = cli("match", "connect4", "scripted", "random", "--games", 10, "--seed", 1, "--json").json
    assert {"games", "wins", "draws", "losses", "score", "elo", "elo_low", "elo_high", "forfeits"} <= set(
        result
    )
    assert result["games"] == 10 and result["score"] > 0.8


def test_a_tournament_ends_with_a_table_and_a_cross_table(played):
    assert "95% interval" in played[1] and "wins-draws-losses" in played[1]
    assert "[red]?[2Jnoisy" in played[1]


def test_rate_reads_and_exports_a_tournament(cli, played, tmp_path):
    result = cli("rate", played[0], "--json", "--export", tmp_path / "games.csv").json
    assert result["games"] == 4 and result["players"][0]["name"] == "scripted"
    assert len((tmp_path / "games.csv").read_text().splitlines()) == 5


def test_replay_lists_games_and_shows_one_with_its_logs_as_text(cli, played):
    assert [game["id"] for game in cli("replay", played[0], "--json").json["games"]] == [1, 2, 3, 4]
    shown = cli("replay", played[0], 1, "--logs").stdout
    assert "1 2 3 4 5 6 7" in shown and "Result: " in shown and "[bold]loud" in shown
    assert "\x1b" not in shown and "\x07" not in shown
    assert "It holds 4 games" in cli("replay", played[0], 10**30).refusal()


def test_sprt_tests_counts_of_pairs(cli):
    result = cli("sprt", "--pairs", "365,16618,36229,16974,390", "--elo0", 0, "--elo1", 2, "--json").json
    assert result == pytest.approx(
        {"llr": 2.25, "lower": -2.944, "upper": 2.944, "decision": "continue"}, abs=0.005
    )
    assert "five whole numbers" in cli("sprt", "--pairs", "1,x", "--elo0", 0, "--elo1", 2).refusal()


def test_sprt_plays_through_a_referee(cli, tmp_path):
    (tmp_path / "referee.sh").write_text('if [ "$1" = new ]; then echo 1-0; else echo 0-1; fi')
    options = ["--elo0", 0, "--elo1", 50, "--referee", "sh referee.sh {name1} {bot1} {bot2}", "--json"]
    result = cli("sprt", "rigged", "new=true", "old=true", *options, cwd=tmp_path).json
    assert result["decision"] == "H1" and result["wins"] == result["games"]


def test_ctrl_c_and_kill_leave_no_process_and_lose_no_game(cli, tmp_path):
    """The bot starts a child. After so many moves it hangs, which holds the tournament in mid-play.

    It is told to by one of the few variables that it inherits, since any other way would make a new version.
    """
    (tmp_path / "bot.py").write_text(
        "import itertools, os, random, subprocess, time\n"
        "child, moves = subprocess.Popen(['sleep', '600']), itertools.count()\n"
        "def act(turn):\n"
        "    if next(moves) == 100 and os.environ.get('TZ') == 'HANG':\n"
        "        time.sleep(600)\n"
        "    return random.choice(turn['legal'])\n"
    )
    command = ["tournament", "connect4", "bot.py", "random", "--games", "60", "--no-clock", "--resume"]
    command += ["--parallel", "1", "--out"]
    assert cli(*command, "calm", cwd=tmp_path).returncode == 0
    for sign, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        before = count_games(tmp_path / "out")
        hanging = ["env", "TZ=HANG", sys.executable, "-m", "sparring", *command, "out"]
        with subprocess.Popen(hanging, cwd=tmp_path) as process:
            while process.poll() is None and count_games(tmp_path / "out") == before:
                time.sleep(0.05)
            family = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(sign)
        assert process.returncode == status and not survivors(family)
    assert 0 < cli(*command, "out", "--json", cwd=tmp_path).json["new_games"] < 60
    assert every_game(tmp_path / "out") == every_game(tmp_path / "calm")


def survivors(processes):
    assert len(processes) >= 2
    return [
        left for left in psutil.wait_procs(processes, timeout=10)[1] if left.status() != psutil.STATUS_ZOMBIE
    ]


def test_two_agents_in_an_asymmetric_game_are_not_said_to_compare_within_a_role(cli, examples):
    chase = examples.parent / "tests/arena/games/chase.py"
    assert "use --format roles" in " ".join(cli("tournament", chase, "random", "scripted").stdout.split())


def test_an_option_that_would_do_nothing_is_refused(cli, played):
    counts = ["--pairs", "1,2,3,4,5", "--elo0", 0, "--elo1", 2]
    assert "plays no games" in cli("sprt", *counts, "--out", "unused").refusal()
    assert "narrow the list" in cli("replay", played[0], 1, "--forfeits").refusal()
