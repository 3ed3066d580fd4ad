"""AlphaZero's options, and imitation of solved positions, through whole runs."""

import pytest

from sparring import InputError, evaluate, load_agent, make_game, train
from sparring.agents.positions import bundled_positions
from sparring.algorithms.imitation.demonstrations import Demonstrations

SMALL = {"network.width": 16, "network.depth": 1, "learn.batch": 64, "evaluation.games": 2}
ALL_OPTIONS = {
    "learn.reply_head": True,
    "learn.moves_left_head": True,
    "learn.cycle_updates": 20,
    "self_play.full_share": 0.5,
    "self_play.retry_share": 0.5,
    "self_play.novelty": 0.5,
}


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("mnk", {"league.preset": "pfsp", "league.snapshot_rounds": 2}),
        ("mnk", {"network.kind": "conv", "network.excite": True}),
        ("nim.py", {}),
    ],
)
def test_all_options_train_resume_and_leave_a_plain_agent(examples, tmp_path, game, settings):
    game, run = examples / game if game.endswith(".py") else game, tmp_path / "run"
    first = train(game, run, steps=1500, settings=SMALL | ALL_OPTIONS | settings)
    assert first.metrics["auxiliary_loss"] > 0
    assert train(None, run, steps=2500, resume=True).updates > first.updates
    assert load_agent(run, sims=4).choose("") is not None
    with pytest.raises(InputError, match=r"'learn\.reply_head' cannot change"):
        train(None, run, steps=3000, resume=True, settings={"learn.reply_head": False})
    wider = train(None, tmp_path / "wider", steps=100, settings={"start_from": str(run), "network.width": 24})
    assert wider.carried_over.grown and not wider.carried_over.fresh


def test_excitation_is_refused_for_a_network_with_no_channels(tmp_path):
    with pytest.raises(InputError, match=r"network\.excite needs"):
        train("mnk", tmp_path, settings={"network.excite": True})


@pytest.fixture
def solved(tmp_path):
    lines = bundled_positions(make_game("connect4")).read_text().splitlines()[:300]
    (tmp_path / "solved.txt").write_text("\n".join(lines))
    return tmp_path / "solved.txt"


def test_a_network_holds_the_solved_positions_that_it_imitates_and_the_run_says_so(solved, tmp_path):
    shown, settings = (
        [],
        {"datasets": [str(solved)], "network.width": 64, "learn.held_out": 0, "learn.batch": 128},
    )
    totals = train("connect4", tmp_path / "run", steps=30_000, settings=settings, progress=shown.append)
    assert totals.algo == "imitation" and "not self-play's" in shown[0].notes[-1]
    accuracy = evaluate(tmp_path / "run", solved)
    assert accuracy.move_accuracy > 0.95 and accuracy.result_accuracy > 0.85
    with pytest.raises(InputError, match="no game is named"):
        train(None, tmp_path / "other", settings=settings)


def test_a_held_out_position_is_never_learned_from_even_if_it_comes_twice(solved):
    solved.write_text("\n".join([solved.read_text()] * 2))
    shown = Demonstrations([str(solved)], make_game("connect4"), 1, 0.3, True)
    held, learned = (
        {row.tobytes() for row in own["player"].features} for own in (shown.held_out, shown.load(0))
    )
    assert 60 < len(held) < 120 and not held & learned
