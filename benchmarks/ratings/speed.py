"""The time and memory of rating, beside choix and python-chess on the same games, each in a fresh process."""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cases import in_fresh_process
from benchmarks.ratings.simulated_players import LOG_ODDS_PER_ELO, anyone, neighbours, normal_field, play
from sparring import rate
from sparring.formats.game_records import GameRecords
from sparring.formats.results import write_results
from sparring.ratings import fit_ratings

MILLION = 1_000_000


def beside_choix():
    """choix has no draws, seats, or intervals that scale, so the games have no draws or seat advantage."""
    ours = in_fresh_process(time_fit, 1000, MILLION, 9, False)
    with_seat = in_fresh_process(time_fit, 1000, MILLION, 9)
    dense, listed = in_fresh_process(time_choix_dense), in_fresh_process(time_choix_listed)
    return {
        "seconds": ours["seconds"],
        "peak_mb": ours["peak_mb"],
        "with_seat_advantage_seconds": with_seat["seconds"],
        "choix_dense_seconds": dense["seconds"],
        "choix_list_seconds": listed["seconds"],
        "times_faster_than_choix_best": min(dense["seconds"], listed["seconds"]) / ours["seconds"],
        "largest_difference_elo": dense["largest_difference_elo"],
        "times_faster_alternating": in_fresh_process(alternate)["ratio"],
    }


def ten_times_the_games():
    one, ten = (in_fresh_process(time_fit, 1000, games, 3) for games in (MILLION, 10 * MILLION))
    return ten | {"times_one_million": ten["seconds"] / one["seconds"]}


def many_players(games, reach=None):
    return in_fresh_process(time_fit, 10_000, games, 1, True, reach)


def from_file(suffix):
    results = simulate(1000, MILLION)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / f"games.{suffix}"
        write_results(path, GameRecords(results.names, results.first, results.second, results.score))
        return in_fresh_process(time_rate, path) | {"file_mb": round(path.stat().st_size / 1e6)}


