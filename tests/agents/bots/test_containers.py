"""Against a stand-in for the engine: no real container runs here."""

import json
import sys
from pathlib import Path

import pytest

from sparring.agents.bots.description import Bot
from sparring.errors import InputError, SparringError

IMAGE = "docker:team/bot:1"


@pytest.fixture
def engine(write, program, tmp_path, monkeypatch):
    """Puts the stand-in, alone, on the path. Returns a function that lists its calls."""

    def install(name="docker"):
        source = Path(__file__).with_name("stand_in_engine.py").read_text()
        Path(write(f"#!{sys.executable}\n{source}", f"bin/{name}")).chmod(0o755)
        return lambda: [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]

    bot = program("print(sys.argv[1:], os.environ.get('LEVEL'), file=sys.stderr)")
    monkeypatch.delenv("SPARRING_CONTAINER_ENGINE", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("STAND_IN_BOT", bot.removeprefix("cmd:"))
    monkeypatch.setenv("STAND_IN_CALLS", str(tmp_path / "calls"))
    return install


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_an_image_plays_under_the_caps_and_its_container_is_removed(engine, play, name):
    calls = engine(name)
    ended = play(Bot(IMAGE + " --deep", environment={"LEVEL": "3"}), memory_mb=100, processes=7, disk_mb=8)
    assert (ended.forfeit, ended.log) == (None, "['--deep'] 3\n")
    run, removal = calls()[-2:]
    assert run["memory"] == run["memory_swap"] == str(100 << 20)
    assert (run["pids_limit"], run["shm_size"]) == ("7", str(1 << 20))
    assert run["tmpfs"].endswith(f"size={7 << 20}")
    assert (removal["verb"], removal["last"]) == ("rm", run["name"])
    assert "INSTANCE" not in run["name"]


def test_a_rebuilt_image_has_a_new_fingerprint(engine, load, monkeypatch):
    engine()
    before = load(IMAGE).fingerprint
    monkeypatch.setenv("STAND_IN_ID", "sha256:5678")
    assert load(IMAGE).fingerprint != before


@pytest.mark.parametrize(
    ("bot", "trouble", "problem"),
    [
        ("docker:absent", "", "No such image: absent"),
        ("docker:--privileged team/bot:1", "", "takes no options"),
        (IMAGE, "volume", "declares a VOLUME"),
        (IMAGE, "no limits", "Limitation discarded"),
    ],
)
def test_an_image_that_cannot_be_contained_is_refused(engine, load, monkeypatch, bot, trouble, problem):
    engine()
    monkeypatch.setenv("STAND_IN_TROUBLE", trouble)
    with pytest.raises(InputError, match=problem):
        load(bot)


def test_an_image_is_refused_where_there_is_no_engine(engine, load):
    with pytest.raises(InputError, match="needs docker or podman"):
        load(IMAGE)


def test_an_engine_that_dies_is_not_scored_against_the_bot(engine, play, monkeypatch):
    engine()
    monkeypatch.setenv("STAND_IN_TROUBLE", "dies")
    with pytest.raises(SparringError, match=r"no fault of its own.*Cannot connect"):
        play(IMAGE)


def test_an_engine_that_cannot_start_what_it_created_is_not_scored_against_the_bot(engine, play, monkeypatch):
    calls = engine()
    monkeypatch.setenv("STAND_IN_TROUBLE", "runtime")
    with pytest.raises(SparringError, match=r"no fault of its own.*cannot start the container.*cgroup"):
        play(IMAGE)
    assert [call["verb"] for call in calls()[-3:]] == ["create", "start", "rm"]


def test_an_image_with_no_command_to_run_forfeits(engine, play, monkeypatch):
    engine()
    monkeypatch.setenv("STAND_IN_TROUBLE", "no command")
    assert play(IMAGE).forfeit.reason.startswith("start-up")


def test_a_bot_that_exits_as_the_engine_would_still_forfeits(engine, play, program, monkeypatch):
    engine()
    bot = program("print('docker: Error response from daemon', file=sys.stderr); sys.exit(125)", "mimic.py")
    monkeypatch.setenv("STAND_IN_BOT", bot.removeprefix("cmd:"))
    assert play(IMAGE).forfeit.reason.startswith("start-up: exited with status 125")
