"""Readers of folders of images and of published datasets."""

from pathlib import Path

from splatar.capture.datasets.dataset import Dataset
from splatar.capture.datasets.exavatar import ExAvatar
from splatar.capture.datasets.images import ImageFolder
from splatar.capture.datasets.neuman import NeuMan
from splatar.capture.datasets.xhumans import XHumans
from splatar.capture.layouts import recognise
from splatar.errors import SplatarError


def open_dataset(folder: Path) -> Dataset:
    for reader in (ImageFolder, NeuMan, XHumans, ExAvatar):
        if reader.layout == recognise(folder):
            return reader(folder)
    raise SplatarError(f"{folder} holds neither images nor a dataset that splatar knows.")
