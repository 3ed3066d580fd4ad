"""Tell from a table's headings which columns hold the players, and which say who won."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from sparring.errors import InputError, SparringWarning
from sparring.formats.table import Columns, Table

SIDE_KINDS = ("first", "second", "loser", "players", "order", "player")
OUTCOME_KINDS = (
    "result",
    "winner",
    "first_score",
    "second_score",
    "wins",
    "losses",
    "draws",
    "rank",
    "score",
)
KINDS = (*SIDE_KINDS, *OUTCOME_KINDS, "count", "game", "team", "seat")
USAGE = "--columns first=HEADING,second=HEADING,result=HEADING"

_WHO = (
    "player|team|model|bot|agent|engine|name|username|user|side|club|fighter|program|entrant|competitor|id|p"
)
_MEASURES = {
    "name": "",
    "score": "scores?|goals?|points|pts|runs|sets|reward|return",
    "rank": "rank|place|position",
    "wins": "wins?|won|winner",
}
# Each pair marks the headings of the two sides, as in `home_team` and `away_score`.
_MARKS = (
    ("first", "second"),
    ("white", "black"),
    ("home", "away|visitor|visiting|road|guest"),
    ("1|one", "2|two"),
    ("a", "b"),
    ("0", "1"),
    ("red", "blue"),
    ("left", "right"),
    ("x", "o"),
)
_WINNER, _LOSER = "winner|winning|w(?=team)", "loser|losing|l(?=team)"
_HEADINGS = {
    "result": "result|ftr|res|outcome|fulltimeresult|(match|game|final)result|score|(final|match)score|ft",
    "winner": f"({_WINNER})({_WHO})*|victor|wonby|whowon",
    "draws": "draws?|drawn|ties?|is(draw|tie)|winner(model)?tie",
    "count": "count|games|(n|num|no|number|total)(of)?games|gamecount|gamesplayed|freq|frequency|times",
    "game": "(game|match|race|heat|event|round|table|episode|contest|season|year)"
    "(id|no|num|number|name)?|date",
    "player": f"({_WHO}|driver|horse|athlete|participant|runner|rider)(name|id)?",
    "rank": "rank|place|placing|placement|finish|(final|finish|finishing)(rank|place|position|order)"
    "|positionorder|position|pos",
    "score": "score|points|pts|(final|total)(score|points)|goals|reward|return",
    "team": "team|teamid|teamname|side",
    "seat": "seat|seat(no|number)|(turn|play)order",
    "first_score": "fthg|hg|gf|goalsfor|pointsfor",
    "second_score": "ftag|ag|ga|goalsagainst|pointsagainst|opp(onent)?(score|points|goals)",
    "wins": "wins|won|w",
    "losses": "losses|lost|l",
    "opponent": "opp(onent)?(name|id|team)?|versus|vs|against",
}
_ORDINALS = ("first|1st", "second|2nd", "third|3rd", "fourth|4th", "fifth|5th", "sixth|6th", "seventh|7th")
_MEMBER_FIRST = re.compile(r"^(?:player|p)(\d)(team(?:\d|[ab])|home|away|red|blue|white|black)$")
_OF_ONE_GROUP = ({"first_score", "second_score"}, {"wins", "losses", "draws"})
_MAX_SIDES = 64


def known_headings(keys: Sequence[str]) -> int:
    """Count the headings that a table of results might have."""
    return sum(map(_is_known, set(keys)))


def find_columns(table: Table, named: Mapping[str, str]) -> Columns:
    """Return every column that may be used. Those that the user `named` replace any others for their job."""
    given = table.named(named, KINDS)
    for kind, columns in given.items():
        if len(columns) > 1 and kind not in (*SIDE_KINDS[:-1], "winner", "rank", "score", "game"):
            raise InputError(f"--columns: {kind} is one column")
    taken = {column for columns in given.values() for column in columns}
    keys = ["" if column in taken else key for column, key in enumerate(table.keys)]
    sides = {kind: given[kind] for kind in SIDE_KINDS if given.get(kind)}
    if len(sides) == 1 and sides.keys() < {"first", "second"}:
        sides = _sides(table, table.keys) | sides
    sides = sides or _sides(table, keys)
    found = sides | _outcomes(table, keys, sides)
    if any(given.get(kind) for kind in OUTCOME_KINDS):
        # A score or a count for one side is of no use without the other's.
        kept = {kind for group in _OF_ONE_GROUP if given.keys() & group for kind in group}
        kept |= {"winner"} if "loser" in found else set()
        found = {
            kind: columns for kind, columns in found.items() if kind not in OUTCOME_KINDS or kind in kept
        }
    found = {kind: columns for kind, columns in (found | given).items() if columns}
    ranks = _matching(keys, _HEADINGS["rank"])
    if "player" in found and len(ranks) > 1 and not given.keys() & OUTCOME_KINDS:
        options = " or ".join(f"--columns {table.option('rank', column)}" for column in ranks[:3])
        raise table.header_error(f"more than one column may hold the finishing place. Give {options}")
    if "count" not in found and "count" not in given and "player" not in found:
        for column in _matching(keys, "n|weight")[:1]:
            message = f"{table.where}: the column '{table.headings[column]}' is ignored. If it counts games, "
            warnings.warn(message + f"give --columns {table.option('count', column)}", SparringWarning, 2)
    return found


def side_words(table: Table, first: int, second: int) -> tuple[set[str], set[str]]:
    """Return the words by which a result may name each side: `HomeTeam` gives `hometeam`, `home` and `h`."""
    keys = table.keys[first], table.keys[second]
    words = {keys[0], "first", "player1", "p1"}, {keys[1], "second", "player2", "p2"}
    for marks in _MARKS:
        for order in (marks, marks[::-1]):
            if all(_marked(mark, "name").match(key) for mark, key in zip(order, keys, strict=True)):
                for side, mark in zip(words, order, strict=True):
                    spellings = [word for word in mark.split("|") if word.isalpha()]
                    side.update(who + word for who in ("team", "player") for word in mark.split("|"))
                    side.update(spellings, [word[0] for word in spellings[:1] if marks in _MARKS[1:3]])
    return words[0] - words[1], words[1] - words[0]


def is_against_opponent(table: Table, columns: Columns) -> bool:
    """Tell whether the rows are one player's view of its games, which does not show the seats."""
    return bool(re.fullmatch(_HEADINGS["opponent"], table.keys[columns["second"][0]]))


