"""Which of a BVH skeleton's joints are which of ours."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from splatar.errors import SplatarError
from splatar.formats.skeleton import SIDES
from splatar.motion.bvh.file import Bvh

_log = logging.getLogger(__name__)

# Each limb from its end inwards, and each joint's names from the surest on. The order settles the ambiguous ones:
# "shoulder" is the upper arm if nothing else is, and otherwise the collar; "leg" is the shin.
_LIMBS = (
    {
        "wrist": ("wrist", "hand"),
        "elbow": ("(fore|lower|low)arm(bend)?|elbow|radius",),
        "shoulder": ("(upper|up)?arm|shldr(bend)?|humerus", "shoulder"),
    },
    {
        "ankle": ("ankle", "foot"),
        "knee": ("knee|shin|calf|tibia|(lower|low)leg", "leg"),
        "hip": ("thigh(bend)?|(upper|up)leg|femur", "hip", "leg"),
    },
)
_HEAD = ("head", "spine006")  # Blender's Rigify numbers the neck and the head as spine.
_COLLAR = ("collar|clavicle|shoulder|inshoulder",)
_TOES = ("toes?(base|0)?|ball", "foot")
_FINGERS = {
    "thumb": "thumb|^finger0",
    "index": "index|^finger1",
    "middle": "mid|^finger2",
    "ring": "ring|^finger3",
    "pinky": "pinky|little|^finger4",
}
_PREFIX = re.compile(r"^.*[:|]|^(mixamorig\d*|bip0*1|cc_base|j_bip|character\d*|def|[mf]_avg)[_.-]?", re.IGNORECASE)
_SIDED = re.compile(r"(left|right|[lr](?![a-z]))(.+)|(.+?)(left|right|(?<![a-z])[lr])")


@dataclass(frozen=True)
class Roles:
    """Indices of the file's joints."""

    joints: dict[str, int]  # by our names, for the pelvis, the limbs, and those of the rest that it has
    spine: list[int]  # from the pelvis to the joint that carries the arms
    neck: list[int]  # from there to the head


def find_roles(bvh: Bvh, path: Path) -> Roles:
    parts = [_side_and_part(name) for name in bvh.names]

    def first(side: str, patterns: tuple[str, ...], among: list[int]) -> int | None:
        matches = (
            j for pattern in patterns for j in among if parts[j][0] == side and re.fullmatch(pattern, parts[j][1])
        )
        return next(matches, None)

    everything, joints = list(range(len(parts))), {}
    for side in SIDES:
        for limb in _LIMBS:
            among = everything
            for name, patterns in limb.items():
                if (found := first(side, patterns, among)) is None:
                    raise SplatarError(
                        f"{path} has no joint that is named like a {side} {name}; "
                        "splatar knows the names of CMU, Mixamo, DAZ and skeletons like them."
                    )
                joints[f"{side}_{name}"], among = found, bvh.lineage(found)[:-1]
        wrist, ankle = (_below(bvh, joints[f"{side}_{name}"]) for name in ("wrist", "ankle"))
        optional = {
            "collar": first(side, _COLLAR, bvh.lineage(joints[f"{side}_shoulder"])[:-1]),
            "foot": first(side, _TOES, ankle),
        }
        for finger, pattern in _FINGERS.items():
            # Only the thumb's metacarpal is one of our joints.
            skipped = "end|nub|tip|null" + ("" if finger == "thumb" else "|carpal|inhand|palm")
            chain = [j for j in wrist if re.search(pattern, parts[j][1]) and not re.search(skipped, parts[j][1])]
            if len(chain) > 1:  # CMU's lone thumb and index joints hold only noise.
                optional |= {f"{finger}{number}": joint for number, joint in enumerate(chain[:3], 1)}
        joints |= {f"{side}_{name}": joint for name, joint in optional.items() if joint is not None}

    pelvis, chest = (_fork(bvh, *(joints[f"{side}_{name}"] for side in SIDES)) for name in ("hip", "shoulder"))
    head = first("", _HEAD, everything)
    if head is None:
        _log.warning(f"{path} has no joint that is named like a head, so the head stays still on the chest.")
    else:
        chest = _fork(bvh, chest, head)  # A Biped hangs its arms from the neck, and others from a yoke.
    spine = bvh.lineage(chest)[len(bvh.lineage(_fork(bvh, pelvis, chest))) :]
    neck = [] if head is None else bvh.lineage(head)[len(bvh.lineage(chest)) :]
    return Roles(joints | {"pelvis": pelvis}, [pelvis, *spine], [chest, *neck])


def _side_and_part(name: str) -> tuple[str, str]:
    """("left", "forearm") from mixamorig:LeftForeArm, lForeArm, L_forearm or forearm.L."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", "_", _PREFIX.sub("", name)).lower()
    # CMU's own names run the side into a lower-case word.
    words = re.sub(r"^([lr])(?=hand|thumb|wrist|elbow|shoulder|foot|ankle|knee|hip|toes|femur|tibia)", r"\1_", words)
    words = re.sub(r"^([lr])(?=humerus|radius|clavicle)", r"\1_", words)
    match = _SIDED.fullmatch(words)
    side, part = (match[1] or match[4], match[2] or match[3]) if match else ("", words)
    return {"l": "left", "r": "right"}.get(side, side), re.sub(r"^c_|[^a-z0-9]", "", part)


def _below(bvh: Bvh, ancestor: int) -> list[int]:
    return [joint for joint in range(ancestor + 1, len(bvh.names)) if ancestor in bvh.lineage(joint)]


def _fork(bvh: Bvh, one: int, other: int) -> int:
    return max({*bvh.lineage(one)} & {*bvh.lineage(other)})
