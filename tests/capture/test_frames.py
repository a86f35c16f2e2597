"""However a video is stored, its frames come out upright, in their colours and under their index; junk is refused."""

import shutil
import subprocess
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np
import pytest

from splatar.capture import probe
from splatar.capture.decode import decode_frames
from splatar.capture.frames import extract_frames
from splatar.errors import SplatarError
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.images import read_image
from splatar.formats.video import write_video
from splatar.settings.sections import FrameSettings, SplitSettings

COUNT, HEIGHT, WIDTH = 24, 96, 160
H264 = ("-c:v", "libx264", "-crf", "6", "-preset", "veryfast")
BT709 = ("-vf", "scale=out_color_matrix=bt709,format=yuv420p")


def picture(index):
    """Colour ramps, and a bright bar whose place gives the index."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    image = np.dstack([20 + x, 20 + 1.5 * y, 160 - 0.7 * x])
    image[:24] = 30
    image[:24, 6 * index : 6 * index + 6] = 190
    return image.astype(np.uint8)


def index_of(image):
    return int(cv2.resize(image, (WIDTH, HEIGHT))[4:20, : 6 * COUNT].reshape(16, COUNT, -1).mean((0, 2)).argmax())


def ffmpeg(*arguments):
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *map(str, arguments)], check=True)


def extract(video, out, test_frames=(), **settings):
    extract_frames(video, out, FrameSettings(**settings), SplitSettings(test_frames=test_frames))
    capture = Capture.load(out / CAPTURE_FILE)
    return capture, [read_image(out / view.image) for view in capture.views]


def assert_is_the_master(video, out, tolerance=2.0):
    capture, images = extract(video, out)
    assert capture.width / capture.height == pytest.approx(WIDTH / HEIGHT, abs=0.02)
    assert [view.frame for view in capture.views] == [index_of(image) for image in images] == list(range(COUNT))
    errors = [cv2.resize(image, (WIDTH, HEIGHT)) - picture(index).astype(float) for index, image in enumerate(images)]
    assert np.abs(errors).mean() < tolerance


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    path = tmp_path_factory.mktemp("master") / "master.mkv"
    write_video(path, map(picture, range(COUNT)), 24)
    return path


def test_held_out_frames_are_all_kept_and_the_others_are_thinned(master, tmp_path):
    capture, images = extract(master, tmp_path / "out", [[3, 9]], max_count=5)
    assert [view.frame for view in capture.views if view.held_out] == list(range(3, 10))
    assert [view.frame for view in capture.views if not view.held_out] == [0, 11, 15, 19, 23]
    assert [index_of(image) for image in images] == [view.frame for view in capture.views]
    assert (capture.frame_count, capture.fps) == (COUNT, pytest.approx(24, abs=0.05))


def test_scaling_keeps_the_shape_and_the_colours(master, tmp_path):
    _, images = extract(master, tmp_path / "out", max_side=128)
    assert images[0].shape == (77, 128, 3)
    assert images[0].mean((0, 1)) == pytest.approx(picture(0).mean((0, 1)), abs=0.5)


VARIANTS = {
    "bt709.mp4": (*H264, *BT709),
    "bt601.mp4": (*H264, "-vf", "scale=out_color_matrix=bt601,format=yuv420p"),
    "full-range.mp4": (*H264, "-vf", "scale=out_range=pc:out_color_matrix=bt709,format=yuv420p"),
    "ten-bit.mp4": (*H264, "-vf", "scale=out_color_matrix=bt709,format=yuv420p10le"),
    "odd.mkv": ("-c:v", "ffv1", "-vf", "scale=161:97,setsar=1,format=yuv420p"),
    "wide-pixels.mp4": (*H264, "-vf", "scale=120:96,setsar=4/3,format=yuv420p"),
    "tall-pixels.mp4": (*H264, "-vf", "scale=160:72,setsar=3/4,format=yuv420p"),
    "variable-rate.mp4": (*H264, "-vf", "setpts='(N+5*floor(N/7))/24/TB',format=yuv420p", "-fps_mode", "passthrough"),
    "sound.MOV": ("-f", "lavfi", "-i", "sine=d=3", "-map", "1", "-map", "0", *H264, *BT709),
    "stream.ts": (*H264, *BT709),
    "packed.avi": ("-c:v", "mpeg4", "-q:v", "1", "-bf", "2"),
    "web.webm": ("-c:v", "libvpx-vp9", "-lossless", "1", "-deadline", "realtime", *BT709),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_storage_does_not_change_the_frames(master, tmp_path, name):
    ffmpeg("-i", master, *VARIANTS[name], tmp_path / name)
    assert_is_the_master(tmp_path / name, tmp_path / "out")


@pytest.mark.parametrize(
    ("turn", "degrees"), [("transpose=clock", 90), ("hflip,vflip", 180), ("transpose=cclock", 270)]
)
def test_rotation_metadata_is_applied_even_to_wide_pixels(master, tmp_path, turn, degrees):
    ffmpeg("-i", master, *H264, "-vf", f"scale=120:96,setsar=4/3,{turn},format=yuv420p", tmp_path / "turned.mp4")
    ffmpeg("-display_rotation", degrees, "-i", tmp_path / "turned.mp4", "-c", "copy", tmp_path / "phone.mov")
    assert_is_the_master(tmp_path / "phone.mov", tmp_path / "out")


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_is_tone_mapped(master, tmp_path, transfer):
    to_hdr = f"format=gbrp,zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl=203,format=yuv420p10le"
    ffmpeg("-i", master, *H264, "-vf", to_hdr, tmp_path / "hdr.mp4")
    assert_is_the_master(tmp_path / "hdr.mp4", tmp_path / "out", tolerance=3.0)


def test_interlaced_frames_lose_their_combs(master, tmp_path):
    ffmpeg("-i", master, *H264, "-vf", "interlace=lowpass=0,format=yuv420p", "-flags", "+ildct", tmp_path / "i.mp4")
    _, images = extract(tmp_path / "i.mp4", tmp_path / "out")
    assert [index_of(image) for image in images] == list(range(0, COUNT, 2))
    assert np.abs(np.diff(images[5][4:16].astype(int), axis=0)).max() < 40  # a comb would be 160


def test_a_change_of_size_midway_keeps_the_indices(master, tmp_path):
    ffmpeg("-i", master, *H264, *BT709, "-frames:v", 12, tmp_path / "a.h264")
    ffmpeg(
        "-i",
        master,
        *H264,
        "-vf",
        "trim=start_frame=12,scale=320:192:out_color_matrix=bt709,format=yuv420p",
        tmp_path / "b.h264",
    )
    (tmp_path / "call.h264").write_bytes((tmp_path / "a.h264").read_bytes() + (tmp_path / "b.h264").read_bytes())
    assert_is_the_master(tmp_path / "call.h264", tmp_path / "out")


def test_frames_that_an_edit_list_hides_are_not_counted(master, tmp_path):
    ffmpeg("-i", master, *H264, *BT709, tmp_path / "whole.mp4")
    ffmpeg("-ss", 0.25, "-i", tmp_path / "whole.mp4", "-c", "copy", tmp_path / "trimmed.mp4")
    assert [index_of(image) for image in extract(tmp_path / "trimmed.mp4", tmp_path / "out")[1]] == list(
        range(6, COUNT)
    )


def test_packets_that_give_no_frame_are_not_counted(master, tmp_path):
    ffmpeg("-i", master, *H264, *BT709, "-g", 8, "-bf", 0, "-sc_threshold", 0, tmp_path / "whole.mkv")
    ffmpeg("-i", tmp_path / "whole.mkv", "-c", "copy", "-bsf:v", "noise=drop=lt(n\\,2)", tmp_path / "late.mkv")
    capture, images = extract(tmp_path / "late.mkv", tmp_path / "out")
    assert (capture.frame_count, [index_of(image) for image in images]) == (16, list(range(8, COUNT)))


@pytest.mark.parametrize("name", ['Zoë\'s "first" take.mkv', "-i.mkv", "pipe:0.mkv", "take%03d [1].mkv"])
def test_any_name_is_just_a_name(master, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(master, tmp_path / name)
    assert_is_the_master(Path(name), Path(f"{name} frames"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_cannot_lead_to_another_file(master, tmp_path, name, text):
    ffmpeg("-i", master, *H264, *BT709, tmp_path / "other.ts")
    (tmp_path / name).write_text(text)
    ffmpeg("-i", tmp_path / name, "-f", "null", "-")  # unguarded, ffmpeg follows it
    with pytest.raises(SplatarError, match="is not a video"):
        extract(tmp_path / name, tmp_path / "out")


def test_what_is_no_video_is_refused(master, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.mp4").write_text("Not a video.\n" * 200)
    (tmp_path / "notes.txt").write_text("Not a video, though ffmpeg would draw it as one.\n" * 200)
    ffmpeg("-f", "lavfi", "-i", "sine=d=1", tmp_path / "sound.m4a")
    for still in ("photo.jpg", "photo.png", "photo.mp4"):
        ffmpeg("-i", master, "-frames:v", 1, tmp_path / still)
    for path in list(tmp_path.iterdir()):
        with pytest.raises(SplatarError, match=r"not a video\.$"):
            extract(path, tmp_path / "out")
    with pytest.raises(SplatarError, match="does not exist"):
        extract(tmp_path / "missing.mp4", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", ()), ("b.mp4", ("-movflags", "+faststart")), ("c.mkv", ()), ("d.avi", ())]
)
@pytest.mark.parametrize("share", [0.6, 0.8])
def test_a_file_cut_short_is_refused(master, tmp_path, name, options, share):
    ffmpeg("-i", master, *H264, *BT709, "-g", 1, *options, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(SplatarError, match="cut short"):
        extract(path, tmp_path / "out")


def test_limits_are_stated(master, tmp_path, monkeypatch):
    ffmpeg("-f", "lavfi", "-i", "color=s=8200x16:d=0.3", *H264, tmp_path / "wide.mp4")
    with pytest.raises(SplatarError, match="the limit is 8192"):
        extract(tmp_path / "wide.mp4", tmp_path / "out")
    monkeypatch.setattr(probe, "MAX_FRAMES", COUNT - 1)
    with pytest.raises(SplatarError, match="more than 23 frames"):
        extract(master, tmp_path / "out")


@pytest.mark.parametrize("clip", ["signing.mkv", "turn-short.mp4", "smile.mp4"])
def test_real_frames_are_opencvs(samples, tmp_path, clip):
    video = samples / "clips" / clip
    capture, images = extract(video, tmp_path / "out", max_count=6)
    frames = [view.frame for view in capture.views]
    decoded = decode_frames(video, probe.probe_video(video), frames, capture.width, capture.height)
    reader = cv2.VideoCapture(str(video))
    theirs = [reader.read()[1] for _ in range(capture.frame_count)]
    assert not reader.read()[0]
    for frame, exact, stored in zip(frames, decoded, images, strict=True):
        assert np.array_equal(exact, theirs[frame][..., ::-1])
        assert np.abs(stored.astype(float) - exact).mean() < 1.2  # the JPEG's loss
