"""Rules that raise or never return, compiled or not."""

import re
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from sparring import State, check_game, make_game
from sparring.errors import GameError
from sparring.games import hangs
from sparring.games.checking import examine
from sparring.games.hangs import HangError

# `trouble` picks what goes wrong. It is a field, so that all the cases share one compilation.
HEAP = """
import numpy as np
from sparring import finish, random_below, turn_based
hang_seconds = 0.5
def spec(options): return turn_based(observation=(1,), moves=[1, 2], deterministic=False, max_steps=30)
def fields(options): return [("heap", np.int64), ("trouble", np.int64)]
def reset(state, options): state.heap = 20
def legal(state, seat, mask, options):
    while state.trouble == 1: pass  # legal
    mask[:] = True
def observe(state, seat, out, options): out[int(state.trouble == 2)] = state.heap / 20  # observe
def scripted(state, seat, options):
    for _ in range(2**62 * (state.trouble == 3)): state.heap += random_below(state, 2)  # scripted
    return 0
def shuffle(state):
    while random_below(state, 5) < 7: state.heap = 3  # shuffle
def step(state, move, options):
    if state.trouble == 4: shuffle(state)
    if random_below(state, 100000) == 0: state.heap = 1 // (state.heap - state.heap)  # step
    state.heap -= move + 1
    if state.heap <= 0: finish(state, state.seat)
    state.seat = 1 - state.seat
"""
FREQUENT = HEAP.replace("100000", "2000")
ENDLESS = HEAP.replace("state.heap = 1 // (state.heap - state.heap)", "shuffle(state)").replace("0.5", "600")
DICE = """
class Dice:
    moves, perfect_information, hang_seconds = [1, 2], True, 0.5
    def __init__(self, loops=False): self.seat, self.heap, self.loops = 0, 20, loops
    def legal_moves(self): return self.moves
    def apply(self, move, rng):
        if self.heap < 9 and rng.random() < 0.002:
            while self.loops: pass  # loop
            raise ValueError("unlucky")  # apply
        self.heap, self.seat = self.heap - move, 1 - self.seat
    def outcome(self): return (self.seat, 1 - self.seat) if self.heap <= 0 else None
    def observe(self, seat): return [self.heap / 20]
"""
ALL = np.arange(3)


@pytest.fixture
def write(tmp_path):
    def write(source):
        (tmp_path / "heap.py").write_text(source)
        return tmp_path / "heap.py"

    return write


def place(source, mark):
    return f"heap.py:{source[: source.index(f'# {mark}')].count(chr(10)) + 1}"


def command_in(message):
    return shlex.split(re.search(r"To reproduce it: sparring (.*)", message)[1])


@pytest.mark.parametrize(
    ("trouble", "function", "call"),
    [
        (1, "legal", lambda batch: batch.legal(ALL, ALL * 0)),
        (1, "legal", lambda batch: batch.play_out(ALL)),
        (2, "observe", lambda batch: batch.observe(ALL, ALL * 0)),
        (2, "observe", lambda batch: batch.glance(1, 0, True)),
        (3, "scripted", lambda batch: batch.baseline(ALL, ALL * 0, ALL)),
        (4, "shuffle", lambda batch: batch.step(ALL, np.zeros((3, 2, 1)))),
        (4, "shuffle", lambda batch: batch.branch(ALL, ALL, ALL * 0)),
    ],
)
def test_a_fault_in_any_compiled_rule_names_its_line_and_seed_and_can_be_played_again(
    write, trouble, function, call
):
    game = make_game(write(HEAP))
    batch = game.batch(3)
    batch.reset(ALL, ALL + 70)
    batch.states["trouble"][1] = trouble
    with pytest.raises(GameError) as failure:
        call(batch)
    message = str(failure.value)
    assert game.compiled
    assert isinstance(failure.value, HangError) == (trouble != 2)
    assert re.search(rf"{place(HEAP, function)}\b.* in `{function}`.*\(seed 71, after 0 steps\)", message)
    assert (
        examine(game, fault=write(HEAP).parent / command_in(message)[-1]).problems[0].count("seed 71,") == 1
    )


