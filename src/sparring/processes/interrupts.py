"""Make Ctrl-C and a polite kill always end in KeyboardInterrupt, so that both get the same clean-up."""

import signal
import sys
import threading
from typing import Any

_SECONDS_TO_LEAVE_CALLBACK = 0.05


def stop_on_signals() -> None:
    """Also in a job that was started ignoring SIGINT."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    _repeat_dropped_interrupts()


def _repeat_dropped_interrupts() -> None:
    """Python prints and drops one that lands in a finaliser or in a weak reference's callback."""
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
