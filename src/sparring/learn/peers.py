"""The learners that share each update. Every one of them makes the same calls, in the same order."""

from collections.abc import Sequence
from typing import TypeVar

from torch import Tensor

Value = TypeVar("Value")


class Peers:
    """This one is a learner that works alone."""

    rank = 0
    size = 1

    def gather(self, own: Value) -> list[Value]:
        """Each one's value, by rank."""
        return [own]

    def pool(self, gradients: Sequence[Tensor]) -> Sequence[Tensor]:
        """Tensors whose sum is that of everyone's `gradients`, which may be overwritten."""
        return gradients


ALONE = Peers()
