"""Turn an exception in a user's code into one line that says where it happened."""

import re
import traceback
from collections.abc import Sequence
from pathlib import Path


def explain(error: BaseException, sources: Sequence[Path]) -> str:
    """`file:line: Kind: message`, for the innermost line in `sources`, which are files or directories."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if any(map(Path(frame.filename).is_relative_to, sources))
    ]
    place = f"{frames[-1].filename}:{frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"


def explain_rejection(error: Exception, sources: Sequence[Path]) -> str:
    """The place and the reason in one of Numba's page-long refusals."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    # The innermost place comes first, as `File "x.py", line 3` or as `/full/x.py (3)`.
    names = "|".join(re.escape(source.name) for source in sources)
    found = re.search(rf'(?:^|["/\\ ])({names})(?:", line | \()(\d+)', report)
    place = found and f"{next(source for source in sources if source.name == found[1])}:{found[2]}"
    reasons = (
        line.strip() for line in report.splitlines() if line.strip() and not line.startswith("Failed in")
    )
    if place is None and isinstance(
        error, AssertionError
    ):  # All that Numba says of assigning to an array field.
        return f"{sources[0]}: fill an array of the state in place, as in `state.board[:] = ...`"
    return f"{place or sources[0]}: {next(reasons, type(error).__name__):.160}"
