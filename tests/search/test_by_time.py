"""Search by time, within a clock, and on several cores. A made-up clock stands in for the real one."""

import itertools
import threading

import numpy as np
import pytest

import sparring
from sparring.agents import searching
from sparring.agents.gtp_engine import GtpEngine
from sparring.agents.interface import Turn
from sparring.errors import SparringWarning
from sparring.formats.gtp import Command
from sparring.games.functions import FunctionBatch
from sparring.search import cores, pace

ONLY = np.zeros(1, np.int64)
SECONDS_A_LEAF = 1e-4


@pytest.fixture
def clock(monkeypatch):
    """Time passes only while leaves are made."""
    now, branch = [0.0], FunctionBatch.branch

    def slow_branch(batch, slots, parents, moves):
        now[0] += SECONDS_A_LEAF * len(slots)
        branch(batch, slots, parents, moves)

    monkeypatch.setattr(FunctionBatch, "branch", slow_branch)
    for module in (pace, searching):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("agent", "game"), [("mcts", "connect4"), ("pretrained", "connect4"), ("mcts", "hearts.py")]
)
@pytest.mark.parametrize("seconds", [0.02, 0.5])
def test_a_move_takes_its_seconds_and_no_more(clock, examples, agent, game, seconds):
    player = sparring.load_agent(
        f"{agent}:seconds={seconds},cores=1", examples / game if "." in game else game
    )
    before = clock[0]
    player.choose(sparring.State(player.game))
    assert seconds - 0.002 < clock[0] - before <= seconds


def test_each_game_of_a_batch_gets_the_whole_time(clock):
    agent, slots = sparring.load_agent("mcts:seconds=0.05,cores=1", "connect4"), np.arange(4)
    batch, before = agent.game.batch(4), clock[0]
    batch.reset(slots, slots.astype(np.uint64))
    agent.act(Turn.of(batch, slots), agent.remember(4))
    assert clock[0] - before == pytest.approx(0.2, abs=0.01)


def test_simulations_limit_a_search_by_time_only_if_they_are_given():
    for agent, visits in [("pretrained:seconds=60,sims=900", 900), ("mcts:sims=50,seconds=60,cores=1", 50)]:
        (found,) = sparring.analyse(agent, game="connect4")
        assert sum(move.visits for move in found.candidates) == visits
    assert sparring.load_agent("pretrained:seconds=0.1").with_sims(5).settings.seconds is None


def test_a_match_clock_cuts_a_search_short(clock):
    result = sparring.match("connect4", "mcts:seconds=9,cores=1", "random", 2, move_time=0.1)
    assert result.wins == 2 and clock[0] < 2 * 21 * 0.1
    with pytest.warns(SparringWarning, match="ran into the clock"):
        sparring.match("connect4", "mcts:sims=100000", "random", 2, move_time=0.1)


def test_an_engine_keeps_to_the_time_that_is_left(clock):
    engine = GtpEngine("mcts:seconds=30,cores=1,sims=2000", "go:size=5")

    def ask(line):
        name, *arguments = line.split()
        before, response = clock[0], engine.respond(Command(None, name, arguments))
        assert response.success
        return clock[0] - before

    assert ask("genmove b") > 0.19
    ask("time_settings 60 0 0")
    ask("time_left w 2 0")
    assert 0.05 < ask("genmove w") < 0.1


def test_a_forced_win_is_played_at_once():
    agent = sparring.load_agent("mcts:seconds=600", "connect4")
    assert agent.choose("445566") in ("3", "7")


@pytest.mark.parametrize("game", ["connect4", "hearts.py"])
def test_each_core_grows_a_tree_of_rollouts(monkeypatch, examples, game):
    monkeypatch.setattr(searching, "available_cores", lambda: 3)
    rules = sparring.make_game(examples / game if "." in game else game)
    (found,) = sparring.analyse("mcts:seconds=60,sims=300", position=sparring.State(rules))
    assert sum(move.visits for move in found.candidates) == 900
    assert found.candidates[0].visits == max(move.visits for move in found.candidates)
    assert sum(found.policy) == pytest.approx(1, abs=1e-4)


def test_a_networks_search_finds_the_same_on_any_number_of_cores(monkeypatch):
    alone = sparring.analyse("pretrained:cores=1", position="4453")
    ticks, threads, side_by_side = itertools.count(), set(), cores.side_by_side

    def watched(count, work):
        return side_by_side(count, lambda core: (threads.add(threading.get_ident()), work(core))[1])

    monkeypatch.setattr(searching, "available_cores", lambda: 3)
    monkeypatch.setattr(cores, "perf_counter", lambda: next(ticks))
    monkeypatch.setattr(cores, "side_by_side", watched)
    assert sparring.analyse("pretrained", position="4453") == alone
    assert len(threads) > 1


@pytest.mark.parametrize("options", ["seconds=0", "seconds=soon", "seconds=1,method=gumbel", "cores=0"])
def test_a_bad_limit_is_named(options):
    with pytest.raises(sparring.InputError, match=options.split("=")[0]):
        sparring.load_agent(f"pretrained:{options}")
