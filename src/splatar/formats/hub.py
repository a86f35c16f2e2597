"""Pretrained weights from Hugging Face. What is in its cache needs no network."""

from pathlib import Path

from splatar.errors import SplatarError

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # the mean and deviation that most networks take out


def hub_file(repository: str, name: str, remedy: str) -> Path:
    """The cached file, downloaded if need be. `remedy` ends the sentence that says why it could not be."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except (OSError, ValueError) as error:
        raise SplatarError(f"Cannot download {name} of {repository} from Hugging Face; {remedy}.") from error
