"""The names of the landmarks that estimators report and body models carry. Left is the person's own left."""

from splatar.formats.skeleton import SIDES


def _pairs(*names: str) -> list[str]:
    return [f"{side}_{name}" for name in names for side in SIDES]


# Each group is in MediaPipe's order.
BODY_LANDMARKS = (
    "nose",
    *(f"{side}_{name}" for side in SIDES for name in ("eye_inner", "eye", "eye_outer")),
    *_pairs("ear", "mouth", "shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
    *_pairs("hip", "knee", "ankle", "heel", "foot_index"),
)
HAND_LANDMARKS = {side: tuple(f"{side}_hand_{index}" for index in range(21)) for side in SIDES}
FACE_LANDMARKS = tuple(f"face_{index}" for index in range(478))

LANDMARK_NAMES = (*BODY_LANDMARKS, *HAND_LANDMARKS["left"], *HAND_LANDMARKS["right"], *FACE_LANDMARKS)
LANDMARK = {name: index for index, name in enumerate(LANDMARK_NAMES)}
LANDMARK_GROUPS = {
    "body": slice(0, 33),
    "left_hand": slice(33, 54),
    "right_hand": slice(54, 75),
    "face": slice(75, 553),
}

# The 68 points of the usual face annotation, each as its nearest of MediaPipe's.
FACE_68 = (
    *(127, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 356),  # jawline, from the right
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300),  # brows
    *(168, 197, 5, 4, 75, 97, 2, 326, 305),  # nose
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),  # eyes
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),  # lips
)
JAWLINE_POINTS = 17
_WHOLE_BODY_NAMES = (
    "nose",
    *_pairs("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"),
    *(f"{side}_{name}" for side in SIDES for name in ("foot_index", "small_toe", "heel")),
    *(FACE_LANDMARKS[index] for index in FACE_68),
    *HAND_LANDMARKS["left"],
    *HAND_LANDMARKS["right"],
)
# The column for each of COCO-WholeBody's 133 points. The two small toes have none.
WHOLE_BODY = {point: LANDMARK[name] for point, name in enumerate(_WHOLE_BODY_NAMES) if name in LANDMARK}
# Those that are annotated at a joint. The hips' are not: they lie further out.
WHOLE_BODY_JOINTS = {name: name for name in _pairs("shoulder", "elbow", "wrist", "knee", "ankle")} | {
    f"{side}_hand_{4 * number + bone}": f"{side}_{finger}{bone}"
    for side in SIDES
    for number, finger in enumerate(("thumb", "index", "middle", "ring", "pinky"))
    for bone in (1, 2, 3)
}
