"""Converting expressions between ARKit's weights, FLAME's codes and SMPL-X's codes.

The SMPL-X bake lays all three sets on FLAME's face, with the jaw's rotation, and keeps the inner product of each pair:
`Rig.expression_overlaps`. That is all that a least-squares fit of one set to another needs.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.rig import Rig
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT


def _sides(*names: str) -> list[str]:
    return [name + side for name in names for side in ("Left", "Right")]


ARKIT_NAMES = (
    *_sides("browDown", "browOuterUp", "cheekSquint", "noseSneer", "jaw", "mouth"),
    *_sides(*(f"eye{name}" for name in ("Blink", "LookDown", "LookIn", "LookOut", "LookUp", "Squint", "Wide"))),
    *_sides(*(f"mouth{name}" for name in ("Dimple", "Frown", "LowerDown", "Press", "Smile", "Stretch", "UpperUp"))),
    *(f"mouth{name}" for name in ("Close", "Funnel", "Pucker", "RollLower", "RollUpper", "ShrugLower", "ShrugUpper")),
    *("browInnerUp", "cheekPuff", "jawForward", "jawOpen", "tongueOut"),
)
_CODE_COUNTS = {"flame": 50, "smplx": 100}
_JAW = ("jaw about x", "jaw about y")
_RIDGE = 0.0001**2  # square metres: a unit code costs as much as missing the whole face by this much
_ROUNDS = 300


def code_names(space: str) -> tuple[str, ...]:
    """The names of "flame"'s or "smplx"'s expression codes."""
    return tuple(f"{space}_{index}" for index in range(_CODE_COUNTS[space]))


# The rows and columns of `Rig.expression_overlaps`.
OVERLAP_NAMES = (*ARKIT_NAMES, *code_names("flame"), *code_names("smplx"), *_JAW)


def has_codes(rig: Rig) -> bool:
    """Whether the expressions are codes with a standard normal prior, and not weights from 0 to 1."""
    return not set(rig.expression_names) & set(ARKIT_NAMES)


def convert(pose: Pose, names: Sequence[str], rig: Rig, overlaps: Tensor | None = None) -> tuple[Pose, list[str]]:
    """`pose`, whose expressions have these `names`, for `rig`; and the names of those that had to be left out.

    An SMPL-X rig has `overlaps` of its own. Any other converts codes only if it is given an SMPL-X rig's.
    """
    overlaps = rig.expression_overlaps if overlaps is None else overlaps
    own = rig.expression_names
    foreign = [name for name in names if name not in own and name in OVERLAP_NAMES and overlaps is not None]
    left_out = [name for name in names if name not in own and name not in foreign]
    expression = pose.expression @ _selection(names, own).to(pose.expression)
    if overlaps is None or not foreign:
        return Pose(pose.rotations, pose.translation, expression), left_out

    targets = _selection((*own, *_JAW) if has_codes(rig) else own, OVERLAP_NAMES).double()
    sources = _selection(names, foreign).double() @ _selection(foreign, OVERLAP_NAMES).double()
    normal = targets @ overlaps.cpu().double()
    pulls = pose.expression.cpu().double() @ sources @ normal.T
    normal = normal @ targets.T + _RIDGE * torch.eye(len(targets))
    found = (pulls @ normal.inverse() if has_codes(rig) else _within_unit_box(normal, pulls)).to(expression)
    jaw = JOINT["jaw"]
    turn = F.pad(found[..., None, len(own) :], (0, len(own) + 3 - len(targets), jaw, len(JOINT) - jaw - 1))
    return Pose(pose.rotations + turn, pose.translation, expression + found[..., : len(own)]), left_out


def _selection(names: Sequence[str], among: Sequence[str]) -> Tensor:
    return torch.tensor([[name == other for other in among] for name in names]).float().view(len(names), len(among))


def _within_unit_box(normal: Tensor, pulls: Tensor) -> Tensor:
    """The least-squares weights from 0 to 1, by accelerated projected gradient descent."""
    scales = normal.diagonal().sqrt()
    rates = 1 / (scales**2 * torch.linalg.eigvalsh(normal / scales / scales[:, None])[-1])
    weights = ahead = torch.zeros_like(pulls)
    for step in range(_ROUNDS):
        weights, before = (ahead + rates * (pulls - ahead @ normal)).clamp(0, 1), weights
        ahead = weights + step / (step + 3) * (weights - before)
    return weights
