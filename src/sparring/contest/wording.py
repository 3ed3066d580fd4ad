"""Text from people and bots, made fit to store and to show."""

import re
import unicodedata

# Where an entry's files lie while it runs: its folder, or a temporary directory.
_PLACE = re.compile(r"(?<![^\s\"'(])/[^\s\"']{0,300}?/(entries/[0-9a-f]{16}|sparring-\w{8}(/bot)?)/")


def tidy(text: str, length: int) -> str:
    """One line with no control characters."""
    words = unicodedata.normalize("NFC", text).split()
    return "".join(filter(str.isprintable, " ".join(words)))[:length]


def forfeit_kind(reason: str) -> str:
    """The rest of a reason may quote what the bot printed, which is for its own team alone."""
    return reason.partition(":")[0]


def with_short_paths(log: str) -> str:
    """A traceback then names the bot's files as its author knows them."""
    return _PLACE.sub("", log)
