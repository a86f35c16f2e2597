"""LPIPS (Zhang et al., 2018, version 0.1), as a loss and as a score.

The backbone is torchvision's ImageNet network, downloaded or from a file. The authors' linear heads come with
torchmetrics.
"""

import pickle
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from splatar.errors import SplatarError
from splatar.formats.hub import IMAGENET, hub_file
from splatar.settings.paper import LossSettings
from splatar.train.parts import Addon, Drawing, Pull, Turn

Backbone = Literal["vgg", "alex"]

_VGG_REPOSITORY = "timm/vgg16.tv_in1k"
_ALEXNET_URL, _ALEXNET_DIGEST = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth", "7be5be79"
_SMALLEST = 32  # pixels a side: less would leave the last stage nothing


class Lpips(nn.Module):
    def __init__(self, backbone: Backbone = "vgg", weights: Path | str | None = None) -> None:
        """Without a file of `weights`, they are downloaded once."""
        super().__init__()
        with torch.device("meta"):
            self.features, self.taps = _vgg() if backbone == "vgg" else _alexnet()
        _load_backbone(self, _weights_file(backbone, weights), backbone)
        folder = distribution("torchmetrics").locate_file("torchmetrics/functional/image/lpips_models")
        heads = torch.load(Path(str(folder), f"{backbone}.pth"), map_location="cpu", weights_only=True)
        self.heads = nn.ParameterList(heads[f"lin{stage}.model.1.weight"] for stage in range(len(self.taps)))
        self.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor, photo: Tensor) -> Tensor:
        """The distance between two (H, W, 3) pictures, from 0 to 1. Differentiable in both."""
        return self.distance(self.unit_features(image), self.unit_features(photo))

    def distance(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        stages = zip(first, second, self.heads, strict=True)
        return torch.stack([F.conv2d((ours - theirs).square(), head).mean() for ours, theirs, head in stages]).sum()

    def unit_features(self, picture: Tensor) -> list[Tensor]:
        mean, deviation = picture.new_tensor(IMAGENET)
        values = ((picture - mean) / deviation).permute(2, 0, 1)[None]
        if min(picture.shape[:2]) < _SMALLEST:
            values = F.pad(values, (0, max(_SMALLEST - picture.shape[1], 0), 0, max(_SMALLEST - len(picture), 0)))
        taken = []
        for index, layer in enumerate(self.features):
            values = layer(values)
            if index in self.taps:
                taken.append(values * (values.square().sum(1, keepdim=True) + 1e-8).rsqrt())
        return taken


class LpipsLoss(Addon):
    """Between each render and the photo, both over the step's background."""

    def __init__(self, weight: float, network: Lpips) -> None:
        super().__init__()
        # Its methods alone, so that the frozen weights stay out of checkpoints.
        self.weight, self.features, self.distance = weight, network.unit_features, network.distance

    def losses(self, turn: Turn, drawing: Drawing) -> list[Pull]:
        pixels = turn.target.completed_by(*drawing.renders[-1]) / 255
        pictures = [image + (1 - alpha[..., None]) * turn.background for image, alpha in drawing.renders]
        return self.between(pictures, pixels[..., :3] + (1 - pixels[..., 3:]) * turn.background)

    def between(self, pictures: list[Tensor], photo: Tensor) -> list[Pull]:
        """All are (H, W, 3). LPIPS is a mean over pixels, and the step's other losses are sums."""
        weight, wanted = self.weight * photo[..., 0].numel(), self.features(photo)
        return [(weight * self.distance(self.features(picture), wanted), None) for picture in pictures]


def fetch_weights(loss: LossSettings) -> None:
    """Before training, on a machine that has a network."""
    _weights_file("vgg", loss.lpips_weights)


def _vgg() -> tuple[nn.Sequential, tuple[int, ...]]:
    """The layers, numbered as torchvision's are, and those whose output is compared."""
    layers: list[nn.Module] = []
    taps, channels = [], 3
    for width, depth in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
        for _ in range(depth):
            layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
            channels = width
        taps.append(len(layers) - 1)
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers[:-1]), tuple(taps)


def _alexnet() -> tuple[nn.Sequential, tuple[int, ...]]:
    layers = nn.Sequential(
        *(nn.Conv2d(3, 64, 11, stride=4, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(192, 384, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(256, 256, 3, padding=1), nn.ReLU()),
    )
    return layers, (1, 4, 7, 9, 11)


def _load_backbone(network: Lpips, path: Path, backbone: Backbone) -> None:
    try:
        safe = path.suffix.lower() == ".safetensors"
        state = load_file(path) if safe else torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict({name: state[name].float() for name in network.state_dict()}, assign=True)
    except (SafetensorError, pickle.UnpicklingError, EOFError, OSError, LookupError, RuntimeError, TypeError) as error:
        name = "VGG-16" if backbone == "vgg" else "AlexNet"
        raise SplatarError(f"{path} does not hold the weights of torchvision's {name}.") from error


def _weights_file(backbone: Backbone, weights: Path | str | None) -> Path:
    if weights:
        if not Path(weights).is_file():
            raise SplatarError(f"There is no file {weights} with the weights for LPIPS.")
        return Path(weights)
    remedy = "name a file with torchvision's weights in eval.lpips_file or loss.lpips_weights"
    if backbone == "vgg":
        return hub_file(_VGG_REPOSITORY, "model.safetensors", remedy)
    path = Path(torch.hub.get_dir(), "checkpoints", _ALEXNET_URL.rpartition("/")[2])  # where torchvision keeps it
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(_ALEXNET_URL, str(path), _ALEXNET_DIGEST)
        except (OSError, RuntimeError) as error:
            raise SplatarError(f"Cannot download {_ALEXNET_URL}; {remedy}.") from error
    return path
