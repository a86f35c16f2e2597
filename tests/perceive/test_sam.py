"""From 133 keypoints through the landmarks, sam and masks stages, with stand-ins for Holistic and SAM's network."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from splatar.errors import SplatarError
from splatar.formats import supplied
from splatar.formats.capture import CAPTURE_FILE
from splatar.formats.images import read_image, write_image
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.perceive import landmarks, sam
from splatar.perceive.cameras import estimate_cameras
from splatar.perceive.keypoints import as_observations
from splatar.perceive.masks import refine_masks
from splatar.perceive.people.crowd import Sighting, backdrop
from splatar.perceive.people.looks import describe
from splatar.settings.estimators import MaskSettings

from .test_keypoints import capture_of, person

CAPTURE = capture_of(range(4), held_out=[3], width=200, height=150)
KEYPOINTS = np.stack([person(100, 75)] * 4)
BOX, GAP, STRANGER = np.s_[40:110, 60:140], np.s_[60:70, 90:100], np.s_[10:40, 10:30]


def drawn(*parts):
    mask = np.zeros((150, 200), np.uint8)
    for part in parts:
        mask[part] = 255
    return mask


TRUTH = drawn(BOX) - drawn(GAP)


def overlap(first, second):
    return np.minimum(first, second).sum() / np.maximum(first, second).sum()


class RedFinder:
    """Has the calls of transformers' SAM models, and segments whatever is red."""

    def get_image_embeddings(self, pixels):
        assert pixels.shape == (1, 3, 1024, 1024)
        return F.avg_pool2d(pixels[:, :1], 4)

    def __call__(self, image_embeddings, **prompts):
        self.prompts = prompts
        return SimpleNamespace(pred_masks=image_embeddings[None])


@pytest.fixture
def network(monkeypatch):
    def load(self, folder, device):
        self.model, self.device = found, device

    found = RedFinder()
    monkeypatch.setattr(sam.Segmenter, "__init__", load)
    return found


@pytest.fixture
def frames(tmp_path):
    """A red person with a gap in them, and a red stranger."""
    (folder := tmp_path / "frames").mkdir()
    CAPTURE.save(folder / CAPTURE_FILE)
    for view in CAPTURE.views:
        write_image(folder / view.image, (TRUTH + drawn(STRANGER))[..., None] * np.uint8([1, 0, 0]))
    np.save(tmp_path / "keypoints.npy", KEYPOINTS)
    return folder


def supply_masks(frames, mask):
    (folder := frames / supplied.SUPPLIED_FOLDER / supplied.MASKS).mkdir(parents=True)
    for view in CAPTURE.views:
        write_image(folder / view.png_name, mask)


def test_sam_is_prompted_in_its_own_pixels_and_cleaned_up(network, frames):
    seen, image = as_observations(KEYPOINTS, 200, 150), read_image(frames / "000000.png")
    points, confidence = seen.points[0], 0 * seen.confidence[0]
    for name, place, sure in ("nose", (80, 50), 1), ("left_hip", (120, 90), 0.2), ("left_wrist", (20, 20), 1):
        points[LANDMARK[name]], confidence[LANDMARK[name]] = place, sure
    image[36:38, 100:102] = (255, 0, 0)  # a speck, close enough to be in the crop
    segmenter = sam.Segmenter(None, torch.device("cpu"))
    assert overlap(segmenter.person(image, drawn(BOX), points, confidence), drawn(BOX) > 0) == 1

    corner, opposite = network.prompts["input_boxes"].view(2, 2)
    (click,) = network.prompts["input_points"][0, 0]
    assert ((click - corner) / (opposite - corner)).tolist() == pytest.approx([20 / 80, 10 / 70])
    assert ((corner + opposite) / 2).tolist() == pytest.approx([511.5, 511.5])
    assert network.prompts["input_masks"].shape == (1, 1, 256, 256)
    assert not segmenter.person(image, drawn(), points, confidence).any()


