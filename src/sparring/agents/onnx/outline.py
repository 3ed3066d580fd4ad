"""What an ONNX file refers to and is made of, read before onnxruntime may open anything that it names."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

# The fields of onnx.proto that lead to a node or a tensor: by message, then by field number.
_NESTED = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external"},
    "external": {},
}
_NODE_INPUT, _NODE_OUTPUT, _NODE_OPERATOR = 1, 2, 4
_KEY, _VALUE = 1, 2
_VARINT, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
_RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Cast")


@dataclass(frozen=True)
class Outline:
    data_files: set[str] = field(default_factory=set)
    """As the model spells them."""
    operators: set[str] = field(default_factory=set)
    makers: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By value: the operator that makes it, and that operator's first input."""

    def last_operator(self, value: str) -> str | None:
        """The one that works out this value's numbers."""
        for _ in self.makers:  # A damaged graph may be a circle.
            operator, value = self.makers.get(value, (None, ""))
            if operator not in _RESHAPING:
                return operator
        return None


def read_outline(model: bytes) -> Outline:
    """Raises ValueError if these bytes are not a protocol buffer."""
    outline, waiting = Outline(), [("model", memoryview(model))]
    while waiting:
        kind, message = waiting.pop()
        fields = defaultdict(list)
        for number, content in _sized_fields(message):
            fields[number].append(content)
        waiting += [(inner, content) for number, inner in _NESTED[kind].items() for content in fields[number]]
        if kind == "external" and "location" in _texts(fields[_KEY]):
            outline.data_files.update(_texts(fields[_VALUE]))
        elif kind == "node":
            operator, inputs = "".join(_texts(fields[_NODE_OPERATOR][-1:])), _texts(fields[_NODE_INPUT])
            outline.operators.add(operator)
            outline.makers.update(
                dict.fromkeys(_texts(fields[_NODE_OUTPUT]), (operator, "".join(inputs[:1])))
            )
    return outline


def _texts(contents: list[memoryview]) -> list[str]:
    return [str(content, "utf-8") for content in contents]


def _sized_fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The strings and inner messages, each with its field number."""
    place = 0
    while place < len(message):
        tag, place = _varint(message, place)
        number, form = divmod(tag, 8)
        if form == _SIZED:
            size, start = _varint(message, place)
            place = start + size
            yield number, message[start:place]
        elif form == _VARINT:
            _, place = _varint(message, place)
        elif form in _FIXED_BYTES:
            place += _FIXED_BYTES[form]
        else:
            raise ValueError("it holds a field of an unknown form")
        if not 0 < number < 1 << 29:
            raise ValueError("it holds a field with no proper number")
    if place > len(message):
        raise ValueError("it is cut short")


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("it is cut short")
