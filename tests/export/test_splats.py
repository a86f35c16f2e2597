"""Still splats, as other people's readers decode them, stand upright and look as splatar draws the avatar."""

import gzip
import struct
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from splatar import SplatarError, export_avatar
from splatar.export.spz import encode_spz
from splatar.export.still import still_gaussians
from splatar.formats.ply import SH_CONSTANT, read_ply
from splatar.geometry.cameras import look_at
from splatar.render import rasterize
from splatar.scene.harmonics import colors_from

from .mannequin import SHAPE, kick, mannequin, psnr
from .outside import gltf_of, in_three, splat_transform, validator_messages

SHAPES = {SHAPE: 0.5}


def export(out, **options):
    export_avatar(mannequin(), out, motions={"kick": kick(mannequin())}, frame=13, shapes=SHAPES, **options)
    return out


def likeness(splats, avatar=None, frame=-1):
    """The lowest PSNR of three views round the exported pose. The outline is left out: back faces thicken it."""
    avatar, scores = avatar or mannequin(), []
    pose = kick(avatar).poses[frame]
    for eye in torch.tensor([[0.0, 0, 4], [4, 1, -1], [-3, 0, -3]]):
        camera = replace(avatar.camera(pose, 200, 200), viewmat=look_at(pose.translation + eye, pose.translation))
        colors = colors_from(camera.position, splats.means, splats.harmonics)
        shapes = splats.means, splats.quats, splats.scales, splats.opacities
        image, _ = rasterize(*shapes, colors, camera.viewmat, camera.K, 200, 200, antialias=True)
        wanted, alpha = avatar.render(pose, camera, SHAPES)
        scores.append(psnr(image, wanted, alpha > 0.99))
    return min(scores)


@pytest.mark.parametrize("name", ["me.ply", "me.SPZ"])
def test_splat_transform_reads_the_picture_back(name, tmp_path):
    assert likeness(read_ply(splat_transform(export(tmp_path / name), tmp_path / "theirs.ply"))) > 33


@pytest.mark.parametrize("name", ["me.ply", "me.spz"])
def test_playcanvas_stands_the_avatar_on_its_floor(name, tmp_path):
    export_avatar(mannequin(), tmp_path / name, degree=0)
    theirs = gltf_of(splat_transform(tmp_path / name, tmp_path / "theirs.glb"))  # glTF has y up
    bounds = theirs["accessors"][theirs["meshes"][0]["primitives"][0]["attributes"]["POSITION"]]
    height = float(mannequin().posed_mesh(mannequin().pose())[:, 1].max())
    assert [bounds["min"][1], bounds["max"][1]] == pytest.approx([0, height], abs=0.01)


def test_harmonics_carry_the_shading_and_the_plain_colour_is_its_mean():
    avatar = mannequin()
    fits = [still_gaussians(avatar, kick(avatar).poses[-1], SHAPES, degree) for degree in range(3)]
    unshaded = still_gaussians(replace(avatar, shading=0 * avatar.shading), kick(avatar).poses[-1], SHAPES, 2)
    scores = [likeness(splats) for splats in (unshaded, *fits)]
    assert scores == sorted(scores)
    assert_close(fits[2].harmonics[:, :1], fits[0].harmonics)
    assert unshaded.harmonics.shape[1] == 1


def test_a_skirts_lining_does_not_show_through():
    avatar = mannequin(skirt=True)
    assert likeness(still_gaussians(avatar, avatar.pose(), SHAPES, 2), avatar, 0) > 30


def test_headers_name_the_version_and_the_antialias_filter(tmp_path):
    header = struct.unpack("<4sIIBBBB", gzip.decompress(export(tmp_path / "me.spz").read_bytes())[:16])
    assert header == (b"NGSP", 3, len(mannequin().rows), 2, 16, 1, 0)
    assert b"\ncomment SplatRenderMode: mip\n" in export(tmp_path / "me.ply").read_bytes()[:200]


def test_another_programs_spz_survives_our_writer(samples, tmp_path):
    theirs = read_ply(splat_transform(samples / "formats/sample.spz", tmp_path / "theirs.ply"))
    (tmp_path / "ours.spz").write_bytes(encode_spz(theirs))
    ours = read_ply(splat_transform(tmp_path / "ours.spz", tmp_path / "ours.ply"))
    for name in ("means", "scales", "harmonics"):
        assert_close(getattr(ours, name), getattr(theirs, name))
    assert_close(ours.opacities, theirs.opacities, atol=1.01 / 255, rtol=0)
    assert (ours.quats * theirs.quats).sum(1).abs().min() > 0.9999


def test_spz_trades_precision_for_reach_and_never_wraps_round():
    splats = still_gaussians(mannequin(), mannequin().pose(), {}, 0)
    assert gzip.decompress(encode_spz(replace(splats, means=splats.means + 1500)))[13] == 12
    with pytest.raises(SplatarError, match="too far for SPZ"):
        encode_spz(replace(splats, means=splats.means + 2500))


def test_gltf_splats_are_valid_and_three_js_reads_them(tmp_path):
    glb, avatar = export(tmp_path / "me.glb", splats=True), mannequin()
    # The validator is older than the extension, and refuses the attribute names that the extension demands.
    for message in validator_messages(glb):
        assert message["code"] in ("UNSUPPORTED_EXTENSION", "MESH_PRIMITIVE_INVALID_ATTRIBUTE")
        assert "KHR_gaussian_splatting" in message["pointer"] + message["message"]
    pose = kick(avatar).poses[-1]
    found, wanted = in_three(glb), avatar.all_splats(pose, SHAPES)
    assert {"sphericalHarmonics1", "sphericalHarmonics2"} <= set(found)
    means, covariances, colors = (
        torch.tensor(found[name]).view(len(wanted.means), -1) for name in ("position", "covariance", "color")
    )
    assert_close(means, wanted.means, atol=1e-5, rtol=0)
    assert_close(covariances, (wanted.axes @ wanted.axes.mT)[:, *torch.triu_indices(3, 3)], atol=2e-7, rtol=1e-3)
    plain = SH_CONSTANT * still_gaussians(avatar, pose, SHAPES, 0).harmonics[:, 0] + 0.5
    assert_close(colors / 255, torch.cat([plain.clamp(0, 1), wanted.opacities[:, None]], 1), atol=0.005, rtol=0)
