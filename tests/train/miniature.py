"""A course so small that Triton's interpreter can train on it: a body of some hundred vertices, in a few pixels."""

from dataclasses import replace

import torch
from scipy.spatial import KDTree

from splatar.demo.video import demo_camera
from splatar.fit.evidence import OUTLINE_POINTS, Evidence
from splatar.fit.freedom import Freedom
from splatar.formats.skeleton import JOINT_NAMES
from splatar.geometry.meshes import spread_out
from splatar.render.triangles import interpolate, rasterize_triangles
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.targets import Target
from splatar.train.trainer import Course, Phase, Trainer

from ..fit.truth import observe, still_path

CAMERA = demo_camera((24, 32))
# The pretended GPU records an operation by its shapes, and torch knows none for this one, which works in place.
_SHAPES = torch.library.Library("aten", "IMPL", "Meta")
_SHAPES.impl("_fused_adam_.tensor_lr", lambda *tensors, **options: None)


def coarse(body, spacing=0.17):
    """With each cluster of vertices merged into one."""
    kept = spread_out(body.template, spacing)
    merged = torch.from_numpy(KDTree(body.template[kept]).query(body.template)[1])
    faces = merged[body.faces]
    faces = faces[(faces != faces.roll(1, 1)).all(1)].unique(dim=0)
    renumbered = torch.cat([merged, len(kept) + torch.arange(len(body.joints))])
    return replace(
        body,
        template=body.template[kept],
        faces=faces,
        corner_uvs=torch.zeros(len(faces), 3, 2),
        weights=body.weights[kept],
        shape_basis=body.shape_basis[:, kept],
        expression_basis=body.expression_basis[:, kept],
        mirror=merged[body.mirror[kept]],
        regions={name: region[kept] for name, region in body.regions.items()},
        landmarks=replace(body.landmarks, sources=renumbered[body.landmarks.sources]),
    )


def miniature_trainer(body_model, device, steps, alignments=0, **choices):
    """Of one view."""
    body = coarse(body_model)
    poses = body.rig.at_rest()[None]
    poses.translation[:, 1] = 0.9
    posed = body.posed(body.template, body.joints, poses[0])
    fragments = rasterize_triangles(posed + 0.02, body.faces, CAMERA.viewmat, CAMERA.K, CAMERA.width, CAMERA.height)
    paint = torch.cat([0.5 + 0.4 * (5 * posed).sin(), torch.ones(len(posed), 1)], 1)
    target = Target((255 * interpolate(paint, body.faces, fragments)).round().byte(), CAMERA)
    seen, nowhere = (
        observe(body.posed_landmarks(body.template, body.joints, poses), CAMERA),
        torch.zeros(1, OUTLINE_POINTS, 2),
    )
    marks = map(torch.from_numpy, (seen.points, seen.confidence, seen.guesses))
    evidence = Evidence(torch.arange(1), torch.zeros(1), *marks, nowhere, nowhere, still_path(CAMERA, 1))
    freedom, still = Freedom.of(body.rig, JOINT_NAMES, expressions=True), torch.ones(1, len(posed))
    settings = AvatarSettings().model_copy(update={"max_splats": 1}), TrainSettings(steps=steps)
    course = Course(evidence, [target], still, freedom, *settings, device=torch.device(device), **choices)
    return Trainer(course, Phase(range(steps), 1, alignments), body, poses)
