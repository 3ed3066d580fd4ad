"""Run a benchmark's cases, saving each as it finishes so that a later call carries on from there."""

import argparse
import json
import multiprocessing
import resource
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from sparring.processes.machine import available_cores, cpu_name

RESULTS = Path(__file__).parent / "results"
Figures = dict[str, Any]


def run_cases(benchmark: str, cases: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
    """A benchmark's `main`: run the cases named on the command line, or all, and print their figures."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of: {', '.join(cases)}")
    parser.add_argument("--again", action="store_true", help="measure cases that are already saved")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in cases]:
        parser.error(f"unknown case '{unknown[0]}'. Choose from: {', '.join(cases)}")
    return {
        name: run_case(benchmark, name, cases[name], arguments.again) for name in arguments.cases or cases
    }


def run_case(benchmark: str, case: str, measure: Callable[[], Figures], again: bool = False) -> Figures:
    """The case's figures: from `results/BENCHMARK/CASE.json` if this CPU measured them, or else afresh."""
    path = RESULTS / benchmark / f"{case}.json"
    figures = json.loads(path.read_text()) if path.exists() and not again else {}
    saved = figures.get("cpu") == machine()
    if not saved:
        figures = {"commit": _commit()} | measure() | {"cpu": machine()}
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(figures, indent=2))
        partial.replace(path)
    print(f"{case}{' (saved)' if saved else ''}")
    for key, value in figures.items():
        print(f"  {key}: {value:.4g}" if isinstance(value, float) else f"  {key}: {value}", flush=True)
    return figures


def machine() -> str:
    return f"{cpu_name()}, {available_cores()} cores"


def _commit() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(
        command, cwd=RESULTS.parent, capture_output=True, text=True, check=False
    ).stdout.strip()


def in_fresh_process(function: Callable[..., Figures], *arguments: Any) -> Figures:
    """Its figures and `peak_mb`, unaffected by what earlier cases imported or allocated."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, function, *arguments).result()


def _with_peak_memory(function: Callable[..., Figures], *arguments: Any) -> Figures:
    figures = function(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return figures | {"peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)}
