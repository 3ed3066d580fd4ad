"""`sparring export`: package an agent for use elsewhere, or save the dashboard as a static site."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from sparring.cli.output import ForceFlag, JsonFlag, print_json, stdout
from sparring.errors import InputError, unknown
from sparring.formats.paths import user_path
from sparring.store.files import check_output

_DEFAULT_OUT = {
    "python": "bot.py",
    "submission": "submission.zip",
    "onnx": "agent.onnx",
    "container": "container",
}
_SPELLINGS = {"zip": "submission", "docker": "container"}


def export(
    subject: Annotated[str, typer.Argument(metavar="AGENT|DIR", help="An agent; with --site, a directory.")],
    out: Annotated[
        Path | None, typer.Option(help="A .py, .zip or .onnx file, or a new directory for a container.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="python, submission, onnx or container. Default: as --out suggests.")
    ] = None,
    game: Annotated[str | None, typer.Option(help="The agent's game, if it does not know its own.")] = None,
    role: Annotated[str | None, typer.Option(help="The role that a submission plays.")] = None,
    max_kb: Annotated[
        float | None,
        typer.Option(
            metavar="KB", min=1, help="Quantise a .py file's weights to fit in this many thousand bytes."
        ),
    ] = None,
    force: ForceFlag = False,
    site: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write the dashboard of DIR there, as static pages.")
    ] = None,
    replays: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The most replays in a site. Default: 1000.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Export an agent as one Python file, a submission, ONNX or a container, or results as a static site."""
    if site and (out or format or game or role or force or max_kb):
        raise InputError("--site exports a directory's pages, and takes no option for an agent")
    if replays is not None and not site:
        raise InputError("--replays does nothing without --site")
    if site:
        result, summary = _site(user_path(subject), site, replays)
    else:
        kind = _format(format, out)
        result, summary = _agent(subject, kind, out or Path(_DEFAULT_OUT[kind]), game, role, force, max_kb)
    if json:
        print_json(result)
    else:
        stdout.print(summary)


def _site(directory: Path, out: Path, replays: int | None) -> tuple[dict[str, Any], str]:
    from sparring.web.dashboard.static_site import export_site

    site = export_site(directory, out) if replays is None else export_site(directory, out, replays)
    summary = f"Wrote {site.pages:,} pages and {site.replays:,} replays to {site.out}"
    if site.replays_left_out:
        summary += f". For the other {site.replays_left_out:,}, raise --replays"
    return {"format": "site", **asdict(site)}, summary


def _format(given: str | None, out: Path | None) -> str:
    suffix = out.suffix.lower() if out else ""
    suggested = {".py": "python", ".zip": "submission", ".onnx": "onnx"}.get(
        suffix, "container" if out else "submission"
    )
    kind = _SPELLINGS.get(given.lower(), given.lower()) if given else suggested
    if kind not in _DEFAULT_OUT:
        raise unknown("format", kind, _DEFAULT_OUT)
    if out and (kind != suggested or (not given and kind == "container" and suffix)):
        raise InputError(
            f"{out}: a Python file ends in .py, a submission ends in .zip, an ONNX file in .onnx, and a "
            "container is a directory"
        )
    return kind


def _agent(
    agent: str, kind: str, out: Path, game: str | None, role: str | None, force: bool, max_kb: float | None
) -> tuple[dict[str, Any], str]:
    if max_kb and kind != "python":
        raise InputError("--max-kb is for one Python file, as with --out bot.py")
    if role and kind != "submission":
        raise InputError("--role is for a submission. The other forms hold every role")
    if kind == "container" and out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} is taken. Choose a new directory")
    if kind != "container":
        check_output(out, force)

    from sparring.games.loading import make_game

    rules, result = make_game(game) if game else None, {"format": kind, "out": out}
    if kind == "python":
        from sparring.agents.export.single_file import write_single_file

        file = write_single_file(agent, rules, out, force, max_kb)
        plays = f"searches for {file.seconds:g} s a move" if file.seconds else "plays without search"
        summary = f"Wrote {out}, of {file.kilobytes:,.0f} kB. It {plays}"
        if file.quantised:
            summary += f". Quantised, it prefers the same move in {file.agreement:.0%} of random positions"
        return result | file._asdict(), summary + ". It is also a Kaggle ConnectX submission" * file.kaggle
    if kind == "submission":
        from sparring.agents.export.submission import write_submission

        files = write_submission(agent, rules, role, out, force)
        return result | {"files": files}, f"Wrote {out}, with {', '.join(files)}"
    if kind == "onnx":
        from sparring.agents.export.choice import open_for_export

        saved = open_for_export(agent, rules)

        from sparring.agents.export.onnx_file import write_onnx

        ports = write_onnx(saved, out, force)
        return (
            result | ports,
            f"Wrote {out}, from {', '.join(ports['inputs'])} to {', '.join(ports['outputs'])}",
        )

    from sparring.agents.amqp.roles import is_hunt
    from sparring.agents.export.container import write_container

    tag = "pelican_TAG (or panther_TAG)" if is_hunt(write_container(agent, rules, out)) else "TAG"
    return result, f"Wrote {out}. Build it there with: docker build -t REGISTRY/TEAM:{tag} ."
