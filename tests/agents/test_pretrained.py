import pytest
from untrained import save_untrained

import sparring
from sparring.agents import loading
from sparring.agents.loading import absolute_agent, find_saved, pretrained_games, ready_opponent
from sparring.experiments.journal import open_journal


@pytest.mark.parametrize("game", pretrained_games())
def test_each_is_small_and_plays_its_game_with_the_default_options(game):
    assert sum(file.stat().st_size for file in find_saved("pretrained", game)[0].iterdir()) < 5_000_000
    assert sparring.load_agent("pretrained:sims=0", game).choose("") in sparring.State(game).legal_moves


def test_with_no_game_it_plays_connect4_and_finds_the_only_winning_first_move():
    assert sparring.load_agent("pretrained:precision=fp32").choose("") == "4"


def test_it_still_picks_the_best_moves_that_it_did():
    assert sparring.evaluate("pretrained", sims=32).move_accuracy > 0.88


def test_it_is_refused_in_another_game():
    with pytest.raises(sparring.InputError, match=r"comes with mnk\. These have one: connect4"):
        sparring.load_agent("pretrained", "mnk")
    with pytest.raises(sparring.InputError, match="pretrained was made for connect4"):
        sparring.load_agent("pretrained", "connect4:width=8")


def test_it_is_the_agent_for_the_game_at_hand(tmp_path, monkeypatch):
    game = sparring.make_game("othello")
    save_untrained(tmp_path / "othello", game)
    monkeypatch.setattr(loading, "_PRETRAINED_DIRECTORY", tmp_path)
    assert sparring.load_agent(absolute_agent("pretrained:sims=8", tmp_path), game).settings.sims == 8
    assert ready_opponent(game) == "pretrained"
    assert ready_opponent(sparring.make_game("othello:size=6")) == "scripted"


def test_the_path_that_older_runs_stored_for_it_still_leads_to_it():
    assert find_saved(str(find_saved("pretrained")[0].parent)) == find_saved("pretrained")


def test_an_older_experiment_against_it_resumes(tmp_path):
    stored = f"{find_saved('pretrained')[0].parent}:sims=8"
    with open_journal(tmp_path, "tune", {"yardstick": {"against": stored}}, resume=False):
        assert absolute_agent(stored, tmp_path) == "pretrained:sims=8"
    with open_journal(
        tmp_path, "tune", {"yardstick": {"against": "pretrained:sims=8"}}, resume=True
    ) as journal:
        assert journal.trials == []
