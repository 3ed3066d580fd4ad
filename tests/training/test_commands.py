"""The commands that read a run."""

import json
import subprocess
import sys

import pytest
from PIL import Image

import sparring
from sparring import InputError
from sparring.errors import SparringWarning
from sparring.nets.arithmetic import operations
from sparring.nets.network import build_networks
from sparring.nets.settings import NetworkSettings

CLEAN = "121212 1 2\n12121 1 2\n4455 36 2\n445566 37 2\n"


def test_help_and_the_list_of_games_load_neither_torch_nor_numba():
    for arguments in (["--help"], ["train", "--help"], ["games"]):
        command = [sys.executable, "-X", "importtime", "-m", "sparring", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert " typer\n" in imports
        assert " torch\n" not in imports
        assert " numba\n" not in imports


def test_games_lists_each_game_with_its_options(cli):
    options = {entry["name"]: entry["options"] for entry in cli("games", "--json").json["games"]}
    assert list(options) == [
        "bombs",
        "connect4",
        "go",
        "hex",
        "hunt",
        "lane",
        "mnk",
        "othello",
        "phantom",
        "tanks",
        "volley",
    ]
    assert options["connect4"] == {"width": 7, "height": 6, "k": 4}


def test_analyse_prints_a_line_for_each_position(cli, finished_run, tmp_path):
    (tmp_path / "positions.txt").write_text("-\n121212 anything else\n44553\n111111\n")
    printed = cli(
        "analyse", finished_run, "--positions", tmp_path / "positions.txt", "--sims", 3000, "--json"
    )
    empty, won, lost, full = map(json.loads, printed.stdout.splitlines())
    assert (empty["moves"], len(empty["policy"]), sum(empty["policy"])) == (
        "-",
        7,
        pytest.approx(1, abs=1e-5),
    )
    assert won == won | {"moves": "121212", "best": 1, "value": 1, "policy": [1, 0, 0, 0, 0, 0, 0]}
    assert lost["value"] == -1
    assert full["policy"][0] == 0


def test_the_network_alone_plays_its_favourite_legal_move(finished_run, tmp_path):
    (tmp_path / "positions.txt").write_text("444444\n121212\n")
    for found in sparring.analyse(finished_run, tmp_path / "positions.txt", sims=0):
        assert found.policy[found.best - 1] == max(found.policy) < 1
        assert -1 < found.value < 1
        assert (found.policy[3] == 0) == (found.moves == "444444")


def test_eval_counts_best_moves_and_foreseen_results(cli, finished_run, tmp_path):
    (tmp_path / "solved.txt").write_text("121212 1 2\n121212 2 2\n121212 21 0\n121212 1 1\n")
    result = cli("eval", finished_run, "--positions", tmp_path / "solved.txt", "--json").json
    assert result == {"positions": 4, "move_accuracy": 0.75, "result_accuracy": 0.5}


def test_random_moves_score_about_26_percent_on_the_positions_that_come_with_connect4():
    accuracy = sparring.evaluate("random", game="connect4")
    assert (accuracy.positions, accuracy.move_accuracy) == (5000, pytest.approx(0.26, abs=0.02))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.replace(" ", "\t").encode("utf-16"),
        f"Moves,Best columns,Result\n{CLEAN.replace(' ', ',')},,\n".encode(),
        CLEAN.replace("36", "3,6").encode(),
        f"# mine\n{CLEAN.replace(' ', ' ; ')}".encode(),
        b'result;moves;best\n2;"121212";1\n2;12121;1\n2;4455;"3,6"\n2.0;445566;37\n',
    ],
)
def test_a_positions_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "clean.txt").write_text(CLEAN)
    (tmp_path / "saved.csv").write_bytes(data)
    clean, saved = (
        sparring.evaluate("mcts", tmp_path / name, game="connect4") for name in ("clean.txt", "saved.csv")
    )
    assert clean == saved
    assert (clean.positions, clean.move_accuracy) == (4, 1)


def test_a_title_line_is_skipped_with_a_warning(tmp_path):
    (tmp_path / "titled.txt").write_text(f"Connect 4 puzzles\n{CLEAN}")
    with pytest.warns(SparringWarning, match="line 1 is taken for a title"):
        assert sparring.evaluate("random", tmp_path / "titled.txt", game="connect4").positions == 4


def test_moves_with_longer_names_are_joined_by_commas(tmp_path):
    (tmp_path / "positions.txt").write_text("A1,b1,a2,b2\n")
    assert sparring.analyse("mcts", tmp_path / "positions.txt", game="mnk")[0].best == "a3"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("44 4 2\n\n448 4 2\n", "line 3: '8' in '448' is not a move"),
        ("44x 4 2\n", "line 1: 'x' in '44x'"),
        ("44 4 2\nabc 4 2\n", "line 2: 'a'"),
        ("44 4 2\n1111111 4 2\n", r"line 2: in '1111111', move 7 \(1\) is illegal"),
        ("1212121 4 2\n", "line 1: .* the game is over at move 7"),
        ("111111 1 2\n", "line 1: one of its best moves is illegal"),
        ("44 4\n", "line 1: expected the moves"),
        ("44 4 3\n", "line 1: expected the moves"),
        ("4,4,5,3\n", "line 1: commas separate fields, so write this as 4453"),
        ("moves,best,result\nNaN,4,2\n", "line 2: 'N'"),
        ("moves,best,result\n,4,2\n", "line 2: a cell is empty"),
        ("moves\tbest\tresult\n\t4\t2\n", "line 2: a cell is empty"),
        ('moves;best;result\n"";4;2\n', "line 2: a cell is empty"),
        ("#DIV/0!,4,2\n", "line 1: '#'"),
        ("\n", "holds no positions"),
    ],
)
def test_a_wrong_position_is_named_by_its_line(tmp_path, text, message):
    (tmp_path / "solved.txt").write_text(text)
    with pytest.raises(InputError, match=f"solved.txt: {message}"):
        sparring.evaluate("random", tmp_path / "solved.txt", game="connect4")


def test_bad_input_gets_one_line_and_status_2(cli, tmp_path):
    message = cli("train", "conect4", "--out", tmp_path / "run").refusal()
    assert message == "error: unknown game 'conect4'. Did you mean 'connect4'?\n"


def test_plot_draws_a_picture(cli, finished_run, tmp_path):
    path = cli("plot", finished_run, "--out", tmp_path / "curve.png", "--json").json["picture"]
    with Image.open(path) as picture:
        colours = {colour for _, colour in picture.convert("RGB").getcolors(1 << 24)}
    assert {
        (31, 119, 180),
        (255, 127, 14),
        (44, 160, 44),
    } <= colours  # Three curves, in Matplotlib's colours.


def test_bench_times_play_search_and_learning(cli, finished_run, tiny_flags):
    speed = cli("bench", "connect4", "--agent", finished_run, "--seconds", 0.05, *tiny_flags, "--json").json
    rates = ("random_steps_per_second", "simulations_per_second", "trained_positions_per_second")
    assert all(speed[rate] > 0 for rate in rates)
    assert 0 < speed["share_outside_network"] < 1
    assert 0 < speed["self_play_gflops"] < speed["peak_gflops"]


def test_a_networks_arithmetic_is_two_operations_for_each_weight_of_its_matrices():
    network = build_networks(sparring.make_game("mnk").spec, NetworkSettings(width=10, depth=2), True)[
        "player"
    ]
    assert operations(network) == 2 * (18 * 10 + 4 * 10 * 10 + 10 * (9 + 1))
