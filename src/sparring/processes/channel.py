"""Messages between two of our own processes: a line of JSON on a socket, and arrays in shared memory."""

import json
import math
import mmap
import os
import socket
import tempfile
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

_ALIGNMENT = 64
_READ_BYTES = 1 << 16


class Message(NamedTuple):
    content: Any
    """JSON values."""
    arrays: Sequence[np.ndarray] = ()


class Channel:
    """One end. The ends take turns, since each message's arrays overwrite the last one's.

    The memory is a file with no name, so nothing is left of it however the two processes end.
    """

    def __init__(self, connection: socket.socket, file: BinaryIO) -> None:
        self.connection, self.file = connection, file
        self._memory = mmap.mmap(file.fileno(), 0)
        self._unread = bytearray()

    @classmethod
    def create(cls) -> tuple[Self, socket.socket]:
        """Our end, and the socket that the other process needs, along with `file`, to `join`."""
        file = _nameless_file()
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
        layout, offset = [], _ALIGNMENT
        for array in message.arrays:
            self._view(array.dtype, array.shape, offset)[...] = array
            layout.append((array.dtype.str, array.shape, offset))
            offset += -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
        self.connection.sendall(json.dumps([message.content, layout]).encode() + b"\n")

    def receive(self) -> Message | None:
        """Read the socket once. None if the message is not whole yet; EOFError if the other end is gone."""
        try:
            data = self.connection.recv(_READ_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            raise EOFError
        self._unread += data
        if not data.endswith(b"\n"):
            return None
        content, layout = json.loads(self._unread.decode())
        self._unread.clear()
        return Message(content, [self._view(np.dtype(kind), *place).copy() for kind, *place in layout])

    def close(self) -> None:
        self.connection.close()
        self._memory.close()
        self.file.close()

    def _view(self, dtype: np.dtype, shape: Sequence[int], offset: int) -> np.ndarray:
        end = offset + dtype.itemsize * math.prod(shape)
        if end > len(self._memory):
            if end > os.fstat(self.file.fileno()).st_size:
                self.file.truncate(2 * end)
            self._memory = mmap.mmap(self.file.fileno(), 0)
        return np.ndarray(shape, dtype, self._memory, offset)


def _nameless_file() -> BinaryIO:
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("sparring"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)
