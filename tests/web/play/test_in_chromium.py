"""Replays and play in a real browser. Every page fails on an error in its console."""

import functools
import http.server
import re
import threading

import pytest
from browser import PHONE, open_page, serving
from playroom import EXAMPLES, TINY, train_connect4

import sparring
from sparring.store.store import Store
from sparring.web.dashboard import create_dashboard
from sparring.web.site import export_site

expect = pytest.importorskip("playwright.sync_api").expect
NASTY = "<img src=x onerror=alert(1)>"
COUNT_COLOUR = """([red, green, blue]) => {
  const canvas = document.querySelector(".board canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let count = 0;
  for (let at = 0; at < data.length; at += 4)
    count += data[at] === red && data[at + 1] === green && data[at + 2] === blue;
  return count / (canvas.width * canvas.height);
}"""
RED, YELLOW = [229, 72, 77], [245, 197, 24]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    train_connect4(folder / "c4")
    sparring.match("connect4", "mcts:sims=50", "mcts:sims=20", 1, out=folder / "match", opening_moves=0)
    sparring.match("hunt", "scripted", "scripted", 1, out=folder / "hunt")
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with serving(create_dashboard(folder)) as address:
        yield address


def last_game(directory):
    with Store(directory, read_only=True) as store:
        return store.game(store.count_games())


def start(page, url, room, name="", **choices):
    page.goto(f"{url}/play/rooms/{room}")
    page.get_by_label("Your name").fill(name)
    for field, value in choices.items():
        page.locator(f"select[name={field}]").select_option(value)
    page.get_by_role("button", name="Start the game").click()
    expect(page.locator("#game")).to_have_attribute("data-turn", "you")


def click_to_the_end(page):
    while (game := page.wait_for_selector("#game:not([data-turn=agent])")).get_attribute(
        "data-turn"
    ) == "you":
        step = game.get_attribute("data-step")
        page.locator("button.spot").first.click()
        expect(page.locator("#game")).not_to_have_attribute("data-step", step)


def resign_after_a_few_steps(page):
    expect(page.locator(".status")).to_have_text("Playing")
    step = page.request.get(page.url.replace("/play/", "/api/play/")).json()["step"]
    page.wait_for_function("step => game.dataset.step > step + 2", arg=step)
    page.get_by_role("button", name="Resign").click()
    expect(page.get_by_role("link", name="Replay")).to_be_visible()


