"""The table that says where the detector's landmarks lie. `scripts/find_landmarks.py` makes it."""

import json
from pathlib import Path

import torch
from torch import Tensor

from splatar.body.anny.bones import BONE
from splatar.body.model import Landmarks
from splatar.formats.landmarks import LANDMARK_NAMES

TABLE = Path(__file__).with_name("landmarks.json")
_SOURCES = 4


def read_landmarks(skin_weights: Tensor) -> Landmarks:
    """Each entry is a `mix` of vertices and joints. It is skinned like them, unless it names its `bones`."""
    table = json.loads(TABLE.read_bytes())
    source_weights = torch.cat([skin_weights, torch.eye(len(BONE))])
    sources = torch.zeros(len(LANDMARK_NAMES), _SOURCES, dtype=torch.long)
    coefficients = torch.zeros(len(LANDMARK_NAMES), _SOURCES)
    weights = torch.zeros(len(LANDMARK_NAMES), len(BONE))
    for row, name in enumerate(LANDMARK_NAMES):
        for column, (source, coefficient) in enumerate(table[name]["mix"].items()):
            sources[row, column] = len(skin_weights) + BONE[source] if source in BONE else int(source)
            coefficients[row, column] = coefficient
        for bone, weight in table[name].get("bones", {}).items():
            weights[row, BONE[bone]] = weight
        if not weights[row].any():
            weights[row] = coefficients[row].clamp(min=0) @ source_weights[sources[row]]
    return Landmarks(sources, coefficients / coefficients.sum(1, keepdim=True), weights / weights.sum(1, keepdim=True))
