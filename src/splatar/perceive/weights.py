"""The optional estimators' weights. They are fetched once, before the jobs, which then need no network."""

import sys
from importlib.util import find_spec
from pathlib import Path

from splatar.body.files import Missing
from splatar.errors import SplatarError
from splatar.formats.hub import hub_file
from splatar.settings.estimators import LandmarkSettings, MaskSettings
from splatar.settings.root import Settings

_MMPOSE = "https://download.openmmlab.com/mmpose/v1/projects/"
_DETECTOR = "rtmposev1/onnx_sdk/yolox_m_8xb8-300e_humanart-c2c7a14a.zip"
_POSE_MODELS = {
    "dwpose": "rtmposev1/onnx_sdk/rtmpose-l_simcc-ucoco_dw-ucoco_270e-384x288-2438fd99_20230728.zip",
    "rtmw": "rtmw/onnx_sdk/rtmw-dw-x-l_simcc-cocktail14_270e-384x288_20231122.zip",
}
_LIBRARIES = {"dwpose": "rtmlib", "rtmw": "rtmlib", "sam": "transformers"}


def missing_for_estimators(settings: Settings) -> list[Missing]:
    """The libraries and the named files that are not there."""
    chosen = (settings.landmarks.estimator, settings.masks.estimator)
    missing = [
        Missing(library, Path(sys.prefix), "it as splatar's `estimators` extra, which `make setup` includes")
        for name, library in _LIBRARIES.items()
        if name in chosen and not find_spec(library)
    ]
    for section in "landmarks", "masks", "eval":
        for key, path in getattr(settings, section):
            if isinstance(path, Path) and not path.exists():
                missing.append(Missing(path.name, path.parent, f"it, or correct {section}.{key}"))
    return missing


def onnx_files(landmarks: LandmarkSettings) -> tuple[Path, Path]:
    """The person detector and the pose model."""
    return (
        landmarks.detector_model or _download(_DETECTOR, "detector_model"),
        landmarks.pose_model or _download(_POSE_MODELS[landmarks.estimator], "pose_model"),
    )


def _download(name: str, setting: str) -> Path:
    from rtmlib.tools.file import download_checkpoint

    try:
        return Path(download_checkpoint(_MMPOSE + name))
    except OSError as error:
        raise SplatarError(
            f"Cannot download {_MMPOSE + name}; unpack it by hand and name its ONNX file in landmarks.{setting}."
        ) from error


def sam_folder(masks: MaskSettings) -> Path:
    if masks.sam_folder:
        return masks.sam_folder
    hub_file(masks.sam_model, "config.json", remedy := "name a folder with the model in masks.sam_folder")
    return hub_file(masks.sam_model, "model.safetensors", remedy).parent
