import json
import shutil
import site
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from podman import PACKAGES, Podman
from typer.testing import CliRunner

import sparring
from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import BotLimits
from sparring.agents.bots.protocol import Messages
from sparring.agents.export.choice import open_for_export
from sparring.agents.export.container import write_container
from sparring.agents.export.onnx_file import write_onnx
from sparring.agents.export.submission import write_submission
from sparring.agents.interface import Turn
from sparring.agents.saved import AgentCard, PolicySettings, save_agent
from sparring.agents.simple import RandomAgent
from sparring.cli.main import app
from sparring.errors import InputError
from sparring.games.identity import GameIdentity
from sparring.games.seeds import derive
from sparring.nets.network import build_networks
from sparring.nets.settings import NetworkSettings
from sparring.play.checking import check_agent
from sparring.play.table import Table
from sparring.processes.toolchain import _package_files
from sparring.search.settings import SearchSettings

onnx = pytest.importorskip("onnx")
PATIENT = {"start_seconds": 300, "move_seconds": 300}
COUNTING_NETWORK = """
from torch import nn

class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(84, 8)

    def forward(self, seen):
        return self.layer(seen["board"].reshape(len(seen["board"]), -1)).tanh()
"""


@pytest.fixture
def save(tmp_path):
    """A saved agent with random weights, so that its choices are far from even."""

    def save(game, algo="ppo", **network):
        game, settings = sparring.make_game(game), NetworkSettings(**{"width": 16, "depth": 1, **network})
        networks, generator = build_networks(game.spec, settings, algo == "alphazero"), torch.Generator()
        for weight in (weight for built in networks.values() for weight in built.parameters()):
            weight.data.normal_(0, 0.3, generator=generator)
        how = {"search": SearchSettings(sims=20)} if algo == "alphazero" else {"policy": PolicySettings()}
        about = {
            "game": GameIdentity.of(game),
            "spaces": game.spec.spaces(),
            "rewards": list(game.spec.rewards),
        }
        save_agent(
            tmp_path / "saved", AgentCard(algo=algo, network=settings, discount=1, **about, **how), networks
        )
        return str(tmp_path / "saved")

    return save


