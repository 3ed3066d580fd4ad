"""Private temporary directories."""

import shutil
import tempfile
import weakref
from functools import cached_property
from pathlib import Path


class Scratch:
    """A directory that is made on first use, and removed with this object or when Python exits."""

    @cached_property
    def path(self) -> Path:
        path = Path(tempfile.mkdtemp(prefix="sparring-")).resolve()
        weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        return path
