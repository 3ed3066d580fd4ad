"""The one reader of tables: results, teams and positions, as spreadsheets save them and people type them."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from sparring.errors import InputError, unknown

if TYPE_CHECKING:
    import _csv

DELIMITERS = ",;\t|"
MAX_LINES = 12_000_000
MAX_LINE_LENGTH = 1 << 22
_HEADER_WITHIN_LINES = 50
_MAX_HEADER_LENGTH = 20_000
_MAX_LISTED_HEADINGS = 30
_RULE = re.compile(r":?-{3,}:?|```\w*")
# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first.
_FORMULA = re.compile(r"['\s]*[=+\-@]")

Row = list[str]
Lines = Callable[[], Iterable[str]]
Columns = dict[str, tuple[int, ...]]
"""The columns that hold each kind of value, such as `first` or `team`."""


@dataclass
class Table:
    """Rows of cells under a header. `headings` is empty if there is none.

    start: how many lines come before the first row.
    line: the line on which the row that was last read starts.
    has_comments: whether a row that starts with `#`, and is not a full row, is a comment.
    """

    where: str
    lines: Lines
    delimiter: str
    headings: Sequence[str] = ()
    start: int = 0
    line: int = 0
    has_comments: bool = True
    _last_line: int = 0

    @property
    def keys(self) -> list[str]:
        return list(map(heading_key, self.headings))

    def rows(self) -> Iterator[Row]:
        """Yield the rows, each as wide as the header, without blanks, comments and repeated headers."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        reader = _reader(self._checked_lines(), self.delimiter)
        width, keys, self._last_line = len(self.headings), self.keys, self.start
        probe = next((column for column, key in enumerate(keys) if key), 0)
        initials = self.headings[probe][:2].casefold() if width else ""
        try:
            for row in reader:
                self.line, self._last_line = self._last_line + 1, self.start + reader.line_num
                if self._last_line > self.line and row[-1].endswith("\n\0"):
                    raise self.error("unexpected end of the file")
                # A look at one cell passes most rows, and saves looking at all of them.
                plain = (
                    0 < len(row) == width
                    and row[probe][:1].isalnum()
                    and row[probe][:2].casefold() != initials
                )
                if plain or self._holds_data(row, keys, probe):
                    yield row if plain else self._fitted(row)
        except csv.Error as error:
            self.line, self._last_line = self._last_line + 1, self.start + reader.line_num
            raise self.error(str(error)) from None
        self._last_line = 0

    def error(self, problem: object) -> InputError:
        """Make an error about the row that was last read."""
        open_quote = ". Is a quote left open?" if self._last_line > self.line else ""
        return InputError(f"{self.where}, line {self.line}: {problem}{open_quote}")

    def header_error(self, problem: str) -> InputError:
        return InputError(f"{self.where}, line {self.start}: {problem}")

    def lacks(self, what: str, option: str) -> InputError:
        """Make the error for a header without the columns that are needed. It lists those that it has."""
        listed = [f"{heading!r:.40}" for heading in self.headings if heading]
        more = ", …" if len(listed) > _MAX_LISTED_HEADINGS else ""
        found = f" The headings found are {', '.join(listed[:_MAX_LISTED_HEADINGS])}{more}." if listed else ""
        return InputError(f"{self.where}: no header with {what}.{found} Name the columns with {option}")

    def named(self, columns: Mapping[str, str], kinds: Iterable[str]) -> Columns:
        """Find the columns that a user named. `A+B` names two, and an empty name none."""
        found = {}
        for kind, text in columns.items():
            if kind not in kinds:
                raise unknown("kind of column", kind, kinds, "--columns")
            whole = heading_key(text) in self.keys and ("+" not in text or text in self.headings)
            found[kind] = tuple(self._column(name) for name in ([text] if whole else text.split("+")) if name)
        return found

    def only(self, columns: Sequence[int]) -> int:
        """Return the first of these columns, unless another has the same heading."""
        key = heading_key(self.headings[columns[0]])
        if self.keys.count(key) > 1:
            raise self.header_error(f"two columns are headed {key!r:.40}")
        return columns[0]

    def option(self, kind: str, *columns: int) -> str:
        """Spell the part of `--columns` that names these columns."""
        return f"{kind}={'+'.join(self.headings[column][:60] for column in columns)}"

    def _column(self, name: str) -> int:
        if self.headings.count(name.strip()) == 1:
            return self.headings.index(name.strip())
        if not heading_key(name) or heading_key(name) not in self.keys:
            raise self.lacks(f"a column {name!r:.40}", "--columns")
        return self.only([self.keys.index(heading_key(name))])

    def _checked_lines(self) -> Iterator[str]:
        for number, line in enumerate(islice(self.lines(), self.start, None), self.start + 1):
            if number > MAX_LINES:
                raise InputError(f"{self.where}: longer than the limit of {MAX_LINES:,} lines")
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(f"{self.where}, line {number}: longer than {MAX_LINE_LENGTH:,} characters")
            yield line
        # These end up inside the last cell only if its quote was never closed.
        yield from ("\n", "\0")

    def _holds_data(self, row: Sequence[str], keys: Sequence[str], probe: int) -> bool:
        """Tell a row from a blank, a comment, a Markdown rule, or a header where two files were joined."""
        filled = [cell for cell in (cell.strip(" \t\n\xa0\ufeff\x1a\0") for cell in row) if cell]
        if all(map(_RULE.fullmatch, filled)):
            return False
        if self.has_comments and filled[0].startswith("#") and (len(filled) == 1 or len(row) < len(keys)):
            return False
        repeats = keys and len(row) > probe and heading_key(row[probe]) == keys[probe]
        return not (repeats and list(map(heading_key, row[: len(keys)])) == keys)

    def _fitted(self, row: list[str]) -> list[str]:
        width = len(self.headings) or len(row)
        # Dropping the extra cells would read the unquoted `0,5` as a loss.
        if "".join(row[width:]).strip():
            raise self.error(f"more cells than the header has. Quote any cell that holds {self.delimiter!r}")
        return row[:width] + [""] * (width - len(row))


