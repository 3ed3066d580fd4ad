"""Tell the user, once, where an environment's declarations were widened or left out."""

import warnings

from sparring.errors import SparringWarning

# A command may load its game several times.
_told: set[tuple[str, str]] = set()


class Allowances:
    """Holds its notes back until `announce`, so that those found on loading make one warning."""

    def __init__(self, name: str = "", reference: str = "") -> None:
        self.notes: list[str] = []
        self._name, self._reference, self._is_announced = name, reference, False

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            if self._is_announced:
                self.announce()

    def announce(self) -> None:
        self._is_announced = True
        if fresh := [text for text in self.notes if (self._reference, text) not in _told]:
            _told.update((self._reference, text) for text in fresh)
            warnings.warn(f"{self._name}: {'; '.join(fresh)}", SparringWarning, stacklevel=1)
