"""Tie an MLP's weights, so that it plays alike in all of a game's symmetric positions.

Hidden units come in sets, with one unit for each symmetry. Averaging the gradient over tied weights then
teaches what learning from every transformed position would, with no more passes. The network stays a plain
MLP, so nothing else needs to know.
"""

import numpy as np
import torch
from torch import Tensor

from sparring.games.spec import Spec
from sparring.nets.bodies.mlp import PlainMLP, ResidualMLP
from sparring.nets.flat import FlatWeights
from sparring.nets.network import Network

LARGEST_GROUP = 24


def symmetry_group(spec: Spec) -> np.ndarray:
    """Give `[symmetries, features + moves]`: the declared symmetries and all their products, as in
    `Spec.symmetry_tables`. There is only the identity if there would be more than `LARGEST_GROUP`.
    """
    features, moves = spec.symmetry_tables
    declared = np.hstack([features, spec.feature_count + moves])
    found, known = [declared[0]], {declared[0].tobytes()}
    for element in found:
        for product in element[declared]:
            if product.tobytes() not in known:
                known.add(product.tobytes())
                found.append(product)
        if len(found) > LARGEST_GROUP:
            return declared[:1]
    return np.array(found)


def can_tie(network: Network) -> bool:
    body = network.body
    is_mlp = isinstance(body, PlainMLP | ResidualMLP) and bool(body.linear_layers)
    return is_mlp and network.input.background is None


@torch.no_grad()
def tie(network: Network, spec: Spec) -> None:
    """Make a new network equivariant. Tied weights take the value of the first, which keeps their spread."""
    for weight, leaders in _leaders(network, spec).items():
        weight.copy_(weight.flatten()[leaders].view_as(weight))
    scale = network.input.scale
    scale.copy_(scale[torch.from_numpy(spec.symmetry_tables[0]).long()].amin(dim=0))


class TiedWeights:
    """Keeps a network equivariant while it trains. `weights` may hold other networks' too."""

    def __init__(self, network: Network, spec: Spec, weights: FlatWeights) -> None:
        self._values = weights.values
        leaders = torch.arange(len(self._values))
        for weight, places in _leaders(network, spec).items():
            weights.part(leaders, weight).copy_(weights.start(weight) + places.view(weight.shape))
        leaders = leaders.to(self._values.device)
        _, orbits, sizes = leaders.unique(return_inverse=True, return_counts=True)
        self._leaders, self._orbits, self._shares = leaders.int(), orbits.int(), 1 / sizes

    def hold(self) -> bool:
        """Tell whether the weights are tied. Those from another run may not be."""
        return torch.equal(self._values, self._values.index_select(0, self._leaders))

    def average(self, gradient: Tensor) -> None:
        """Give each entry the mean of those that it is tied to."""
        sums = torch.zeros_like(self._shares).index_add_(0, self._orbits, gradient)
        torch.index_select(sums.mul_(self._shares), 0, self._orbits, out=gradient)

    def retie(self) -> None:
        """Undo what the optimiser's rounding has parted."""
        self._values.copy_(self._values.index_select(0, self._leaders))


def _leaders(network: Network, spec: Spec) -> dict[Tensor, Tensor]:
    """For each entry of each parameter, give the first flat place in it that the entry is tied to."""
    group, width = symmetry_group(spec), network.body.size
    numbers = {element.tobytes(): number for number, element in enumerate(group)}
    products = np.array([[numbers[first[second].tobytes()] for second in group] for first in group])
    # Units that make up no whole set are left unchanged by every symmetry.
    units, whole = np.tile(np.arange(width), (len(group), 1)), np.arange(width - width % len(group))
    units[:, whole] = whole - whole % len(group) + products[:, whole % len(group)]
    features, moves = group[:, : spec.feature_count], group[:, spec.feature_count :] - spec.feature_count
    assert isinstance(network.body, PlainMLP | ResidualMLP)
    first_matrix, leaders = network.body.linear_layers[0].weight, dict[Tensor, Tensor]()
    for name, weight in network.named_parameters():
        if name.startswith("policy_head."):
            rows = moves
        elif name.startswith("value_head."):
            rows = np.tile(np.arange(len(weight)), (len(group), 1))
        else:  # A recurrent layer stacks its gates.
            rows = np.hstack([start + units for start in range(0, len(weight), width)])
        columns = features if weight is first_matrix else units
        places = rows[:, :, None] * weight.shape[1] + columns[:, None] if weight.ndim == 2 else rows
        leaders[weight] = torch.from_numpy(places.min(axis=0).ravel()).long()
    return leaders
