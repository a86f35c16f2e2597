"""The stages from the fit on, run on a few frames of the demo person with true landmarks and masks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from splatar.cli.pipeline.cache import baked_body
from splatar.demo.video import demo_camera
from splatar.evaluate.stage import evaluate_avatar
from splatar.fit.stage import fit_body
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.images import write_image
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.perceive.cameras import estimate_cameras
from splatar.perceive.masks import MASKS_FILE, MaskSummary
from splatar.settings.sections import AvatarSettings, EvalSettings, FitSettings, SubjectSettings, TrainSettings
from splatar.train.stage import train_avatar

from ..fit.truth import as_bytes, demo_person, observe
from ..shared import made_once

CAMERA = demo_camera((180, 240))
TRAINING = {"steps": 20, "alignments": 2}
FEWEST_SPLATS = AvatarSettings.model_json_schema()["properties"]["max_splats"]["minimum"]


@dataclass(frozen=True)
class Studio:
    folder: Path

    @staticmethod
    def film(folder, frames, held_out=(), camera=CAMERA):
        """Of the performance in 50 frames, before a green screen."""
        person, studio = demo_person(), Studio(folder)
        motion = person.motion(50).select(list(frames))
        views = [View(image=f"{frame:06d}.jpg", frame=frame, held_out=frame in held_out) for frame in frames]
        capture = Capture(fps=motion.fps, frame_count=50, width=camera.width, height=camera.height, views=views)
        capture.save(folder / CAPTURE_FILE)
        for row, view in enumerate(views):
            colour, coverage = person.render(motion.poses[row], camera)
            write_image(folder / view.image, as_bytes(colour + (1 - coverage[..., None]) * torch.tensor([0, 0.8, 0])))
            write_image(folder / view.png_name, as_bytes(coverage))
        observe(person.landmarks(motion.poses), camera).save(folder / OBSERVATIONS_FILE)
        MaskSummary(sharpness=[1] * len(views)).save(folder / MASKS_FILE)
        return studio

    @property
    def perception(self):
        return dict.fromkeys(("frames", "landmarks", "masks"), self.folder)

    def overlook(self, rows=slice(None), landmarks=slice(None)):
        """As if the detector had not seen these."""
        seen = Observations.load(self.folder / OBSERVATIONS_FILE)
        for array in (seen.points, seen.confidence, seen.guesses):
            array[rows, landmarks] = 0
        seen.valid[:] = seen.confidence.any(1)
        seen.save(self.folder / OBSERVATIONS_FILE)

    def erase_masks(self, rows):
        capture = Capture.load(self.folder / CAPTURE_FILE)
        for row in rows:
            write_image(self.folder / capture.views[row].png_name, np.zeros((capture.height, capture.width), np.uint8))

    def fit(self, out, steps=2):
        cameras, settings = out / "first cameras.json", {"fit": FitSettings(steps=steps), "subject": SubjectSettings()}
        estimate_cameras(self.folder, self.folder, cameras)
        fit_body(**self.perception, cameras=cameras, body=baked_body(), out=out / "fit", **settings)

    def train(self, out, fit=None, **settings):
        train_avatar(
            **self.perception,
            fit=fit or out / "fit",
            body=baked_body(),
            **{f"out_{name}": path for name, path in _trained_files(out).items()},
            out_history=out / "training.json",
            checkpoint=out / "checkpoint.safetensors",
            avatar=AvatarSettings(max_splats=FEWEST_SPLATS),
            train=TrainSettings(**settings),
        )

    def evaluate(self, out, **settings):
        evaluate_avatar(**self.perception, **_trained_files(out), out=out / "eval", eval=EvalSettings(**settings))


def _trained_files(out):
    return {"avatar": out / "avatar.safetensors", "motion": out / "motion.npz", "cameras": out / "cameras.json"}


def small_run(tmp_path_factory):
    """One fit and one short training, shared by all tests: the studio, and the folder of results."""

    def make(root):
        studio = Studio.film(root / "shared frames", [0, 9, 15, 16, 22, 30, 31, 42], held_out=[16, 31])
        studio.fit(root / "shared", steps=4)
        studio.train(root / "shared", **TRAINING)

    root = made_once(tmp_path_factory, "small run", make)
    return Studio(root / "shared frames"), root / "shared"
