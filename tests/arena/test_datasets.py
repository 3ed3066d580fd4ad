import json

import numpy as np
import pytest

import sparring
from sparring.arena import datasets
from sparring.arena.datasets import convert_replays, record_dataset
from sparring.errors import InputError, SparringWarning
from sparring.store.store import Store


def shards(directory):
    listed = json.loads((directory / "dataset.json").read_text())["shards"]
    return [dict(np.load(directory / shard["file"])) for shard in listed]


def rows_of(directory):
    parts = shards(directory)
    whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.lexsort((whole["seat"], whole["step"], whole["game"]))
    return {name: column[order] for name, column in whole.items()}


def test_recorded_games_play_again_move_for_move(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "SHARD_BYTES", 10_000)
    totals = record_dataset("connect4", ["scripted", "random"], tmp_path / "data", games=30)
    rows, game = rows_of(tmp_path / "data"), sparring.make_game("connect4")
    assert totals.shards > 2 and totals.decisions == len(rows["game"])
    assert sum(len(set(shard["game"])) for shard in shards(tmp_path / "data")) == totals.games == 30
    for number in range(30):
        state, own = sparring.State(game), np.flatnonzero(rows["game"] == number)
        for row in own:
            turn = sparring.Turn.of(state.batch, np.array([0]))
            assert (rows["observation_board"][row] == turn.observations["board"][0]).all()
            assert (rows["mask"][row] == turn.masks[0]).all() and rows["seat"][row] == state.seat
            state.play(game.spec.move_names()[int(rows["action"][row, 0])])
        assert state.over and not rows["reward"][own[:-2]].any()
        assert rows["outcome"][own].tolist() == [state.outcome[seat] for seat in rows["seat"][own]]
        assert (rows["reward"][own[-2:], 0] == rows["outcome"][own[-2:]]).all()
        assert (rows["player"][own] == (number + rows["seat"][own]) % 2).all()


@pytest.mark.parametrize("game", ["tanks", "hunt"])
def test_filters_keep_just_those_rows_of_the_same_games(tmp_path, game):
    players = ["good=scripted", "bad=random"]
    for name, options in {"all": {}, "only": {"only": ["bad"]}, "winners": {"winners": True}}.items():
        record_dataset(game, players, tmp_path / name, games=6, **options)
    whole = rows_of(tmp_path / "all")
    for name, kept in {"only": whole["player"] == 1, "winners": whole["outcome"] > 0}.items():
        for column, values in rows_of(tmp_path / name).items():
            assert column == "player" or np.array_equal(values, whole[column][kept]), (name, column)


@pytest.mark.parametrize("game", ["connect4", "tanks"])
def test_converted_replays_hold_the_stored_moves_after_the_opening(tmp_path, game):
    sparring.match(game, "scripted", "random", games=4, out=tmp_path / "match")
    assert convert_replays([tmp_path / "match"], tmp_path / "data").games == 4
    rows = rows_of(tmp_path / "data")
    with Store(tmp_path / "match", read_only=True) as store:
        for number, game_id in enumerate(store.results()):
            replay, own = store.game(game_id)[1], rows["game"] == number
            stored = [acted for step in replay.actions[replay.opening :] for acted in step]
            assert np.column_stack([rows["seat"][own], rows["action"][own]]).tolist() == stored


def test_replays_that_changed_rules_cannot_repeat_are_left_out(tmp_path, examples):
    rules, changed = (examples / "nim.py").read_text(), tmp_path / "nim.py"
    sparring.match(examples / "nim.py", "random", "random", games=4, out=tmp_path / "match")
    with pytest.raises(InputError, match=r"not built in\. Give --game"):
        convert_replays([tmp_path / "match"], tmp_path / "data")
    changed.write_text(rules.replace("if self.seat == 0 else", "if self.seat == 1 else"))
    with pytest.raises(InputError, match=r"game 1 of .* goes otherwise"):
        convert_replays([tmp_path / "match"], tmp_path / "data", changed)
    assert not (tmp_path / "data").exists()


def test_a_bots_decisions_are_kept_and_its_forfeits_are_not(tmp_path, examples):
    (tmp_path / "quitter.py").write_text("raise SystemExit")
    players = [f"bot={examples / 'bots/lookahead.py'}", "random", str(tmp_path / "quitter.py")]
    with pytest.warns(SparringWarning, match="2 of 3 games are left out.*forfeited"):
        totals = record_dataset("connect4", players, tmp_path / "data", games=3, only=["bot"])
    rows = rows_of(tmp_path / "data")
    assert totals.games == 1 and rows["step"].tolist() == list(range(0, 2 * totals.decisions, 2))


def test_bots_that_a_roster_calls_deterministic_get_varied_openings(tmp_path):
    (tmp_path / "first.py").write_text("def act(turn): return turn['legal'][0]")
    (tmp_path / "roster.toml").write_text("[[agent]]\ncommand = 'first.py'\ndeterministic = true\n")
    record_dataset("connect4", [str(tmp_path / "roster.toml")], tmp_path / "data", games=8)
    assert len(set(np.bincount(rows_of(tmp_path / "data")["game"]))) > 1


def test_the_command_reports_json_and_overwrites_nothing(cli, tmp_path):
    command = "dataset", "connect4", "random", "--games", 5, "--out"
    assert cli(*command, tmp_path / "data", "--json").json["games"] == 5
    assert "already holds a dataset" in cli(*command, tmp_path / "data").refusal()
    with pytest.raises(InputError, match="is not empty"):
        record_dataset("connect4", ["random"], tmp_path)
    with pytest.raises(InputError, match="Did you mean 'random'"):
        record_dataset("connect4", ["random"], tmp_path / "other", only=["randm"])
