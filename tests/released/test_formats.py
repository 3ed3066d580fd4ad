"""Each format that is newer than the last release's samples opens whole."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageStat
from playroom import Game, visit

import sparring
from sparring.agents.saved import read_card
from sparring.play.checking import check_agent
from sparring.store.store import Store

THREE = Path(__file__).parents[2] / "benchmarks/games/rules/connect4_for_three.py"


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("formats"), tmp_path / "stored"))


def test_a_replay_keeps_the_names_of_its_moves(stored):
    with Store(stored / "replay-2", read_only=True) as store:
        result, replay = store.game(1)
    assert result.scored and len(replay.labels) == result.steps
    assert {label for *_, named in replay.labels for label in named.values()} <= {"Pass", "Bet"}


def test_a_contest_keeps_its_standings(cli, stored):
    teams = cli("contest", "standings", stored / "contest-0002", "--json").json["teams"]
    assert sorted(team["team"] for team in teams if team["status"] == "played") == ["blue", "green", "red"]


def test_an_unfinished_rated_game_goes_on(stored):
    (file,) = (stored / "unfinished-1" / "humans" / "unfinished").iterdir()
    kept = json.loads(file.read_text())
    with visit(stored) as client:
        scene = Game(client, "unfinished-1", person="Ann", ladder=True).scene
    assert (scene["id"], scene["step"]) == (kept["id"], len(kept["actions"]))


def test_an_agent_keeps_its_transformer_and_its_squash(stored):
    card = read_card(stored / "agent-2")
    assert (card.format, card.network.kind, card.network.squash) == (2, "transformer", True)
    assert check_agent(sparring.load_agent(stored / "agent-2"), 1).ok


@pytest.mark.parametrize("run", ["dqn-1", "td3-1", "sac-1"])
def test_an_off_policy_run_resumes_with_its_replay_buffer(stored, run):
    totals = sparring.train(None, stored / run, steps=400, resume=True)
    assert totals.metrics["window"] > 350 and totals.updates > 300


def test_an_agent_keeps_its_cells_moves_and_its_margins_weight(stored):
    card = read_card(stored / "agent-3")
    assert (card.format, card.network.cell_moves, card.search.margin_weight) == (3, True, 0.4)
    assert check_agent(sparring.load_agent(stored / "agent-3", sims=4), 1).ok


def test_an_agent_keeps_a_value_for_each_of_three_teams(stored):
    card, game = read_card(stored / "agent-4"), sparring.make_game(THREE, width=4, height=4, k=3)
    assert (card.format, card.value_columns) == (4, 3)
    assert check_agent(sparring.load_agent(stored / "agent-4", game, sims=4), 1).ok


def test_a_replay_keeps_its_board_and_its_clocks(cli, stored):
    assert cli("replay", stored / "replay-3", 1, "--pgn", stored / "game.pgn").returncode == 0
    text = (stored / "game.pgn").read_text()
    assert '[FEN "k7/8/1K6/8/8/8/8/7R w - - 0 1"]' in text and "1. Rh8#\n{[%eval #1," in text.replace(
        " {", "\n{"
    )
    assert '[TimeControl "10+1"]' in text and "[%clk 0:00:1" in text


def test_a_replay_keeps_its_frames(cli, stored):
    assert cli("replay", stored / "replay-4", 1, "--out", stored / "game.gif").returncode == 0
    red, _, blue = ImageStat.Stat(Image.open(stored / "game.gif").convert("RGB").crop((0, 0, 480, 60))).mean
    assert red > blue  # A picture's bare background is blue.
