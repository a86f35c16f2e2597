"""Each layout gives back what was written into it, with the dataset's own split, and faults get one sentence."""

import pickle
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from splatar.capture.datasets.neuman import official_split
from splatar.capture.footage import Footage
from splatar.capture.frames import extract_frames
from splatar.capture.layouts import recognise, source_files
from splatar.errors import SplatarError
from splatar.formats.cameras import Cameras
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.images import read_image
from splatar.formats.parameters import Parameters
from splatar.formats.supplied import CAMERAS, FIRST_FACES, FIRST_POSES, KEYPOINTS, MASKS, POSES, supplied
from splatar.formats.video import write_video
from splatar.settings.sections import FrameSettings, SplitSettings

from .written import add_estimates, noise, put, write_exavatar, write_images, write_neuman, write_sparse, write_xhumans

TAKES = {"train/Take2": range(4), "train/Take10": range(4, 7), "test/Take1": range(7, 10)}


@pytest.fixture
def ingest(tmp_path):
    def run(folder, test_frames=None, **settings):
        out = tmp_path / "out"
        extract_frames(folder, out, FrameSettings(**settings), SplitSettings(test_frames=test_frames))
        return Footage(Capture.load(out / CAPTURE_FILE), None, out, supplied(out, MASKS))

    return run


def held_out(footage):
    return [view.frame for view in footage.capture.views if view.held_out]


def assert_same_views(footage, recording, frames):
    cameras = Cameras.load(supplied(footage.frames, CAMERAS))
    assert len(footage.capture.views) == len(frames)
    for row, frame in enumerate(frames):
        assert (footage.image(row) == recording.images[frame]).all()
        assert (footage.mask(row) == recording.masks[frame]).all()
        assert np.allclose(cameras.views[row].K, recording.K)
        assert np.allclose(cameras.views[row].viewmat, recording.viewmats[frame])


