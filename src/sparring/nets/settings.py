from typing import Literal

from pydantic import Field

from sparring.formats.settings import Settings

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32", "bf16"]


class NetworkSettings(Settings):
    kind: Literal["mlp", "conv"] = "mlp"
    """A residual MLP, or a residual convolutional network. Boards of over 48 cells default to conv."""
    width: int = Field(192, ge=1, le=4096)
    """Units in a layer of an MLP; channels of a convolutional network."""
    depth: int = Field(3, ge=0, le=64)
    """Residual blocks, of two layers each."""
