import json

import pytest


def problems(done, status=1):
    done.refusal(status)
    report = json.loads(done.stdout)
    assert report["ok"] is False
    return " ".join(report["problems"])


@pytest.mark.parametrize(
    "subject",
    [
        ["connect4"],
        ["examples/nim.py:heaps=2"],
        ["scripted", "--game", "connect4"],
        ["examples/bots/lookahead.py", "--game", "connect4", "--isolate"],
        ["cmd:node examples/bots/centre.js", "--game", "connect4"],
    ],
)
def test_sound_games_and_agents_pass(cli, examples, subject):
    report = cli("check", *subject, "--json", cwd=examples.parent).json
    assert (report["ok"], report["problems"]) == (True, [])


@pytest.mark.parametrize(
    ("source", "explanation"),
    [
        ("def act(turn):\n    return turn['board']", "bot.py:2: KeyError: 'board'"),
        ("def act(turn)", "SyntaxError"),
        ("def move(turn): pass", "no function act(turn)"),
        ("def act(turn): return 0 if turn['seat'] else turn['legal'][0]", "(game 2, seat 1, after 1 steps)"),
    ],
)
def test_a_bots_mistake_is_explained(cli, tmp_path, source, explanation):
    (tmp_path / "bot.py").write_text(source)
    assert explanation in problems(cli("check", tmp_path / "bot.py", "--game", "connect4", "--json"))


def test_a_silent_program_is_told_what_to_say(cli):
    done = cli("check", "cmd:sleep 60", "--game", "connect4", "--start-time", 0.1)
    assert done.returncode == 1 and '"ready": true' in done.stdout


def test_a_file_that_does_not_load_is_bad_input_and_still_gets_a_report(cli, tmp_path):
    (tmp_path / "bot.zip").write_text("not an archive")
    done = cli("check", tmp_path / "bot.zip", "--game", "connect4", "--json")
    assert "not a sound zip archive" in problems(done, 2)


@pytest.mark.parametrize("bot", ["lookahead.py", "standalone.py"])
def test_a_bot_with_no_game_is_told_to_add_one(cli, examples, bot):
    assert "Add --game" in cli("check", examples / "bots" / bot).refusal()


def test_an_unknown_game_gets_a_suggestion(cli):
    assert "connect4" in cli("check", "conect4").refusal()


def test_what_a_games_native_code_prints_stays_out_of_the_json(cli, examples, tmp_path):
    noisy = (examples / "nim.py").read_text() + "\n__import__('os').write(1, b'loading')\n"
    (tmp_path / "nim.py").write_text(noisy)
    done = cli("check", tmp_path / "nim.py", "--json")
    assert (done.json["ok"], done.stderr) == (True, "loading")
