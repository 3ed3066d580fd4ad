"""A progress bar in a Jupyter notebook. It is plain HTML, so it needs no widgets."""

import sys
import time
from collections.abc import Iterable
from html import escape
from typing import Any

SECONDS_BETWEEN_UPDATES = 0.2


class NotebookBar:
    """It shows nothing outside a notebook, so callers need not ask."""

    def __init__(self) -> None:
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        self.is_shown = hasattr(shell, "kernel")
        self._handle: Any = None
        self._shown_at = 0.0

    def show(self, title: str, done: float | None, lines: Iterable[str] = ()) -> None:
        """`done` runs from 0 to 1. It is None if the end is not known."""
        is_early = time.monotonic() < self._shown_at + SECONDS_BETWEEN_UPDATES and done != 1
        if not self.is_shown or is_early:
            return
        value = "" if done is None else f' value="{done:.4f}"'
        text = "<br>".join(map(escape, lines))
        html = f'<b>{escape(title)}</b><br><progress{value} style="width: 30em"></progress><br>{text}'
        bundle, self._shown_at = {"text/html": html, "text/plain": title}, time.monotonic()
        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            self._handle = sys.modules["IPython"].display.display(bundle, raw=True, display_id=True)
