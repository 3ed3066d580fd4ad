"""Choose which of a table's columns says who won a game of two sides, and how to read it."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from sparring.errors import InputError
from sparring.formats.game_records import UNFINISHED, Outcome, RecordError, score_of
from sparring.formats.outcomes import Notation, chess_outcome, evident_codes, number, standing_by
from sparring.formats.results_columns import side_words
from sparring.formats.table import Columns, Row, Table, unguarded

_SAMPLE_ROWS = 2000
_MAX_REMEMBERED = 10_000

Judge = Callable[[Row], Outcome]


def choose_judge(
    table: Table, columns: Columns, codes: Mapping[str, Outcome], count_was_named: bool
) -> Judge:
    """Return the reader of the first of `result`, `winner` and the scores that makes sense of the first rows.

    A heading such as `result` may be about something else, such as the margin.
    """
    sample = list(islice(table.rows(), _SAMPLE_ROWS))
    written: list[str] = [kind for kind in ("result", "winner") if kind in columns]
    judges = {kind: _by_notation(table, columns, kind, codes, sample) for kind in written}
    if columns.keys() >= {"first_score", "second_score"}:
        judges["scores"] = _by_numbers("score", columns["first_score"] + columns["second_score"])
    elif measure := next((kind for kind in ("rank", "score") if kind in columns), None):
        judges["scores"] = _by_numbers(measure, columns[measure])
    kind = max(judges, key=lambda kind: _understands(judges[kind], sample))
    if kind == "result":
        _refuse_split_draws(table, columns)
    if kind != "winner" and "count" in columns and not count_was_named:
        cells = [row[columns["result"][0]] for row in sample] if kind == "result" else None
        _refuse_counted_scores(table, columns["count"][0], cells)
    chosen, scores = judges[kind], judges.get("scores")
    if scores is None or scores is chosen:
        return chosen
    if kind == "result":
        _refuse_disagreement(table, columns["result"][0], chosen, scores, sample)
    # A draw often leaves the winner's cell empty.
    return lambda row: scores(row) if (outcome := chosen(row)) == UNFINISHED else outcome


def _by_numbers(kind: str, columns: Sequence[int]) -> Judge:
    if len(columns) != 2:
        raise InputError(f"--columns: two sides need {kind}=A+B")

    def judge(row: Row) -> Outcome:
        ours, theirs = standing_by(kind, row[columns[0]]), standing_by(kind, row[columns[1]])
        if isinstance(ours, str):
            return ours
        return theirs if isinstance(theirs, str) else score_of(theirs, ours)

    return judge


def _by_notation(
    table: Table, columns: Columns, kind: str, codes: Mapping[str, Outcome], sample: Sequence[Row]
) -> Judge:
    column, first, second = (columns[each][0] for each in (kind, "first", "second"))
    words, cells = side_words(table, first, second), {row[column].strip() for row in sample}
    sport = "chess" if "white" in words[0] else "goals" if "home" in words[0] else ""
    # Where players are known by numbers, a number under `winner` is a name and not a code.
    names = {row[side].strip() for row in sample for side in (first, second)}
    evident = (
        {} if kind == "winner" and names >= {"1", "2"} else evident_codes(cells, kind == "winner", sport)
    )
    if sport == "goals" and "H" in cells and cells <= {"H", "D", "A", ""}:
        evident |= {"h": 1.0, "d": 0.5, "a": 0.0}
    notation = Notation(words, evident | dict(codes), kind == "winner")
    remembered: dict[str, Outcome] = {}

    def judge(row: Row) -> Outcome:
        if (cell := row[column]) in remembered:
            return remembered[cell]
        outcome = notation.outcome(cell, unguarded(row[first]), unguarded(row[second]))
        if len(remembered) < _MAX_REMEMBERED and notation.is_fixed(cell):
            remembered[cell] = outcome
        return outcome

    return judge


def _understands(judge: Judge, rows: Sequence[Row]) -> bool:
    """Tell whether `judge` can read nearly all of the rows, and finds a result in any."""
    outcomes = []
    for row in rows:
        with suppress(RecordError):
            outcomes.append(judge(row))
    return len(outcomes) >= 0.9 * len(rows) and not all(isinstance(outcome, str) for outcome in outcomes)


def _refuse_disagreement(
    table: Table, result: int, written: Judge, scores: Judge, rows: Sequence[Row]
) -> None:
    """Refuse a `result` that often differs from the scores. It may be a margin, or only say "did it win"."""
    differ = 0
    for row in rows:
        with suppress(RecordError):
            one, other = written(row), scores(row)
            shoot_out = other == 0.5 and number(row[result]) is None
            differ += one != other and not (shoot_out or isinstance(one, str) or isinstance(other, str))
    if differ > len(rows) / 10:
        raise table.header_error(
            f"{table.headings[result]!r:.40} and the scores disagree on who won. Give --columns "
            f"{table.option('result', result)} to go by it, or --columns result= to go by the scores"
        )


def _refuse_counted_scores(table: Table, count: int, results: Sequence[str] | None) -> None:
    """Refuse scores beside `games`, which may be the games of that one match. None means score columns."""
    scored = results is None or any(
        chess_outcome(cell) is None and re.match(r"\s*\d", cell) for cell in results
    )
    if scored and "games" in table.keys[count]:
        raise table.header_error(
            f"{table.headings[count]!r:.40} may say how often a score came up, or how many games made it. "
            f"Give --columns {table.option('count', count)}, or --columns count= to rate each row once"
        )


def _refuse_split_draws(table: Table, columns: Columns) -> None:
    """Refuse an unquoted `0,5`, unless other rows show that the next column holds small numbers."""
    (result,) = columns["result"]
    if table.delimiter != "," or result == len(table.headings) - 1 or columns.get("count") == (result + 1,):
        return
    doubtful = 0
    for row in table.rows():
        after = row[result + 1].strip()
        if after.rstrip("0") == "5" and row[result].strip() == "0":
            doubtful = doubtful or table.line
        elif after.isdecimal() and len(after) < 4 and after[0] != "0":
            return
    if doubtful:
        raise InputError(
            f"{table.where}, line {doubtful}: 0,5 may be a draw, or a loss with 5 in the next column. "
            "Write 0.5 for a draw, or 0-1 for a loss"
        )
