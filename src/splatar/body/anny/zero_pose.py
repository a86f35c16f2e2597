"""The rotations that take Anny's A-pose to SMPL-X's T-pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from splatar.body.anny.bones import BONE, BONE_NAMES, BONE_PARENTS, TWISTS
from splatar.body.postures import FINGER_DIRECTIONS
from splatar.formats.skeleton import mirrored_name

# Where the left limbs point in the zero pose.
_THIGH = (0.0, -1.0, -0.02)
_SHIN = (-0.04, -1.0, -0.08)
_UPPER_ARM = (1.0, -0.15, -0.1)
_FOREARM = (1.0, 0.0, -0.02)
_PALM = (1.0, -0.06, -0.04)  # from the wrist to the middle finger
_KNUCKLES = (0.28, 0.06, 1.0)  # from the little finger to the index finger
_ELBOW_HINGE = (0.0, -1.0, 0.0)
_COLLAR_LIFT = 0.22  # radians
_TOE_OUT = 0.12  # radians


def _align(sources: list, targets: list) -> Rotation:
    """Turn the first source onto the first target, and any second as near to its own as that allows."""
    return Rotation.align_vectors(targets, sources, weights=[np.inf, 1][: len(sources)])[0]


def bind_to_zero(joints: np.ndarray, fingertips: dict[str, np.ndarray]) -> np.ndarray:
    """(B, 3, 3), for joints (B, 3) and the left hand's fingertips in the bind pose."""

    def bone(start: str, end: str) -> np.ndarray:
        return joints[BONE[f"left_{end}"]] - joints[BONE[f"left_{start}"]]

    def swing(parent: Rotation, direction: np.ndarray, target: tuple[float, ...]) -> Rotation:
        return _align([parent.apply(direction)], [target]) * parent

    upper_arm, forearm = bone("shoulder", "elbow"), bone("elbow", "wrist")
    hinge = np.cross(upper_arm, forearm)
    left = {
        "hip": _align([bone("hip", "knee")], [_THIGH]),
        "knee": _align([bone("knee", "ankle")], [_SHIN]),
        "ankle": Rotation.from_rotvec([0, _TOE_OUT, 0]),
        "collar": Rotation.from_rotvec([0, 0, _COLLAR_LIFT]),
        "shoulder": _align([upper_arm, hinge], [_UPPER_ARM, _ELBOW_HINGE]),
        "elbow": _align([forearm, hinge], [_FOREARM, _ELBOW_HINGE]),
        "wrist": _align([bone("wrist", "middle1"), bone("pinky1", "index1")], [_PALM, _KNUCKLES]),
    }
    left["foot"] = left["ankle"]
    for finger, directions in FINGER_DIRECTIONS.items():
        points = [joints[BONE[f"left_{finger}{number}"]] for number in (1, 2, 3)] + [fingertips[f"{finger}3"]]
        rotation = left["wrist"]
        for number, (direction, target) in enumerate(zip(np.diff(points, axis=0), directions, strict=True), 1):
            rotation = left[f"{finger}{number}"] = swing(rotation, direction, target)

    rotations = dict.fromkeys(BONE_NAMES, Rotation.identity()) | {f"left_{k}": value for k, value in left.items()}
    for name, twist in TWISTS.items():
        if name.startswith("left"):  # It takes its share of the twist that lies between the two poses, too.
            limb = rotations[twist.limb]
            axis = joints[BONE[twist.end]] - joints[BONE[twist.limb]]
            neighbour = twist.driver if twist.share > 0 else BONE_NAMES[BONE_PARENTS[BONE[twist.limb]]]
            rolled = swing(rotations[neighbour], axis, limb.apply(axis))
            rotations[name] = Rotation.from_rotvec(abs(twist.share) * (rolled * limb.inv()).as_rotvec()) * limb

    flip = np.diag([-1.0, 1.0, 1.0])
    return np.stack(
        [
            flip @ rotations[mirrored_name(name)].as_matrix() @ flip if "right" in name else rotations[name].as_matrix()
            for name in BONE_NAMES
        ]
    )
