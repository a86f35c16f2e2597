"""Images and videos, as OpenCV reads them back."""

import cv2
import numpy as np
import pytest

from splatar.errors import SplatarError
from splatar.formats.images import read_image, write_image
from splatar.formats.video import write_video

NOISE = np.random.default_rng(0).integers(0, 256, (5, 21, 33, 4), np.uint8)


def read_video(path):
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return np.stack(frames), video.get(cv2.CAP_PROP_FPS)


@pytest.mark.parametrize("channels, bgr", [(0, 0), ([0, 1, 2], [2, 1, 0]), ([0, 1, 2, 3], [2, 1, 0, 3])])
def test_png_keeps_every_channel_in_its_place(tmp_path, channels, bgr):
    write_image(tmp_path / "a.png", NOISE[0][..., channels])
    assert np.array_equal(cv2.imread(str(tmp_path / "a.png"), cv2.IMREAD_UNCHANGED), NOISE[0][..., bgr])
    assert np.array_equal(read_image(tmp_path / "a.png"), NOISE[0][..., channels])


@pytest.mark.parametrize("content", [None, b"", b"no picture"])
def test_what_is_no_image_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(SplatarError, match="not an image"):
        read_image(tmp_path / "a.png")


def test_mkv_is_lossless(tmp_path):
    write_video(tmp_path / "-Zoë's: take.mkv", NOISE[..., :3], 12.5)
    frames, fps = read_video(tmp_path / "-Zoë's: take.mkv")
    assert np.array_equal(frames, NOISE[..., :3])
    assert fps == pytest.approx(12.5)


def test_mp4_keeps_colours_and_pads_an_odd_size(tmp_path):
    colours = np.array([[255, 255, 255], [0, 0, 0], [200, 40, 40], [40, 200, 40], [40, 40, 200]], np.uint8)
    write_video(tmp_path / "a.mp4", (np.tile(colour, (33, 47, 1)) for colour in colours), 30)
    frames, fps = read_video(tmp_path / "a.mp4")
    assert (frames.shape, fps) == ((5, 34, 48, 3), 30)
    np.testing.assert_allclose(frames[:, 8, 8], colours, atol=5)


def test_a_render_that_fails_midway_leaves_the_old_video(tmp_path):
    def frames():
        yield NOISE[0, ..., :3]
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", frames(), 30)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_container_is_refused(tmp_path):
    with pytest.raises(SplatarError, match="Cannot write"):
        write_video(tmp_path / "a.unknown", NOISE[..., :3], 30)
    assert not any(tmp_path.iterdir())
