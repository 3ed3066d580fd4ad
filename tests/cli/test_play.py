import pytest


@pytest.fixture
def last(tmp_path):
    (tmp_path / "last.py").write_text("def act(turn): return turn['legal'][-1]")
    return tmp_path / "last.py"


def test_a_person_is_asked_again_after_an_illegal_move_and_can_win(cli, last):
    done = cli("play", "connect4", last, "--json", input="9\n\n1\n1\n1\n1\n")
    assert (done.json["result"], "".join(done.json["moves"])) == ("win", "1717171")
    assert "Not a legal move: '9'" in done.stderr
    assert "last plays 7" in done.stderr


def test_a_person_can_take_the_second_seat(cli, last):
    done = cli("play", "connect4", last, "--seat", 1, input="1\n1\n1\n")
    assert done.stdout.endswith("You lose.\n")


@pytest.mark.parametrize("typed", ["4\nquit\n", "4\n"])
def test_quit_and_the_end_of_input_end_the_game_cleanly(cli, typed):
    result = cli("play", "connect4", "mcts", "--sims", 10, "--json", input=typed).json
    assert (result["result"], result["steps"]) == ("quit", 2)


@pytest.mark.parametrize(("game", "opponent"), [("connect4", "pretrained"), ("connect4:k=5", "scripted")])
def test_with_no_agent_named_a_ready_one_plays(cli, game, opponent):
    assert f"{opponent} plays" in cli("play", game, "--seat", 1, input="quit\n").stdout
