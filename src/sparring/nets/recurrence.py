"""A GRU or an LSTM over packed sequences, with its whole state in one array."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence


class Recurrence(nn.Module):
    def __init__(self, kind: str, size: int) -> None:
        super().__init__()
        self.layer = nn.GRU(size, size) if kind == "gru" else nn.LSTM(size, size)
        self.state_size = size if kind == "gru" else 2 * size
        # Units begin with time constants from 1 to 64 steps, so that gradients reach far back from the start.
        forget_bias = torch.linspace(0, 4.2, size)
        gates = self.layer.get_parameter("bias_hh_l0").detach()
        gates[size : 2 * size] = forget_bias
        if kind == "lstm":
            gates[:size] = -forget_bias

    def gate_head(self) -> nn.Linear:
        """Give the layer that works out the inputs' share of the gates. Its weights are this module's own."""
        weight, bias = (self.layer.get_parameter(f"{kind}_ih_l0") for kind in ("weight", "bias"))
        head = nn.Linear(weight.shape[1], len(weight), device="meta")
        head.weight, head.bias = weight, bias
        return head

    def forward(self, hidden: Tensor, state: Tensor, sizes: Tensor | None) -> tuple[Tensor, Tensor]:
        """Run over `hidden`, which is time-major with `sizes[t]` rows at time `t`. No sizes means one step.

        Return `hidden` plus the layer's output, and each sequence's last `state: [sequences, state_size]`.
        """
        dtype = self.layer.get_parameter("bias_hh_l0").dtype
        steps = PackedSequence(hidden.to(dtype), torch.tensor([len(hidden)]) if sizes is None else sizes)
        with torch.autocast(hidden.device.type, enabled=False):
            if isinstance(self.layer, nn.GRU):
                output, last = self.layer(steps, state.to(dtype)[None])
            else:
                halves = tuple(half.contiguous() for half in state.to(dtype)[None].chunk(2, dim=2))
                output, both = self.layer(steps, halves)
                last = torch.cat(both, dim=2)
        return hidden + output.data, last[0].float()
