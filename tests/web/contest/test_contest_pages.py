import pytest
from browser import PHONE, open_page, serving
from contests import RANDOM_BOT, check_all, enter, pass_all, play_round, small_contest, tokens_for

from sparring.contest.acts import list_acts
from sparring.contest.kit import write_kit
from sparring.contest.teams import issue_token
from sparring.web.contest.site import create_site

expect = pytest.importorskip("playwright.sync_api").expect
TITLE = "<b>Red</b> & co"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    rounds = [{"name": "daily", "at": "18:00"}, {"name": "cup", "format": "knockout"}]
    with small_contest(tmp_path_factory.mktemp("contest"), "hunt", round=rounds) as contest:
        ((team, token),) = tokens_for(contest, TITLE).items()
        for name in (team, "blue"):
            for role in contest.settings.roles:
                enter(contest, name, role=role)
        pass_all(contest)
        play_round(contest, "cup")
        write_kit(contest.directory, contest.settings)
        with serving(create_site(contest)) as url:
            yield contest, url, token


def sign_in(page, url, token):
    page.goto(f"{url}/team")
    page.get_by_label("token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_a_team_signs_in_uploads_reads_its_report_and_withdraws(site, page):
    contest, url, token = site
    sign_in(page, url, token)
    expect(page.locator("h1")).to_have_text(TITLE)
    for source in (RANDOM_BOT, "def act(turn): return '<i>'"):
        page.locator("[name=file]").set_input_files(
            {"name": "mine.py", "mimeType": "text/plain", "buffer": source.encode()}
        )
        page.get_by_label("Role").select_option("submarine")
        page.get_by_role("button", name="Submit").click()
        expect(page.get_by_label("Role")).to_have_value("")
    check_all(contest)
    expect(page.locator(".entry").first).to_contain_text("<i>")
    expect(page.locator(".entry .badge")).to_have_text(["Failed", "Active", "Replaced", "Active"])
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Withdraw").first.click()
    expect(page.locator(".entry .badge")).to_have_text(["Failed", "Withdrawn", "Active", "Active"])
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_the_organiser_pauses_from_the_page_with_a_reason(site, page):
    contest, url, _ = site
    sign_in(page, url, issue_token(contest, None))
    page.on("dialog", lambda dialog: dialog.accept("lunch"))
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_text("has paused the games")).to_be_visible()
    assert (list_acts(contest)[-1].act, list_acts(contest)[-1].reason) == ("pause", "lunch")


def test_the_public_pages_fit_a_phone_and_lead_to_a_replay(site, browser):
    _, url, _ = site
    with open_page(browser, viewport=PHONE) as page:
        for path, text in [
            ("/", TITLE),
            ("/guide", "As submarine"),
            ("/rounds", "cup"),
            ("/rounds/1", "Bracket"),
        ]:
            page.goto(url + path)
            expect(page.locator("main")).to_contain_text(text)
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        page.get_by_role("link", name="#1", exact=True).click()
        expect(page.get_by_role("button", name="Last step")).to_be_visible()
