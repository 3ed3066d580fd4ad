"""The analysis board and the review of a game, by their API and in a real browser."""

import re

import pytest
from browser import PHONE, open_page, serving
from playroom import Game, start, visit

import sparring
from sparring.web.dashboard.app import create_dashboard
from sparring.web.sources.source import PRACTICE_DIRECTORY, id_of

expect = pytest.importorskip("playwright.sync_api").expect
CONNECT4, PHANTOM = (id_of(f"{PRACTICE_DIRECTORY}/{name}") for name in ("connect4", "phantom"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    sparring.match("connect4", "scripted", "random", 1, out=folder / "match")
    sparring.match("hunt", "scripted", "random", 1, out=folder / "hunt")
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with serving(create_dashboard(folder)) as address:
        yield address


@pytest.mark.parametrize(
    ("room", "asked", "status", "cause"),
    [
        (CONNECT4, {"moves": ["9"]}, 422, "not a legal move"),
        (CONNECT4, {"start": "XX/OO"}, 422, "6 rows of 7 cells"),
        (CONNECT4, {"agent": "../other"}, 404, "no agent"),
        (CONNECT4, {"sims": 10**6}, 422, "sims"),
        (PHANTOM, {}, 422, "hides nothing"),
    ],
)
def test_a_bad_position_is_refused(folder, room, asked, status, cause):
    with visit(folder) as client:
        for path in ("analysis", "review"):
            answer = client.post(f"/api/play/rooms/{room}/{path}", json=asked)
            assert answer.status_code == status and cause in answer.text


def test_only_a_game_that_can_be_reviewed_links_to_it(folder):
    with visit(folder) as client:
        assert "/analysis?moves=" in client.get("/tournaments/match/games/1").text
        assert "/analysis?moves=" not in client.get("/tournaments/hunt/games/1").text
        assert Game(client, PHANTOM, opponent="random").finish()["review"] is None


def test_the_browser_is_not_told_of_the_opponents_failed_picks(folder):
    with visit(folder) as client:
        for _ in range(12):
            game = Game(client, PHANTOM, opponent="random")
            game.finish()
            for scene in game.seen[:-1]:
                assert scene["step"] == 2 * len(scene["moves"]) + (scene["turn"] == "you")
                assert [move["step"] for move in scene["moves"]] == list(range(len(scene["moves"])))


def test_moves_are_tried_taken_back_and_set_up(page, url):
    page.goto(f"{url}/play/rooms/{CONNECT4}")
    page.get_by_role("link", name="Analysis board").click()
    board, rows = page.locator("#game"), page.locator("[data-part=candidates] tr")
    expect(rows).to_have_count(7)
    for step, column in enumerate("4455", 1):
        page.locator(f"button.spot[title='{column}']").click()
        expect(board).to_have_attribute("data-step", str(step))
    expect(page.locator(".line")).to_contain_text("A proven win")
    page.keyboard.press("ArrowLeft")
    expect(board).to_have_attribute("data-step", "3")
    rows.get_by_role("button", name="Play 3").click()
    expect(page).to_have_url(re.compile("moves=4%2C4%2C5%2C3$"))
    page.get_by_label("Position").fill("/".join(["X......", "O......"] * 3))
    page.get_by_role("button", name="Set up").click()
    expect(rows).to_have_count(6)
    page.reload()
    expect(rows).to_have_count(6)


def test_a_finished_game_is_reviewed_on_a_phone(browser, url):
    with open_page(browser, viewport=PHONE) as page:
        start(page, url, CONNECT4, opponent="pretrained")
        while (game := page.wait_for_selector("#game:not([data-turn=agent])")).get_attribute(
            "data-turn"
        ) == "you":
            step = game.get_attribute("data-step")
            page.locator("button.spot").first.click()
            expect(page.locator("#game")).not_to_have_attribute("data-step", step)
        page.get_by_role("link", name="Review").click()
        expect(page.locator("[data-part=summary]")).to_contain_text("0 of seat 1")
        expect(page.locator("[data-part=status]")).to_have_text("Won by seat 1")
        page.locator("li:is(.mistake, .blunder, .inaccuracy) button").first.click()
        expect(page.locator("[data-part=status]")).to_contain_text("Seat 0 to move")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
