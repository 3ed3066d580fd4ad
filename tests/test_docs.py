"""The manual's commands run, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sparring.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Every budget is cut to this, which is just past the warm-up of the off-policy algorithms.
STEPS = 1200
PGN = "".join(
    f'[White "{white}"]\n[Black "{black}"]\n[Result "1-0"]\n\n1-0\n\n'
    for white, black in [("new", "old"), ("old", "random")]
)


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=page_id)
def test_a_pages_commands_run_in_order(examples, tmp_path, monkeypatch, recwarn, page):
    """The commands run in this process, as starting Python and torch would take longer than most of them."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(examples)
    (tmp_path / "games.csv").write_text("first,second,result\na,b,1\n")
    (tmp_path / "games.pgn").write_text(PGN)
    (tmp_path / "teams.csv").write_text("".join(blocks(page, "csv")))
    for code in blocks(page, "python") + blocks(page, "toml"):
        if named := re.match(r"# (\w+\.(?:py|toml))\n", code):
            (tmp_path / named[1]).write_text(code)
    for line in "".join(blocks(page, "sh")).splitlines():
        steps = 2 * STEPS if "--resume" in line else STEPS
        program, *arguments = shlex.split(re.sub(r"--(minutes|steps) \d+", f"--steps {steps}", line))
        assert program == "sparring"
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        said = "\n".join([done.stderr, *(str(warning.message) for warning in recwarn)])
        assert (done.exit_code, "forfeit" in said) == (0, False), f"{line}\n{said}"
        assert done.stdout
    if page.name == "gymnasium-and-pettingzoo.md":
        scope = {}
        exec(blocks(page, "python")[-1], scope)
        assert scope["total"] > 0, "the tutorial's last program plays an episode with the exported agent"


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_to_files_and_headings(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_index_links_to_every_page():
    index = ROOT / "docs" / "README.md"
    linked = {(index.parent / file).resolve() for file in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert {page.resolve() for page in PAGES if page != index} <= linked


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))["pages"]()
    for name in ("settings", "glossary"):
        pages[f"{name}.md"] = runpy.run_path(str(ROOT / "docs" / f"write_{name}.py"))["page"]()
    for name, page in pages.items():
        assert (ROOT / "docs" / "reference" / name).read_text() == page, "run `make docs`"
