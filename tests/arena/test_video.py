from dataclasses import replace

import imageio_ffmpeg
import pytest
from PIL import Image, ImageColor, ImageSequence

import sparring
from sparring import Circle, Label, Line, Picture, Rectangle
from sparring.arena.painting import SIDE, paint
from sparring.arena.transcript import describe_seats
from sparring.arena.video import write_video
from sparring.errors import InputError, SparringError
from sparring.games.drawing import SEAT_COLOURS


@pytest.fixture(scope="module")
def game(connect4, tmp_path_factory, stored):
    directory = tmp_path_factory.mktemp("match")
    sparring.match(connect4, "scripted", "random", 1, out=directory)
    return stored(directory)[0]


def test_a_gif_has_a_frame_for_each_state_and_ends_on_the_final_board(game, tmp_path):
    result, replay = game
    write_video(result, replay, tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as gif:
        frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    assert len(frames) == result.steps + 1
    for row, line in enumerate(replay.texts[-1].splitlines()[:6]):
        for column, cell in enumerate(line.split()):
            pixel = frames[-1].getpixel((round((column + 0.5) * SIDE / 7), round((row + 0.5) * SIDE / 7)))
            assert (pixel == pytest.approx(ImageColor.getrgb(SEAT_COLOURS[0]), abs=8)) == (cell == "X")


def test_an_mp4_decodes_to_every_state_and_a_pause(game, tmp_path):
    write_video(*game, tmp_path / "game.mp4", fps=5)
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "game.mp4")[0] == game[0].steps + 1 + 10


def test_a_game_with_no_picture_is_filmed_as_text(game, tmp_path):
    write_video(game[0], replace(game[1], pictures=[]), tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as gif:
        boards = {
            frame.convert("L").crop((0, 0, SIDE, 300)).tobytes() for frame in ImageSequence.Iterator(gif)
        }
    assert len(boards) == game[0].steps + 1


def test_each_shape_is_painted_where_it_says():
    red = "#ff0000"
    shapes = [Rectangle(0, 0, 1, 1, red), Circle(1.5, 0.5, 0.4, red), Line(2, 0.5, 3, 0.5, red, 0.2)]
    image = paint(Picture(5, 1, [*shapes, Label(3.5, 0.5, "I", red, 0.9)], "#000000"), scale=100)
    assert [image.getpixel((x, 50))[0] for x in range(50, 500, 100)] == [255, 255, 255, 255, 0]


def test_a_failed_video_leaves_the_old_file(game, tmp_path):
    (tmp_path / "game.gif").write_text("old")
    blotted = replace(game[1], pictures=[Picture(1, 1, [], "no colour")] * len(game[1].texts))
    with pytest.raises(SparringError, match="cannot be painted"):
        write_video(game[0], blotted, tmp_path / "game.gif")
    with pytest.raises(InputError, match=r"only as a \.gif or an \.mp4"):
        write_video(*game, tmp_path / "game.avi")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_caption_gives_each_seats_player_and_its_colour_if_it_has_one(game):
    assert describe_seats(game[1]) == ["Seat 0 (red): scripted", "Seat 1 (yellow): random"]
    assert describe_seats(replace(game[1], pictures=[])) == ["Seat 0: scripted", "Seat 1: random"]
