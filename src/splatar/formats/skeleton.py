"""SMPL-X's 55 joints. Every pose in splatar is one rotation for each, whatever the body model."""

SIDES = ("left", "right")
FINGERS = ("index", "middle", "pinky", "ring", "thumb")

JOINT_NAMES = (
    *("pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2", "left_ankle", "right_ankle"),
    *("spine3", "left_foot", "right_foot", "neck", "left_collar", "right_collar", "head"),
    *("left_shoulder", "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist"),
    *("jaw", "left_eye", "right_eye"),
    *(f"{side}_{finger}{bone}" for side in SIDES for finger in FINGERS for bone in (1, 2, 3)),
)
JOINT_COUNT = len(JOINT_NAMES)
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}

JOINT_PARENTS = (
    *(-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 15, 15, 15),
    *(
        JOINT[f"{side}_{finger}{bone - 1}" if bone > 1 else f"{side}_wrist"]
        for side in SIDES
        for finger in FINGERS
        for bone in (1, 2, 3)
    ),
)
FINGER_JOINTS = {"left": slice(25, 40), "right": slice(40, 55)}


def mirrored_name(name: str) -> str:
    """The same joint or landmark on the other side of the body."""
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


MIRRORED_JOINTS = tuple(JOINT[mirrored_name(name)] for name in JOINT_NAMES)
