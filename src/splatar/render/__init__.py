"""Differentiable rendering of Gaussian splats. Triangles are in `splatar.render.triangles`."""

from splatar.render.splats import rasterize, rasterize_axes

__all__ = ["rasterize", "rasterize_axes"]
