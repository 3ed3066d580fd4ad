"""A network's weights as `portable/network.py` reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from sparring.agents.policy import valued_columns
from sparring.agents.saved import AgentCard
from sparring.errors import InputError
from sparring.nets.bodies.board import BoardConv
from sparring.nets.bodies.mlp import PlainMLP, ResidualMLP
from sparring.nets.network import Network

Arrays = dict[str, np.ndarray]


def portable_network(
    network: Network, card: AgentCard, shaping: Sequence[str], name: str
) -> tuple[dict[str, Any], Arrays]:
    """Give the facts that describe the network, and its weights. Every layer becomes a matrix."""
    body = network.body
    if (
        not isinstance(body, PlainMLP | ResidualMLP | BoardConv)
        or network.recurrence
        or network.input.background is not None
    ):
        raise InputError(
            f"{name} cannot be one NumPy file, which holds an mlp, residual or board network with no memory. "
            "Export it as ONNX, or as a container"
        )
    arrays = {"scale": network.input.scale.numpy()}
    for path, layer in body.named_modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            arrays |= _layer(path, layer)
    head, policy = network.value_head, _layer("", network.policy_head)
    # Each value of the file is a weighted sum of the head's columns.
    if card.searches:
        mix = np.eye(network.outcomes, head.out_features)
    else:
        mix = np.eye(head.out_features)[valued_columns(card.rewards, shaping)].sum(axis=0, keepdims=True)
    values, scale = _layer("", head), head.scale.numpy()
    arrays["heads"] = np.vstack([policy[""], mix * scale @ values[""]])
    arrays["heads.bias"] = np.hstack([policy[".bias"], mix @ (values[".bias"] * scale + head.mean.numpy())])
    facts = {"kind": card.network.kind, "depth": card.network.depth, "tanh": card.searches}
    for cell_head, columns in network.cell_heads() if isinstance(body, BoardConv) else ():
        arrays |= _layer("cells", cell_head)
        facts["cell_columns"] = columns.tolist()
    return facts | {"shape": getattr(body, "shape", None)}, arrays


def _layer(name: str, layer: nn.Linear | nn.Conv2d) -> Arrays:
    weight = layer.weight.detach().numpy()
    matrix = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1) if weight.ndim == 4 else weight
    return {name: matrix} | ({} if layer.bias is None else {f"{name}.bias": layer.bias.detach().numpy()})