def exported(*arguments):
    done = CliRunner().invoke(app, ["export", *map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


class Actions:
    def __init__(self):
        self.numbers = []

    def decided(self, turn, decision): ...

    def stepped(self, batch, slots, actions):
        self.numbers += actions.ravel().tolist()


def actions_of(agent, games=4, steps=40, opponent=None):
    """All that is played in some games against itself, or against `opponent` in the second seat."""
    played, seats = Actions(), len(agent.game.spec.seats)
    with Table(agent.game, [agent, opponent or agent], games, played) as table:
        table.start(np.arange(games), derive(0, np.arange(games)), np.arange(seats) % 2)
        while table.playing.any() and table.batch.steps.max() < steps:
            table.advance()
        assert not table.forfeits
    return played.numbers


@pytest.mark.parametrize(
    ("game", "algo", "network", "options"),
    [
        ("connect4", "alphazero", {}, ":sims=30,precision=fp32"),
        ("hunt", "ppo", {"kind": "mlp", "memory": "lstm"}, ""),
        ("lane", "ppo", {"kind": "entity", "memory": "gru"}, ":frame_skip=2"),
        ("lane", "ppo", {"kind": "transformer"}, ""),
        ("tanks", "sac", {"kind": "mlp", "squash": True}, ":temperature=0"),
        ("tanks:observation=image", "ppo", {"kind": "pixels"}, ":temperature=0"),
    ],
)
def test_an_onnx_file_loads_again_and_plays_the_same_moves(save, tmp_path, game, algo, network, options):
    agent, file = save(game, algo, **network) + options, tmp_path / "agent.onnx"
    write_onnx(open_for_export(agent, None), file)
    wanted = actions_of(sparring.load_agent(agent))
    assert len(set(wanted)) > 3
    assert actions_of(sparring.load_agent(file)) == pytest.approx(wanted, abs=1e-3)
    assert str(Path(sparring.__file__).parent).encode() not in file.read_bytes()
    is_new = network.get("kind") == "transformer" or "squash" in network
    assert json.loads(onnx.load(file).metadata_props[-1].value)["format"] == (2 if is_new else 1)


@pytest.mark.parametrize(
    ("game", "algo", "example"),
    [("mnk", "alphazero", "board_network.py"), ("lane", "ppo", "entity_network.py")],
)
def test_a_users_per_cell_and_per_entity_heads_are_exported(save, examples, tmp_path, game, algo, example):
    agent = f"{save(game, algo, file=str(examples / example))}:network={examples / example},precision=fp32"
    write_onnx(open_for_export(agent, None), file := tmp_path / "agent.onnx")
    assert actions_of(sparring.load_agent(file)) == actions_of(sparring.load_agent(agent))


def test_a_network_of_ones_own_needs_no_code_as_an_onnx_file(save, tmp_path):
    (tmp_path / "own.py").write_text(COUNTING_NETWORK)
    agent = f"{save('connect4', file=str(tmp_path / 'own.py'))}:network={tmp_path / 'own.py'}"
    write_onnx(open_for_export(agent, None), file := tmp_path / "agent.onnx")
    with pytest.raises(InputError, match="a submitted agent brings none"):
        write_submission(agent, None, None, tmp_path / "entry.zip")
    wanted = actions_of(sparring.load_agent(agent))
    (tmp_path / "own.py").unlink()
    assert actions_of(sparring.load_agent(file)) == wanted

    with pytest.raises(InputError, match="was made for connect4"):
        sparring.load_agent(file, "mnk")
    model = onnx.load(file)
    model.metadata_props[-1].value = json.dumps({"format": 99})
    onnx.save(model, file)
    with pytest.raises(InputError, match="newer sparring"):
        sparring.load_agent(file)


def test_a_submission_searches_as_a_bot_just_as_the_agent_does(save, tmp_path):
    agent, out = save("connect4", "alphazero") + ":sims=40", tmp_path / "entry.zip"
    assert exported(agent, "--out", out)["files"] == ["agent.json", "weights.safetensors"]
    direct = sparring.load_agent(agent)
    bot = load_bot(str(out), direct.game, BotLimits(**PATIENT))
    assert actions_of(bot, 1, opponent=RandomAgent(direct.game)) == actions_of(
        direct, 1, opponent=RandomAgent(direct.game)
    )
    write_submission(agent, None, None, tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == out.read_bytes()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_a_submission_plays_in_the_sandbox_from_what_it_is_shown(save, tmp_path):
    agent = save("lane", kind="entity") + ":temperature=0"
    write_submission(agent, None, None, out := tmp_path / "entry.zip")
    direct = sparring.load_agent(agent)
    wanted = actions_of(direct, 1, 10, RandomAgent(direct.game))
    bot = load_bot(str(out), direct.game, BotLimits(**PATIENT, isolate=True))
    got = actions_of(bot, 1, 10, RandomAgent(direct.game))
    width = len(wanted) // 10  # Heads that do not count are not sent, so compare the kinds of order.
    assert got[::width] == wanted[::width]


def test_a_bot_is_told_a_state_without_its_dice():
    state = sparring.State("connect4", "44", seed=0x1122334455667788)
    turn = Turn.of(state.batch, np.zeros(1, np.int64))
    line = json.loads(Messages(state.game).act(1, turn, 0, False, record=True)[0])
    record = np.frombuffer(bytes.fromhex(line["record"]), state.batch.states.dtype)
    assert (record["seed"], record["rng"], record["steps"]) == (0, 0, 2)
    hidden = sparring.State("hunt")
    turn = Turn.of(hidden.batch, np.zeros(1, np.int64))
    assert "record" not in json.loads(Messages(hidden.game).act(1, turn, 0, False, record=True)[0])


def test_a_python_bot_is_packed_with_its_modules_and_role(tmp_path):
    (tmp_path / "mine.py").write_text("from helper import first\ndef act(turn): return first(turn['legal'])")
    (tmp_path / "helper.py").write_text("first = min")
    (tmp_path / "notes.py").touch()
    write_submission(
        str(tmp_path / "mine.py"), hunt := sparring.make_game("hunt"), "panther", tmp_path / "a.zip"
    )
    assert zipfile.ZipFile(tmp_path / "a.zip").namelist() == ["bot.py", "bot.toml", "helper.py"]
    bot = load_bot(str(tmp_path / "a.zip"), hunt, BotLimits(**PATIENT))
    assert (bot.role, check_agent(bot, 1).ok) == ("submarine", True)


def test_an_image_builds_and_plays_with_only_its_requirements(save, tmp_path, monkeypatch):
    game = write_container(save("hunt", kind="mlp"), None, context := tmp_path / "image")
    # Compiled code is found by its source's contents, so the build can borrow ours.
    for cache in Path(sparring.__file__).parent.rglob("__pycache__"):
        shutil.copytree(cache, context / cache.relative_to(Path(sparring.__file__).parents[1]))
    wanted = [line.partition("=")[0] for line in (context / "requirements.txt").read_text().split()]
    with Podman(shown=site.getsitepackages()[:1]) as podman:
        for name, value in podman.environment.items():
            monkeypatch.setenv(name, value)
        # The base links to the packages, because the storage would copy their gigabyte for each container.
        packages = {PACKAGES / path.name: path for path in _package_files((*wanted, "pip"))}
        (tmp_path / "pip").write_text('#!/bin/sh\nexec python -m pip "$@" --no-index\n')
        (tmp_path / "pip").chmod(0o755)
        podman.make_image(
            f"python:{sys.version_info.major}.{sys.version_info.minor}-slim",
            {"/usr/local/bin/pip": tmp_path / "pip"},
            packages,
            ["/bin/sh", "awk", "chmod"],
            [library for path in packages.values() for library in path.glob("*/*.so")],
        )
        podman.build("localhost/red:lines", context)
        podman.run("tag", "localhost/red:lines", "localhost/red:pelican_v1")
        for tag in ("lines", "pelican_v1"):
            bot = load_bot(f"docker:localhost/red:{tag}", game, BotLimits(**PATIENT))
            assert check_agent(bot, 1, seats=[0]).problems == []
        assert (bot.role, podman.leftovers()) == ("aircraft", [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["random", "--out", "a.onnx"], "has no network of ours"),
        (["random"], "a submission is made of"),
        (["scripted", "--game", "lane", "--out", "image"], "needs the whole state"),
        (["x", "--out", "taken.zip"], "--force"),
        (["x", "--out", "a.tar"], "ends in .zip"),
        (["x", "--format", "onx"], "Did you mean 'onnx'"),
        (["x", "--site", "s", "--out", "a.zip"], "takes no option"),
    ],
)
def test_a_wrong_export_is_refused_and_leaves_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.zip").write_text("mine")
    error = CliRunner().invoke(app, ["export", *arguments]).exception
    assert isinstance(error, InputError)
    assert message in str(error)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("taken.zip", "mine")]


def test_a_directory_is_exported_as_a_site(tmp_path):
    sparring.match("connect4", "random", "scripted", games=4, out=tmp_path / "match")
    site = exported(tmp_path / "match", "--site", tmp_path / "site", "--replays", 3)
    assert (site["replays"], site["replays_left_out"]) == (3, 1)
    assert (tmp_path / "site" / "index.html").is_file()
