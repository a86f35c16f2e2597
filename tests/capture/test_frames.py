"""However a video is stored, its frames come out upright, in their colours and under their index; junk is refused."""

import shutil
import socket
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
HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=0:crf=6:pools=none")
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
    "hevc.mov": (*HEVC, "-vf", "scale=out_range=pc:out_color_matrix=bt709,format=yuv420p10le", "-timecode", "1:0:0:0"),
    "slow-motion.mp4": (*H264, "-vf", "settb=1/2400,setpts=10*N,format=yuv420p", "-enc_time_base", "1/2400"),
    "bt2020.mp4": (*H264, "-vf", "format=gbrp,zscale=tin=bt709:pin=bt709:t=bt709:p=bt2020:m=bt2020nc,format=yuv420p10"),
    "partial file.mp4": (*H264, *BT709, "-metadata", "title=Packet corrupt"),
    "stream.ts": (*H264, *BT709),
    "packed.avi": ("-c:v", "mpeg4", "-q:v", "1", "-bf", "2"),
    "web.webm": ("-c:v", "libvpx-vp9", "-lossless", "1", "-deadline", "realtime", *BT709),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_storage_does_not_change_the_frames(master, tmp_path, name):
    ffmpeg("-i", master, *VARIANTS[name], tmp_path / name)
    assert_is_the_master(tmp_path / name, tmp_path / "out")


@pytest.mark.parametrize(
    ("turn", "shown"),
    [
        ("transpose=clock", "-display_rotation 90"),
        ("hflip,vflip", "-display_rotation 180"),
        ("transpose=cclock", "-display_rotation 270"),
        ("hflip,transpose=clock", "-display_rotation 90 -display_hflip"),
    ],
)
def test_rotation_metadata_is_applied_even_to_wide_pixels(master, tmp_path, turn, shown):
    ffmpeg("-i", master, *H264, "-vf", f"scale=120:96,setsar=4/3,{turn},format=yuv420p", tmp_path / "turned.mp4")
    ffmpeg(*shown.split(), "-i", tmp_path / "turned.mp4", "-c", "copy", tmp_path / "phone.mov")
    assert_is_the_master(tmp_path / "phone.mov", tmp_path / "out")


