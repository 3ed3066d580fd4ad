"""The life of a round: its deadline passes, it waits, it is played, and the organiser may step in."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, select, update

from sparring.contest import schema
from sparring.contest.acts import log_act
from sparring.contest.records import Round
from sparring.contest.refusals import NotFound
from sparring.contest.settings import Conditions
from sparring.contest.state import ROUND_DIRECTORY, SCHEDULED_UNTIL, Contest, fact, set_fact
from sparring.contest.timetable import closing_time, deadlines
from sparring.errors import InputError

OPEN = ("waiting", "running")
LADDER_ID = 0
_TABLE = schema.rounds
_LARGEST = (1 << 31) - 1
# How stale the mark of what has been scheduled may get. Keeping it fresh costs a write.
_MARK_SECONDS = 30


def list_rounds(contest: Contest, *conditions: ColumnElement[bool]) -> list[Round]:
    """Oldest first."""
    with contest.database.reading() as connection:
        return _select(connection, *conditions)


def open_rounds(contest: Contest) -> list[Round]:
    """Those still to be played, in the order of their deadlines."""
    found = list_rounds(contest, _TABLE.c.kind == "scheduled", _TABLE.c.status.in_(OPEN))
    return sorted(found, key=lambda round_: round_.deadline)


def find_round(contest: Contest, id_: int) -> Round:
    for round_ in list_rounds(contest, _TABLE.c.id == min(max(id_, -1), _LARGEST)):
        return round_
    raise NotFound(f"there is no round {id_}")


def latest_round(contest: Contest) -> Round | None:
    """The finished round with the last deadline. It gives the standings."""
    finished = list_rounds(contest, _TABLE.c.kind == "scheduled", _TABLE.c.status == "finished")
    return max(finished, key=lambda round_: (round_.deadline, round_.id), default=None)


def current_ladder(contest: Contest) -> Round | None:
    return next(iter(list_rounds(contest, _TABLE.c.id == LADDER_ID)), None)


def directory_of(contest: Contest, round_: Round) -> Path:
    return contest.directory / ROUND_DIRECTORY / round_.folder


def schedule_due_rounds(contest: Contest) -> list[Round]:
    """Add a round for each deadline that has passed since the last call, however long ago that was.

    Of several that wait under one name only the last is played: after an outage the rest would repeat it.
    """
    settings, end = contest.settings, closing_time(contest.settings)

    def due(connection: Connection, now: float) -> list[tuple[float, int]]:
        since, found = fact(connection, SCHEDULED_UNTIL), []
        for index, planned in enumerate(settings.round):
            for deadline in deadlines(planned, settings.zone, since):
                if deadline >= now or (end and deadline > end):
                    break
                found.append((deadline, index))
        # Of two with one deadline, the final is played last, and so gives the standings.
        return sorted(found, key=lambda pair: (pair[0], settings.round[pair[1]].final))

    with contest.database.reading() as connection:
        now = contest.clock()
        if not due(connection, now) and now - fact(connection, SCHEDULED_UNTIL) < _MARK_SECONDS:
            return []
    added = []
    with contest.database.writing() as connection:
        now = contest.clock()
        for deadline, index in due(connection, now):
            planned = settings.round[index]
            earlier = _TABLE.c.name == planned.name, _TABLE.c.status == "waiting", _TABLE.c.lineup.is_(None)
            replaced = _select(connection, _TABLE.c.name == planned.name, _TABLE.c.status == "replaced")
            is_no_rerun = _TABLE.c.deadline.not_in([round_.deadline for round_ in replaced])
            note = "a later round of this name took its place"
            skip = update(_TABLE).where(*earlier, is_no_rerun)
            connection.execute(skip.values(status="skipped", note=note))
            added.append(_add(connection, planned.name, deadline, settings.conditions(planned), planned.seed))
        # Just short of now, so that a deadline at this very moment is found next time.
        marks = [now - 1e-3, fact(connection, SCHEDULED_UNTIL), *(round_.deadline for round_ in added)]
        set_fact(connection, SCHEDULED_UNTIL, max(marks))
    return added


def start_round(contest: Contest, name: str | None = None, reason: str = "") -> Round:
    """An extra round whose deadline is now, played as the `[[round]]` of that name would be."""
    settings = contest.settings
    planned = settings.scheduled(name) if name else None
    with contest.database.writing() as connection:
        title, seed = (planned.name, planned.seed) if planned else ("extra", None)
        round_ = _add(connection, title, contest.clock(), settings.conditions(planned), seed)
        log_act(contest, connection, "start round", f"round {round_.id}", reason)
    return round_


def rerun_round(contest: Contest, id_: int, reason: str = "") -> Round:
    """Play it again with the entries of its deadline, under the contest file as it now stands."""
    old, settings = _scheduled(contest, id_), contest.settings
    planned = next((planned for planned in settings.round if planned.name == old.name), None)
    conditions = settings.conditions(planned) if planned or old.name == "extra" else old.conditions
    with contest.database.writing() as connection:
        replace = update(_TABLE).where(_TABLE.c.id == old.id, _TABLE.c.status != "replaced")
        if not connection.execute(replace.values(status="replaced")).rowcount:
            raise InputError(f"round {old.id} has been rerun already. Name the round that replaced it")
        new = _add(connection, old.name, old.deadline, conditions, planned.seed if planned else None)
        connection.execute(
            update(_TABLE).where(_TABLE.c.id == old.id).values(note=f"rerun as round {new.id}")
        )
        log_act(contest, connection, "rerun", f"round {old.id} as round {new.id}", reason)
    return new


def cancel_round(contest: Contest, id_: int, reason: str = "") -> Round:
    """It stops if it is being played, and no longer gives the standings if it is finished."""
    round_ = _scheduled(contest, id_)
    with contest.database.writing() as connection:
        counts = _TABLE.c.id == round_.id, _TABLE.c.status.in_((*OPEN, "finished"))
        if not connection.execute(update(_TABLE).where(*counts).values(status="cancelled", note="")).rowcount:
            raise InputError(f"round {round_.id} is {round_.status} already")
        log_act(contest, connection, "cancel", f"round {round_.id}", reason)
    return find_round(contest, id_)


def advance(contest: Contest, round_: Round, **changes: Any) -> Round:
    """Changes nothing once the organiser has cancelled or replaced it."""
    with contest.database.writing() as connection:
        connection.execute(update(_TABLE).where(_TABLE.c.id == round_.id, _TABLE.c.status.in_(OPEN)), changes)
        return _select(connection, _TABLE.c.id == round_.id)[0]


def open_ladder(contest: Contest) -> Round:
    """Games under another move clock could not be rated with the old ones, so that starts a new ladder."""
    conditions, old = contest.settings.conditions(), current_ladder(contest)
    if old and _fixed(old.conditions) == _fixed(conditions):
        return old
    with contest.database.writing() as connection:
        connection.execute(delete(_TABLE).where(_TABLE.c.id == LADDER_ID))
        now = contest.clock()
        ladder = {"id": LADDER_ID, "kind": "ladder", "status": "running", "started": now}
        return _add(connection, "ladder", now, conditions, None, **ladder)


def _fixed(conditions: Conditions) -> Sequence[object]:
    return conditions.game, conditions.roles, conditions.clocks.move_seconds


def _scheduled(contest: Contest, id_: int) -> Round:
    if (round_ := find_round(contest, id_)).kind == "ladder":
        raise InputError(f"round {id_} is the ladder")
    return round_


def _add(
    connection: Connection,
    name: str,
    deadline: float,
    conditions: Conditions,
    seed: int | None,
    **more: Any,
) -> Round:
    row = {
        "name": name,
        "kind": "scheduled",
        "deadline": deadline,
        "conditions": conditions.model_dump(mode="json"),
    }
    row |= {"seed": secrets.randbits(63) if seed is None else seed, "status": "waiting", "note": ""}
    id_ = connection.scalar(
        _TABLE.insert().values(**row | more, folder="", bracket=[]).returning(_TABLE.c.id)
    )
    # In PostgreSQL the folder's name is that of the round's schema, which other contests must not share.
    folder = f"{id_}_{secrets.token_hex(4)}"
    connection.execute(update(_TABLE).where(_TABLE.c.id == id_).values(folder=folder))
    return _select(connection, _TABLE.c.id == id_)[0]


def _select(connection: Connection, *conditions: ColumnElement[bool]) -> list[Round]:
    rows = connection.execute(select(_TABLE).where(*conditions).order_by(_TABLE.c.id)).mappings()
    return [Round(**{**row, "conditions": Conditions(**row["conditions"])}) for row in rows]
