"""The manual's Python guide, cell by cell, in a real Jupyter kernel."""

import math
import re
from pathlib import Path

import pytest

import sparring

manager = pytest.importorskip("jupyter_client.manager")
GUIDE = Path(__file__).parents[1] / "docs" / "guides" / "python.md"
CELLS = re.findall(r"^```python\n(.*?)^```", GUIDE.read_text(), re.DOTALL | re.MULTILINE)
# It stands in for the tracker, which would need a server.
TRACKER = """
import sys, types
tracked = []
sys.modules["mlflow"] = types.SimpleNamespace(log_metrics=lambda metrics, step: tracked.append(metrics))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook")


@pytest.fixture(scope="module")
def run_cell(home):
    kernel = manager.KernelManager(transport="ipc", ip=str(home / "kernel"))
    kernel.start_kernel(cwd=home)
    client = kernel.client()

    def run(code):
        """Give the cell's outputs, each with its type."""
        outputs = []
        reply = client.execute_interactive(code, timeout=600, output_hook=outputs.append)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return [(output["msg_type"], output["content"].get("data", {})) for output in outputs]

    try:
        client.start_channels()
        client.wait_for_ready(120)
        yield run
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def outputs(run_cell):
    run_cell(TRACKER)
    return {cell: run_cell(re.sub(r"minutes=[\d.]+", "steps=1500", cell)) for cell in CELLS}


def shown(outputs, kind):
    return [data.get("text/html", data.get("text/plain")) for found, data in outputs if found == kind]


def test_training_shows_a_bar_that_fills(outputs):
    for cell in (cell for cell in CELLS if "sparring.train(" in cell):
        assert "<progress" in shown(outputs[cell], "display_data")[0]
    first = next(cell for cell in CELLS if "sparring.train(" in cell)
    assert '<progress value="1.0000"' in shown(outputs[first], "update_display_data")[-1]


@pytest.mark.parametrize("call", ["train", "match", "tournament", "balance"])
def test_a_result_is_a_table(outputs, call):
    cell = next(cell for cell in CELLS if cell.splitlines()[-1].startswith(f"sparring.{call}("))
    assert shown(outputs[cell], "execute_result")[0].startswith("<table>")


def test_the_callbacks_metrics_are_stored_and_forwarded(outputs, run_cell, home):
    columns = sparring.history(home / "runs" / "watched")
    assert any(not math.isnan(value) for value in columns["own_return"])
    assert shown(run_cell("any('entropy' in metrics for metrics in tracked)"), "execute_result") == ["True"]


def test_the_runs_open_and_resume_without_the_notebook(outputs, cli, home):
    for run in ("sticks", "wrapped", "own-network"):
        assert (
            cli("train", "--resume", "--out", home / "runs" / run, "--steps", 2000, "--json").json["steps"]
            >= 2000
        )


def test_a_redefined_class_and_a_later_change_take_effect(outputs, run_cell):
    run_cell(
        next(cell for cell in CELLS if "class Sticks" in cell)
        .replace("sticks=21", "sticks=4")
        .split("sparring.train")[0]
    )
    run_cell("Sticks.max_steps = 7")
    found = run_cell("game = sparring.make_game(Sticks); (game.options, game.spec.max_steps)")
    assert shown(found, "execute_result") == ["({'sticks': 4}, 7)"]
