"""The filters against SciPy's."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from splatar.train.filters import blurred, dilated


@pytest.mark.parametrize("radius", [0, 1, 2, 5, 40])
def test_dilation(radius):
    marked = np.random.default_rng(0).random((23, 31)) < 0.01
    expected = ndimage.maximum_filter(marked, 2 * radius + 1, mode="constant")
    np.testing.assert_array_equal(dilated(torch.from_numpy(marked), radius), expected)


@pytest.mark.parametrize("shape", [(1, 2), (23, 31)])
def test_blur(shape):
    picture, weights = np.random.default_rng(0).random(shape), np.array([1, 4, 6, 3, 2])
    expected = ndimage.correlate(picture, np.outer(weights, weights) / 256, mode="nearest")
    np.testing.assert_allclose(blurred(torch.from_numpy(picture), weights.tolist()), expected)
