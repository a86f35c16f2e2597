"""Turn Anny's piecewise-linear shape controls into linear modes with a unit-variance prior."""

import itertools
import json
from collections.abc import Iterator

import numpy as np
import torch
from anny.models.model_data import PHENOTYPE_VARIATIONS
from anny.models.phenotype import make_phenotype_anchors, phenotype_blendshape_weights

from splatar.body.anny.assets import data_path, read_target

BODY_GROUPS = ("arms", "buttocks", "feet", "hands", "hip", "legs", "neck", "stomach", "torso")
FACE_GROUPS = ("cheek", "chin", "ears", "eyebrows", "eyes", "forehead", "head", "mouth", "nose")
# Changes that slide a whole body part about would compete with the pose.
_SKIPPED = (
    "foot-trans", "hand-trans", "head-angle", "head-trans", "hip-trans", "leg-valgus",
    "neck-trans", "navel", "torso-trans",
)  # fmt: skip
_LENGTHS = ("length", "height", "-dist-", "scale-vert", "arm-scale-horiz")
_AGES = ("child", "young", "old")


def sample_phenotypes(count: int) -> dict[str, np.ndarray]:
    """A fixed, broad population, from teenagers to the old, in Anny's parameters."""
    rng = np.random.default_rng(0)
    ancestry = rng.dirichlet([0.6] * 3, count).T
    return {
        "gender": rng.beta(0.4, 0.4, count),
        "age": 0.52 + 0.48 * rng.beta(2.0, 2.2, count),
        "muscle": rng.beta(2.0, 2.0, count),
        "weight": rng.beta(1.4, 1.1, count),
        "height": rng.beta(9.0, 13.0, count),
        "proportions": rng.beta(2.0, 2.0, count),
        "cupsize": rng.beta(3.0, 3.0, count),
        "firmness": rng.beta(3.0, 3.0, count),
        **dict(zip(PHENOTYPE_VARIATIONS["race"], ancestry, strict=True)),
    }


def _phenotype_files() -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each phenotype target's file, and the variations whose product weighs it."""
    kinds = PHENOTYPE_VARIATIONS
    build = [kinds["gender"], _AGES, kinds["muscle"], kinds["weight"]]
    blocks = {
        "macrodetails/universal-": build,
        "macrodetails/": [kinds["race"], kinds["gender"], _AGES],
        "macrodetails/height/": [*build, kinds["height"]],
        "macrodetails/proportions/": [*build, kinds["proportions"]],
        "breast/": [*build, kinds["cupsize"], kinds["firmness"]],
    }
    for prefix, factors in blocks.items():
        for variations in itertools.product(*factors):
            file = f"mpfb2/targets/{prefix}{'-'.join(variations)}.target.gz"
            if prefix != "breast/" or data_path(file).exists():
                yield file, variations


def phenotype_targets(phenotypes: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Weights (B, K) and targets (K, N, 3) whose product offsets the base mesh to B people."""
    files, variations = zip(*_phenotype_files(), strict=True)
    names = list(itertools.chain(*PHENOTYPE_VARIATIONS.values()))
    factors = torch.tensor([[name in used for name in names] for used in variations]).float()
    values = torch.tensor(np.stack(list(phenotypes.values()), 1)).float()
    anchors = make_phenotype_anchors(torch.float32)
    weights = [
        phenotype_blendshape_weights(chunk, list(phenotypes), anchors, factors, extrapolate=False)
        for chunk in values.split(256)
    ]
    return torch.cat(weights).numpy(), np.stack([read_target(file) for file in files])


def _spread(group: str, name: str) -> float:
    """The standard deviation of a local change, whose own range of -1 to 1 ends in caricature."""
    if group in FACE_GROUPS:
        return 0.15 if name.startswith(("head-scale", "forehead")) else 0.25
    return 0.15 if group != "hands" and any(word in name for word in _LENGTHS) else 0.35


def local_changes(groups: tuple[str, ...]) -> np.ndarray:
    """(K, N, 3): one standard deviation of each pair of opposite targets, made linear, on both sides at once."""
    catalogue = json.loads(data_path("mpfb2/targets/target.json").read_bytes())
    changes = []
    for group in groups:
        for category in catalogue[group]["categories"]:
            if "opposites" in category and not any(word in category["name"] for word in _SKIPPED):
                halves = [
                    read_target(f"mpfb2/targets/{group}/{name}.target.gz")
                    * (0.5 if role.startswith("positive") else -0.5)
                    for role, name in category["opposites"].items()
                    if name
                ]
                changes.append(_spread(group, category["name"]) * np.sum(halves, axis=0))
    return np.stack(changes)


def principal_modes(targets: np.ndarray, covariance: np.ndarray, importance: np.ndarray, count: int) -> np.ndarray:
    """The leading modes (count, N, 3), each one standard deviation long.

    `covariance` (K, K) is that of the weights of `targets` (K, N, 3); `importance` (N,) weighs
    each vertex's squared error.
    """
    flat = targets.reshape(len(targets), -1)
    weighted = flat * np.repeat(np.sqrt(importance), 3).astype(np.float32)
    variances, axes = np.linalg.eigh(covariance)
    root = axes * np.sqrt(variances.clip(0))
    _, directions = np.linalg.eigh(root.T @ (weighted @ weighted.T) @ root)
    mixes = (root @ directions[:, ::-1][:, :count]).T
    # An eigenvector's sign is arbitrary: fix it, so that every machine bakes the same model.
    mixes *= np.sign(mixes[np.arange(count), np.abs(mixes).argmax(1)])[:, None]
    return (mixes.astype(np.float32) @ flat).reshape(count, -1, 3)
