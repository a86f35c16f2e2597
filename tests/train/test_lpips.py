"""LPIPS agrees with torchmetrics' port of the authors' code, and never runs on weights that it was not given."""

import hashlib

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from splatar.errors import SplatarError
from splatar.train.lpips import Lpips


def pictures():
    generator = torch.Generator().manual_seed(0)
    photo = nn.functional.interpolate(torch.rand(1, 3, 12, 9, generator=generator), (64, 48), mode="bilinear")
    photo = photo[0].permute(1, 2, 0)
    return (photo + 0.1 * torch.randn(photo.shape, generator=generator)).clamp(0, 1), photo


def reference(monkeypatch, backbone, features, image, photo):
    from torchmetrics.functional.image import lpips

    monkeypatch.setattr(lpips, "_get_tv_model_features", lambda *_: features)
    return lpips._LPIPS(net=backbone)(*(one.permute(2, 0, 1)[None] for one in (image, photo)), normalize=True).sum()


def stand_in_alexnet():
    """torchvision's layers, with random weights."""
    torch.manual_seed(0)
    layers = []
    for shape in (3, 64, 11, 4, 2), (64, 192, 5, 1, 2), (192, 384, 3, 1, 1), (384, 256, 3, 1, 1), (256, 256, 3, 1, 1):
        layers += [nn.Conv2d(*shape), nn.ReLU(), *([nn.MaxPool2d(3, 2)] if shape[2] > 3 else [])]
    return nn.Sequential(*layers)


@pytest.mark.parametrize(("name", "save"), [("álex net.PTH", torch.save), ("alex.safetensors", save_file)])
def test_alexnet_from_a_file_agrees_with_torchmetrics(tmp_path, monkeypatch, name, save):
    features, (image, photo) = stand_in_alexnet(), pictures()
    save({f"features.{key}": value for key, value in features.state_dict().items()}, tmp_path / name)
    lpips = Lpips("alex", str(tmp_path / name))
    ours, theirs = lpips(image.requires_grad_(), photo), reference(monkeypatch, "alex", features, image, photo)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(value, image)[0] for value in (ours, theirs)))
    assert lpips(photo, photo) == 0 < lpips(image[:5, :70], photo[:5, :70])


@pytest.mark.slow
def test_real_vgg_agrees_with_torchmetrics(monkeypatch):
    lpips, (image, photo) = Lpips(), pictures()
    torch.testing.assert_close(lpips(image, photo), reference(monkeypatch, "vgg", lpips.features, image, photo))
    assert lpips(photo.lerp(image, 0.2), photo) < lpips(image, photo) / 2


def test_missing_or_wrong_weights_are_refused(tmp_path):
    (tmp_path / "notes.pth").write_text("not weights")
    torch.save({"features.0.weight": torch.zeros(3)}, tmp_path / "other.pth")
    for weights, message in [
        (tmp_path / "absent.pth", "There is no file"),
        (tmp_path / "notes.pth", "does not hold the weights"),
        (tmp_path / "other.pth", "does not hold the weights"),
    ]:
        with pytest.raises(SplatarError, match=message):
            Lpips("alex", weights)


def test_a_download_is_used_only_if_its_digest_is_torchvisions(tmp_path, monkeypatch):
    torch.save({f"features.{key}": value for key, value in stand_in_alexnet().state_dict().items()}, tmp_path / "a.pth")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr("splatar.train.lpips._ALEXNET_URL", (tmp_path / "a.pth").as_uri())
    with pytest.raises(SplatarError, match="Cannot download"):
        Lpips("alex")
    digest = hashlib.sha256((tmp_path / "a.pth").read_bytes()).hexdigest()[:8]
    monkeypatch.setattr("splatar.train.lpips._ALEXNET_DIGEST", digest)
    first = Lpips("alex")(*pictures())
    (tmp_path / "a.pth").unlink()
    assert Lpips("alex")(*pictures()) == first > 0
