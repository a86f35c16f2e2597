"""Each of the paper's regularisers (sections 3.4 and C), in a case whose value is known."""

import numpy as np
import pytest
import torch

from splatar.avatar.paper.animation import Assets
from splatar.avatar.paper.mesh import PaperMesh
from splatar.formats.skeleton import JOINT
from splatar.geometry.meshes import adjacency, vertex_normals
from splatar.train.paper.learner import rate_factor
from splatar.train.paper.regularizers import Regularizers, Values


class Case:
    """The body's own mesh, under the weights that are published for the subdivided one."""

    def __init__(self, body):
        self.body, self.mesh, self.count = body, PaperMesh.of(body, body, 0), len(body.template)
        self.regularizers = Regularizers(body, self.mesh, 2, 1.0, torch.device("cpu"))
        self.zeros = torch.zeros(self.count, 3)

    def terms(self, offsets=0, moves=0, scales=0.002, growth=0, colors=0.5, joints=0, regularizers=None):
        zeros = self.zeros
        static = Assets(zeros, (zeros[:, 0] + scales).log(), (2 * (zeros + colors) - 1).atanh())
        assets = [static, static._replace(log_scales=static.log_scales + growth)]
        values = Values([zeros + offsets, zeros + moves], assets, torch.zeros(54, 3) + joints)
        return {name: float(term) for name, term in (regularizers or self.regularizers).terms(values).items()}

    def weights(self, usual, **regions):
        weights = np.full(self.count, float(usual))
        for name, weight in regions.items():
            weights[self.mesh.regions[name]] = weight
        return weights

    def bending(self, values, weights):
        graph = adjacency(self.body.faces.numpy(), self.count)
        values = values.numpy().reshape(self.count, -1)
        return (weights[:, None] * (values - graph @ values / graph.sum(1)[:, None]) ** 2).mean()


@pytest.fixture(scope="module")
def case(body_model):
    return Case(body_model)


def noise(case, *shape):
    return torch.rand(case.count, *shape, generator=torch.Generator().manual_seed(0))


def test_the_bare_body_in_one_colour_pays_only_for_its_splats_size(case):
    terms = case.terms(growth=0.1)
    weights = case.weights(1, hands=1000, expressive=10, cavity=0)
    assert terms.pop("scale") == pytest.approx(weights.mean() * (0.002**2 + 0.1**2), rel=1e-4)
    assert max(terms.values()) < 1e-9


def test_both_offsets_have_a_squared_penalty_which_the_laplacian_does_not_share(case):
    terms = case.terms(offsets=0.01, moves=0.02)
    weights = case.weights(10, hands=1000, head=1, expressive=10)
    assert terms["offset"] == pytest.approx(weights.mean() * (0.01**2 + 0.02**2), rel=1e-4)
    assert terms["offset_laplacian"] < 1e-9


def test_the_laplacians_hold_offsets_scales_and_colours_in_both_renders(case):
    offsets, scales, colors = 0.001 * noise(case, 3), 0.001 + 0.001 * noise(case), 0.1 + 0.8 * noise(case, 3)
    terms = case.terms(offsets=offsets, moves=offsets, scales=scales, colors=colors)
    expected = {
        "offset_laplacian": (1 + 4) * case.bending(offsets, 1e5 * case.weights(1, expressive=50, cavity=0.1)),
        "scale_laplacian": 2 * case.bending(scales, 1e5 * case.weights(10, expressive=0)),
        "color_laplacian": 2 * case.bending(colors, case.weights(0.1, hands=100)),
    }
    assert {name: terms[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    without = Regularizers(case.body, case.mesh, 2, 0.0, torch.device("cpu"))
    ablated = case.terms(offsets=offsets, moves=offsets, scales=scales, colors=colors, regularizers=without)
    assert ablated == terms | dict.fromkeys(expected, 0)


def test_hands_may_shrink_but_not_swell(case):
    normals = vertex_normals(case.body.template, case.body.faces)
    assert case.terms(offsets=0.002 * normals)["hand_swelling"] == pytest.approx(1, rel=1e-4)
    assert case.terms(offsets=-0.002 * normals)["hand_swelling"] == 0


def test_each_hand_is_drawn_to_its_own_mean_colour(case):
    left, colors = case.mesh.regions["left_hand"], case.zeros + 0.5
    colors[left] = 0.2
    assert case.terms(colors=colors)["hand_color"] < 1e-9
    colors[left] += 0.3 * noise(case, 3)[left]
    expected = 2 * 0.01 * colors[left].var(0, correction=0).mean()
    assert case.terms(colors=colors)["hand_color"] == pytest.approx(float(expected), rel=1e-3)


def test_an_arms_underside_is_drawn_to_its_top_and_not_to_the_sleeve_further_up(case):
    neutral = case.mesh.neutral
    along = 0.1 + 0.8 * neutral[:, :1].abs()
    around = 0.5 + 0.4 * vertex_normals(neutral, case.body.faces)[:, 1:2]
    assert case.terms(colors=around)["arm_color"] > 100 * case.terms(colors=along)["arm_color"] > 0


def test_joint_offsets_stay_small_and_symmetric(case):
    joints = torch.zeros(54, 3)
    joints[JOINT["left_index1"] - 1] = torch.tensor([0.01, 0.02, 0])
    assert case.terms(joints=joints)["joint_offset"] == pytest.approx(10 * 5e-4 / 162)
    assert case.terms(joints=joints)["joint_symmetry"] == pytest.approx(2 * 0.03 / 54)
    joints[JOINT["right_index1"] - 1] = torch.tensor([-0.01, 0.02, 0])
    assert case.terms(joints=joints)["joint_symmetry"] == 0


def test_the_rate_falls_tenfold_at_75_and_at_90_percent():
    assert [rate_factor(step, 100) for step in (0, 74, 75, 89, 90, 99)] == pytest.approx([1, 1, 0.1, 0.1, 0.01, 0.01])
