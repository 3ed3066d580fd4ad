"""Show a result in a notebook as tables, in place of one long line."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any

MOST_ROWS = 100
_CELL = '<{0} style="text-align: left">{1}</{0}>'


class Readable:
    """A dataclass's fields make the table. One whose metadata has `shown=False` is left out."""

    def _repr_html_(self) -> str:
        return as_html(self._shown())

    def _shown(self) -> Any:
        return _fields_of(self)


def as_html(value: Any) -> str:
    if record := _fields_of(value):
        filled = {name: item for name, item in record.items() if not _is_blank(item)}
        return _table([[_CELL.format("th", escape(str(name))), _cell(item)] for name, item in filled.items()])
    if isinstance(value, list | tuple) and value and all(records := list(map(_fields_of, value))):
        names = [name for name in records[0] if not all(_is_blank(record.get(name)) for record in records)]
        heading = [_CELL.format("th", escape(str(name))) for name in names]
        return _table([heading, *([_cell(record.get(name)) for name in names] for record in records)])
    if isinstance(value, list | tuple):
        return ", ".join(map(as_html, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "" if value is None else escape(str(value))


def _fields_of(value: Any) -> Mapping[str, Any]:
    if is_dataclass(value):
        return {
            part.name: getattr(value, part.name) for part in fields(value) if part.metadata.get("shown", True)
        }
    return value._asdict() if hasattr(value, "_asdict") else value if isinstance(value, Mapping) else {}


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | tuple | Mapping) and not value)


def _cell(value: Any) -> str:
    return _CELL.format("td", as_html(value))


def _table(rows: Sequence[Iterable[str]]) -> str:
    more = f"<tr><td>and {len(rows) - MOST_ROWS:,} more</td></tr>" if len(rows) > MOST_ROWS else ""
    return f"<table>{''.join('<tr>' + ''.join(row) + '</tr>' for row in rows[:MOST_ROWS])}{more}</table>"