def test_a_replay_is_scrubbed_stepped_played_and_downloaded(page, url, folder):
    steps, viewer = last_game(folder / "match")[0].steps, page.locator(".viewer")
    page.goto(f"{url}/tournaments/match/games/1")
    expect(page.locator(".spot.best")).to_be_visible()
    expect(page.locator(".seat.acting .value")).to_contain_text(re.compile(r"[+−]\d\.\d\d"))
    assert page.evaluate(COUNT_COLOUR, RED) == 0
    page.get_by_label("Step", exact=True).fill("5")
    disc = 3.1416 * 0.42**2 / 42
    assert [round(page.evaluate(COUNT_COLOUR, colour) / disc) for colour in (RED, YELLOW)] == [3, 2]
    box = page.get_by_label("Step", exact=True).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 20, box["y"])
    page.mouse.up()
    expect(viewer).to_have_attribute("data-step", str(steps))
    page.get_by_label("Step back").click()
    page.keyboard.press("ArrowLeft")
    expect(page).to_have_url(re.compile(f"#step={steps - 2}$"))
    page.keyboard.press("Home")
    page.get_by_label("Speed").select_option("0.25")
    page.get_by_label("Play", exact=True).click()
    page.get_by_label("Pause", exact=True).click()
    expect(page.locator(".viewer.playing")).to_have_count(0)
    page.get_by_label("Speed").select_option("8")
    page.get_by_label("Play", exact=True).click()
    expect(page.locator(".viewer [data-part=result]")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_label("Download as GIF").click()
    assert download.value.path().read_bytes()[:3] == b"GIF"


def test_the_aircrafts_view_of_a_replay_hides_the_submarine_on_a_phone(browser, url):
    with open_page(browser, viewport=PHONE, color_scheme="dark") as phone:
        phone.goto(f"{url}/tournaments/hunt/games/1#step=2")
        expect(phone.locator(".viewer")).to_have_attribute("data-step", "2")
        assert phone.evaluate(COUNT_COLOUR, YELLOW) > 0
        phone.get_by_label("View").select_option("0")
        assert phone.evaluate(COUNT_COLOUR, YELLOW) == 0 < phone.evaluate(COUNT_COLOUR, RED)
        expect(phone.locator(".seat").nth(1)).not_to_contain_text("Play")
        assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_static_copy_shows_a_replay_and_records_it(page, folder, tmp_path):
    export_site(folder / "match", tmp_path / "site")
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    (replay,) = [path for path in tmp_path.rglob("*.html") if "data-film" in path.read_text()]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        try:
            page.goto(f"http://127.0.0.1:{host.server_port}/{replay.relative_to(tmp_path)}#step=1")
            page.get_by_label("Speed").select_option("8")
            assert page.evaluate(COUNT_COLOUR, RED) > 0
            with page.expect_download() as download:
                page.get_by_label("Download as Video").click()
            assert download.value.path().read_bytes()[:4] == b"\x1aE\xdf\xa3"
        finally:
            host.shutdown()


def test_connect4_is_finished_by_clicks_with_a_hint_and_a_name_that_stays_text(page, url, folder):
    start(page, url, "c4", NASTY, sims="10")
    page.get_by_role("button", name="Hint").click()
    expect(page.locator(".advice")).to_contain_text("Best move")
    expect(page.locator(".spot.best")).to_have_count(1)
    page.keyboard.press("4")
    expect(page.locator("#game")).to_have_attribute("data-step", "2")
    click_to_the_end(page)
    expect(page.locator(".status")).to_have_text(re.compile("You win|You lose|It is a draw"))
    page.get_by_role("link", name="Replay").click()
    expect(page.locator(".seat").first).to_contain_text(f"human:{NASTY}")
    result, replay = last_game(folder / "c4" / "humans")
    assert result.ending == "finished" and replay.actions[0] == [[0, 3]]


def test_the_ladder_remembers_a_person_on_their_next_visit(page, url):
    page.goto(f"{url}/play")
    page.get_by_role("link", name="c4").click()
    page.get_by_label("Your name").fill("Ann")
    page.get_by_role("button", name="Play a rated game").click()
    page.locator("button.spot").first.click()
    page.get_by_role("button", name="Resign").click()
    expect(page.locator(".pips .lost")).to_have_count(1)
    page.goto(f"{url}/play?source=c4")
    expect(page.get_by_label("Your name")).to_have_value("Ann")
    expect(page.locator(".pips .lost")).to_have_count(1)


def test_tanks_is_finished_by_keyboard_and_mouse(page, url, folder):
    for _ in range(8):  # On a busy machine, the first shot may land before the browser has said a word.
        start(page, url, "practice~tanks", opponent="scripted", speed="2")
        box = page.locator(".board").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 1)
        page.mouse.down()
        page.keyboard.down("d")
        page.keyboard.press("p")
        expect(page.get_by_role("link", name="Replay")).to_be_visible()
        page.mouse.up()
        page.keyboard.up("d")
        result, replay = last_game(folder / "practice" / "tanks")
        own = [action for (_, *action), _ in replay.actions if action != [0, 0, 0, 0, -1]]
        if own:
            break
    right, _, _, up, fire = own[-1]
    assert (result.ending, right, fire) == ("finished", 1, 1) and up > 0


def test_a_gamepad_starts_lane_and_moves_the_hero(page, url, folder):
    # Chromium can be given no gamepad, so the page is given one's readings.
    page.add_init_script(
        "window.pad = {axes: [0, -1, 0, 0], buttons: []}; navigator.getGamepads = () => [pad]"
    )
    start(page, url, "practice~lane", speed="2")
    page.evaluate("pad.buttons[9] = {pressed: true}")
    resign_after_a_few_steps(page)
    assert any(own[1:4] == [1, 4, 0] for own, _ in last_game(folder / "practice" / "lane")[1].actions)


def test_a_finger_moves_the_hero_by_the_stick_on_a_phone(browser, url, folder):
    with open_page(browser, viewport=PHONE, has_touch=True, is_mobile=True) as phone:
        start(phone, url, "practice~lane", speed="2")
        phone.get_by_role("button", name="Start").tap()
        expect(phone.locator(".status")).to_have_text("Playing")
        box = phone.locator(".stick").bounding_box()
        finger = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] - 4}
        touches = phone.context.new_cdp_session(phone)
        touches.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]})
        resign_after_a_few_steps(phone)
    assert any(own[1:4] == [1, 4, 8] for own, _ in last_game(folder / "practice" / "lane")[1].actions)


@pytest.mark.filterwarnings("ignore:the budget ran out")
def test_a_users_game_is_played_on_its_own_drawing_without_others_cards(page, url, folder):
    sparring.train(
        EXAMPLES / "hearts.py", folder / "hearts", steps=1, settings=TINY | {"evaluation.games": 0}
    )
    start(page, url, "hearts")
    scene = page.request.get(page.url.replace("/play/", "/api/play/")).json()
    cards = [shape for shape in scene["picture"]["shapes"] if shape[0] == "Label" and len(shape[3]) == 2]
    assert len([card for card in cards if card[1] > 4]) == 12 and all(
        card[2] < 2 for card in cards if card[1] > 4
    )
    step, card = scene["step"], scene["legal"]["move"][-1]
    page.locator(f".spot[data-move='{card}']").click()
    expect(page.locator(".played li").first).to_have_text(f"{step + 1}{card}")
