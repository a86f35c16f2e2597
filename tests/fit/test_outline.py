"""Outlines of shapes whose edges are known exactly."""

import numpy as np
import pytest

from splatar.fit.evidence import trace_outline


def disc(centre, radius):
    offsets = np.stack(np.meshgrid(np.arange(120), np.arange(100)), -1) + 0.5 - centre
    return (255 * np.clip(radius + 0.5 - np.linalg.norm(offsets, axis=-1), 0, 1)).round().astype(np.uint8)


def measured(mask):
    outline = trace_outline(mask)
    assert np.isfinite(outline).all()
    return np.split(outline[outline[:, 2:].any(1)], 2, axis=1)


@pytest.mark.parametrize("hole", [False, True])
def test_points_lie_on_the_circle_with_normals_out_of_the_mask(hole):
    centre = np.array([55.3, 48.8])
    points, normals = measured(255 - disc(centre, 30) if hole else disc(centre, 30))
    radii = np.linalg.norm(points - centre, axis=1, keepdims=True)
    assert len(points) > 50
    assert np.abs(radii - 30).max() < 0.15
    np.testing.assert_allclose(normals, (-1 if hole else 1) * (points - centre) / radii, atol=0.03)
    assert np.histogram(np.arctan2(*normals.T), 12)[0].min() > len(points) / 20


def test_the_frames_edge_is_no_outline():
    centre = np.array([5.0, 95.0])
    points, _ = measured(disc(centre, 40))
    assert len(points) > 50
    assert np.abs(np.linalg.norm(points - centre, axis=1) - 40).max() < 0.3


@pytest.mark.parametrize("level", [0, 100, 255])
def test_an_even_mask_has_no_outline(level):
    assert len(measured(np.full((40, 30), level, np.uint8))[0]) == 0
