"""Rewrite an MLP as plain dense layers, with its input scale and value units folded into the weights."""

import numpy as np
from torch import nn

from sparring.nets.bodies.mlp import PlainMLP, ResidualMLP
from sparring.nets.cpu.gemm import ADDED, LINEAR, RELU, SQUARED_RELU
from sparring.nets.cpu.mlp import Dense
from sparring.nets.network import Network


def body_layers(body: PlainMLP | ResidualMLP) -> list[Dense]:
    if isinstance(body, PlainMLP):
        epilogues = [RELU] * len(body.layers)
    else:
        epilogues = [LINEAR, *[SQUARED_RELU, ADDED] * len(body.blocks)]
    return [_dense(layer, epilogue) for layer, epilogue in zip(body.linear_layers, epilogues, strict=True)]


def dense_layers(network: Network) -> list[Dense]:
    """Return the layers of an MLP, as `FusedMLP` takes them.

    The caller must subtract the input's background, run any recurrent layer, and apply any tanh.
    """
    assert isinstance(network.body, PlainMLP | ResidualMLP)
    policy, values = _dense(network.policy_head, LINEAR), _dense(network.value_head, LINEAR)
    mean, scale = network.value_head.mean.cpu().numpy(), network.value_head.scale.cpu().numpy()
    log_std = np.zeros(0) if network.spread is None else network.log_std().detach().cpu().numpy()
    weight = [policy.weight, np.zeros((len(log_std), network.body.size)), values.weight * scale[:, None]]
    gates = [_dense(head, LINEAR) for head in network.gate_heads()]
    weight += [head.weight for head in gates]
    bias = np.concatenate([policy.bias, log_std, values.bias * scale + mean, *(head.bias for head in gates)])
    # A search network's auxiliary outputs serve training only.
    kept = slice(network.policy_width + network.outcomes if network.for_search else None)
    first, *rest = *body_layers(network.body), Dense(np.concatenate(weight)[kept], bias[kept], LINEAR)
    return [first._replace(weight=first.weight * network.input.scale.cpu().numpy()), *rest]


def _dense(layer: nn.Linear, epilogue: int) -> Dense:
    bias = None if layer.bias is None else layer.bias.detach().cpu().numpy()
    return Dense(layer.weight.detach().cpu().numpy(), bias, epilogue)
