import json
import shlex
import sys

import pytest

from sparring.agents.bots.description import Bot, BotLimits
from sparring.agents.bots.referee import Referee, RefereePool
from sparring.agents.bots.verdicts import read_verdict
from sparring.errors import InputError

PYTHON = shlex.quote(sys.executable)
ANYONE = [Bot("cmd:true", "A"), Bot("cmd:false", "B")]


def verdicts(referee, bots=ANYONE, seatings=((0, 1),), **limits):
    ended = {}
    with RefereePool(referee, bots, BotLimits(**limits)) as pool:
        for key, seating in enumerate(seatings):
            pool.start(key, seating, seed=7)
        while pool.running:
            ended.update(pool.advance())
    return [ended[key] for key in sorted(ended)]


@pytest.fixture
def sticks(examples):
    return Referee(f"{PYTHON} '{examples}/bots/sticks_referee.py' {{bot1}} {{bot2}} {{seed}}")


@pytest.mark.parametrize("isolate", [False, True])
def test_the_better_bot_wins_from_either_seat(sticks, examples, isolate):
    bots = [
        Bot(str(examples / "bots/sticks_bot.py")),
        Bot(f"{PYTHON} '{examples}/bots/sticks_bot.py' greedy"),
    ]
    played = verdicts(sticks, bots, [(0, 1), (1, 0)], isolate=isolate)
    assert [verdict.scores for verdict in played] == [(1, 0), (0, 1)]
    assert played[0].log.split()[0] == played[1].log.split()[0]


def test_a_referees_bots_are_isolated_when_asked(sticks, write):
    bot = Bot(
        write(f"import os, sys\nfor _ in sys.stdin: print(9 - 8 * os.path.exists({__file__!r}), flush=True)")
    )
    assert verdicts(sticks, [bot, bot])[0].forfeit is None
    assert verdicts(sticks, [bot, bot], isolate=True)[0].forfeit == 0


def test_placeholders_are_whole_arguments_and_stay_text(write):
    referee = write("import json, sys\nprint(json.dumps(sys.argv[1:]))\nprint('1-0')", "referee.py")
    bots = [Bot("cmd:true 'a b'", "$(id) {seed}"), Bot("cmd:true", "B; c")]
    (verdict,) = verdicts(Referee(f"{PYTHON} {referee} {{name1}} --second={{name2}}"), bots)
    first, second, *commands = json.loads(verdict.log.splitlines()[0])
    assert (first, second) == ("$(id) {seed}", "--second=B; c")
    assert [shlex.split(command)[1:] for command in commands] == [["a b"], []]


def test_games_run_in_parallel(write):
    source = """
    import os, sys, time
    open(sys.argv[0] + sys.argv[1], "w").close()
    while not os.path.exists(sys.argv[0] + sys.argv[2]):
        time.sleep(0.01)
    print("1/2-1/2")
    """
    referee = Referee(f"{PYTHON} {write(source)} {{name1}} {{name2}}", seconds=60)
    assert [verdict.scores for verdict in verdicts(referee, ANYONE, [(0, 1), (1, 0)])] == [(0.5, 0.5)] * 2


@pytest.mark.parametrize(
    ("source", "seconds", "reason"),
    [
        ("print('1-0', flush=True); raise SystemExit('broken')", 60, "exited with status 1"),
        ("import time; time.sleep(600)", 0.2, "did not finish within 0.2 s"),
        ("print('1-0'); print('x' * 5_000_000)", 60, "last line must be"),
    ],
)
def test_a_referees_own_failure_scores_nothing(write, source, seconds, reason):
    (verdict,) = verdicts(Referee(f"{PYTHON} {write(source)}", seconds=seconds), log_kb=1)
    assert verdict.scores is None and reason in verdict.reason
    assert len(verdict.log) < 1100


@pytest.mark.parametrize(
    ("output", "scores", "reason", "forfeit"),
    [
        ("1-0\nchat\n0-1 on time\r\n\n", (0, 1), "on time", None),
        ('{"scores": [3, 7.5], "turns": 9}', (3, 7.5), "finished", None),
        ('{"scores": [1, 0], "forfeit": 2, "reason": "crash"}', (1, 0), "crash", 1),
    ],
)
def test_results_are_read_from_the_last_line(output, scores, reason, forfeit):
    verdict = read_verdict(output, 2, "")
    assert (verdict.scores, verdict.reason, verdict.forfeit) == (scores, reason, forfeit)


@pytest.mark.parametrize(
    "output", ["", "2-0", '{"scores": [1]}', '{"scores": [NaN, 1]}', '{"scores": [1, 0], "forfeit": 0}']
)
def test_an_unclear_result_is_no_result(output):
    assert read_verdict(output, 2, "").scores is None


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("true {bot1}", "lacks {bot2}"),
        ("true {sed}", "Did you mean 'seed'"),
        ("no-such-referee", "no such program"),
    ],
)
def test_a_wrong_command_is_refused_before_any_game(command, problem):
    with pytest.raises(InputError, match=problem):
        RefereePool(Referee(command), ANYONE)


def test_a_referee_keeps_the_users_variables_and_its_bots_get_none(write, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "secret")
    source = """
    import os, subprocess, sys
    print("referee", os.environ.get("CLOUD_KEY"), flush=True)
    for command in sys.argv[1:]:
        subprocess.run(command, shell=True)
    print("1-0")
    """
    bot = write("import os\nprint('bot', os.environ.get('CLOUD_KEY'))")
    (verdict,) = verdicts(
        Referee(f"{PYTHON} {write(source, 'referee.py')}"), [Bot(bot), Bot(f"{PYTHON} {bot}")]
    )
    assert verdict.log.splitlines()[:3] == ["referee secret", "bot None", "bot None"]
