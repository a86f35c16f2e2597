"""From the settings to the field, the further losses and the phases of a training run."""

from dataclasses import replace
from functools import partial

from splatar.body.model import BodyModel
from splatar.settings.paper import FieldSettings, LossSettings
from splatar.train.backdrop import Backdrop
from splatar.train.face_loss import FaceLoss
from splatar.train.lpips import Lpips, LpipsLoss
from splatar.train.paper.in_scene import InSceneLoss
from splatar.train.paper.learner import PaperLearner
from splatar.train.parts import Addon, Switches
from splatar.train.trainer import Course, Phase, plan_phases


def as_chosen(
    course: Course, model: BodyModel, backdrop: Backdrop | None, field: FieldSettings, loss: LossSettings
) -> tuple[Course, list[Phase]]:
    """`model` is the body of the mean shape."""
    addons: list[Addon] = [FaceLoss(loss.face)] if loss.face else []
    lpips = LpipsLoss(loss.lpips, Lpips("vgg", loss.lpips_weights).to(course.device)) if loss.lpips else None
    if field.kind == "paper" and backdrop:
        addons.append(InSceneLoss(backdrop, lpips))
    elif lpips:
        addons.append(lpips)
    switches = Switches(loss.laplacian, field.joint_offsets, field.pose_conditioning)
    course, train = replace(course, addons=tuple(addons), switches=switches), course.train
    if field.kind == "direct":
        return course, plan_phases(train, course.side)
    learner = partial(PaperLearner, model=model, field=field, train=train)
    return replace(course, learner=learner), [Phase(range(train.steps), 1, train.alignments)]
