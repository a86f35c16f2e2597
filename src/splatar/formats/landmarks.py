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
