import sys

import gymnasium
import numpy as np
import pytest

import sparring
from sparring import InputError, make_game
from sparring.agents.snapshots import rate_snapshots
from sparring.arena.replays.resimulation import resimulate, stored_actions
from sparring.games.identity import GameIdentity
from sparring.store.store import Store

ONLY = np.zeros(1, np.int64)
PONG = "gymnasium:ALE/Pong-v5"
SOCCER = "pettingzoo:shimmy:DmControlMultiAgentCompatibilityV0:team_size=2,time_limit=0.2"


def replayed_pictures(game, replay):
    """Play a stored game again, in an environment that has played another one first."""
    batch, steps = game.batch(1), stored_actions(replay, game.spec)
    for seed in (replay.seed ^ 1, replay.seed):
        batch.reset(ONLY, np.array([seed], np.uint64))
        pictures = [batch.picture(0)]
        assert resimulate(batch, [steps], lambda *_: pictures.append(batch.picture(0))).all()  # noqa: B023
    return pictures


def test_a_seed_gives_the_game_that_ale_py_gives_without_loading_the_rom_again(monkeypatch):
    batch, env = make_game(PONG).batch(1), gymnasium.make("ALE/Pong-v5")
    actions, endings = np.random.default_rng(0).integers(6, size=120).tolist(), set()
    for seed in (0, 1, 2**31 - 1):
        env.reset(seed=seed)
        with monkeypatch.context() as patch:
            if seed:
                patch.delattr("ale_py.roms.get_rom_path")
            batch.reset(ONLY, np.array([seed], np.uint64))
        for action in actions:
            batch.step(ONLY, np.full((1, 1, 1), action, np.float32))
            seen = batch.observe(ONLY, ONLY)["observation"][0]
            assert np.array_equal(seen, env.step(action)[0])
        endings.add(seen.tobytes())
    assert len(endings) > 1, "sticky actions depend on the seed"


def test_pong_trains_on_the_usual_frames_and_its_replay_reproduces(tmp_path):
    small = {"network.kind": "mlp", "network.width": 16, "precision": "fp32", "self_play.games": 1}
    settings = small | {"cores": 1, "workers": False, "evaluation.games": 2}
    sparring.train(f"{PONG}:max_steps=60", tmp_path / "run", steps=32, settings=settings)
    agent = sparring.load_agent(tmp_path / "run")
    assert agent.game.spec.observations["observation"].shape == (84, 84, 4)
    assert agent.predict(np.zeros((210, 160, 3), np.uint8))[0] in range(6)
    with Store(tmp_path / "run", read_only=True) as store:
        replay = store.game(1)[1]
        assert rate_snapshots(store) is None
    assert len(replay.pictures) == 61 and replay.pictures[0][:2] == (160, 210)
    assert replayed_pictures(agent.game, replay) == list(replay.pictures)


def test_soccer_has_its_own_teams_and_its_replay_reproduces(tmp_path):
    game = make_game(SOCCER)
    assert game.spec.team_of.tolist() == [0, 0, 1, 1] and GameIdentity.of(game).reference
    sparring.match(game, "a=random", "b=random", games=2, out=tmp_path / "match")
    with Store(tmp_path / "match", read_only=True) as store:
        replay = store.game(1)[1]
    frames = [picture.visible() for picture in replay.pictures]
    assert len(frames) == 9 and frames[0] != frames[-1]
    assert [picture.visible() for picture in replayed_pictures(game, replay)] == frames


def test_soccer_plays_without_a_renderer(tmp_path, monkeypatch, cli):
    monkeypatch.setenv("MUJOCO_GL", "off")
    done = cli("match", SOCCER, "random", "random", "--games", 2, "--out", tmp_path / "match")
    assert done.returncode == 0 and done.stderr.count("libosmesa6") == 1
    assert "Returns so far" in cli("replay", tmp_path / "match", 1).stdout


@pytest.mark.parametrize(
    ("name", "module", "extra"), [(PONG, "ale_py", "atari"), (SOCCER, "shimmy", "soccer")]
)
def test_a_missing_extra_gives_its_install_command(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install '.\[{extra}\]'"):
        make_game(name)
