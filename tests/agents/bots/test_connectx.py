"""Agents that are written for Kaggle's ConnectX."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.agents.bots.connectx import as_act
from sparring.agents.bots.description import BotLimits
from sparring.agents.bots.scripts import script_commands
from sparring.games.loading import make_game
from sparring.play.checking import check

FIRST_FREE = "def agent(obs, config): return obs.board.index(0)"


@pytest.mark.parametrize(
    "source",
    [
        FIRST_FREE,
        "def my_agent(observation): return observation['board'].index(0)",
        "def act(observation, configuration): return observation.get('board').index(0)",
        "def act(board, mark): 1 / 0\n" + FIRST_FREE,
        "def agent(a, b): 1 / 0\ndef later(a, b, depth=2): return float(a.board.index(0))",
        "import numpy as np\nagent = lambda obs, config: np.argmin(obs.board[: config['columns']])",
        "class Agent:\n    def __call__(self, obs, config): return obs.board.index(0)\nagent = Agent()",
        "def agent(obs, config): return obs.board.index(0) or None",
        FIRST_FREE + "\nif __name__ == '__main__': 1 / 0",
        "def act(turn, depth=1): return turn['legal'][0]\ndef agent(obs, config): 1 / 0",
    ],
)
def test_the_agent_is_the_last_callable_unless_the_file_has_our_act(write, play, source):
    assert play(write(source)).forfeit is None


def test_an_agent_is_told_the_game_as_kaggle_tells_it(write, play):
    bot = write("""
        import json
        def agent(obs, config):
            print(json.dumps([obs, config]))
            return 4 if obs.step == 0 else obs.board.index(0)
    """)
    ended = play(bot, game=make_game("connect4:width=5,height=4,k=3"), move_seconds=30)
    (first, config), (second, _), *_ = map(json.loads, ended.log.splitlines())
    assert first == {"board": [0] * 20, "mark": 1, "step": 0, "remainingOverageTime": 28}
    assert (second["step"], second["board"][19], sorted(second["board"])[-3:]) == (2, 1, [0, 1, 2])
    assert [config[key] for key in ("columns", "rows", "inarow", "actTimeout")] == [5, 4, 3, 2]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_each_game_starts_with_fresh_globals_in_the_sandbox_too(write, play):
    bot = write("""
        seen = []
        def agent(obs, config):
            seen.append(obs.step)
            assert seen == sorted(set(seen))
            return obs.board.index(0)
    """)
    assert [ended.forfeit for ended in play(bot, seeds=(1, 2, 3), isolate=True)] == [None] * 3


@pytest.mark.parametrize(
    ("source", "game", "reason"),
    [
        ("def agent(obs, config): return 7", "connect4", "illegal move: 'the column 7, counted from 0"),
        ("def agent(obs, config): return '3'", "connect4", "illegal move"),
        ("def agent(obs, config): return obs.cells", "connect4", "crash: bot.py:1: AttributeError"),
        (FIRST_FREE, "mnk", "ConnectX plays only connect4"),
    ],
)
def test_a_fault_is_named_in_the_agents_terms(write, play, source, game, reason):
    assert reason in play(write(source), game=make_game(game)).forfeit.reason


@given(st.none() | st.floats(0.01, 1000), st.floats(0, 100), st.floats(0, 5))
def test_the_time_that_an_agent_is_told_of_never_exceeds_its_clocks(move_seconds, left, increment):
    told = []
    game = {"options": {"width": 2, "height": 1, "k": 2}, "move_seconds": move_seconds}
    clock = {"left": [0, left], "increment": increment}
    act = as_act(lambda a, b: told.extend((a, b)) or 1, game, "")
    assert act({"state": {"board": ["X."], "you": "O"}, "legal": ["2"], "seat": 1, "clock": clock}) == 2
    observation, configuration = told
    assert (observation.mark, observation.step) == (2, 1)
    assert 0 <= configuration.actTimeout <= 2 and observation.remainingOverageTime >= 0
    assert configuration.actTimeout + observation.remainingOverageTime <= min(move_seconds or 62, left) + 1e-9


def test_an_agents_file_is_known_for_a_bot_without_being_run(write, tmp_path):
    agent = write("import scores\n" + FIRST_FREE, "submission.py")
    write("def score(obs, config): pass", "scores.py")
    write("def plot(results, title): pass", "plots.py")
    assert list(script_commands(sorted(tmp_path.iterdir())).values()) == [agent]
    assert check(agent, "connect4", BotLimits(start_seconds=120, move_seconds=120), games=1).ok
