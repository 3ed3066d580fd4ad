"""Text from people and bots, made fit to store and to show."""

import unicodedata


def tidy(text: str, length: int) -> str:
    """One line with no control characters."""
    words = unicodedata.normalize("NFC", text).split()
    return "".join(filter(str.isprintable, " ".join(words)))[:length]


def forfeit_kind(reason: str) -> str:
    """The rest of a reason may quote what the bot printed, which is for its own team alone."""
    return reason.partition(":")[0]
