"""Python prints and drops a Ctrl-C that lands in a finaliser or in a weak reference's callback."""

import signal
import sys
import threading
from typing import Any

_SECONDS_TO_LEAVE_CALLBACK = 0.05


def repeat_dropped_interrupts() -> None:
    report = sys.unraisablehook

    def hook(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            report(dropped)
        elif threading.main_thread().is_alive():  # Else the program is ending anyway.
            target = threading.main_thread().ident
            again = threading.Timer(_SECONDS_TO_LEAVE_CALLBACK, signal.pthread_kill, (target, signal.SIGINT))
            again.daemon = True
            again.start()

    sys.unraisablehook = hook
