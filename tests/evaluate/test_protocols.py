"""Which frames are scored, and what each protocol may know about them."""

import shutil

import pytest

from splatar.errors import SplatarError
from splatar.evaluate.scores import RENDERED, Metrics
from splatar.formats.images import read_image, write_image

from ..train.studio import Studio, small_run


@pytest.fixture
def run(tmp_path_factory, tmp_path):
    studio, out = small_run(tmp_path_factory)
    return Studio(shutil.copytree(studio.folder, tmp_path / "studio")), shutil.copytree(out, tmp_path / "out")


def test_only_the_fitted_protocol_looks_at_the_photo(run):
    studio, out = run

    def renders():
        studio.evaluate(out, frames=(31,), steps=2)
        return {str(file.relative_to(out / "eval")): file.read_bytes() for file in out.glob("eval/*/*")}

    before = renders()
    write_image(studio.folder / "000031.jpg", 255 - read_image(studio.folder / "000031.jpg"))
    after = renders()
    assert {name: before[name] == after[name] for name in after} == {
        "strict/000031.png": True,
        "fitted/000031.png": False,
    }


def test_a_training_frame_cannot_be_scored(run):
    with pytest.raises(SplatarError, match="frame 15, which is not held out"):
        run[0].evaluate(run[1], frames=(15, 16))


@pytest.mark.parametrize("asked", [None, (16, 31)])
def test_a_frame_with_an_empty_mask_is_drawn_but_not_scored(run, asked):
    studio, out = run
    studio.erase_masks([3])
    if asked:
        studio.overlook(rows=3)
    studio.evaluate(out, frames=asked, steps=1)
    protocols = Metrics.load(out / "eval" / "metrics.json").protocols
    assert not any(16 in protocol.frames for protocol in protocols.values())
    for name in RENDERED:
        assert list(protocols[name].frames) == [31]
        assert read_image(out / "eval" / name / "000016.png")[..., 3].mean() > 10
