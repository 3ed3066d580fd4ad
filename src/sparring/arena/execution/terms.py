"""Give each entrant its terms: those for it by name, then its own, and then those for everybody."""

from collections.abc import Sequence
from dataclasses import replace

from sparring.agents.bots.agent import terms_of
from sparring.agents.bots.description import UCI
from sparring.agents.scoresheet import safely_within
from sparring.agents.terms import OPTION, Terms
from sparring.arena.entrants.roster import Entrant
from sparring.arena.plan import EventPlan
from sparring.errors import InputError


def with_terms(entrants: Sequence[Entrant], plan: EventPlan) -> list[Entrant]:
    given: dict[str, list[tuple[str, str]]] = {"": [], **{entrant.name: [] for entrant in entrants}}
    for key in ("tc", "nodes", "depth"):
        for name, _, value in (word.rpartition("=") for word in getattr(plan, key)):
            if name not in given:
                raise InputError(
                    f"--{key} {name}={value}: no player has that name. Enter one as {name}=AGENT"
                )
            if key in dict(given[name]):
                raise InputError(
                    f"--{key} is given twice for {name or 'everybody'}. For one player, write PLAYER={value}"
                )
            given[name].append((key, value))
    for name, equals, value in (word.partition("=") for word in plan.option):
        if not (equals and any(entrant.command.startswith(UCI) for entrant in entrants)):
            raise InputError("--option takes NAME=VALUE, and needs a `uci:` engine")
        given[""].append((OPTION + name, value))
    common = Terms.read(given.pop(""))
    return [_settled(entrant, Terms.read(given.get(entrant.name, ())), common, plan) for entrant in entrants]


def _settled(entrant: Entrant, named: Terms, common: Terms, plan: EventPlan) -> Entrant:
    bot, is_uci = entrant.bot, entrant.command.startswith(UCI)
    own, who = (
        named.over(terms_of(bot).over(entrant.terms) if bot else entrant.terms),
        entrant.name or entrant.command,
    )
    if own.options and not is_uci:
        raise InputError(f"{who} has options, which only a `uci:` engine takes")
    if own.depth and not bot:
        raise InputError(f"{who} is no outside program, so it takes no depth. Give it nodes")
    if plan.referee and own != Terms():
        raise InputError(f"{who} has {own}, which does nothing with --referee")
    terms = own.over(common if is_uci else replace(common, options={}))
    if is_uci and plan.move_time_given and plan.move_time and not (terms.seconds or terms.tc):
        terms = replace(terms, seconds=safely_within(plan.move_time))
    return replace(entrant, terms=terms)