def test_the_split_is_neumans_for_any_length():
    for count in range(10, 300):
        stride = int(1 / (count // 5) * count)  # as NeuMan computes it, in floating point
        test, validation = official_split(count)
        assert test + validation == list(range(count))[stride // 2 :: stride], count
        assert len(validation) - len(test) in (0, 1)


def test_neuman_leaves_out_its_validation_frames_and_inverts_its_masks(tmp_path, ingest):
    recording = noise(21)
    footage = ingest(write_neuman(tmp_path / "bike", recording))
    assert footage.capture.layout == "neuman" and held_out(footage) == [2, 7]
    assert_same_views(footage, recording, [frame for frame in range(21) if frame not in (12, 17)])


def test_neuman_with_exavatars_additions_trains_on_those_masks_and_scores_on_its_own(tmp_path, ingest):
    recording, other = noise(10), noise(11)
    folder = add_estimates(write_neuman(tmp_path / "bike", recording), other)
    (folder / "test_split.txt").write_bytes(b"\xef\xbb\xbf00003.png\r\n")
    put(folder / "train_split.txt", "00000.png\n00001.png\n00002.png\n00009.png\n")
    footage = ingest(folder)
    assert [view.frame for view in footage.capture.views] == [0, 1, 2, 3, 9] and held_out(footage) == [3]
    assert (footage.mask(3) == other.masks[3]).all() and (footage.scoring_mask(3) == recording.masks[3]).all()
    assert np.allclose(Parameters.load(supplied(footage.frames, POSES)).transl[3], other.transl[3] + 1)  # unsmoothed


def test_neumans_real_camera_file(tmp_path, ingest, samples):
    recording = noise(5)
    recording.images, recording.depths = np.zeros((5, 711, 1265, 3), np.uint8), np.zeros((5, 711, 1265))
    folder = write_neuman(tmp_path / "bike", recording)
    shutil.copy(samples / "formats" / "neuman-cameras.txt", folder / "sparse" / "cameras.txt")
    footage = ingest(folder, max_side=253)
    K = Cameras.load(supplied(footage.frames, CAMERAS)).views[0].K
    assert np.allclose(K, [[1043.83 / 5, 0, 253 / 2], [0, 1043.83 * 142 / 711, 142 / 2], [0, 0, 1]])


def test_xhumans_takes_share_a_time_line_with_gaps(tmp_path, ingest):
    recording = noise(10)
    footage = ingest(write_xhumans(tmp_path / "00028", recording, TAKES))
    frames = [view.frame for view in footage.capture.views]
    assert frames == [0, 1, 2, 3, 63, 64, 65, 125, 126, 127] and held_out(footage) == frames[7:]
    assert footage.capture.views[4].source == "train/Take10/render/image/color_000011.png"
    assert_same_views(footage, recording, range(10))
    assert (footage.depth(8) == recording.depths[8]).all() and footage.depth(0) is None
    poses = Parameters.load(supplied(footage.frames, POSES))
    assert np.allclose(poses.rotations, recording.rotations) and np.allclose(poses.transl, recording.transl)
    assert poses.frames.tolist() == frames and np.allclose(poses.shape, np.arange(10) / 100)
    assert (poses.model, poses.relaxed_hands, poses.in_camera) == ("smplx-female", True, False)
    assert Cameras.load(supplied(footage.frames, CAMERAS)).no_scene_reason


def test_an_exavatar_folder_supplies_everything(tmp_path, ingest):
    recording = noise(12)
    folder = write_exavatar(tmp_path / "me", recording, test=[4, 10])
    (folder / "keypoints_whole_body" / "2.json").unlink()
    footage = ingest(folder)
    assert held_out(footage) == [4, 10]
    assert_same_views(footage, recording, range(12))
    recording.keypoints[2] = 0
    assert np.allclose(np.load(supplied(footage.frames, KEYPOINTS)), recording.keypoints)
    poses, first, faces = (Parameters.load(supplied(footage.frames, n)) for n in (POSES, FIRST_POSES, FIRST_FACES))
    assert np.allclose(poses.transl, recording.transl) and poses.in_camera and poses.face_offsets.shape == (10475, 3)
    assert np.allclose(poses.rotations, recording.rotations) and np.allclose(first.rotations, recording.rotations)
    assert faces.frames.tolist() == [0, *range(2, 12)] and np.allclose(faces.expression[:, 0], faces.frames / 100)

    other = noise(13)
    write_sparse(folder / "sparse", other, "image{}.jpg")
    cameras = Cameras.load(supplied(ingest(folder).frames, CAMERAS))
    assert np.allclose([view.viewmat for view in cameras.views], other.viewmats[:12])
    footage = ingest(folder, ignore=("cameras", "masks"))
    assert [name for name in (CAMERAS, MASKS, POSES, KEYPOINTS) if supplied(footage.frames, name)] == [KEYPOINTS]


def test_a_frame_on_both_of_exavatars_lists_is_not_scored(tmp_path, ingest):
    folder = write_exavatar(tmp_path / "me", noise(8), test=[3], fitted=False)
    put(folder / "frame_list_test.txt", "2\n3\n")
    assert held_out(ingest(folder)) == [3]
    assert held_out(ingest(folder, test_frames=[[5, 6]])) == [5, 6]


def test_scaling_down_keeps_keypoints_and_cameras_on_the_picture(tmp_path, ingest):
    recording = noise(6, 192, 256)
    footage = ingest(write_exavatar(tmp_path / "me", recording, test=[1], fitted=False), max_side=128, max_count=4)
    frames = [view.frame for view in footage.capture.views]
    assert len(frames) == 5 and footage.image(0).shape == (128, 96, 3) and footage.mask(0).shape == (128, 96)
    assert np.allclose(np.load(supplied(footage.frames, KEYPOINTS)), recording.keypoints[frames] * (0.5, 0.5, 1))
    assert np.allclose(Cameras.load(supplied(footage.frames, CAMERAS)).views[0].K[:2], recording.K[:2] / 2)


def test_images_go_in_natural_order(tmp_path, ingest):
    recording = noise(12)
    folder = write_images(tmp_path / "Zoë", recording)
    put(folder / "._shot 0.PNG", "what macOS leaves on a memory stick")
    footage = ingest(folder, fps=12)
    assert footage.capture.fps == 12 and len(held_out(footage)) == 1
    assert all((footage.image(row) == image).all() for row, image in enumerate(recording.images))


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_photos_are_turned_upright(tmp_path, ingest, orientation, turns):
    upright = np.zeros((64, 48, 3), np.uint8)
    upright[:16, :16] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    (folder := tmp_path / "photos").mkdir()
    for number in range(4):
        Image.fromarray(np.rot90(upright, turns)).save(folder / f"IMG_{number}.JPG", exif=exif, quality=95)
    assert np.abs(ingest(folder).image(0).astype(int) - upright).mean() < 1


@pytest.mark.parametrize("form", ["0 or 1", "red", "cut-out", "16 bits", "one bit", "16-bit 0 or 1"])
def test_masks_as_tools_save_them(tmp_path, ingest, form):
    recording = noise(4)
    folder = write_images(tmp_path / "me", recording)
    for frame, mask in enumerate(recording.masks):
        forms = {"0 or 1": mask // 255, "red": np.dstack([mask // 2, 0 * mask, 0 * mask]), "one bit": mask > 0}
        forms |= {"cut-out": np.dstack([recording.images[frame], mask]), "16 bits": mask.astype(np.uint16) * 257}
        forms["16-bit 0 or 1"] = mask.astype(np.uint16) // 255
        put(folder / "masks" / f"shot {frame}.PNG.png", forms[form])
    assert (ingest(folder).mask(2) == recording.masks[2]).all()


def test_a_videos_masks_go_by_their_order(tmp_path, ingest):
    recording, folder = noise(10), tmp_path / "me"
    write_video(folder / "take.mkv", recording.images, 30)
    for frame, mask in enumerate(recording.masks):
        put(folder / "masks" / f"{frame + 1}.png", mask)
    assert (read_image(supplied(ingest(folder).frames, MASKS) / "000009.png") == recording.masks[9]).all()
    (folder / "masks" / "3.png").unlink()
    with pytest.raises(SplatarError, match="holds 9 masks, but the video has 10 frames"):
        ingest(folder)


class Runs:
    def __reduce__(self):
        return print, ("It ran.",)


@pytest.mark.parametrize(
    ("layout", "path", "content", "sentence"),
    [
        ("neuman", "segmentations/00003.png", None, "has no file for 00003.png"),
        ("neuman", "images/00003.png", b"\x89PNG", "00003.png is missing or damaged"),
        ("neuman", "images/00003.png", np.zeros((9, 9), np.uint8), "is 9×9 pixels, but the first frame is 48×64"),
        ("neuman", "images/3.jpg", b"", "are both frame 3"),
        ("neuman", "test_split.txt", b"00077.png", "lists '00077.png', but there is no such frame"),
        ("xhumans", "train/Take2/render/image/color_000012.png", None, "should hold 3×4×4 finite numbers"),
        ("xhumans", "train/Take2/SMPLX/mesh-f00011_smplx.pkl", pickle.dumps(Runs()), "reads only arrays"),
        ("xhumans", "gender.txt", None, "Cannot read .*gender.txt"),
        ("exavatar", "cam_params/2.json", b'{"R": 1}', "2.json should hold 2 finite numbers under 'focal'"),
        ("exavatar", "keypoints_whole_body/2.json", b"[[1, 2", "2.json is not JSON"),
        ("images", "shot 3.HEIC", b"", "is not an image"),
    ],
)
def test_a_fault_gets_one_sentence_and_leaves_no_capture(tmp_path, ingest, layout, path, content, sentence):
    extras = {"xhumans": [TAKES], "exavatar": [[4]]}.get(layout, [])
    folder = globals()[f"write_{layout}"](tmp_path / "in", noise(10), *extras)
    assert recognise(folder) == layout
    if content is None:
        assert folder / path in source_files(folder)
        (folder / path).unlink()
    else:
        (folder / path).write_bytes(content) if isinstance(content, bytes) else put(folder / path, content)
        assert folder / path in source_files(folder)
    with pytest.raises(SplatarError, match=sentence):
        ingest(folder)
    assert [entry.name for entry in tmp_path.iterdir()] == ["in"]
