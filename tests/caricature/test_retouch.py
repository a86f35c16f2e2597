"""A retouch counts by the caricature's strength wherever the avatar is drawn, stored or exported."""

from dataclasses import replace
from functools import cache

import pytest
import torch
from torch.testing import assert_close

from splatar import Avatar, export_avatar
from splatar.avatar.binding import Binding
from splatar.avatar.file import StoredAvatar
from splatar.avatar.retouch import Retouch
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY, WIDTH
from splatar.errors import SplatarError
from splatar.formats.shapes import CARICATURE
from splatar.formats.tensors import to_device

from ..export.browser import Visit, chromium
from ..export.mannequin import SHAPE, mannequin, psnr


@cache
def retouched_mannequin():
    avatar, random = mannequin(), torch.Generator().manual_seed(0)
    rows, changes = avatar.rows, torch.zeros_like(avatar.rows)
    changes[:, OFFSET], changes[:, OPACITY], changes[:, COLOR] = 0.004, -0.2, 1 - 2 * rows[:, COLOR]
    changes[:, AXES] = (rows[:, AXES].view(-1, 3, 3) @ (0.2 * torch.randn(len(rows), 3, 3, generator=random))).flatten(
        1
    )
    changes *= avatar.body.regions["head"][avatar.binding.corners[:, :1]]
    shape = avatar.blend_shapes[SHAPE]
    return replace(avatar, blend_shapes={"caricature_nose": -shape, CARICATURE: shape}, retouch=changes)


def picture(avatar, shapes):
    pose = avatar.pose()
    return avatar.render(pose, avatar.camera(pose, 64, 64, avatar.body.regions["head"]), shapes)


def test_the_kernels_add_it_to_the_rows_for_values_and_gradients(device):
    torch.manual_seed(0)
    binding = to_device(Binding(torch.randint(11, (37, 3), dtype=torch.int32), torch.rand(37, 3)), device)
    carriers = torch.rand(11, WIDTH).to(device).requires_grad_()
    rows, changes = torch.randn(2, 37, WIDTH).to(device)
    found = []
    for arguments in (rows, Retouch(changes, rows.new_full((1,), 0.3))), (rows + 0.3 * changes,):
        splats, _, collector = binding.show(carriers, *arguments)
        gradients = torch.autograd.grad(sum(part.square().sum() for part in splats), [carriers, collector])
        found.append(to_device([*splats, *gradients], "cpu"))
    assert_close(*found, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("strength", "share"), [(-1, 0), (0, 0), (0.4, 0.4), (2, 1)])
def test_it_counts_by_the_strength_between_nothing_and_all(strength, share):
    avatar, shapes = retouched_mannequin(), {CARICATURE: strength, "caricature_nose": 0.2}
    added = replace(avatar, rows=avatar.rows + share * avatar.retouch, retouch=None)
    assert_close(picture(avatar, shapes), picture(added, shapes), atol=5e-3, rtol=0)
    assert_close(*(one.all_splats(avatar.pose(), shapes) for one in (avatar, added)))


def test_the_file_keeps_it_and_a_damaged_one_is_refused(tmp_path):
    avatar, file, half = retouched_mannequin(), tmp_path / "avatar.safetensors", {CARICATURE: 0.5}
    avatar.save(file)
    assert_close(picture(Avatar.load(file), half), picture(avatar, half), atol=5e-3, rtol=0)
    stored = StoredAvatar.load(file)
    splats, changes = vars(stored.retouch).values()
    for damage in {"splats": splats + len(avatar.rows)}, {"splats": splats[1:]}, {"changes": changes[:, :3]}:
        replace(stored, retouch=replace(stored.retouch, **damage)).save(file)
        with pytest.raises(SplatarError, match="do not fit together"):
            Avatar.load(file)


@pytest.mark.slow
def test_the_pages_slider_draws_what_python_draws(tmp_path):
    avatar = retouched_mannequin()
    export_avatar(avatar, tmp_path / "page.html")
    with chromium() as browser:
        visit = Visit(browser, tmp_path / "page.html")
        visit.seek(0)
        visit.open_tab("Caricature")
        for strength in 0, 0.6, 1:
            visit.slide("Whole face", strength)
            image, _, camera = visit.picture()
            wanted, cover = avatar.render(avatar.pose(), camera, {CARICATURE: strength})
            assert psnr(image, wanted, cover > 0.01) > 38
        plain = replace(avatar, retouch=None).render(avatar.pose(), camera, {CARICATURE: 1})[0]
        assert psnr(image, plain, cover > 0.01) < 20 and visit.errors == []

        export_avatar(avatar, tmp_path / "fading.html", shapes={CARICATURE: (1, 0)})
        fading = Visit(browser, tmp_path / "fading.html")
        fading.seek(0)
        assert_close(fading.vertices(), visit.vertices())
