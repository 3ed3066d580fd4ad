"""Real-time games in Chromium, played by gamepad, touch and keyboard. Each test reads the stored actions."""

from contextlib import contextmanager

import pytest
from browser import PHONE, open_page, serving
from playroom import last_game, start

from sparring.web.dashboard.app import create_dashboard

expect = pytest.importorskip("playwright.sync_api").expect
# Chromium cannot be given a gamepad, so the page gets fake readings: a gamepad, and a mouse listed as one.
GAMEPADS = """
window.pad = { mapping: "standard", axes: [0, 0, 0, 0], buttons: [] };
navigator.getGamepads = () => [null, { mapping: "", axes: [-1, -1], buttons: [] }, pad];
"""
RIGHT_TRIGGER, START, DOWN = 7, 9, 13
SIDEWAYS = {"width": PHONE["height"], "height": PHONE["width"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def url(folder):
    with serving(create_dashboard(folder)) as address:
        yield address


def begin(page, url, game, speed):
    page.clock.install()
    start(page, url, f"practice~{game}", opponent="random", speed=speed)


def skip_countdown(page):
    expect(page.get_by_role("timer")).to_be_visible()
    for _ in range(3):
        page.clock.fast_forward(1000)
    expect(page.locator(".status")).not_to_have_text("Get ready")


def wait_for_steps(page):
    """Wait until the server has taken a whole further step, or the game is over."""
    page.wait_for_timeout(50)
    step = page.request.get(page.url.replace("/play/", "/api/play/")).json()["step"]
    page.wait_for_function("step => game.dataset.step > step + 1 || game.dataset.turn === 'over'", arg=step)


def own_actions(page, folder, game):
    if page.locator("#game").get_attribute("data-turn") != "over":
        page.locator("[data-part=resign]").dispatch_event("click")
    expect(page.get_by_role("link", name="Replay")).to_be_visible()
    return [action[1:] for action, *_ in last_game(folder / "practice" / game)[1].actions]


def press(page, button):
    for pressed in (True, False):
        page.evaluate("([button, pressed]) => { pad.buttons[button] = { pressed } }", [button, pressed])
        page.clock.run_for(40)


@contextmanager
def phone_with(browser, url, game, speed, viewport=PHONE):
    with open_page(browser, viewport=viewport, has_touch=True, is_mobile=True) as phone:
        begin(phone, url, game, speed)
        phone.get_by_role("button", name="Start").tap()
        yield phone, phone.context.new_cdp_session(phone)


def touch(session, kind, *fingers):
    """Touch the screen. Each finger is an element, and fractions of its width and height."""
    boxes = [(where.bounding_box(), across, down) for where, across, down in fingers]
    points = [
        {"id": id_, "x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        for id_, (box, across, down) in enumerate(boxes)
    ]
    session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def test_a_countdown_holds_the_clock_and_can_be_called_off(page, url):
    begin(page, url, "lane", "2")
    expect(page.locator("[data-part=clock]")).to_have_text("1:40 left")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 600)
    page.keyboard.press("p")
    for left in "321":
        expect(page.get_by_role("timer")).to_have_text(left)
        page.clock.fast_forward(999 if left == "1" else 1000)
    page.keyboard.press("p")
    page.clock.fast_forward(5000)
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    assert page.request.get(page.url.replace("/play/", "/api/play/")).json()["step"] == 0


def test_a_gamepad_alone_starts_steers_pauses_and_restarts_lane(page, url, folder):
    page.add_init_script(GAMEPADS)
    begin(page, url, "lane", "2")
    press(page, START)
    skip_countdown(page)
    for reading in (
        "pad.axes = [0.1, -1, 0, 0]",
        f"pad.axes = [0.1, 0.1, 0, 0]; pad.buttons[{DOWN}] = {{pressed: true}}",
    ):
        page.evaluate(reading)
        wait_for_steps(page)
    press(page, START)
    expect(page.locator(".status")).to_have_text("Paused")
    moves = {tuple(action[:3]) for action in own_actions(page, folder, "lane")}
    assert {(1, 4, 0), (1, 4, 8)} <= moves <= {(0, 0, 0), (1, 4, 0), (1, 4, 8)}
    with page.expect_navigation():
        page.evaluate(f"pad.buttons[{START}] = {{pressed: true}}")
    expect(page.locator(".status")).to_have_text("Ready")


def test_a_gamepads_two_sticks_and_trigger_drive_aim_and_fire_a_tank(page, url, folder):
    page.add_init_script(GAMEPADS)
    begin(page, url, "tanks", "0.5")
    page.locator(".board").hover(position={"x": 5, "y": 5})  # A mouse that lies idle must not hold the gun.
    page.evaluate(f"pad.axes = [0.5, 0, 0, -1]; pad.buttons[{RIGHT_TRIGGER}] = {{pressed: true}}")
    press(page, START)
    skip_countdown(page)
    wait_for_steps(page)
    assert [0.5, 0, 0, 1, 1] in own_actions(page, folder, "tanks")


def test_two_fingers_drive_and_fire_a_tank_at_once(browser, url, folder):
    with phone_with(browser, url, "tanks", "0.5") as (phone, session):
        touch(
            session, "touchStart", (phone.locator(".stick"), 0.95, 0.5), (phone.locator(".board"), 0.5, 0.01)
        )
        skip_countdown(phone)
        wait_for_steps(phone)
        touch(session, "touchEnd")
        actions = own_actions(phone, folder, "tanks")
    assert any(right == fire == 1 and up > 0 for right, _, _, up, fire in actions)


def test_a_finger_moves_the_hero_by_the_stick_and_by_a_tap_on_the_ground(browser, url, folder):
    with phone_with(browser, url, "lane", "2") as (phone, session):
        skip_countdown(phone)
        touch(session, "touchStart", (phone.locator(".stick"), 0.5, 0.5))
        touch(session, "touchMove", (phone.locator(".stick"), 0.5, 1.2))
        wait_for_steps(phone)
        touch(session, "touchEnd")
        wait_for_steps(phone)
        touch(session, "touchStart", (phone.locator(".board"), 0.5, 0.3))
        touch(session, "touchEnd")
        wait_for_steps(phone)
        actions = own_actions(phone, folder, "lane")
    assert [1, 4, 8, 0, 0] in actions and actions[-1][1] > 4 > actions[-1][2]


@pytest.mark.parametrize("viewport", [PHONE, SIDEWAYS], ids=["upright", "sideways"])
@pytest.mark.parametrize("game", ["tanks", "lane"])
def test_the_board_and_every_control_are_on_a_phones_screen_together(browser, url, game, viewport):
    with phone_with(browser, url, game, "0.5", viewport) as (phone, _):
        expect(phone.get_by_role("timer")).to_be_visible()
        for part in phone.locator(".board, .stick, .touch button, [data-part=pause]").all():
            expect(part).to_be_in_viewport(ratio=0.99, timeout=2000)


def test_a_turn_based_game_is_played_by_taps(browser, url):
    with open_page(browser, viewport=PHONE, has_touch=True, is_mobile=True) as phone:
        start(phone, url, "practice~mnk")
        phone.locator(".spot[data-move=b2]").tap()
        expect(phone.locator(".played li").last).to_have_text("1b2")


def test_bombs_is_played_by_keyboard(page, url, folder):
    begin(page, url, "bombs", "2")
    page.get_by_role("button", name="Start").click()
    page.keyboard.down("Space")
    page.keyboard.down("ArrowRight")
    skip_countdown(page)
    wait_for_steps(page)
    wait_for_steps(page)
    assert {2, 5} <= {move for (move,) in own_actions(page, folder, "bombs")}
