"""Remake the table of landmarks on the default body model, from Holistic's answers on our own renders.

    python scripts/find_landmarks.py BODY.safetensors

Bake the model again afterwards. With --check, only measure the given model, on other people and views.
"""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path

import torch
import typer
from landmark_solvers import View, place_face_landmarks, place_inner_landmarks
from torch import Tensor
from tqdm import tqdm

from splatar.body.anny.landmarks import TABLE
from splatar.body.model import BodyModel
from splatar.body.postures import curled_fingers, symmetric_pose
from splatar.demo.paint import Palette
from splatar.demo.performance import a_pose, expression, hands_up
from splatar.demo.person import DemoPerson
from splatar.formats.atomic import write_text
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS, LANDMARK_NAMES
from splatar.formats.motion import Pose
from splatar.formats.skeleton import FINGERS, JOINT
from splatar.geometry.cameras import Camera, intrinsics, look_at
from splatar.perceive.holistic import native_logs_silenced, track

PALETTES = (
    Palette(),
    Palette((0.5, 0.33, 0.24), (0.1, 0.08, 0.07), (0.2, 0.12, 0.08), (0.85, 0.82, 0.75), (0.35, 0.33, 0.3)),
    Palette((0.9, 0.73, 0.6), (0.12, 0.1, 0.1), (0.25, 0.16, 0.1), (0.6, 0.15, 0.15), (0.15, 0.15, 0.17)),
    Palette((0.92, 0.74, 0.66), (0.5, 0.38, 0.22), (0.3, 0.42, 0.55), (0.25, 0.27, 0.3), (0.6, 0.54, 0.42)),
)
FACES: tuple[dict[str, float], ...] = (
    {},
    {"jawOpen": 0.5},
    {"eyeBlink": 1.0},
    {"mouthSmile": 0.8, "jawOpen": 0.12, "mouthUpperUp": 0.3},
    {},
    {"jawOpen": 0.25, "browInnerUp": 0.5, "browOuterUp": 0.5},
)
# A shot: the pose, the landmark aimed at, the metres in view, and the camera's azimuth and elevation.
Shot = tuple[Pose, str, float, float, float]


def people(body: BodyModel, seed: int) -> Iterator[DemoPerson]:
    """Pairs of opposite shapes, so that they average to the template."""
    random = torch.Generator().manual_seed(seed)
    for first, second in (PALETTES[:2], PALETTES[2:]):
        shape = 0.6 * torch.randn(len(body.shape_basis), generator=random)
        yield DemoPerson(body, shape, first)
        yield DemoPerson(body, -shape, second)


def shots(body: BodyModel, group: str, random: torch.Generator) -> Iterator[Shot]:
    def pose(rotations: Tensor, **face: float) -> Pose:
        return Pose(rotations, torch.zeros(3), expression(body.rig, **face))

    def jitter(size: float) -> float:
        return size * (2 * float(torch.rand((), generator=random)) - 1)

    rest = body.rig.rest_pose
    if group == "face":
        yield pose(rest, jawOpen=0.15), "nose", 0.55, 0.0, 0.0
        for face, azimuth in itertools.product(FACES, (0.0, 0.3, -0.55)):
            gazing = rest.clone()
            gazing[[JOINT["left_eye"], JOINT["right_eye"]], 1] = 0.4 * azimuth
            yield pose(gazing, **face), "nose", 0.55, azimuth + jitter(0.12), jitter(0.25)
    elif group == "body":
        crouch = symmetric_pose({"left_hip": (-0.5, 0, 0.12), "left_knee": (0.8, 0, 0), "left_ankle": (-0.3, 0, 0)})
        for rotations, step in itertools.product((a_pose(), rest, hands_up() + crouch, 0.3 * a_pose()), range(8)):
            yield pose(rotations), "left_hip", 2.3, step * math.pi / 4 + jitter(0.4), 0.1 + jitter(0.15)
    else:
        for rotations, curl, twist in itertools.product((hands_up(), a_pose()), (0.0, 0.25, 0.6), (-0.9, -0.2, 0.5)):
            hands = curled_fingers(dict.fromkeys(FINGERS, curl)) + symmetric_pose({"left_wrist": (twist, 0, 0)})
            yield pose(rotations + hands), "left_shoulder", 1.7, jitter(0.7), jitter(0.2)


def observe(person: DemoPerson, shot: Shot, size: int) -> View:
    pose, aim, span, azimuth, elevation = shot
    target = person.landmarks(pose)[LANDMARK[aim]] * torch.tensor([0, 1, 1])
    distance, flat = 0.6 + 1.1 * span, math.cos(elevation)
    eye = target + distance * torch.tensor([flat * math.sin(azimuth), math.sin(elevation), flat * math.cos(azimuth)])
    camera = Camera(look_at(eye, target), intrinsics(size * distance / span, size, size), size, size)
    colour, coverage = person.render(pose, camera)
    image = colour + (1 - coverage[..., None]) * torch.tensor([0.68, 0.72, 0.72])
    detection = next(track([(255 * image).byte().contiguous().numpy()], [True]))
    assert detection, "Holistic found nobody"
    found = torch.from_numpy(detection.confidence > 0.5)[:, None]
    return View(person.shape, pose, camera, torch.where(found, torch.from_numpy(detection.points), torch.nan))


def collect(body: BodyModel, seed: int) -> dict[str, list[View]]:
    views: dict[str, list[View]] = {"face": [], "body": [], "hands": []}
    random = torch.Generator().manual_seed(seed)
    with native_logs_silenced() as terminal:
        for person in tqdm(list(people(body, seed)), unit="person", file=terminal):
            for group, size in (("face", 448), ("body", 640), ("hands", 960)):
                views[group] += [observe(person, shot, size) for shot in shots(body, group, random)]
    return views


def report(body: BodyModel, views: dict[str, list[View]]) -> None:
    for group, columns in LANDMARK_GROUPS.items():
        seen = views["hands" if "hand" in group else group]
        misses = torch.stack(
            [view.misses(body.posed_landmarks(*body.shaped(view.shape), view.pose)[columns], columns) for view in seen]
        ).norm(dim=-1)
        found = int(misses.isfinite().any(1).sum())
        print(f"{group}: median miss {1000 * misses.nanmedian():.1f} mm, found in {found} of {len(seen)} views")


def main(model: Path, check: bool = False) -> None:
    body = BodyModel.load(model)
    if check:
        report(body, collect(body, seed=1))
        return
    views, regions = collect(body, seed=0), body.regions
    hidden = regions["mouth_cavity"] | regions["eye_cavity"] | regions["teeth"] | regions["tongue"] | regions["ears"]
    table = place_inner_landmarks(body, views["body"], views["hands"])
    table |= place_face_landmarks(body, views["face"], (regions["head"] & ~hidden)[body.faces].all(1))
    write_text(TABLE, "{\n" + ",\n".join(f'"{name}": {json.dumps(table[name])}' for name in LANDMARK_NAMES) + "\n}\n")


if __name__ == "__main__":
    typer.run(main)
