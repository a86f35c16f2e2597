"""The names of the blend shapes that a caricature adds to an avatar."""

CARICATURE = "caricature"


def region_shape(region: str) -> str:
    return f"{CARICATURE}_{region}"
