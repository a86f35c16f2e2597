"""`metrics.json`: scores on held-out frames, each under the name of its protocol."""

from statistics import fmean

from splatar.formats.documents import Document

METRICS_FILE = "metrics.json"
POSES_FILE = "poses.npz"  # a motion of the scored frames: in their fitted poses, or else their strict ones
RENDERED = ("strict", "fitted")  # the protocols whose pictures are the avatar alone, as RGBA

_POSES = {"unfitted": "In the strict pose.", "fitted": "In the fitted pose."}
_PICTURES = {
    "background": "ExAvatar's Table 1: the avatar in its scene against the photo, over the whole frame.",
    "masked": "ExAvatar's Tables 2 and 3: render and photo both whitened outside the mask, over the whole frame.",
    "face": "ExAvatar's Table 5: the masked pictures, cropped to the face, in the frames that show it.",
}
PROTOCOLS = {
    "strict": "The avatar alone, never masked, on the mask's box. Its pose is the supplied one, or comes from the "
    "frame's landmarks and mask and the poses of the training frames; the frame's colours play no part.",
    "fitted": "The same, after pose, translation and expression were fitted to the frame's picture.",
    **{f"{picture}_{pose}": f"{what} {how}" for picture, what in _PICTURES.items() for pose, how in _POSES.items()},
    "nearest_frame": "No avatar: the training frame nearest in time against the photo, over the whole frame.",
    "geometry": "ExAvatar's Table B: blended depths and normals against the supplied depth maps. In the strict pose.",
}

Values = dict[str, float]  # by the name of a score


class Scores(Document):
    """The render over white against the photo whitened by its mask, on that mask's tight box."""

    psnr: float  # decibels
    ssim: float
    inside: float  # PSNR away from the mask's outline
    iou: float  # of alpha and mask, each above one half


class ProtocolScores(Document):
    description: str
    mean: Values
    frames: dict[int, Values]  # by source frame


class Metrics(Document):
    protocols: dict[str, ProtocolScores]  # empty when no held-out frame shows the person
    conditions: str = ""  # what the settings and the dataset chose within those protocols

    @staticmethod
    def of(scores: dict[str, dict[int, Values]], conditions: str = "") -> "Metrics":
        """From each protocol's scores by frame."""
        return Metrics(
            protocols={
                name: ProtocolScores(description=description, mean=mean_values([*rows.values()]), frames=rows)
                for name, description in PROTOCOLS.items()
                if (rows := scores.get(name))
            },
            conditions=conditions,
        )

    def score_names(self) -> list[str]:
        return list(dict.fromkeys(name for protocol in self.protocols.values() for name in protocol.mean))


def mean_values(rows: list[Values]) -> Values:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}
