from pathlib import Path

import numpy as np
import pytest
from pettingzoo import test as conformance

from sparring import InputError, State, check_game, make_game, match, to_pettingzoo

ROOT = Path(__file__).parents[3]
HEARTS, SKIRMISH = ROOT / "examples" / "hearts.py", ROOT / "tests" / "games" / "rules" / "skirmish.py"


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
@pytest.mark.parametrize("name", ["connect4", "mnk", SKIRMISH, HEARTS], ids=lambda name: Path(name).stem)
def test_our_games_pass_pettingzoos_tests(name):
    game = make_game(name)
    conformance.api_test(to_pettingzoo(game), 100)
    conformance.seed_test(lambda: to_pettingzoo(game))
    conformance.parallel_api_test(to_pettingzoo(game, parallel=True), 100)
    conformance.parallel_seed_test(lambda: to_pettingzoo(game, parallel=True))


def final_rewards(env, moves):
    env.reset(seed=0)
    for move in moves:
        env.step(move)
    rewards = {}
    for agent in env.agent_iter():
        _, rewards[agent], terminated, _, _ = env.last()
        assert terminated
        env.step(None)
    return rewards


def test_the_winner_and_loser_are_each_paid_once():
    env = to_pettingzoo("connect4", render_mode="ansi")
    assert final_rewards(env, [0, 1, 0, 1, 0, 1, 0]) == {"player_0": 1, "player_1": -1}
    assert env.render() == str(State("connect4", "1212121"))


def test_an_illegal_move_loses_and_a_malformed_one_raises():
    env = to_pettingzoo("mnk")
    assert final_rewards(env, [4, 4]) == {"player_0": 0, "player_1": -1}
    env.reset()
    with pytest.raises(InputError, match=r"player_0: the action 'centre' is not in Discrete\(9\)"):
        env.step("centre")


def test_an_exported_game_comes_back_through_the_adapter(tmp_path):
    file = tmp_path / "again.py"
    file.write_text(f"import sparring\ndef env(): return sparring.to_pettingzoo({str(SKIRMISH)!r}, True)")
    game = make_game(f"pettingzoo:{file}:teams=0-0-1-1")
    assert [seat.role for seat in game.spec.seats] == ["scout", "gunner"] * 2
    assert check_game(game, 4) == []


def test_hearts_conforms_and_rewards_skill():
    assert check_game(HEARTS) == []
    assert match(HEARTS, "scripted", "random", games=300).score > 0.65


def test_hearts_deals_fairly_and_hides_other_hands(play):
    batch = next(play(make_game(HEARTS), range(3000)))
    holders, slots = batch.states["holder"], np.arange(3000)
    assert (np.sort(holders, axis=1) == np.repeat([0, 1, 2], 12)).all()
    assert np.abs((holders == 0).mean(axis=0) - 1 / 3).max() < 0.04
    seen, described = batch.observe(slots, 0 * slots), batch.describe(0, 0)
    holders[holders > 0] = 3 - holders[holders > 0]
    np.testing.assert_equal([batch.observe(slots, 0 * slots), batch.describe(0, 0)], [seen, described])
