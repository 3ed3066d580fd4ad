import numpy as np
import pytest

import sparring
from sparring.arena.cores import available_cores
from sparring.arena.evaluation import play_evaluation
from sparring.arena.openings import Openings
from sparring.arena.sequential import play_sprt
from sparring.errors import InputError, SparringWarning
from sparring.store.store import Store


def test_the_result_is_from_the_first_agents_side(connect4):
    strong, weak = (
        sparring.match(connect4, a, b, 41) for a, b in [("scripted", "random"), ("random", "scripted")]
    )
    assert strong.games == strong.wins + strong.draws + strong.losses == 41
    assert strong.score > 0.9 and 0 < strong.elo_low < strong.elo < strong.elo_high
    assert weak.score < 0.1 and weak.elo_high < 0


def test_the_seed_fixes_the_games(connect4):
    first, again, other = (sparring.match(connect4, "random", "random", 200, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert first.players == ("random", "random (2)")


def test_a_pair_shares_its_opening_and_swaps_seats(connect4, tmp_path, stored):
    sparring.match(connect4, "scripted", "random", 20, out=tmp_path)
    replays = [replay for _, replay in stored(tmp_path)]
    for first, second in zip(replays[::2], replays[1::2], strict=True):
        assert first.players == second.players[::-1] == ["scripted", "random"]
        assert first.opening == 2 and first.actions[:2] == second.actions[:2]


def test_a_pair_shares_its_dice(own_game):
    assert sparring.match(own_game("dice"), "random", "random", 60).pairs == [0, 0, 30, 0, 0]


@pytest.mark.parametrize("name", ["connect4", "dice", "chase"])
def test_a_replay_plays_again_to_the_same_states_and_outcome(name, connect4, own_game, tmp_path, stored):
    game, only = connect4 if name == "connect4" else own_game(name), np.zeros(1, np.int64)
    sparring.match(game, "random", "random", 6, out=tmp_path)
    for result, replay in stored(tmp_path):
        batch = game.batch(1)
        batch.reset(only, np.array([replay.seed], np.uint64))
        texts = [batch.text(0)]
        for acted in replay.actions:
            actions = np.zeros((1, len(game.spec.seats), game.spec.action_width), np.float32)
            for seat, *action in acted:
                actions[0, seat] = action
            batch.step(only, actions)
            texts.append(batch.text(0))
        assert texts == replay.texts and result.steps == len(replay.actions)
        assert batch.over(0) and tuple(batch.outcome[0]) == result.outcomes
        assert replay.pictures[-1:] == ([batch.picture(0)] if name == "connect4" else [])


def test_a_long_game_keeps_every_state(tmp_path, stored):
    sparring.match("mnk:m=12,n=12,k=12", "random", "random", 2, out=tmp_path)
    for _, replay in stored(tmp_path):
        assert [text.count("X") + text.count("O") for text in replay.texts] == list(range(145))


def test_a_replay_holds_the_values_that_agents_gave(connect4, graded, tmp_path, stored):
    sparring.match(connect4, *graded(0.75), "random", 1, out=tmp_path)
    ((result, replay),) = stored(tmp_path)
    assert replay.values == [[step, 0, 0.75] for step in range(2, result.steps, 2)]


def test_every_pair_starts_from_a_position_of_its_own(connect4, tmp_path, stored):
    sparring.match(connect4, "scripted", "scripted", 400, out=tmp_path)
    starts = {replay.texts[replay.opening] for _, replay in stored(tmp_path)}
    assert len(starts) == 200


@pytest.mark.filterwarnings("error::sparring.errors.SparringWarning")
def test_openings_vary_the_games_of_deterministic_agents(connect4, leftmost):
    assert sum(sparring.match(connect4, leftmost(connect4), leftmost(connect4), 80).pairs) == 40


def test_deterministic_repeats_count_once_with_a_warning(connect4, leftmost):
    agents = leftmost(connect4), leftmost(connect4)
    with pytest.warns(SparringWarning, match="98 games repeat"):
        many = sparring.match(connect4, *agents, 100, opening_moves=0)
    two = sparring.match(connect4, *agents, 2, opening_moves=0)
    assert many.games == 100
    assert (many.elo_low, many.elo_high) == (two.elo_low, two.elo_high)


def test_every_game_counts_if_one_agent_may_vary(connect4, leftmost):
    unsure = leftmost(connect4)
    unsure.deterministic = False
    assert sum(sparring.match(connect4, leftmost(connect4), unsure, 100, opening_moves=0).pairs) == 50


def test_an_opening_never_ends_the_game():
    game = sparring.make_game("mnk")
    openings = Openings(game, seed=3, moves=8)
    for index in range(100):
        moves = openings[index].actions.sum(axis=(1, 2)).astype(int)
        assert len(moves) == 8
        assert not sparring.State(game, [game.spec.move_names()[move] for move in moves]).over


def test_openings_longer_than_the_game_are_refused_and_leave_no_directory(tmp_path):
    with pytest.raises(InputError, match="over within 9 random opening moves"):
        sparring.match("mnk", "random", "random", out=tmp_path / "out", opening_moves=9)
    assert not (tmp_path / "out").exists()


def test_two_agents_take_every_seat_of_a_three_sided_game_equally(own_game, tmp_path, stored):
    result = sparring.match(own_game("race"), "scripted", "random", 12, out=tmp_path)
    seated = np.array([game.players for game, _ in stored(tmp_path)])
    assert (seated == "scripted").sum(axis=0).tolist() == [6, 6, 6]
    assert result.score > 0.7


def test_games_are_batched(connect4, graded):
    a, b = graded(0.5, 0.6)
    sparring.match(connect4, a, b, 100)
    assert a.batches[0] == 50


def test_a_broken_bot_forfeits_with_its_reason_and_its_log(connect4, bot, tmp_path, stored):
    broken = bot("broken", 'print("about to fail"); return "nowhere"')
    with pytest.warns(SparringWarning, match="'broken' forfeited 4 games. The first: illegal move"):
        result = sparring.match(connect4, broken, "random", 4, out=tmp_path / "out")
    assert (result.losses, result.forfeits, result.forfeits_by) == (4, 4, {"broken": 4})
    for game, replay in stored(tmp_path / "out"):
        assert game.ending == "forfeit" and game.players[game.forfeiter] == "broken"
        assert "about to fail" in replay.logs[f"broken (seat {game.forfeiter + 1})"]


def test_the_move_clock_reaches_the_bot(connect4, bot):
    with pytest.warns(SparringWarning, match="timeout: no move within 0.05 s"):
        assert (
            sparring.match(connect4, "random", bot("asleep", "time.sleep(99)"), 2, move_time=0.05).wins == 2
        )


@pytest.mark.parametrize("parallel", [1, 1000])
def test_no_more_games_with_bots_run_at_once_than_there_are_cores(
    parallel, connect4, bot, tmp_path, stored, recwarn
):
    teller = bot("teller", 'print(os.getpid()); return turn["legal"][0]')
    cores = available_cores()
    sparring.match(connect4, teller, "random", 4 * cores, out=tmp_path / "out", parallel=parallel)
    processes = {log.split()[0] for _, replay in stored(tmp_path / "out") for log in replay.logs.values()}
    assert len(processes) == min(parallel, cores)
    assert any("not 1000" in str(warning.message) for warning in recwarn) == (parallel == 1000)


def test_evaluation_games_are_stored_once(graded, tmp_path):
    strong, weak = graded(1, 0)
    with Store(tmp_path) as store:
        first = play_evaluation(store, ("0002", strong), ("0001", weak), 10)
        asked = len(strong.batches)
        assert play_evaluation(store, ("0002", strong), ("0001", weak), 10) == first
        assert len(strong.batches) == asked and store.count_games() == first.games == 10
    assert [player.name for player in sparring.rate(tmp_path).players] == ["0002", "0001"]


@pytest.mark.parametrize(("skills", "decision"), [((0.9, 0.5), "H1"), ((0.5, 0.9), "H0")])
def test_sprt_plays_until_a_bound_is_crossed(skills, decision, connect4, graded):
    result = play_sprt(connect4, *graded(*skills), elo0=0, elo1=20)
    assert result.test.decision == decision
    assert abs(result.test.llr) >= 2.94 and result.match.games < 1000


def test_a_resumed_sprt_ends_as_an_undisturbed_one(connect4, graded, tmp_path):
    test = {"game": connect4, "elo0": 0, "elo1": 10}
    new, old = graded(0.8, 0.6)
    assert play_sprt(new=new, old=old, **test, out=tmp_path, games=90).test.decision == "continue"
    resumed = play_sprt(new=new, old=old, **test, out=tmp_path, resume=True, games=100_000)
    assert resumed == play_sprt(new=new, old=old, **test)


def test_sprt_stops_when_games_only_repeat(connect4, leftmost):
    with pytest.warns(SparringWarning) as caught:
        result = play_sprt(connect4, leftmost(connect4), leftmost(connect4), 0, 5, opening_moves=1)
    assert "only repeat" in str(caught[0].message)
    assert result.test.decision == "continue" and sum(result.match.pairs) == 7
