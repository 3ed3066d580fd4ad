"""A network of your own: `--set network.file=examples/network.py`. sparring adds the memory and the heads."""

import math

import torch
from torch import nn


class Gated(nn.Module):
    def __init__(self, shapes):
        """`shapes` holds the shape of each observation, by name."""
        super().__init__()
        inputs = sum(math.prod(shape) for shape in shapes.values())
        self.layers = nn.Sequential(
            nn.Linear(inputs, 256), nn.GLU(), nn.LayerNorm(128), nn.Linear(128, 256), nn.GLU()
        )

    def forward(self, observations):
        """From float tensors `[rows, *shape]`, by name, to `[rows, any size]`."""
        return self.layers(torch.cat([seen.flatten(1) for seen in observations.values()], dim=1))
