"""A video drives an avatar through the workflow, once."""

import pytest

import splatar
from splatar.cli.pipeline.cache import CACHE_VARIABLE


@pytest.fixture
def cache(tmp_path, monkeypatch, body_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "body").symlink_to(body_path.parents[1])
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_file_that_is_no_video_gets_one_sentence(avatar, cache, tmp_path):
    (video := tmp_path / "Zoë's {take}.MP4").write_text("notes")
    with pytest.raises(splatar.SplatarError) as refusal:
        splatar.load_motion(avatar, video)
    assert str(refusal.value) == f"{video} is not a video."


@pytest.mark.slow
def test_a_filmed_smile_drives_the_face_alone_and_is_tracked_once(avatar, cache, samples):
    motion = splatar.load_motion(avatar, samples / "clips" / "smile.mp4")
    smile = motion.poses.expression[:, motion.expression_names.index("mouthSmileLeft")]
    assert smile[:10].max() < 0.1 < 0.35 < smile[30:55].min()
    assert (motion.poses.rotations[:, :12] == avatar.pose().rotations[:12]).all()
    (fitted,) = cache.glob("drivers/*/smile/work/fit/motion.npz")
    made = fitted.stat().st_mtime_ns
    splatar.load_motion(avatar, "wave", face=samples / "clips" / "smile.mp4")
    assert fitted.stat().st_mtime_ns == made