def as_hdr(image, transfer):
    """The signal that shows an SDR image's light with its white at 203 cd/m², by BT.1886, BT.2087 and BT.2100."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (image / 255) ** 2.4 @ to_bt2020.T
    if transfer == "smpte2084":
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * (nits / 1000 @ [0.2627, 0.6780, 0.0593])[..., None] ** (-0.2 / 1.2)
    return np.where(scene < 1 / 12, (3 * scene) ** 0.5, 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073)


@pytest.mark.parametrize(
    ("transfer", "then"),
    [
        ("smpte2084", "null"),
        ("arib-std-b67", "null"),
        ("arib-std-b67", "scale=161:97,setsar=1,setparams=color_primaries=unknown:colorspace=unknown"),
    ],
)
def test_hdr_gives_the_light_that_bt2100_says(tmp_path, transfer, then):
    signal = np.stack([as_hdr(picture(index), transfer) for index in range(COUNT)])
    (65535 * signal).round().astype("<u2").tofile(tmp_path / "raw")
    tags = f"setparams=color_primaries=bt2020:color_trc={transfer},scale=out_color_matrix=bt2020,format=yuv420p10le"
    raw = ("-f", "rawvideo", "-pix_fmt", "rgb48le", "-s", f"{WIDTH}x{HEIGHT}", "-i", tmp_path / "raw")
    ffmpeg(*raw, "-c:v", "ffv1", "-vf", f"{tags},{then}", tmp_path / "hdr.mkv")
    assert_is_the_master(tmp_path / "hdr.mkv", tmp_path / "out")


@pytest.mark.parametrize(("matrix", "tag"), [("bt709", 1), ("bt601", 0)])
def test_a_video_larger_than_full_hd_is_scaled_alike(master, tmp_path, matrix, tag):
    large = f"scale=2000:96:out_color_matrix={matrix},setsar=1,format=yuv420p"
    tagged = ("-bsf:v", f"h264_metadata=matrix_coefficients={tag}")
    ffmpeg("-i", master, *H264, "-vf", large, *tagged, "-frames:v", 4, tmp_path / "large.mp4")
    image = extract(tmp_path / "large.mp4", tmp_path / "out", max_side=1000)[1][3]
    assert np.abs(image - cv2.resize(picture(3), (1000, 48)).astype(float)).mean() < 1.5


@pytest.mark.parametrize("name", ["covered.mp4", "covered.mkv"])
def test_a_cover_is_not_the_video(master, tmp_path, name):
    cover = ("-f", "lavfi", "-i", "color=s=320x320:r=1:d=1")
    tracks = ("-map", 0, "-map", 1, *H264, "-c:v:0", "mjpeg", "-disposition:v:0", "attached_pic")
    ffmpeg(*cover, "-i", master, *tracks, tmp_path / name)
    assert_is_the_master(tmp_path / name, tmp_path / "out")


def test_a_gif_keeps_each_frame_once_however_long_it_shows(master, tmp_path):
    palette = "setpts='(N+5*floor(N/7))/10/TB',split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"
    ffmpeg("-i", master, "-vf", palette, "-fps_mode", "passthrough", tmp_path / "loop.GIF")
    assert_is_the_master(tmp_path / "loop.GIF", tmp_path / "out", tolerance=3.0)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", H264), ("b.mkv", H264), ("c.avi", H264), ("d.ts", H264), ("open-groups.mov", HEVC)],
)
@pytest.mark.parametrize(("start", "end", "frames"), [(0.5, 1.25, range(7, 20)), ("0:00.75", None, range(13, COUNT))])
def test_start_and_end_go_by_the_clock_and_keep_the_indices(master, tmp_path, name, codec, start, end, frames):
    pauses = "setpts='(N+5*floor(N/7))/24/TB',format=yuv420p"  # 7 is shown at 12/24 s, 19 at 29/24 and 20 at 30/24
    steady = name.endswith(".avi")  # It knows one rate, so the same frames are asked for by their steady times.
    timing = BT709 if steady else ("-vf", pauses, "-fps_mode", "passthrough")
    ffmpeg("-i", master, *codec, "-g", 5, *timing, tmp_path / name)
    start, end = (frames.start / 24, frames.stop / 24) if steady else (start, end)
    capture, images = extract(tmp_path / name, tmp_path / "out", None, start=start, end=end)
    assert [view.frame for view in capture.views] == [index_of(image) for image in images] == list(frames)
    assert (capture.frame_count, sum(view.held_out for view in capture.views)) == (COUNT, 1)


@pytest.mark.parametrize(
    ("held_out", "times", "sentence"),
    [
        ((), {"start": "1:00"}, "leave 0 frames of .* whose last is at 0.96 s"),
        ([[1, 2]], {"start": 0.5}, "lies outside the frames from 12 to 23"),
    ],
)
def test_a_start_that_leaves_nothing_is_explained(master, tmp_path, held_out, times, sentence):
    with pytest.raises(SplatarError, match=sentence):
        extract(master, tmp_path / "out", held_out, **times)


def test_smeared_frames_are_refused_unless_they_are_left_out(master, tmp_path):
    ffmpeg("-i", master, *H264, *BT709, "-g", 1, path := tmp_path / "scratched.mkv")
    data = bytearray(path.read_bytes())
    frame = data.index(b"\x65\x88", len(data) // 4)  # the start of a key frame's slice
    data[frame + 40 : frame + 140] = bytes(100)
    path.write_bytes(data)
    with pytest.raises(SplatarError, match="damaged or cut short somewhere after"):
        extract(path, tmp_path / "out")
    assert [index_of(image) for image in extract(path, tmp_path / "out", start=0.75)[1]] == list(range(18, COUNT))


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


def test_a_playlist_cannot_lead_to_the_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as own:
        own.setblocking(False)
        address = f"http://127.0.0.1:{own.getsockname()[1]}/other.ts"
        (tmp_path / "list.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(SplatarError, match="is not a video"):
            extract(tmp_path / "list.m3u8", tmp_path / "out")
        with pytest.raises(BlockingIOError):
            own.accept()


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
    ffmpeg("-f", "lavfi", "-i", "color=s=16x16:d=0.3", "-c:v", "png", path := tmp_path / "vast.mkv")
    path.write_bytes(path.read_bytes().replace(b"IHDR\0\0\0\x10\0\0\0\x10", b"IHDR" + 2 * (15_000).to_bytes(4)))
    with pytest.raises(SplatarError, match="15000×15000 pixels; the limit is 8192"):
        extract(path, tmp_path / "out")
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