def find_table(
    lines: Lines, where: str, known: Callable[[Sequence[str]], int], delimiters: str = DELIMITERS
) -> Table:
    """Find the header, which also shows the delimiter. Anything above it is a title.

    A title may look like a heading, so the row with the most `known` headings wins. If no row has any, the
    widest does, so that an error can list its headings.
    """
    head = [line[:_MAX_HEADER_LENGTH] for line in islice(lines(), _HEADER_WITHIN_LINES)]
    best, table = (0, 0), Table(where, lines, delimiters[0])
    for number in range(len(head)):
        for delimiter in delimiters:
            # A form's question may run over a few lines.
            reader = _reader(head[number : number + 5], delimiter)
            headings = [" ".join(cell.split()) for cell in next(reader)]
            while headings and not headings[-1]:
                headings.pop()
            count = known(list(map(heading_key, headings)))
            wider = not count or number + reader.line_num == table.start
            if (count, sum(map(bool, headings)) if wider else 0) > best:
                best = count, sum(map(bool, headings))
                table = Table(where, lines, delimiter, headings, number + reader.line_num)
    return table


def heading_key(heading: str) -> str:
    """Reduce a heading to its letters and digits, so that `Home Team` and `home_team` are the same."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading[:500])).casefold()


def named_keys(columns: Mapping[str, str]) -> set[str]:
    """Return the keys of the headings that a user named."""
    return {heading_key(name) for text in columns.values() for name in (text, *text.split("+"))} - {""}


def parse_columns(text: str | None) -> dict[str, str]:
    """Read `first=H,second=A` as `{"first": "H", "second": "A"}`. A heading may hold a comma."""
    columns = {}
    for pair in re.split(r",(?=\s*\w+\s*=)", text) if text else ():
        kind, equals, heading = pair.partition("=")
        if not equals or kind.strip().lower() in columns:
            raise InputError(f"--columns: expected KIND=HEADING once for each kind, got {pair!r:.60}")
        columns[kind.strip().lower()] = heading.strip()
    return columns


def safe_cell(name: str) -> str:
    """Write text as a cell that a spreadsheet will not run."""
    if _FORMULA.match(name):
        name = f"'{name}"
    # Other delimiters are quoted too: a spreadsheet that splits on them could uncover a formula.
    return '"' + name.replace('"', '""') + '"' if re.search('[,;\t|"\r\n]', name) else name


def unguarded(cell: str) -> str:
    """Remove the apostrophe that `safe_cell` adds."""
    return cell.removeprefix("'") if "'" in cell and _FORMULA.match(cell) else cell


def _reader(lines: Iterable[str], delimiter: str) -> "_csv.Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
