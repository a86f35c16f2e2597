"""The default body model, made from Anny's data."""

from splatar.body.anny.bake import bake_anny

__all__ = ["bake_anny"]
