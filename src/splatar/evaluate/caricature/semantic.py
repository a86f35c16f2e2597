"""CaricatureGS's Table 1: what pretrained networks make of the caricature. Pictures are (H, W, 3) uint8."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.errors import SplatarError
from splatar.evaluate.scores import Values
from splatar.formats.hub import IMAGENET
from splatar.settings.caricature import CaricatureEvalSettings

_CLIP = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)  # its mean and deviation
_SIDE = 224
_NOISE_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)  # shares of the diffusion's schedule; the paper names none


class Critics:
    """The networks that the settings name. Loading them downloads them, once."""

    def __init__(self, caricature_eval: CaricatureEvalSettings, device: torch.device | str = "cpu") -> None:
        self.settings, self.device = caricature_eval, device
        self.clip, self.dino = map(self._network, (self.settings.clip, self.settings.dino))
        self.diffusion = self.settings.diffusion and _diffusion_pipeline(self.settings.diffusion).to(device)

    @torch.no_grad()
    def scores(
        self, renders: Sequence[np.ndarray], photos: Sequence[np.ndarray], orbit: Sequence[np.ndarray]
    ) -> Values:
        """For the caricature in each photo's pose, and seen from neighbouring places on a new path."""
        scores = {}
        if self.clip:
            source, edit = self._prompts()
            edited, real, around = (
                F.normalize(self.clip.get_image_features(self._batch(pictures, *_CLIP)).pooler_output)
                for pictures in (renders, photos, orbit)
            )
            scores["clip_i"] = _agreement(edited, edit)
            scores["clip_d"] = _agreement(edited - real, edit - source)
            scores["clip_c"] = _agreement(around[1:], around[:-1])
        if self.dino:
            features = (self.dino(self._batch(one, *IMAGENET)).last_hidden_state[:, 0] for one in (renders, photos))
            scores["dino"] = _agreement(*features)
        if self.diffusion:
            scores["sd"] = 1 - float(np.mean([self._noise_error(render) for render in renders]))
        return scores

    def _network(self, name: str | None) -> Any:
        if name is None:
            return None
        with _loading(name):
            from transformers import AutoModel

            return AutoModel.from_pretrained(name, trust_remote_code=False).to(self.device)

    def _prompts(self) -> Tensor:
        """(2, D) unit vectors."""
        from transformers import AutoTokenizer

        prompts = [self.settings.source_prompt, self.settings.edit_prompt]
        tokens = AutoTokenizer.from_pretrained(self.settings.clip, trust_remote_code=False)(
            prompts, padding=True, truncation=True, return_tensors="pt"
        )
        return F.normalize(self.clip.get_text_features(**tokens.to(self.device)).pooler_output)

    def _batch(self, pictures: Sequence[np.ndarray], mean: Any, deviation: Any, side: int = _SIDE) -> Tensor:
        """(N, 3, side, side): the middle square of each."""
        squares = []
        for picture in pictures:
            length = min(picture.shape[:2])
            top, left = ((size - length) // 2 for size in picture.shape[:2])
            method = cv2.INTER_AREA if length > side else cv2.INTER_CUBIC
            squares.append(
                cv2.resize(picture[top : top + length, left : left + length], (side, side), interpolation=method)
            )
        values = (np.stack(squares) / 255 - mean) / deviation
        return torch.tensor(values, dtype=torch.float32, device=self.device).permute(0, 3, 1, 2)

    def _noise_error(self, picture: np.ndarray) -> float:
        """The squared error of the predicted noise, relative to the noise."""
        pipeline: Any = self.diffusion
        schedule, side = pipeline.scheduler, pipeline.unet.config.sample_size * pipeline.vae_scale_factor
        latent = pipeline.vae.encode(self._batch([picture], 0.5, 0.5, side)).latent_dist.mode()
        latent = latent * pipeline.vae.config.scaling_factor
        prompt = pipeline.encode_prompt(self.settings.edit_prompt, self.device, 1, False)[0]
        errors, random = [], torch.Generator().manual_seed(0)
        for level in _NOISE_LEVELS:
            step = round(level * schedule.config.num_train_timesteps)
            noise, kept = torch.randn(latent.shape, generator=random).to(latent), float(schedule.alphas_cumprod[step])
            noisy = kept**0.5 * latent + (1 - kept) ** 0.5 * noise
            predicted = pipeline.unet(noisy, step, prompt).sample
            if schedule.config.prediction_type == "v_prediction":
                predicted = kept**0.5 * predicted + (1 - kept) ** 0.5 * noisy
            errors.append(float((predicted - noise).square().sum() / noise.square().sum()))
        return float(np.mean(errors))


def _agreement(first: Tensor, second: Tensor) -> float:
    return float(F.cosine_similarity(first, second, dim=-1).mean())


def _diffusion_pipeline(folder: Path) -> Any:
    with _loading(str(folder)):
        from diffusers import StableDiffusionPipeline

        unused = dict.fromkeys(["safety_checker", "feature_extractor"])
        return StableDiffusionPipeline.from_pretrained(
            folder, trust_remote_code=False, use_safetensors=True, local_files_only=True, **unused
        )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SplatarError(f"Scoring with {name} needs {error.name}, from splatar's `scores` extra.") from error
    except (OSError, ValueError) as error:
        raise SplatarError(f"The model {name} could not be downloaded, or could not be loaded.") from error
