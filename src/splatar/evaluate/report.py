"""The report stage: one page that needs no other file, no script and no network."""

import base64
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from jinja2 import Environment, PackageLoader, StrictUndefined

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.capture.footage import Footage
from splatar.caricature import summary as caricature_files
from splatar.evaluate.advice import POOR_FIT, Findings, advise, face_pixels, fit_errors
from splatar.evaluate.caricature.pictures import strips
from splatar.evaluate.charts import Chart, line_chart
from splatar.evaluate.coverage import coverage_views, seen_shares, unseen_sides
from splatar.evaluate.scores import METRICS_FILE, Metrics
from splatar.evaluate.sheet import pose_sheet, side_views
from splatar.evaluate.stills import held_out_stills, telling_views, tracking_still
from splatar.evaluate.timings import read_timing
from splatar.fit.identity import IDENTITY_FILE, Identity
from splatar.fit.summary import CAMERAS_FILE, MOTION_FILE, SUMMARY_FILE, FitSummary
from splatar.formats.atomic import write_text
from splatar.formats.cameras import Cameras
from splatar.formats.dropped import DROPPED_FILE, DROPPED_PICTURE, Dropped
from splatar.formats.images import read_image
from splatar.formats.motion import Motion, Pose
from splatar.geometry.cameras import CameraPath
from splatar.train.history import TrainingHistory

_LARGE, _SMALL = 640, 448  # pixels on a picture's longer side
_JPEG_QUALITY = 88


@torch.no_grad()
def write_report(
    name: str,
    frames: Path,
    landmarks: Path,
    masks: Path,
    fit: Path,
    body: Path,
    avatar: Path,
    history: Path,
    evaluation: Path,
    benchmarks: list[Path],
    out: Path,
    caricature: Path | None = None,
) -> None:
    footage, model, training = (
        Footage.load(frames, landmarks, masks),
        Avatar.load(avatar),
        TrainingHistory.load(history),
    )
    summary, metrics = FitSummary.load(fit / SUMMARY_FILE), Metrics.load(evaluation / METRICS_FILE)
    cameras, poses = Cameras.load(fit / CAMERAS_FILE), Motion.load(fit / MOTION_FILE).poses[footage.capture.pose_rows()]
    person, path = Identity.load(fit / IDENTITY_FILE).applied(BodyModel.load(body)), CameraPath.of(cameras)
    page = render_page(
        name=name,
        capture=footage.capture,
        training=training,
        metrics=metrics,
        timings=[read_timing(benchmark) for benchmark in benchmarks],
        advice=advise(gather_findings(footage, summary, cameras, poses, training)),
        sides=side_views(model, _LARGE),
        sheet=pose_sheet(model, _SMALL),
        caricature=caricature and _caricature(caricature),
        coverage=coverage_views(model, _LARGE),
        shares=seen_shares(model.body, model.filmed),
        held_out=held_out_stills(footage, metrics, evaluation, _LARGE),
        tracking={
            summary.views[view].frame: tracking_still(footage, view, person, poses[view], path[view], _SMALL)
            for view in telling_views(fit_errors(summary), footage.observations.valid)
        },
        dropped=_dropped(landmarks),
        loss_chart=line_chart(training.steps, {"loss": training.losses}, "step", "loss for each pixel"),
        fit_chart=_fit_chart(footage, summary),
    )
    write_text(out, page)


def gather_findings(
    footage: Footage, summary: FitSummary, cameras: Cameras, poses: Pose, training: TrainingHistory
) -> Findings:
    valid = footage.observations.valid
    trained = [index for index, view in enumerate(footage.capture.views) if view.frame in training.frames]
    return Findings(
        no_scene_reason=None if cameras.is_rig else cameras.no_scene_reason,
        unlocated_share=float(np.mean([not view.located for view in cameras.views])),
        unseen_sides=unseen_sides(poses[trained], CameraPath.of(cameras).select(trained)),
        resting_joints=summary.resting_joints,
        face_pixels=face_pixels(footage.observations),
        rejected_share=float(1 - valid.mean()),
        poorly_fitted_share=float((fit_errors(summary)[valid] > POOR_FIT).mean()),
        pose_drift=training.pose_drift,
    )


def _dropped(landmarks: Path) -> dict[str, Any] | None:
    if not (landmarks / DROPPED_PICTURE).exists():
        return None
    return {"losses": Dropped.load(landmarks / DROPPED_FILE).losses, "sheet": read_image(landmarks / DROPPED_PICTURE)}


def _caricature(folder: Path) -> dict[str, Any]:
    refusal = caricature_files.CaricatureSummary.load(folder / caricature_files.SUMMARY_FILE).refusal
    return {
        "refusal": refusal,
        "strips": [] if refusal else strips(Avatar.load(folder / caricature_files.AVATAR_FILE), _SMALL),
    }


def render_page(**content: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["jpeg"] = _jpeg_url
    return environment.get_template("report.html").render(content)


def _fit_chart(footage: Footage, summary: FitSummary) -> Chart:
    def millimetres(error: str) -> list[float | None]:
        return [None if (metres := getattr(view, error)) is None else 1000 * metres for view in summary.views]

    return line_chart(
        [view.frame for view in summary.views],
        {"landmarks": millimetres("landmark_error"), "outline": millimetres("outline_error")},
        "frame",
        "median error, mm",
        {
            "held out": [view.held_out for view in footage.capture.views],
            "rejected": (~footage.observations.valid).tolist(),
        },
    )


def _jpeg_url(image: np.ndarray) -> str:
    data = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(data.tobytes()).decode()}"
