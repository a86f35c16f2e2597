"""SMPL-X with FLAME's face, made from the user's downloads."""

from splatar.body.smplx.bake import bake_smplx

__all__ = ["bake_smplx"]
