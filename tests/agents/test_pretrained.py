import pytest

import sparring
from sparring.agents.loading import find_saved


def test_it_is_small_and_finds_the_only_winning_first_move():
    assert sum(file.stat().st_size for file in find_saved("pretrained")[0].iterdir()) < 5_000_000
    assert sparring.load_agent("pretrained:precision=fp32").choose("") == "4"


def test_it_still_picks_the_best_moves_that_it_did():
    assert sparring.evaluate("pretrained", sims=32).move_accuracy > 0.88


def test_it_is_refused_in_another_game():
    with pytest.raises(sparring.InputError, match="pretrained was made for connect4"):
        sparring.load_agent("pretrained", "mnk")
