"""Turn an exception in a user's code into one line that says where it happened."""

import re
import traceback
from collections.abc import Sequence
from pathlib import Path


def explain(error: BaseException, sources: Sequence[Path]) -> str:
    """`file:line: Kind: message`, for the innermost line that is in `sources`."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in sources]
    place = f"{frames[-1].filename}:{frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"


def explain_rejection(error: Exception, sources: Sequence[Path]) -> str:
    """The place and the reason in one of Numba's page-long refusals."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    places = [(Path(file).resolve(), line) for file, line in re.findall(r'File "(.+?)", line (\d+)', report)]
    place = next((f"{file}:{line}" for file, line in places if file in sources), None)
    if place is None and (line := re.search(r"Raised from \w+ .*?line (\d+)", report)):
        place = f"{sources[0]}:{line[1]}"
    reasons = (
        line.strip() for line in report.splitlines() if line.strip() and not line.startswith("Failed in")
    )
    return f"{place or sources[0]}: {next(reasons, type(error).__name__):.160}"
