"""rl_tournament bots that sparring starts itself, each with a broker of its own."""

import ast
import json
import shutil
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

import sparring
from sparring.agents.amqp import bridge
from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import BotLimits
from sparring.errors import InputError
from sparring.play.checking import check

pytest.importorskip("pika")
PELICAN, PANTHER = 0, 1
PATIENT = {"start_seconds": 120, "move_seconds": 120}
needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


@needs_sandbox
def test_an_unchanged_bot_plays_in_the_sandbox_with_no_network(write_bot, hunt, play):
    bot = write_bot("""
        def connect():
            connection = pika.BlockingConnection(pika.ConnectionParameters("localhost", heartbeat=600))
            print(len(open("/proc/net/dev").readlines()) - 2, "interface")
            return connection

        def send(channel, properties, action):
            same = pika.BasicProperties("text/plain", None, {"a": 1}, 2, 3, properties.correlation_id)
            channel.confirm_delivery()
            channel.basic_publish("", properties.reply_to, action + "\\n", same)
    """)
    first, second = play(load_bot(bot, hunt, BotLimits(**PATIENT, isolate=True)), PANTHER, games=2)
    assert (first.forfeit, second.forfeit) == (None, None)
    assert "1 interface" in first.log
    assert second.view["submarine"][1] < 9


@pytest.mark.parametrize(
    ("source", "limits", "reason"),
    [
        ("def choose(request): return 'drop_buoy'", {}, "illegal move: 'drop_buoy' is not one of"),
        ("def choose(request): time.sleep(600)", {"move_seconds": 0.3}, "timeout"),
        ("def choose(request): 1 / 0", {}, "crash: exited with status 1. ZeroDivisionError"),
        ("def main(): connect().channel().basic_get('any')", {}, "start-up: exited with status 1"),
        ("SAYS_READY = False", {"start_seconds": 0.5}, "start-up: not ready within 0.5 s"),
    ],
)
def test_a_fault_is_a_forfeit_with_its_reason(write_bot, hunt, play, source, limits, reason):
    agent = load_bot(write_bot(source), hunt, BotLimits(**PATIENT | limits))
    assert play(agent, PANTHER).forfeit.reason.startswith(reason)


def test_impossible_actions_end_the_turn_and_not_the_game(write_bot, hunt, play):
    ended = play(
        load_bot(write_bot("def choose(request): return 'drop_buoy'"), hunt, BotLimits(**PATIENT)), PELICAN
    )
    assert (ended.forfeit, len(ended.view["buoys"])) == (None, 1)


def test_an_archive_names_its_protocol_and_role(write_bot, tmp_path):
    with zipfile.ZipFile(tmp_path / "red.zip", "w") as archive:
        archive.write(write_bot("ROLES = sys.argv[1:]"), "run.py")
        command = json.dumps(f"{sys.executable} run.py panther")
        archive.writestr("bot.toml", f'command = {command}\nprotocol = "amqp"\nrole = "panther"\n')
    assert check(str(tmp_path / "red.zip"), "hunt", BotLimits(**PATIENT), games=1).ok
    with pytest.raises(InputError, match="plays only the submarine"):
        sparring.match("hunt", tmp_path / "red.zip", "random", games=2)
    with pytest.raises(InputError, match="is for hunt, and cannot carry connect4"):
        sparring.load_agent(tmp_path / "red.zip", "connect4")


@pytest.mark.filterwarnings("ignore:the players form 2 groups")
def test_images_meet_by_their_names_and_end_with_their_match(write_bot, tmp_path, monkeypatch):
    # Each bot notes, at every move, its own name and those of all bots that are alive.
    write_bot(
        """
        ROLES = sys.argv[1:]
        HOME = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        open(f"{HOME}/{os.getpid()}.pid", "w").close()
        plain = choose

        def choose(request):
            started = [name[:-4] for name in os.listdir(HOME) if name.endswith(".pid")]
            with open(f"{HOME}/alive.txt", "a") as file:
                print(sum(os.path.exists(f"/proc/{pid}") for pid in started), file=file)
            return plain(request)
        """,
        "Combatant/combatant.py",
    )
    engine = tmp_path / "engine"
    engine.write_text(f"""#!{sys.executable} -S
import os, sys
verb, *words = sys.argv[1:]
if verb == "image":
    print('[{{"Id": "sha256:%s"}}]' % words[-1].encode().hex())
elif verb == "run":
    assert words[words.index("--network") + 1] == "none"
    os.chdir({str(tmp_path)!r})
    start = next(index for index, word in enumerate(words) if word.startswith("sha256:"))
    command = [{sys.executable!r} if word == "python3" else word for word in words[start + 1 :]]
    os.execv(command[0], [word if word != "alone" else "shared" for word in command])
""")
    engine.chmod(0o755)
    monkeypatch.setenv("SPARRING_CONTAINER_ENGINE", str(engine))
    images = [
        f"docker:example.org/{team}:{role}_v1" for team in ("red", "blue") for role in ("pelican", "panther")
    ]

    result = sparring.tournament("hunt", images, games=2, parallel=1)

    assert (result.new_games, result.forfeits) == (4, {})  # No team meets itself.
    started = [int(file.stem) for file in tmp_path.glob("*.pid")]
    assert len(started) == 4
    assert max(map(int, (tmp_path / "alive.txt").read_text().split())) == 2
    assert not any(map(psutil.pid_exists, started))


def test_the_bridge_needs_no_more_than_the_python_of_old_images():
    tree = ast.parse(Path(bridge.__file__).read_text(), feature_version=(3, 6))
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert imported <= sys.stdlib_module_names - {"__future__", "dataclasses"}
