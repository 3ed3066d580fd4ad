"""Where a network runs, and in what precision."""

from dataclasses import dataclass

import torch

from sparring.errors import InputError
from sparring.nets.settings import Device, Precision


@dataclass(frozen=True)
class Placement:
    device: Device
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def autocast(self) -> torch.autocast:
        """Arithmetic in this precision, on weights that stay in fp32."""
        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16")


def place(device: Device = "auto", precision: Precision = "auto") -> Placement:
    """CUDA when present, and bf16 only where it is native: emulated, it is several times slower than fp32."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device = 'cuda', but PyTorch finds no CUDA device")
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if precision == "auto":
        precision = "bf16" if _has_native_bf16(device) else "fp32"
    return Placement(device, precision)


def _has_native_bf16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    probes = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return any(getattr(torch.cpu, probe, bool)() for probe in probes)
