"""A report of a game's balance as one page, which needs no server."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from sparring.experiments.balance import Balance


def balance_page(reports: Sequence[Balance], names: Sequence[str] = ()) -> str:
    """`names` say which value of a swept option each report has."""
    templates = Environment(loader=PackageLoader("sparring.web"), autoescape=True, undefined=StrictUndefined)
    templates.filters["percent"] = "{:.1%}".format
    templates.filters["short"] = "{:.4g}".format
    return templates.get_template("balance.html").render(reports=reports, names=names)
