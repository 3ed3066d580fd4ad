import shlex
import shutil
import sys
from pathlib import Path

import pytest
from engines import GNU_GO, GRHINO, ask, needs_engines, stored_games

import sparring
from sparring.arena.entrants.roster import read_roster
from sparring.arena.execution.openings import Openings
from sparring.errors import SparringWarning

# It logs each command. `answer` returns the response, or None for a plain success.
ENGINE = """
import sys, time

def answer(name, words):
    {body}

for line in sys.stdin:
    print(line.strip(), file=sys.stderr, flush=True)
    print(answer(line.split()[0], line.split()[1:]) or "=", end="\\r\\n\\r\\n", flush=True)
"""


@pytest.fixture
def engine(write):
    return lambda body: "gtp:" + shlex.join([sys.executable, write(ENGINE.format(body=body), "engine.py")])


@needs_engines
def test_gnu_go_plays_both_colours_and_agrees_with_the_sgf_files(tmp_path):
    options = {"opening_moves": 4, "clock": False, "sgf": tmp_path / "sgf"}
    result = sparring.match("go", f"gtp:{GNU_GO}", "random", 2, out=tmp_path / "match", **options)
    assert (result.wins, result.forfeits) == (2, 0)
    for number, (_, replay) in enumerate(stored_games(tmp_path / "match"), 1):
        state = sparring.State("go", [replay.move_names[0][move] for ((_, move),) in replay.actions])
        cells = dict(zip(replay.move_names[0], "".join(state.batch.describe(0, 0)["board"]), strict=False))
        file = tmp_path / "sgf" / f"{number:04}.sgf"
        _, komi, *stones = ask(
            GNU_GO, f"loadsgf {file}", "get_komi", "list_stones black", "list_stones white"
        )
        assert float(komi) == 7.5
        for mark, listed in zip("XO", stones, strict=True):
            assert set(listed.split()) == {point for point, held in cells.items() if held == mark}


@needs_engines
def test_grhino_plays_on_when_either_side_has_to_pass():
    grhino, line = sparring.load_agent(f"gtp:{GRHINO}", "othello"), "d3,c3,b3,b2,f5,a3,a1,c1"
    assert grhino.choose(line) == "pass"
    for moves in (f"{line},pass", f"{line},pass,f6"):
        assert grhino.choose(moves) in sparring.State("othello", moves).legal_moves
    result = sparring.match("othello", grhino, "random", 2, clock=False)
    assert (result.wins, result.forfeits) == (2, 0)


def test_an_engine_is_told_the_board_the_komi_and_the_opening(engine, tmp_path):
    resigning = engine("return '= resign' if name == 'genmove' else None")
    with pytest.warns(SparringWarning, match="resignation"):
        sparring.match("go", resigning, "random", 2, out=tmp_path / "match", opening_moves=3, clock=False)
    for _, replay in stored_games(tmp_path / "match"):
        colours, moves = ["black", "white"], replay.actions
        plays = [f"play {colours[seat]} {replay.move_names[seat][move]}" for ((seat, move),) in moves]
        (log,) = replay.logs.values()
        assert len(plays) >= 3 and log.splitlines() == [
            *("boardsize 9", "komi 7.5", "clear_board"),
            *plays,
            f"genmove {colours[len(plays) % 2]}",
        ]


@pytest.mark.parametrize(
    ("command", "response", "reason"),
    [
        ("boardsize", "'? unacceptable size'", "start-up: `boardsize 8` got `? unacceptable size`"),
        ("play", "'? illegal move'", "refusal: `play black "),
        ("genmove", "'= d4'", "illegal move: the rules do not allow d4"),
        ("genmove", "'= PASS'", "illegal move: the rules do not allow pass"),
        ("genmove", "'= z99'", "illegal move: 'z99' is not a move of othello"),
        ("genmove", "'= Resign'", "resignation: the engine gave up at move 3"),
        ("genmove", "sys.exit('no weights')", "crash: exited with status 1. no weights"),
        ("genmove", "time.sleep(600)", "timeout: no move within 0.3 s"),
        ("genmove", "'d3'", "timeout: no move within 0.3 s. This is not GTP's response to `genmove black`"),
    ],
)
def test_an_engine_that_fails_forfeits_with_the_reason(engine, command, response, reason):
    faulty = engine(f"return {response} if name == '{command}' else None")
    clock = {"move_time": 0.3} if reason.startswith("timeout") else {"clock": False}
    with pytest.warns(SparringWarning) as caught:
        result = sparring.match("othello", faulty, "random", 1, **clock)
    assert (result.losses, result.forfeits) == (1, 1)
    assert any(reason in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("game", "agent", "message"),
    [
        ("go", "gtp:no-such-engine --mode gtp", "cannot run 'no-such-engine': no such program"),
        ("go", "gtp:", "is not a command"),
        ("connect4", f"gtp:{shutil.which('cat')}", "points of a square board"),
    ],
)
def test_an_engine_that_cannot_play_is_refused(game, agent, message):
    with pytest.raises(sparring.InputError, match=message):
        sparring.load_agent(agent, game)


def test_choose_replays_the_position_to_the_engine(engine):
    knows_the_line = (
        "return '= F4' if name == 'genmove' else '? no' if words[1:] not in ([], ['e6']) else None"
    )
    agent = sparring.load_agent(engine(knows_the_line), "othello")
    assert agent.choose("e6") == "f4"
    with pytest.raises(sparring.SparringError, match="`play black d3` got"):
        agent.choose("d3")


def test_a_roster_keeps_the_protocol_and_finds_the_files(write):
    script = write("", "engine.py")
    roster = write('[[agent]]\ncommand = "gtp:python engine.py"', "roster.toml")
    assert read_roster(Path(roster))[0].command == f"gtp:python {script}"


def test_a_random_opening_never_passes():
    game = sparring.make_game("go")
    openings, pass_ = Openings(game, 0, 20), game.spec.move_names().index("pass")
    assert all(openings[number].actions.max() < pass_ for number in range(60))
