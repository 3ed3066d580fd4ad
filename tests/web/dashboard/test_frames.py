import shutil
from pathlib import Path

from browser import serving

from sparring.web.dashboard.app import create_dashboard

DUEL = Path(__file__).parents[2] / "released/formats/replay-4"
BROWN_CEILINGS = """(count) => {
  const canvas = document.querySelector(".board canvas");
  if (!canvas?.width) return false;
  const isBrown = (left) => {
    const { data } = canvas.getContext("2d").getImageData(left, 0, canvas.width / 2, 20);
    return data.reduce((sum, value, index) => sum + value * [1, 0, -1, 0][index % 4], 0) > 0;
  };
  return [0, canvas.width / 2].filter(isBrown).length === count;
}"""


def test_the_viewer_paints_every_players_screen_or_one_seats(page, tmp_path):
    shutil.copytree(DUEL, tmp_path / "duel")
    with serving(create_dashboard(tmp_path, None)) as address:
        page.goto(f"{address.rstrip('/')}/tournaments/duel/games/1#step=2")
        page.wait_for_function(BROWN_CEILINGS, arg=2)
        page.get_by_role("combobox").filter(has_text="Seat 1").select_option("1")
        page.wait_for_function(BROWN_CEILINGS, arg=1)
