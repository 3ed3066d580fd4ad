import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest

from sparring.agents.simple import ScriptedAgent
from sparring.games.loading import make_game
from sparring.play.table import Forfeit, Table

# Written with pika alone. Tests replace `choose`, or anything else.
BOT = """
import json, os, sys, time
import pika

ROLES = ["pelican", "panther"]
SAYS_READY = True

def choose(request):
    return "1" if "panther_col" in request["state"] else "end"

def send(channel, properties, action, number=None):
    same = pika.BasicProperties(correlation_id=number or properties.correlation_id)
    channel.basic_publish("", properties.reply_to, action, same)

def answer(channel, method, properties, body):
    send(channel, properties, choose(json.loads(body)))
    channel.basic_ack(method.delivery_tag)

def connect():
    if "TEST_URL" in os.environ:
        return pika.BlockingConnection(pika.URLParameters(os.environ["TEST_URL"]))
    return pika.BlockingConnection(pika.ConnectionParameters(os.environ["RABBITMQ_HOST"]))

def main():
    channel = connect().channel()
    channel.queue_declare("rpc_queue_ready")
    channel.basic_qos(prefetch_count=1)
    for role in ROLES:
        channel.queue_declare("rpc_queue_" + role)
        channel.basic_consume("rpc_queue_" + role, answer)
        if SAYS_READY:
            channel.basic_publish("", "rpc_queue_ready", role.upper() + "_READY")
    print("consuming", flush=True)
    channel.start_consuming()

{source}

main()
"""


@dataclass(frozen=True)
class Ended:
    forfeit: Forfeit | None
    log: str
    view: dict


@pytest.fixture(scope="session")
def hunt():
    return make_game("hunt")


@pytest.fixture
def write_bot(tmp_path):
    def write(source="", name="combatant.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(BOT.format(source=textwrap.dedent(source)))
        return str(path)

    return write


@pytest.fixture
def launch(tmp_path):
    """Starts Python with those arguments, and waits for its first line. It is killed with the test."""
    started = []

    def launch(*arguments, waits=True, **variables):
        with (tmp_path / "errors.log").open("a") as errors:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                cwd=tmp_path,
                env=os.environ | variables,
            )
        started.append(process)
        if waits:
            process.first_line = process.stdout.readline()
            assert process.first_line, (tmp_path / "errors.log").read_text()
        return process

    yield launch
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def play():
    """Games of the agent in one seat against `scripted`. `meanwhile` is called with the table as it waits."""

    def play(agent, seat, games=1, meanwhile=lambda table: None):
        only, ended = np.zeros(1, np.int64), []
        with Table(agent.game, [ScriptedAgent(agent.game), agent], 1) as table:
            for seed in range(games):
                table.start(only, np.array([seed], np.uint64), (np.arange(2) == seat).astype(np.int64))
                while table.playing[0]:
                    table.advance()
                    meanwhile(table)
                log = table.logs.get(0, {}).get(seat, "")
                ended.append(Ended(table.forfeits.get(0), log, table.batch.describe(0, 1)))
        return ended if games > 1 else ended[0]

    return play
