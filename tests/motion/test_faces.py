"""Live Link Face's files, and faces on their own and on a body."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from splatar import SplatarError
from splatar.formats.capture import Capture, View
from splatar.formats.skeleton import JOINT
from splatar.motion.builtin import expressions, wave
from splatar.motion.face import with_face
from splatar.motion.kinematics import orientation
from splatar.motion.playback import duration
from splatar.motion.sources import read_motion, read_take

from .faces import HEADER, take


@pytest.fixture
def read(avatar, tmp_path):
    def read(text):
        (tmp_path / "take.CSV").write_bytes(text.encode())
        return read_motion(avatar, tmp_path / "take.CSV")

    return read


def weights(motion, name):
    return motion.poses.expression[:, motion.expression_names.index(name)]


@pytest.mark.parametrize(
    "text",
    [
        "Take 3;;\n" + take().replace(",", ";").replace(".", ",").replace(",595", ".595"),
        take(),
        take(rate=30, step=1),
        take(start=(23, 59, 59)),
        take(lost=range(20, 40)),
        "\ufeff" + take().replace("\n", "\r\n"),
        take().upper().replace("\n", ",NOTE\n"),
    ],
    ids=["a German spreadsheet", "plain", "30 fps", "midnight", "face lost", "Windows", "capitals and notes"],
)
def test_the_face_keeps_its_timing_on_a_still_body(avatar, read, text):
    motion = read(text)
    assert motion.fps == 30
    assert_close(weights(motion, "mouthSmileLeft"), torch.linspace(0, 1, 61))
    assert not weights(motion, "mouthSmileRight").any()
    assert (motion.poses.rotations[:, JOINT["left_eye"], 1] > 0.2).all()  # outwards is to the person's left
    facing = orientation(motion.poses.rotations, JOINT["head"])[:, :, 2]
    assert_close(facing[:, 0], -torch.linspace(-0.5, 0.5, 61).sin(), atol=1e-3, rtol=0)
    assert_close(motion.poses.rotations[-1, :12], avatar.pose().rotations[:12])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (take()[:-9], "line 62"),
        (take().replace(",", " "), "not a Live Link Face"),
        ("", "not a Live Link Face"),
        (HEADER, "no face"),
        (take().replace(",0.5,", ",50,"), "between 0 and 1"),
        (take() + take().partition("\n")[2], "backwards"),
    ],
    ids=range(6),
)
def test_a_damaged_or_foreign_table_is_refused(read, text, message):
    with pytest.raises(SplatarError, match=message):
        read(text)


def test_a_face_goes_on_a_body(avatar, read):
    body, face = wave(avatar), read(take())
    both = with_face(body, face)
    assert duration(both) == pytest.approx(duration(body))
    assert_close(weights(both, "mouthSmileLeft"), (torch.arange(120) / 60).clamp(max=1))
    assert_close(both.poses.rotations[:, :22], body.poses.rotations[:, :22])
    assert_close(both.poses.rotations[0, JOINT["left_eye"]], face.poses.rotations[0, JOINT["left_eye"]])


def test_another_persons_face_comes_without_their_posture_or_looks(avatar, tmp_path):
    plain = expressions(avatar)
    filmed = replace(expressions(avatar), leg_length=0.7)
    filmed.poses.rotations[:, 0, 0] += 0.4  # as a phone held low sees it
    weights(filmed, "mouthPucker").add_(0.3)
    filmed.save(tmp_path / "motion.npz")
    motion = read_motion(avatar, tmp_path)
    assert_close(motion.poses.expression, plain.poses.expression, atol=0.01, rtol=0)
    heads = (orientation(each.poses.rotations, JOINT["head"]) for each in (motion, plain))
    assert_close(*heads, atol=0.01, rtol=0)


def test_a_video_whose_frame_rate_drops_plays_at_its_true_pace(avatar, tmp_path):
    seconds = [*(frame / 30 for frame in range(30)), *(1 + frame / 10 for frame in range(11))]
    views = [View(image=f"{frame}.jpg", frame=frame, seconds=time) for frame, time in enumerate(seconds)]
    Capture(fps=20, frame_count=41, width=8, height=8, views=views).save(tmp_path / "work/frames/capture.json")
    filmed = replace(expressions(avatar).select([0] * 41), frames=torch.arange(41), fps=20, leg_length=0.7)
    weights(filmed, "mouthSmileLeft")[:] = torch.tensor(seconds) / 2  # It grows steadily, by the clock.
    filmed.save(tmp_path / "motion.npz")
    take = read_take(avatar, tmp_path)
    assert_close(weights(take.motion, "mouthSmileLeft"), torch.linspace(0, 1, 41))
    assert take.source_frames(torch.tensor([0.5, 1, 1.5])).tolist() == pytest.approx([15, 30, 35])