def _sides(table: Table, keys: Sequence[str]) -> Columns:
    places = list(_series(table, keys, [f"({word})(place|player)?" for word in _ORDINALS]))
    says_who_won = _matching(keys, _HEADINGS["result"]) or _matching(keys, _HEADINGS["winner"])
    if len(places) > 2 and not says_who_won:
        return {"order": tuple(places)}
    pairs = [pair for marks in _MARKS if (pair := _pair(table, keys, *marks))]
    # A heading as short as `a` or `x` is more often something else.
    pairs = [pair for pair in pairs if len(keys[pair[0][0]]) > 1] or pairs
    for start in (0, 1):
        many = tuple(_series(table, keys, _numbered("name", start)))
        if len(many) > 2 and all(len(pair[0]) == 1 and pair[0][0] in many for pair in pairs):
            return {"players": many}
    if len(lettered := tuple(_series(table, keys, [f"({_WHO})+{letter}" for letter in "abcdefgh"]))) > 2:
        return {"players": lettered}
    # `team1_player2` is marked by both numbers, so readings of the same columns are one reading.
    readings = list({frozenset(a + b): (a, b) for a, b in reversed(pairs)}.values())[::-1]
    readings.sort(key=pairs.index)
    if len(readings) > 1 and keys[readings[0][0][0]] not in ("first", "white"):
        options = (
            f"--columns {table.option('first', *a)},{table.option('second', *b)}" for a, b in readings[:2]
        )
        raise table.header_error(f"two pairs of columns may hold the players. Give {' or '.join(options)}")
    if readings:
        return dict(zip(("first", "second"), readings[0], strict=True))
    if pair := _pair(table, keys, _WINNER, _LOSER):
        return dict(zip(("winner", "loser"), pair, strict=True))
    players = sorted(_matching(keys, _HEADINGS["player"]), key=lambda column: _preference(keys[column]))
    if players and (opponents := _matching(keys, _HEADINGS["opponent"])):
        return {"first": (table.only(players),), "second": (table.only(opponents),)}
    return {"player": (table.only(players),)} if players else {}


