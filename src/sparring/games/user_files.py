"""Run a user's Python file as a module of its own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType

from sparring.errors import InputError
from sparring.formats.text import MEGABYTE, read_text
from sparring.games.blame import explain
from sparring.games.kept_files import opener
from sparring.games.layouts import Layout
from sparring.processes.collector import keep_last_collection

_running: ContextVar[tuple[Path, ...]] = ContextVar("running", default=())


@contextmanager
def imported_file(path: Path) -> Iterator[tuple[ModuleType, list[Path]]]:
    """Yield the module, and a list of its file and the neighbours that it imports.

    Inside the context, the neighbours can be imported.
    """
    source = read_text(path, 16 * MEGABYTE)
    path = path.resolve()
    if path in _running.get():
        raise InputError('the file loads itself. Call sparring under `if __name__ == "__main__":`')
    keep_last_collection()
    layout = Layout.of(path)
    module = ModuleType(f"sparring_rules_{path.stem}")
    module.__file__, module.__package__ = str(path), f"sparring_package_{path.stem.replace('.', '_')}"
    if open_copy := opener(path.parent):
        vars(module)["open"] = open_copy
    sys.modules[module.__name__] = module
    # Cached bytecode is checked by size and time in whole seconds, so it would miss a quick edit.
    wrote_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    running = _running.set((*_running.get(), path))
    try:
        with layout.importable(module.__package__):
            try:
                exec(compile(source, path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                raise InputError(explain(error, layout.sources)) from error
            yield module, layout.sources
    finally:
        _running.reset(running)
        sys.dont_write_bytecode = wrote_none