def test_sam_opens_the_gaps_that_a_datasets_coarse_masks_cover(network, frames, tmp_path):
    supply_masks(frames, drawn(BOX))
    marks, outlines, cameras = tmp_path / "landmarks", tmp_path / "sam", tmp_path / "cameras.json"
    landmarks.detect_landmarks(frames, marks, 1, tmp_path / "keypoints.npy")
    sam.segment_frames(frames, marks, outlines, MaskSettings(sam_folder=tmp_path), "cpu")
    assert overlap(read_image(outlines / "000003.png"), TRUTH) > 0.995

    estimate_cameras(frames, marks, cameras)
    refine_masks(frames, marks, cameras, tmp_path / "softened", 1, sam=outlines)
    assert ((read_image(tmp_path / "softened" / "000003.png") > 127) == (TRUTH > 0)).mean() > 0.999
    refine_masks(frames, marks, cameras, tmp_path / "as given", 1)
    assert (read_image(tmp_path / "as given" / "000003.png") == drawn(BOX)).all()


def test_supplied_keypoints_and_masks_need_no_detector(frames, tmp_path, monkeypatch):
    monkeypatch.delattr(landmarks, "find_people")
    supply_masks(frames, TRUTH)
    shutil.move(tmp_path / "keypoints.npy", frames / supplied.SUPPLIED_FOLDER / supplied.KEYPOINTS)
    landmarks.detect_landmarks(frames, tmp_path / "landmarks", 1)
    seen = Observations.load(tmp_path / "landmarks" / OBSERVATIONS_FILE)
    assert seen.whole_body and seen.valid.all()
    assert seen.points[2, LANDMARK["nose"]].tolist() == KEYPOINTS[2, 0, :2].tolist()
    assert (read_image(tmp_path / "landmarks" / "000002.png") == TRUTH).all()


def test_holistic_lends_masks_and_guesses_only_where_it_follows_the_same_person(frames, tmp_path, monkeypatch):
    def detect(frames, capture, folder, threads):
        found, sightings = as_observations(KEYPOINTS + np.array([5, 5, 0]), 200, 150), []
        for row, part in enumerate((BOX, BOX, STRANGER, BOX)):
            write_image(path := folder / f"{row}.png", drawn(part))
            image, guesses = read_image(frames / capture.views[row].image), found.guesses[row] + row + 1
            guesses[LANDMARK["left_shoulder"], 0] += 0.4
            look, behind = describe(image, drawn(part), found.points[row], guesses), backdrop(image, drawn(part))
            sightings.append(Sighting(row, found.points[row], found.confidence[row], guesses, path, look, behind))
        return sightings

    monkeypatch.setattr(landmarks, "_detect", detect)
    landmarks.detect_landmarks(frames, out := tmp_path / "landmarks", 1, tmp_path / "keypoints.npy")
    seen = Observations.load(out / OBSERVATIONS_FILE)
    assert seen.points[:, LANDMARK["nose"]].tolist() == KEYPOINTS[:, 0, :2].tolist()
    assert seen.guesses[:, LANDMARK["nose"], 0].tolist() == [1, 2, 2, 4]
    assert not seen.guesses[:, LANDMARK_GROUPS["face"]].any()
    assert (read_image(out / "000001.png") == drawn(BOX)).all()
    hull = read_image(out / "000002.png")
    assert hull[50:100, 75:125].min() > 127 and not hull[STRANGER].any()


def test_keypoints_of_nobody_get_a_sentence(frames, tmp_path):
    supply_masks(frames, TRUTH)
    np.save(tmp_path / "keypoints.npy", 0 * KEYPOINTS)
    with pytest.raises(SplatarError, match="No person was found"):
        landmarks.detect_landmarks(frames, tmp_path / "landmarks", 1, tmp_path / "keypoints.npy")


@pytest.mark.slow
def test_the_real_network_finds_the_outline_inside_a_loose_mask(frames):
    pytest.importorskip("transformers")
    folder = sam.sam_folder(MaskSettings(sam_model="facebook/sam2.1-hiera-tiny"))
    seen, loose = as_observations(KEYPOINTS, 200, 150), drawn(np.s_[35:115, 55:145])
    image = drawn(BOX)[..., None] * np.uint8([1, 0, 0])
    found = sam.Segmenter(folder, torch.device("cpu")).person(image, loose, seen.points[0], seen.confidence[0])
    assert overlap(found, drawn(BOX) > 0) > 0.95 > overlap(loose, drawn(BOX))
