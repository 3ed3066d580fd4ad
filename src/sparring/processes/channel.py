"""Messages between two of our own processes: a line of text on a socket, and arrays in shared memory."""

import json
import math
import mmap
import os
import socket
import tempfile
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple, Self

import numpy as np

_ALIGNMENT = 64
_READ_BYTES = 1 << 16
_MOST_LAYOUTS = 1024


class Message(NamedTuple):
    text: str
    """The text must have no line break."""
    arrays: Sequence[np.ndarray] = ()


class Channel:
    """One end of a channel. The ends alternate, since each message's arrays overwrite the last one's.

    The memory is a file with no name, so nothing is left of it however the two processes end.
    """

    def __init__(self, connection: socket.socket, file: BinaryIO) -> None:
        self.connection, self.file = connection, file
        self._memory = mmap.mmap(file.fileno(), 0)
        self._unread = bytearray()
        # Layouts recur, and computing them again would be most of the cost of a message.
        self._layouts: dict[tuple[object, ...], bytes] = {}
        self._views: dict[bytes, list[np.ndarray]] = {}

    @classmethod
    def create(cls) -> tuple[Self, socket.socket]:
        """Return our end and a socket. The other process needs that socket and `file` to `join`."""
        file = nameless_file()
        file.truncate(mmap.PAGESIZE)
        ours, theirs = socket.socketpair()
        return cls(ours, file), theirs

    @classmethod
    def join(cls, connection: int, file: int) -> Self:
        for descriptor in (connection, file):
            os.set_inheritable(descriptor, False)
        return cls(socket.socket(fileno=connection), os.fdopen(file, "r+b", buffering=0))

    @property
    def pulse(self) -> int:
        """A byte that either end may set at any time, even from a signal handler."""
        return self._memory[0]

    @pulse.setter
    def pulse(self, value: int) -> None:
        self._memory[0] = value % 256

    def send(self, message: Message) -> None:
        text, arrays = message
        kinds = tuple([(array.dtype, array.shape) for array in arrays])
        if (layout := self._layouts.get(kinds)) is None:
            layout = self._layouts[kinds] = json.dumps([(kind.str, shape) for kind, shape in kinds]).encode()
        for view, array in zip(self._views.get(layout) or self._lay_out(layout), arrays, strict=True):
            view[...] = array
        self.connection.sendall(b"%b\t%b\n" % (layout, text.encode()))

    def receive(self) -> Message | None:
        """Read the socket once, and return the message if it is complete.

        Raises EOFError if the other end is gone.
        """
        try:
            data = self.connection.recv(_READ_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            raise EOFError
        if not data.endswith(b"\n"):
            self._unread += data
            return None
        if self._unread:
            data, self._unread = bytes(self._unread) + data, bytearray()
        layout, _, text = data[:-1].partition(b"\t")
        views = self._views.get(layout) or self._lay_out(layout)
        return Message(text.decode(), [view.copy() for view in views])

    def close(self) -> None:
        self.connection.close()
        self._views.clear()
        self._memory.close()
        self.file.close()

    def _lay_out(self, layout: bytes) -> list[np.ndarray]:
        """Map arrays of these types and shapes onto the shared memory, which grows to hold them."""
        places, end = [], _ALIGNMENT
        for kind, shape in json.loads(layout):
            places.append((shape, kind, end))
            end += math.ceil(np.dtype(kind).itemsize * math.prod(shape) / _ALIGNMENT) * _ALIGNMENT
        if end > len(self._memory) or len(self._views) >= _MOST_LAYOUTS:
            self._views.clear()
            self._layouts.clear()
            if end > os.fstat(self.file.fileno()).st_size:
                self.file.truncate(2 * end)
            self._memory = mmap.mmap(self.file.fileno(), 0)
        self._views[layout] = [np.ndarray(shape, kind, self._memory, start) for shape, kind, start in places]
        return self._views[layout]


def nameless_file() -> BinaryIO:
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("sparring"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)
