"""Which networks have compiled passes."""

from torch import Tensor

from sparring.nets import fused_entity_pass
from sparring.nets.bodies import PlainMLP
from sparring.nets.flat import FlatWeights
from sparring.nets.fused_mlp_pass import MLPPass
from sparring.nets.hardware import Placement
from sparring.nets.networks import Network
from sparring.nets.passes import Pass


def can_fuse(network: Network, placement: Placement) -> bool:
    if network.recurrence or network.for_search or placement != Placement("cpu", "fp32"):
        return False
    return isinstance(network.body, PlainMLP) or fused_entity_pass.suits(network)


def fused_pass(network: Network, weights: FlatWeights, gradient: Tensor) -> Pass:
    kind = MLPPass if isinstance(network.body, PlainMLP) else fused_entity_pass.EntityPass
    return kind(network, weights, gradient)
