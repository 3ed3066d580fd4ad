import time
from pathlib import Path

import numpy as np
import psutil

from sparring.agents.simple import RandomAgent
from sparring.play.table import Table

TELLS_PID = "import os\ndef act(turn):\n print(os.getpid())\n return turn['legal'][0]"
WAITS_FOR_FILE = """
import os, time
def act(turn):
    while not os.path.exists("go"):
        time.sleep(0.01)
    return turn["legal"][0]
"""


def finish(table, slot):
    while table.playing[slot]:
        table.advance()


def test_other_games_advance_while_a_bot_thinks(game, load, write):
    bot = write(WAITS_FOR_FILE)
    with Table(game, [load(bot), RandomAgent(game)], 2) as table:
        table.start(np.arange(2), np.arange(2), np.array([[0, 1], [1, 1]]))
        finish(table, 1)
        assert table.playing[0] and table.batch.steps[0] == 0
        Path(bot).with_name("go").touch()
        finish(table, 0)
    assert table.batch.terminated.all()


def test_a_bot_is_not_charged_while_another_agent_searches(game, load, write):
    bot = write(WAITS_FOR_FILE)
    go = Path(bot).with_name("go")

    class Searcher(RandomAgent):
        def act(self, turn, memory):
            if turn.steps[0] == 0:
                time.sleep(2.5)
            elif turn.steps[0] == 2:
                go.touch()
            return super().act(turn, memory)

    with Table(game, [load(bot, move_seconds=2), Searcher(game)], 2) as table:
        go.touch()
        table.start(np.array([0]), np.array([1]), 0)
        while table.batch.steps[0] < 2:
            table.advance()
        go.unlink()
        table.start(np.array([1]), np.array([1]), 1)
        finish(table, 0)
    assert not table.forfeits


def test_each_seat_has_its_own_process_which_is_reused_until_the_table_closes(game, load, write):
    seen = []
    with Table(game, [load(write(TELLS_PID))], 1) as table:
        for seed in range(3):
            table.start(np.array([0]), np.array([seed]), 0)
            finish(table, 0)
            seen.append({int(pid) for log in table.logs[0].values() for pid in log.split()})
    assert len(seen[0]) == 2 and seen[0] == seen[1] == seen[2]
    assert not any(map(psutil.pid_exists, seen[0]))


def test_spare_processes_are_bounded(game, load, write, monkeypatch):
    monkeypatch.setattr("sparring.play.table.MOST_SPARE_PROCESSES", 1)
    with Table(game, [load(write(TELLS_PID))], 1) as table:
        table.start(np.array([0]), np.array([1]), 0)
        finish(table, 0)
        assert sum(psutil.pid_exists(int(log.split()[0])) for log in table.logs[0].values()) == 1


def test_starting_a_slot_again_drops_the_answer_that_it_waited_for(game, load, write):
    with Table(game, [load(write(WAITS_FOR_FILE)), RandomAgent(game)], 1) as table:
        table.start(np.array([0]), np.array([1]), 0)
        table.advance()
        table.start(np.array([0]), np.array([1]), 1)
        finish(table, 0)
    assert table.batch.terminated[0] and not table.forfeits


def test_a_recorder_sees_every_step_and_the_decisions_made_in_this_process(game, load, write):
    events = []

    class Recorder:
        def decided(self, turn, decision):
            events.append(("decided", int(turn.steps[0]), decision.actions.sum()))

        def stepped(self, batch, slots, actions):
            events.append(("stepped", int(batch.steps[0]) - 1, actions.sum()))

    with Table(game, [load(write(TELLS_PID)), RandomAgent(game)], 1, Recorder()) as table:
        table.start(np.array([0]), np.array([1]), np.array([1, 0]))
        finish(table, 0)
    stepped = [rest for kind, *rest in events if kind == "stepped"]
    assert [step for step, _ in stepped] == list(range(table.batch.steps[0]))
    assert [rest for kind, *rest in events if kind == "decided"] == stepped[::2]
