import json
import shutil

import pytest

import sparring
from sparring import InputError, State, load_agent
from sparring.agents.loading import find_saved
from sparring.store.records import Point, Result, Snapshot
from sparring.store.store import Store


@pytest.fixture
def saved(finished_run, tmp_path):
    return shutil.copytree(find_saved(str(finished_run))[0], tmp_path / "alone")


def edit_card(saved, change):
    card = json.loads((saved / "agent.json").read_text())
    change(card)
    (saved / "agent.json").write_text(json.dumps(card))


def test_an_agent_copied_alone_loads_and_plays(saved):
    assert sorted(path.name for path in saved.iterdir()) == ["agent.json", "weights.safetensors"]
    agent = load_agent(saved)
    assert agent.choose("121212") == agent.choose([1, 2, 1, 2, 1, 2]) == "1"
    assert agent.choose(State(agent.game, "12121")) == "1"
    assert sparring.match("connect4", f"alone={saved}", "random", games=20).score > 0.8


def test_search_settings_follow_an_agents_name(saved):
    assert load_agent(f"{saved}:sims=7,method=gumbel").settings.method == "gumbel"
    assert load_agent(saved, sims=7).fingerprint == load_agent(f"{saved}:sims=7").fingerprint
    assert load_agent(load_agent(saved), sims=7).fingerprint == load_agent(saved, sims=7).fingerprint
    assert load_agent(saved, sims=7).fingerprint != load_agent(saved).fingerprint


def test_best_is_the_snapshot_that_won_its_evaluation_games(finished_run, tmp_path):
    shutil.copy(finished_run / "run.json", tmp_path)
    with Store(tmp_path) as store:
        for name, parent in (("old", None), ("peak", "old"), ("new", "peak")):
            store.add_snapshot(Snapshot(name, f"agents/{name}", parent, "evaluation", Point()))
        wins = [
            Result(loser, n, 0, ("peak", loser), (1, -1), 9) for loser in ("old", "new") for n in range(9)
        ]
        store.add_games([(result, b"") for result in wins])
    assert [find_saved(f"{tmp_path}{which}")[0].name for which in ("", "@best", "@old")] == [
        "new",
        "peak",
        "old",
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: (saved / "weights.safetensors").write_bytes(b"\0" * 100), "truncated or damaged"),
        (lambda saved: (saved / "weights.safetensors").unlink(), "weights.safetensors: No such file"),
        (lambda saved: (saved / "agent.json").write_text('{"format": 1,'), "agent.json: not valid JSON"),
        (lambda saved: (saved / "agent.json").unlink(), "has no agent.json"),
        (lambda saved: edit_card(saved, lambda card: card.update(format=99)), "from a newer sparring"),
        (lambda saved: edit_card(saved, lambda card: card.pop("network")), "'network' is missing"),
        (lambda saved: edit_card(saved, lambda card: card["network"].update(width=9)), "not the weights of"),
    ],
)
def test_a_damaged_agent_is_explained(saved, damage, message):
    damage(saved)
    with pytest.raises(InputError, match=message):
        load_agent(saved)


def test_an_agent_refuses_another_game(saved):
    with pytest.raises(InputError, match=r"was made for connect4:.*width=7.*, not connect4:.*width=8"):
        load_agent(saved, "connect4:width=8")


@pytest.mark.parametrize("game", [{"name": "mine.py", "options": {}}, {"options": {"k": "/../mine.py"}}])
def test_loading_never_runs_a_file_that_the_agent_names(saved, tmp_path, monkeypatch, game):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("open('ran', 'w')")
    (tmp_path / "connect4:k=").mkdir()
    edit_card(saved, lambda card: card["game"].update(game))
    with pytest.raises(InputError):
        load_agent(saved)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("randon", "Did you mean 'random'"),
        ("mcts:sim=5", "Did you mean 'sims'"),
        ("mcts:sims=0", "at least 1"),
        ("random:sims=5", "does not search"),
        ("no/such/run", "no such agent or run"),
        ("{run}@bset", "Did you mean 'best'"),
    ],
)
def test_a_wrong_agent_argument_is_explained(finished_run, agent, message):
    with pytest.raises(InputError, match=message):
        load_agent(agent.format(run=finished_run), "connect4")
