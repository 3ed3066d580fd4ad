"""Write a saved agent as an ONNX file, and check the file against the agent."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sparring.agents.export.graph import Graph
from sparring.agents.onnx.exported import onnx_engines
from sparring.agents.onnx.model import CARD_KEY, OnnxModel
from sparring.agents.saved import Saved
from sparring.errors import SparringError, SparringWarning, missing_extra
from sparring.games.adapters.screened import ScreenedGame
from sparring.nets.hardware import Placement
from sparring.nets.inference import Inference
from sparring.processes.logs import printable
from sparring.store.files import output_file

OPSET = 18
TOLERANCE = 1e-3
_TRIAL_ROWS = 5


def write_onnx(saved: Saved, out: Path, force: bool = False) -> dict[str, Any]:
    """Write the file. Return the names and shapes of its inputs, and the names of its outputs."""
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise missing_extra("Exporting to ONNX", "onnx")
    graph = Graph(saved).eval().requires_grad_(False)
    with output_file(out, force) as draft:
        try:
            _write(graph, saved, draft, any_rows=True)
        except SparringError:
            if not saved.card.network.file:
                raise
            _write(graph, saved, draft, any_rows=False)  # A user's network may fix its batch size.
    if isinstance(saved.game, ScreenedGame):
        message = (
            f"{out} takes finished frames. Your own program must prepare them as {saved.game.label} does"
        )
        warnings.warn(message, SparringWarning, stacklevel=1)
    return {"inputs": graph.inputs, "outputs": graph.outputs}


def _write(graph: Graph, saved: Saved, path: Path, any_rows: bool) -> None:
    examples = tuple(torch.rand(3 if any_rows else 1, *shape) for shape in graph.inputs.values())
    rows = torch.export.Dim("rows", max=2**31)  # Older torch cannot prove its guards for an unbounded size.
    try:
        with _quiet():
            program = torch.onnx.export(
                graph,
                examples,
                input_names=list(graph.inputs),
                output_names=graph.outputs,
                dynamic_shapes=(tuple({0: rows} for _ in examples),) if any_rows else None,
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except Exception as error:  # The exporter's errors share no base class.
        cause = printable(str(error.__cause__ or error).strip().partition("\n")[0][:300])
        raise SparringError(f"torch cannot export this network: {cause}") from None
    assert program is not None
    model = program.model_proto
    # The exporter records a stack trace for each node, which would reveal this machine's paths.
    for part in (*model.graph.node, *model.graph.value_info, model.graph):
        del part.metadata_props[:]
    model.metadata_props.add(key=CARD_KEY, value=saved.card.model_dump_json())
    path.write_bytes(model.SerializeToString())
    _verify(saved, path)


def _verify(saved: Saved, path: Path) -> None:
    generator = np.random.default_rng(0)
    for role, exported in onnx_engines(path, OnnxModel(path), saved.card, saved.game).items():
        network = saved.networks[role]
        shape = _TRIAL_ROWS, len(network.input.scale)
        features = generator.random(shape) * (generator.random(shape) < 0.5) / network.input.scale.numpy()
        features, memory = (
            features.astype(np.float32),
            np.zeros((_TRIAL_ROWS, network.memory_size), np.float32),
        )
        original, original_memory = Inference(network, Placement("cpu", "fp32")), memory.copy()
        for _ in range(2):
            wanted = original(features, original_memory)
            gap = np.abs(exported(features, memory) - wanted).max()
            if gap > TOLERANCE * max(1, np.abs(wanted).max()):
                raise SparringError(f"the exported network's outputs are off by {gap:.3g}, so it is not kept")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
