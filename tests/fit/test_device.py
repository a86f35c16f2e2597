"""A fit whose errors are linearised on a GPU finds what the CPU finds."""

from dataclasses import replace

from torch.testing import assert_close

from splatar.body.parts import interior
from splatar.demo.video import demo_camera
from splatar.fit.figure import Figure
from splatar.fit.freedom import Freedom
from splatar.fit.identity import Identity, joint_offset_modes
from splatar.fit.landmarks import body_sets, face_set
from splatar.fit.outline import Silhouette
from splatar.fit.problem import SharedUnknowns, fit_identity, fit_poses
from splatar.formats.skeleton import JOINT_NAMES

from .truth import demo_person, still_path, true_evidence


def test_poses_and_identity_agree(gpu, body_model):
    camera, motion = demo_camera((90, 120)), demo_person().motion(50).select([0, 1])
    evidence = replace(true_evidence(motion, camera), cameras=still_path(camera, 2))
    figure, freedom = Figure.of(body_model), Freedom.of(body_model.rig, JOINT_NAMES, expressions=True)
    terms = [*body_sets(figure), face_set(), Silhouette.of(body_model, clothed=False)]
    unknowns = SharedUnknowns(body_model.face_shapes.nonzero()[:3, 0], joint_offset_modes(), ~interior(body_model), 1.7)

    def fit(seen):
        poses = fit_poses(figure, seen, motion.poses, terms, freedom, [3.0])
        identity, _ = fit_identity(body_model, Identity.mean(body_model), seen, poses, terms, freedom, [3.0], unknowns)
        return poses.rotations, poses.expression, identity.shape, identity.joint_offsets

    assert_close(fit(replace(evidence, device=gpu.device)), fit(evidence), atol=2e-3, rtol=0)