def beside_python_chess(layout):
    """Time the whole `sparring rate` command, start-up included, and python-chess reading the headers."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "games.pgn"
        games = write_commented_games(path, layout)
        runs = [
            [in_fresh_process(timer, path) for timer in (time_command, time_python_chess)] for _ in range(3)
        ]
        ours, theirs = (sorted(side, key=lambda run: run["seconds"])[1] for side in zip(*runs, strict=True))
        call = in_fresh_process(time_rate, path)
        megabytes = round(path.stat().st_size / 1e6)
    ratio = theirs["seconds"] / ours["seconds"]
    return {
        "file_mb": megabytes,
        "games": games,
        "seconds": ours["seconds"],
        "peak_mb": ours["command_peak_mb"],
        "python_chess_seconds": theirs["seconds"],
        "times_faster": ratio,
        "call_seconds": call["seconds"],
        "call_times_faster": theirs["seconds"] / call["seconds"],
        "passed": ours["counts"] == theirs["counts"] and ratio >= 5 and ours["command_peak_mb"] < 500,
    }


def write_commented_games(path, layout, megabytes=200):
    """Write games as a `server` exports them, on one line with clocks, or as an `engine` match does."""
    dice, moves = random.Random(0), ["e4", "Nf3", "Bxc6+", "O-O", "Qxd8", "h6", "Rae1", "cxd5"]

    def comment():
        if layout == "server":
            clock = f"0:0{dice.randrange(10)}:{dice.randrange(10, 60)}"
            return f"{{ [%eval {dice.gauss(0, 1):.2f}] [%clk {clock}] }}"
        return f"{{{dice.gauss(0, 1):+.2f}/{dice.randrange(8, 30)} {dice.random():.3f}s}}"

    def movetext():
        plies = range(dice.randrange(30, 110) if layout == "server" else dice.randrange(60, 200))
        text = " ".join(
            f"{'' if n % 2 else f'{n // 2 + 1}. '}{dice.choice(moves)} {comment()}" for n in plies
        )
        return text if layout == "server" else textwrap.fill(text, 79, break_on_hyphens=False)

    texts, games = [movetext() for _ in range(200)], 0
    names = [f"Player {number}" for number in range(999 if layout == "server" else 19)] + ["Dvořák"]
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < megabytes * MILLION:
            (white, black), result = dice.sample(names, 2), dice.choice(["1-0", "0-1", "1/2-1/2"])
            tags = {"Event": "Rated game", "Site": f"example.org/{games}", "Date": "2026.01.01", "Round": "-"}
            tags |= {"White": white, "Black": black, "Result": result, "WhiteElo": 1500, "BlackElo": 1500}
            tags |= {"ECO": "C60", "Opening": "Ruy Lopez", "TimeControl": "300+3", "Termination": "Normal"}
            file.writelines(f'[{tag} "{value}"]\n' for tag, value in tags.items())
            file.write(f"\n{dice.choice(texts)} {result}\n\n")
            games += 1
    return games


def time_command(path):
    start = time.perf_counter()
    result = json.loads(subprocess.check_output([sys.executable, "-m", "sparring", "rate", path, "--json"]))
    seconds, unit = time.perf_counter() - start, 1 if sys.platform == "darwin" else 1024
    peak = round(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e6)
    return {"seconds": seconds, "command_peak_mb": peak, "counts": [result["games"], *result["seat_wins"]]}


def time_python_chess(path):
    import chess.pgn

    start, results = time.perf_counter(), Counter()
    with path.open(encoding="utf-8") as file:
        while (headers := chess.pgn.read_headers(file)) is not None:
            results[headers["Result"]] += 1
    return {
        "seconds": time.perf_counter() - start,
        "counts": [results.total(), results["1-0"], results["0-1"]],
    }


def simulate(players, games, reach=None):
    generator = np.random.default_rng(0)
    elo = normal_field(generator, players)
    return play(
        generator,
        elo,
        *(neighbours(generator, elo, games, reach) if reach else anyone(generator, elo, games)),
    )


def median_seconds(work, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return {"seconds": statistics.median(seconds)}


def time_fit(players, games, repeats, seat_advantage=True, reach=None):
    results = simulate(players, games, reach)
    return median_seconds(lambda: fit_ratings(results, seat_advantage=seat_advantage).players, repeats)


def time_rate(path):
    return median_seconds(lambda: rate(path).to_json(), 1)


def winners_and_losers(results):
    won = results.score == 1
    return np.where(won, results.first, results.second), np.where(won, results.second, results.first)


def choix_dense(winners, losers):
    """Use choix's quickest method, which needs the games counted into a matrix first."""
    import choix

    wins = np.bincount(winners * 1000 + losers, minlength=1000**2).reshape(1000, 1000)
    return choix.ilsr_pairwise_dense(wins.astype(float)) / LOG_ODDS_PER_ELO


def time_choix_dense():
    results = simulate(1000, MILLION)
    fit = partial(choix_dense, *winners_and_losers(results))
    figures = median_seconds(fit, 9)
    ours = fit_ratings(results, seat_advantage=False, prior=0).elo
    return figures | {"largest_difference_elo": float(np.abs(ours - fit()).max())}


def alternate():
    """Time both in one process, because the state of the allocator and the machine affects both times."""
    results = simulate(1000, MILLION)
    theirs = partial(choix_dense, *winners_and_losers(results))

    def ours():
        return fit_ratings(results, seat_advantage=False).players

    ratios = [median_seconds(theirs, 3)["seconds"] / median_seconds(ours, 3)["seconds"] for _ in range(5)]
    return {"ratio": statistics.median(ratios)}


def time_choix_listed():
    """Time the quickest of choix's methods that take a list of games."""
    import choix

    games = list(zip(*(side.tolist() for side in winners_and_losers(simulate(1000, MILLION))), strict=True))
    return median_seconds(lambda: choix.ilsr_pairwise(1000, games), 1)


CASES = {
    "beside_choix": beside_choix,
    "ten_times_the_games": ten_times_the_games,
    "10000_players": partial(many_players, MILLION),
    "10000_players_ladder": partial(many_players, MILLION, reach=50),
    "10000_players_ten_times_the_games": partial(many_players, 10 * MILLION),
    "from_csv": partial(from_file, "csv"),
    "from_pgn": partial(from_file, "pgn"),
    "server_pgn": partial(beside_python_chess, "server"),
    "engine_pgn": partial(beside_python_chess, "engine"),
}
