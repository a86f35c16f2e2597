"""Laying points on points, against SciPy and OpenCV."""

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splatar.geometry.procrustes import fit_similarity

POINTS, NOISE = torch.from_numpy(np.random.default_rng(0).normal(size=(2, 4, 9, 3)))
TURNS = torch.from_numpy(Rotation.random(4, rng=0).as_matrix())


@pytest.mark.parametrize("flat", [False, True])
def test_a_known_similarity_is_found_whatever_the_weightless_points_do(flat):
    points = POINTS * torch.tensor([1, 1, 0 if flat else 1])
    targets, weights = 1.7 * points @ TURNS.mT + NOISE[:, :1], torch.arange(9.0).double().expand(4, 9)
    found = fit_similarity(points, targets + 9 * (weights == 0)[..., None], weights)
    torch.testing.assert_close(found.turn, TURNS)
    torch.testing.assert_close(found.apply(points), targets)


@pytest.mark.parametrize("mirror", [1, -1])
def test_with_noise_and_with_a_mirror_image_it_is_opencvs(mirror):
    targets = mirror * 0.6 * POINTS[0] @ TURNS[0].T + 0.2 * NOISE[0]
    found = fit_similarity(POINTS[0], targets)
    rigid, scale = cv2.estimateAffine3D(POINTS[0].numpy(), targets.numpy(), force_rotation=True)
    np.testing.assert_allclose(torch.cat([found.turn, found.shift[:, None]], 1), rigid, atol=1e-9)
    assert found.scale == pytest.approx(scale)
