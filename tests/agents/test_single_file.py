"""`export --out bot.py`. The files run in a Python that has NumPy, and nothing else."""

import ast
import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import sparring
from sparring.agents.export.single_file import write_single_file
from sparring.agents.saved import AgentCard, PolicySettings, save_agent
from sparring.games.identity import GameIdentity
from sparring.nets.network import build_networks
from sparring.nets.settings import NetworkSettings
from sparring.search.settings import SearchSettings

ROOT = Path(__file__).parents[2]
THREE = f"{ROOT}/benchmarks/games/rules/connect4_for_three.py:width=5,height=4,k=3"


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numpy_alone")
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (folder / part.name).symlink_to(part)
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-S"]


@pytest.fixture(scope="module")
def connect4(tmp_path_factory):
    file = tmp_path_factory.mktemp("exported") / "bot.py"
    assert write_single_file("pretrained:seconds=0.02", None, file, False, None).agreement > 0.99
    return file


def export(directory, game, searches=True, max_kb=None, **network):
    game, network = (
        sparring.make_game(game),
        NetworkSettings(**{"kind": "mlp", "width": 16, "depth": 2} | network),
    )
    how = {"search": SearchSettings()} if searches else {"policy": PolicySettings(temperature=0)}
    facts = {"game": GameIdentity.of(game), "spaces": game.spec.spaces(), "rewards": list(game.spec.rewards)}
    networks = build_networks(game.spec, network, searches)
    for weight in networks["player"].parameters() if "player" in networks else ():
        torch.nn.init.normal_(weight, 0, 0.1, torch.Generator().manual_seed(weight.numel()))
    save_agent(
        directory / "agent", AgentCard(algo="mine", network=network, discount=1, **facts, **how), networks
    )
    return game, write_single_file(
        f"{directory}/agent:seconds=0.005", game, directory / "bot.py", False, max_kb
    )


@pytest.mark.parametrize(
    ("game", "how"),
    [
        ("mnk", {"kind": "residual"}),
        ("go:size=5", {"kind": "conv", "excite": True}),
        ("othello:size=6", {"kind": "conv"}),
        ("hex:size=4", {"searches": False}),
        (THREE, {}),
        (f"{ROOT}/examples/kalah.py", {}),
        (f"{ROOT}/examples/nim.py", {}),
        (f"{ROOT}/examples/hearts.py", {"searches": False}),
        (f"{ROOT}/benchmarks/sweep/dice_race.py", {}),
    ],
    ids=lambda value: Path(value).name if isinstance(value, str) else "",
)
def test_a_file_holds_its_network_and_plays_whole_games(tmp_path, bare_python, game, how):
    game, file = export(tmp_path, game, **how)
    assert file.agreement > 0.98 and bool(file.seconds) == game.spec.perfect_information
    for bot in (f"{tmp_path}/bot.py", f"cmd:{' '.join(bare_python)} {tmp_path}/bot.py"):
        assert sparring.match(game, bot, "random", 2).forfeits == 0


def test_its_values_are_the_networks(tmp_path):
    game, _ = export(tmp_path, THREE, kind="conv")
    state, player = sparring.State(game, "1234"), runpy.run_path(tmp_path / "bot.py")["PLAYER"]
    features = state.observation.reshape(1, -1).astype(np.float32)
    wanted = sparring.load_agent(f"{tmp_path}/agent:precision=fp32", game).network_alone.networks["player"](
        features
    )
    np.testing.assert_allclose(np.hstack(player.network(features)), wanted, atol=0.005)


def test_it_is_imported_with_nothing_but_numpy(connect4, bare_python):
    program = "import bot; print(bot.choose('445566'), bot.choose([4, 1, 4, 1, 4], seconds=0), bot.choose())"
    done = subprocess.run(
        [*bare_python, "-c", program], cwd=connect4.parent, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() in (["3", "4", "4"], ["7", "4", "4"])
    assert subprocess.run(
        [*bare_python, "-c", "import sparring"], cwd=connect4.parent, check=False
    ).returncode


def test_its_search_proves_what_an_untrained_network_cannot_see(tmp_path):
    export(tmp_path, "mnk")
    choose = runpy.run_path(tmp_path / "bot.py")["choose"]
    # Each search ends early, with a proof.
    assert choose("a1,b2,c3", seconds=600) in ("a2", "b1", "b3", "c2")
    assert choose("a1,b1,a2,b2", seconds=600) == "a3"
    with pytest.raises(ValueError, match="'a1' is not a legal move"):
        choose("a1,a1")


def test_kaggle_finds_its_agent_as_the_last_function(connect4):
    scope = {}
    exec(compile(connect4.read_text(), "<string>", "exec"), scope)
    agent = [value for value in scope.values() if callable(value)][-1]
    board, rules = (
        [0] * 28 + [0, 0, 0, 2, 2, 0, 0] + [0, 0, 1, 1, 1, 2, 0],
        {"rows": 6, "columns": 7, "inarow": 4},
    )
    assert json.dumps(agent({"board": board, "mark": 1}, rules | {"actTimeout": 2})) == "1"
    with pytest.raises(ValueError, match="was made for connect4"):
        agent({"board": board, "mark": 1}, rules | {"inarow": 5})


def test_it_is_quantised_to_fit_and_refused_if_it_cannot(cli, tmp_path):
    found = cli("export", "pretrained", "--out", tmp_path / "bot.py", "--max-kb", 450, "--json").json
    assert 400_000 < (tmp_path / "bot.py").stat().st_size <= 450_000 and found["agreement"] > 0.9
    ast.parse((tmp_path / "bot.py").read_text())
    with pytest.raises(sparring.InputError, match=r"needs at least \d+ kB, so it cannot fit in 5\b"):
        export(tmp_path / "tiny", "mnk", max_kb=5)
    assert not (tmp_path / "tiny" / "bot.py").exists()


def test_a_games_own_modules_and_numba_come_along(tmp_path, examples, bare_python):
    (tmp_path / "helper.py").write_text(
        "from numba import njit\n\n@njit(cache=False)\ndef other(seat):\n    return 1 - seat\n"
    )
    rules = (examples / "nim.py").read_text().replace("1 - self.seat", "helper.other(self.seat)")
    (tmp_path / "rules.py").write_text(rules.replace("import copy", "import copy\nimport helper"))
    game, _ = export(tmp_path / "out", tmp_path / "rules.py")
    assert (
        sparring.match(game, f"cmd:{' '.join(bare_python)} {tmp_path}/out/bot.py", "random", 2).forfeits == 0
    )


@pytest.mark.parametrize(
    ("game", "how", "cause"),
    [
        ("gymnasium:CartPole-v1", {"searches": False}, "another library"),
        ("volley", {"searches": False}, "do not take turns"),
        ("connect4", {"searches": False, "memory": "gru"}, "with no memory"),
        ("import scipy", {}, "it imports scipy"),
        ("open(__file__[:-2] + 'txt').close()", {}, "it reads the file .*rules.txt"),
    ],
)
def test_what_cannot_be_exported_gets_one_message(tmp_path, examples, game, how, cause):
    if " " in game:
        (tmp_path / "rules.txt").touch()
        (tmp_path / "rules.py").write_text(f"{game}\n{(examples / 'nim.py').read_text()}")
    with pytest.raises(sparring.InputError, match=cause):
        export(tmp_path, tmp_path / "rules.py" if " " in game else game, **how)
    assert not (tmp_path / "bot.py").exists()