def _outcomes(table: Table, keys: Sequence[str], sides: Columns) -> Columns:
    used = {column for columns in sides.values() for column in columns}
    keys = ["" if column in used else key for column, key in enumerate(keys)]

    def plain(*kinds: str) -> Columns:
        found = {kind: _matching(keys, _HEADINGS[kind]) for kind in kinds if kind not in sides}
        return {kind: (table.only(columns),) for kind, columns in found.items() if columns}

    if "player" in sides:
        game = tuple(_matching(keys, _HEADINGS["game"]))
        # An id tells the games apart by itself, and the other columns may differ within one.
        game = tuple(_matching(keys, "(game|match|race|episode)id"))[:1] or game
        return plain("rank", "score", "result", "team", "seat") | {"game": game}
    if "players" in sides:
        start = int(not _marked("0", "name").fullmatch(table.keys[sides["players"][0]]))
        series = {kind: tuple(_series(table, keys, _numbered(kind, start))) for kind in ("rank", "score")}
        return plain("winner", "count") | series
    if "first" not in sides or "second" not in sides:
        return plain("result", "winner", "draws", "count")
    found = plain("result", "winner", "count", "first_score", "second_score", "wins", "losses", "draws")
    if "away" in side_words(table, sides["first"][0], sides["second"][0])[0]:
        found.pop("second_score", None)  # Headings such as FTAG take the home side to be the first.
    if "second_score" in found and "first_score" not in found and (own := plain("score")):
        found |= {"first_score": own["score"]}
    for marks in _MARKS:
        if _marked(marks[0], "name").match(table.keys[sides["first"][0]]):
            for measure, kinds in (("score", ("first_score", "second_score")), ("wins", ("wins", "losses"))):
                columns = [_matching(keys, _marked(mark, measure).pattern) for mark in marks]
                if all(columns):
                    found |= {kind: (table.only(own),) for kind, own in zip(kinds, columns, strict=True)}
            if all(ranks := [_matching(keys, _marked(mark, "rank").pattern) for mark in marks]):
                found |= {"rank": (ranks[0][0], ranks[1][0])} if not found else {}
    return found


def _pair(table: Table, keys: Sequence[str], *marks: str) -> tuple[tuple[int, ...], ...]:
    """Return the columns of each side's members, or of each side's name."""
    keys = [_MEMBER_FIRST.sub(r"\2player\1", key) for key in keys]
    members = [
        _matching(keys, f"({_WHO})*({mark})({_WHO}|member)*(\\d|(?<=player)[a-e])({_WHO})*") for mark in marks
    ]
    names = [_matching(keys, _marked(mark, "name").pattern) for mark in marks]
    partners = [_matching(keys, f"({_WHO})*({mark})({_WHO})*(partner|teammate)") for mark in marks]
    # Beside the sides' names, columns such as `home1` and `home2` are more often the scores of periods.
    if not all(names) and all(len(side) > 1 for side in members):
        sides = [tuple(side) for side in members]
        # Where each member has both a name and an id, the name is used.
        return tuple(tuple(column for column in side if "id" not in keys[column]) or side for side in sides)
    if not all(names):
        return ()
    best = [table.only(sorted(side, key=lambda column: _preference(keys[column]))) for side in names]
    return tuple((column, *others) for column, others in zip(best, partners, strict=True))


def _preference(key: str) -> tuple[bool, bool, bool]:
    """Put a player before its team, and a name before an id."""
    return (
        "team" in key or "club" in key or "side" in key.removeprefix("side"),
        key.endswith("id"),
        "name" not in key,
    )


def _series(table: Table, keys: Sequence[str], patterns: Sequence[str]) -> Iterator[int]:
    """Yield a column for each pattern, until one has none."""
    for pattern in patterns:
        if not (columns := _matching(keys, pattern)):
            return
        yield table.only(sorted(columns, key=lambda column: _preference(keys[column])))


def _numbered(measure: str, start: int) -> list[str]:
    return [_marked_pattern(str(number), measure) for number in range(start, _MAX_SIDES)]


def _marked_pattern(mark: str, measure: str) -> str:
    who, what = f"(?:{_WHO}){{0,3}}", _MEASURES[measure]
    if not what:
        return f"{who}(?:{mark}){who}"
    return f"{who}(?:{mark}){who}(?:{what})|{who}(?:{what}){who}(?:{mark}){who}"


def _marked(mark: str, measure: str) -> re.Pattern[str]:
    return re.compile(_marked_pattern(mark, measure))


def _matching(keys: Sequence[str], pattern: str) -> list[int]:
    """Return the columns whose keys match. Those that match an earlier alternative of a list come first."""
    matches = re.compile(pattern).fullmatch
    columns = [
        column for column, key in enumerate(keys) if 0 < len(key) < 40 and not key.isdigit() and matches(key)
    ]
    order = pattern.split("|")
    return sorted(
        columns, key=lambda column: order.index(keys[column]) if keys[column] in order else len(order)
    )


@lru_cache(maxsize=4096)
def _is_known(key: str) -> bool:
    marks = "|".join([*(mark for pair in _MARKS for mark in pair), _WINNER, _LOSER, *_ORDINALS, r"\d\d?"])
    patterns = [*_HEADINGS.values(), *(_marked_pattern(marks, measure) + r"\d?" for measure in _MEASURES)]
    return 1 < len(key) < 40 and not key.isdigit() and bool(re.fullmatch("|".join(patterns), key))
