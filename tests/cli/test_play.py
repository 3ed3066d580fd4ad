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


@pytest.mark.parametrize(
    ("game", "seat", "said"),
    [
        ("connect4", 0, "You move first"),
        ("hunt", 0, "seat 0 (aircraft), against random. The first move is seat 1's"),
        ("openspiel:chess", 1, "You move first"),
    ],
)
def test_it_says_who_moves_first(cli, game, seat, said):
    assert said in cli("play", game, "random", "--seat", seat, input="quit\n").stdout


def test_openspiels_moves_are_shown_and_typed_by_name_and_their_numbers_still_do(cli, last):
    done = cli("play", "openspiel:othello", last, "--json", input="a1\nD3\n44\nquit\n")
    assert "Your move (d3 c4 f5 e6)" in done.stderr and "'a1' is not one of d3, c4, f5, e6" in done.stderr
    assert "last plays c5" in done.stderr and done.json["moves"][:3] == ["19", "34", "44"]


def test_a_scored_game_ends_with_the_returns(cli, last):
    done = cli("play", "openspiel:leduc_poker", last, "--json", input="Raise\nFold\n")
    assert done.json["returns"] == [-3, 3] and "Your return is -3, against 3." in done.stderr
