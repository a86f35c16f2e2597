"""The sam stage: Segment Anything, prompted from the landmarks."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from splatar.devices import choose_device
from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_folder
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.hub import IMAGENET
from splatar.formats.images import read_image, write_image
from splatar.formats.landmarks import LANDMARK
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.skeleton import SIDES
from splatar.formats.supplied import MASKS, supplied
from splatar.perceive.plate import person_unit
from splatar.perceive.segment import BAND, tidy
from splatar.perceive.weights import sam_folder
from splatar.settings.estimators import MaskSettings

SAM_FILE = "model.txt"
_SIDE = 1024  # of the image that every SAM takes
_MARGIN = 0.06  # of the person's size, round the crop
_UNSURE = 220  # in a rough mask, enough to keep a piece but not to fill a hole; see `tidy`
_JOINTS = ("ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle", "hand_9")
_PROMPTS = [LANDMARK[name] for name in ("nose", *(f"{side}_{joint}" for side in SIDES for joint in _JOINTS))]


class Segmenter:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import AutoConfig, Sam2Model, SamModel, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            kind = AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type
            network: Any = {"sam": SamModel, "sam2": Sam2Model, "sam2_video": Sam2Model}[kind]
            self.model, loading = network.from_pretrained(folder, use_safetensors=True, output_loading_info=True)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise SplatarError(f"{folder} does not hold a SAM or SAM 2 model in safetensors.") from error
        if loading["missing_keys"]:
            raise SplatarError(f"The model in {folder} lacks some of its weights.")
        self.model.to(device)
        self.device = device

    @torch.inference_mode()
    def logits(self, image: np.ndarray, points: np.ndarray, box: np.ndarray) -> np.ndarray:
        """(H, W), positive on the thing that has the (P, 2) `points` on it and the (2, 2) corners of `box` round it."""
        size = image.shape[1::-1]
        shrinks = min(size) > _SIDE
        square = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
        pixels, clicks, corners = (
            torch.tensor(values, dtype=torch.float32, device=self.device)
            for values in (
                (square / 255 - IMAGENET[0]) / IMAGENET[1],
                points * _SIDE / size - 0.5,
                box * _SIDE / size - 0.5,
            )
        )
        prompts = {
            "image_embeddings": self.model.get_image_embeddings(pixels.permute(2, 0, 1)[None]),
            "input_points": clicks[None, None] if len(points) else None,
            "input_boxes": corners.view(1, 1, 4),
            "multimask_output": False,
        }
        first = self.model(**prompts).pred_masks[0]
        second = self.model(**prompts, input_masks=first).pred_masks[0, 0, 0]
        return cv2.resize(second.numpy(force=True), size, interpolation=cv2.INTER_CUBIC)

    def person(self, image: np.ndarray, rough: np.ndarray, points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """(H, W) bool, given the view's rough mask and its row of the observations."""
        person, inside = np.zeros(rough.shape, bool), (rough > 127).view(np.uint8)
        left, top, width, height = cv2.boundingRect(inside)
        if not width:
            return person
        # SAM's masks have 256 pixels a side, so they are spent on the person alone.
        margin = 1 + round(_MARGIN * max(width, height))
        origin = np.maximum(0, [left - margin, top - margin])
        crop = np.s_[origin[1] : top + height + margin, origin[0] : left + width + margin]
        clicks = points[_PROMPTS][confidence[_PROMPTS] > 0.5]
        x, y = clicks.astype(int).clip(0, np.array(rough.shape[::-1]) - 1).T
        box = np.array([[left, top], [left + width, top + height]])
        found = self.logits(image[crop], clicks[inside[y, x] > 0] - origin, box - origin) > 0
        near = cv2.distanceTransform(1 - inside[crop], cv2.DIST_L2, 3) < 3 * BAND * person_unit(rough)
        person[crop] = tidy(found & near, rough[crop])
        return person


def segment_frames(frames: Path, landmarks: Path, out: Path, masks: MaskSettings, device: str) -> None:
    """Write `NNNNNN.png`, 255 on the person and 0 elsewhere."""
    views, seen = Capture.load(frames / CAPTURE_FILE).views, Observations.load(landmarks / OBSERVATIONS_FILE)
    segmenter = Segmenter(sam_folder(masks), choose_device(device))
    # A dataset's mask is the rough one then. It shows no doubt, even where it covers the gap under a bent arm.
    surest = _UNSURE if seen.whole_body and supplied(frames, MASKS) else 255
    with atomic_folder(out) as folder:
        for row, view in enumerate(tqdm(views, desc="sam", unit="frame")):
            image, rough = read_image(frames / view.image), read_image(landmarks / view.png_name)
            person = segmenter.person(image, np.minimum(rough, surest), seen.points[row], seen.confidence[row])
            write_image(folder / view.png_name, person * np.uint8(255))
        (folder / SAM_FILE).write_text(masks.sam_model, encoding="utf-8")
