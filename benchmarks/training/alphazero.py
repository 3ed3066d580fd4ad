"""What AlphaZero's default settings reach in a given wall time, and at what cost."""

import json
import shutil
import subprocess
import tempfile
import time
from functools import partial
from statistics import fmean, median

import numpy as np

import sparring
from benchmarks import EXAMPLES, RESULTS, ROOT
from benchmarks.commands import SPARRING, first_training
from benchmarks.peers.environments import peer_command
from sparring.agents.positions import bundled_positions
from sparring.nets.hardware import place
from sparring.store.store import Store

RUNS = RESULTS / "training" / "alphazero" / "runs"
OTHER_RUNS = (2, 0), (30, 1), (60, 0), (60, 1)


def train(name, game, minutes, *flags):
    """Return the run, its totals and its memory."""
    shutil.rmtree(run := RUNS / name, ignore_errors=True)
    totals, memory = first_training(game, run, minutes, *flags)
    del totals["run"], totals["seconds"]
    return run, totals, memory


def half_of_positions(second: bool):
    """Settings are chosen on the first half, and results are reported on the second."""
    lines = bundled_positions(sparring.make_game("connect4")).read_text().splitlines()
    path, middle = RESULTS / f"positions-{1 + second}.txt", len(lines) // 2
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines[middle:] if second else lines[:middle]))
    return path


def results_kept(run):
    """Return the share of the second half's positions in which the agent's move keeps a win or a draw."""
    path = RESULTS / "move-values.jsonl"
    if not path.exists():
        lines = bundled_positions(sparring.make_game("connect4")).read_text().splitlines()
        solver = peer_command("bitbully", "bitbully_solver")
        path.write_text(
            subprocess.check_output(
                solver, input=" ".join(line.split()[0] for line in lines), text=True, cwd=ROOT
            )
        )
    chosen = sparring.analyse(run, half_of_positions(True), sims=343)
    values = map(json.loads, path.read_text().splitlines()[-len(chosen) :])
    return fmean(
        np.sign(by_move[str(move.best - 1)]) == np.sign(max(by_move.values()))
        for move, by_move in zip(chosen, values, strict=True)
    )


def connect4(length=5, seed=0):
    run, totals, memory = train(f"connect4-{length}-{seed}", "connect4", length, f"--seed={seed}")
    reported = half_of_positions(True)
    return totals | {
        "precision": place().arithmetic,
        "move_accuracy": sparring.evaluate(run, reported, sims=343).move_accuracy,
        "move_accuracy_first_half": sparring.evaluate(run, half_of_positions(False), sims=343).move_accuracy,
        "move_accuracy_network_alone": sparring.evaluate(run, reported, sims=0).move_accuracy,
        "results_kept": results_kept(run),
        "score_vs_mcts_1000": sparring.match("connect4", run, "mcts:sims=1000", games=400).score,
        "peak_mb": round(max(megabytes for _, megabytes in memory)),
    }


def arithmetic():
    """Time the shipped network in self-play with no cache, at each precision that this CPU has."""
    figures = {}
    for precision in dict.fromkeys(["fp32", place("cpu").precision]):
        speed = sparring.bench("connect4", "pretrained", 4, {"search.cache": False, "precision": precision})
        figures[f"{precision}_simulations_per_second"] = round(speed.simulations_per_second)
        figures[f"{precision}_share_outside_network"] = speed.share_outside_network
        figures[f"{precision}_peak_gflops"] = speed.peak_gflops
        figures[f"{precision}_share_of_peak"] = speed.self_play_gflops / speed.peak_gflops
    return figures


def outcomes(agent, seat, moves=()):
    """Return the agent's outcome in every line that an opponent can choose."""
    state = sparring.State(agent.game, moves)
    if state.over:
        return [state.outcome[seat]]
    replies = [agent.choose(state)] if state.seat == seat else state.legal_moves
    return [outcome for move in replies for outcome in outcomes(agent, seat, (*moves, move))]


def tic_tac_toe():
    run, totals, _ = train("tic-tac-toe", "mnk", 1)
    agent = sparring.load_agent(run, sims=0)
    lines = outcomes(agent, 0) + outcomes(agent, 1)
    return totals | {"lines": len(lines), "lines_lost": lines.count(-1)}


def memory():
    """Use a replay buffer that fills early, so that a short run shows whether memory then stays level."""
    window = 50_000
    run, totals, samples = train("memory", "connect4", 2, "--set", f"learn.window={window}")
    with Store(run, read_only=True) as store:
        full = next(point.seconds for point, size in store.metrics()["window"] if size == window)
    span = (totals["wall_seconds"] - full) / 3
    thirds = [[mb for at, mb in samples if 0 <= at - full - third * span < span] for third in range(3)]
    return {"full_after_seconds": full, "median_mb_by_third": [round(median(third)) for third in thirds]}


def start_up():
    def seconds(*arguments, until):
        began = time.monotonic()
        with subprocess.Popen(
            [*SPARRING, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            next(line for line in process.stdout if until in line)
            spent = time.monotonic() - began
            process.terminate()
            process.communicate()
        return spent

    with tempfile.TemporaryDirectory() as runs:
        trains = [
            seconds("train", "connect4", "--out", f"{runs}/{n}", until=b"simulations/s") for n in range(3)
        ]
    return {
        "help_seconds": median(seconds("--help", until=b"replay") for _ in range(5)),
        "first_progress_seconds": max(trains[1:]),
    }


def ways_to_write_a_game():
    kalah = sparring.make_game(EXAMPLES / "kalah.py")
    games = {"compiled": kalah, "interpreted": kalah.interpreted(), "class": EXAMPLES / "nim.py"}
    figures = {}
    for way, game in games.items():
        speed = sparring.bench(game, seconds=2, settings={"workers": False})
        figures[f"{way}_random_steps_per_second"] = round(speed.random_steps_per_second)
        figures[f"{way}_simulations_per_second"] = round(speed.simulations_per_second)
    return figures


CASES = {
    case.__name__: case
    for case in (connect4, arithmetic, tic_tac_toe, memory, start_up, ways_to_write_a_game)
} | {f"connect4_{length}_minutes_{seed}": partial(connect4, length, seed) for length, seed in OTHER_RUNS}
