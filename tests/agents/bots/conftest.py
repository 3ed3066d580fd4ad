import shlex
import sys
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest

from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import BotLimits
from sparring.agents.simple import RandomAgent
from sparring.games.loading import make_game
from sparring.play.table import Forfeit, Table

# Far more time than any test needs, so that a busy machine fails none.
PATIENT = {"start_seconds": 120, "move_seconds": 120}
PROGRAM = """
import json, os, sys, time

def reply(message, **fields):
    print(json.dumps({{"id": message["id"], **fields}}), flush=True)

def hello(message):
    reply(message, ready=True)

def act(message):
    reply(message, move=message["legal"][0])

def start(message): pass
def end(message): pass

{source}

for line in sys.stdin:
    message = json.loads(line)
    globals()[message["type"]](message)
"""


@dataclass(frozen=True)
class Ended:
    forfeit: Forfeit | None
    log: str
    steps: int


@pytest.fixture(scope="session")
def game():
    return make_game("connect4")


@pytest.fixture
def write(tmp_path):
    def write(source, name="bot.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return str(path)

    return write


@pytest.fixture
def program(write):
    """A `cmd:` bot that plays the first legal move, but for the handlers that `source` replaces."""

    def program(source="", name="program.py"):
        path = write(PROGRAM.format(source=textwrap.dedent(source)), name)
        return "cmd:" + shlex.join([sys.executable, path])

    return program


@pytest.fixture
def load(game):
    return lambda bot, game=game, **limits: load_bot(bot, game, BotLimits(**{**PATIENT, **limits}))


@pytest.fixture
def play(load):
    """Games in which the bot has the first seat, against random, one after another at one table."""

    def play(bot, seeds=(1,), **options):
        agent, only, ended = load(bot, **options), np.zeros(1, np.int64), []
        with Table(agent.game, [agent, RandomAgent(agent.game)], 1) as table:
            for seed in seeds:
                table.start(only, np.array([seed], np.uint64), np.array([0, 1]))
                while table.playing[0]:
                    table.advance()
                log = table.logs.get(0, {}).get(0, "")
                ended.append(Ended(table.forfeits.get(0), log, int(table.batch.steps[0])))
        return ended if len(ended) > 1 else ended[0]

    return play