@pytest.mark.parametrize(
    ("source", "mark", "opponent"),
    [(FREQUENT, "step", "b=random"), (FREQUENT, "step", "mcts:sims=50"), (DICE, "apply", "b=random")],
    ids=["compiled", "in a search", "class"],
)
def test_a_match_gives_a_command_that_reproduces_a_rare_bug(cli, write, source, mark, opponent):
    match = cli("match", write(source), "random", opponent, "--games", 20000)
    fault = re.search(rf"{place(source, mark)}: \w+Error.*\(seed \d+, after \d+ steps\)", match.stderr)[0]
    again = cli(*command_in(match.stderr))
    assert (match.returncode, again.returncode) == (1, 1)
    assert fault in again.stdout


def test_the_check_finds_a_bug_of_one_step_in_100000_at_its_line_after_the_file_has_shifted(write):
    assert f"{place(HEAP, 'step')}: ZeroDivisionError" in check_game(write(HEAP))[0]
    shifted = "\n\n" + HEAP
    assert f"{place(shifted, 'step')}: ZeroDivisionError" in check_game(write(shifted))[0]


def test_a_class_that_hangs_is_stopped_too(write):
    (problem,) = check_game(f"{write(DICE)}:loops=true", games=1000)
    assert re.search(rf"hung at .*{place(DICE, 'loop')}, in `apply`.*seed \d+", problem)


@pytest.mark.parametrize("wait", ["__import__('time').sleep(600)", "__import__('queue').Queue().get()"])
def test_a_class_that_waits_for_ever_is_stopped_too(write, wait):
    (problem,) = check_game(write(DICE.replace("while self.loops: pass", wait)), games=1000)
    assert re.search(rf"hung at .*{place(DICE, 'loop')}, in `apply`.*seed \d+", problem)


def test_a_long_call_that_moves_on_is_no_hang(write):
    slow = DICE.replace("self.heap, self.seat = ", "__import__('time').sleep(0.05); self.heap, self.seat = ")
    batch, slots = make_game(write(slow)).batch(30), np.arange(30)
    batch.reset(slots, slots)
    batch.step(slots, np.zeros((30, 2, 1)))
    assert batch.steps.all()


def test_training_stops_at_a_hang_with_a_checkpoint(cli, write, tmp_path):
    settings = ["--set", "hang_seconds=1", "--set", "cores=1", "--set", "evaluation.games=0"]
    done = cli("train", write(ENDLESS), "--out", tmp_path / "run", "--minutes", 10, *settings)
    assert done.returncode == 1
    assert re.search(r"in `shuffle`: a call in `step` did not finish within 1 s \(seed \d+", done.stderr)
    assert list((tmp_path / "run" / "checkpoints").glob("step-*"))


STUCK = """
import sys, numpy as np, sparring
from concurrent.futures import ThreadPoolExecutor
from sparring.processes.interrupts import stop_on_signals
stop_on_signals()
batch = sparring.State(sys.argv[1]).batch
batch.states["trouble"] = 4
def step():
    print("stepping", flush=True)
    batch.step(np.arange(1), np.zeros((1, 2, 1)))
with ThreadPoolExecutor(1) as threads:
    threads.submit(step).result() if sys.argv[2] == "thread" else step()
"""


@pytest.mark.parametrize(("where", "number"), [("main", signal.SIGINT), ("thread", signal.SIGTERM)])
def test_a_signal_ends_a_program_whose_compiled_rules_are_stuck(write, where, number):
    command = [sys.executable, "-c", STUCK, write(ENDLESS), where]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as program:
        try:
            program.stdout.readline()
            time.sleep(0.3)
            program.send_signal(number)
            assert "KeyboardInterrupt" in program.communicate(timeout=60)[1]
        finally:
            program.kill()


def test_a_run_that_is_stopping_does_not_wait_out_a_hang(write, monkeypatch):
    monkeypatch.setattr(hangs, "HURRIED_SECONDS", 0.2)
    state = State(write(ENDLESS))
    state.batch.states["trouble"] = 4
    with hangs.hurried_once(lambda: True), pytest.raises(HangError):
        state.play(1)
