"""The scores of pretrained networks. CLIP and the diffusion model are tiny stand-ins with their real interfaces."""

import json
import string

import numpy as np
import pytest
import torch

from splatar.errors import SplatarError
from splatar.evaluate.caricature.semantic import Critics
from splatar.settings.caricature import CaricatureEvalSettings

pytestmark = pytest.mark.slow

PICTURES = list(np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8).repeat(28, 1).repeat(28, 2))
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
WORDS = [
    *(letter + end for letter in string.ascii_lowercase + ",." for end in ("", "</w>")),
    "<|startoftext|>",
    "<|endoftext|>",
]
TEXT = TINY | {"vocab_size": len(WORDS), "eos_token_id": len(WORDS) - 1, "bos_token_id": len(WORDS) - 2}


def tokenizer():
    from transformers import CLIPTokenizer

    return CLIPTokenizer({word: index for index, word in enumerate(WORDS)}, [], model_max_length=77)


def test_clip_scores_are_those_of_transformers_own_pipeline(tmp_path):
    from transformers import CLIPConfig, CLIPImageProcessorPil, CLIPModel

    torch.manual_seed(0)
    model, words = CLIPModel(CLIPConfig(text_config=TEXT, vision_config=TINY, projection_dim=8)).eval(), tokenizer()
    for part in model, words:
        part.save_pretrained(tmp_path)
    settings = CaricatureEvalSettings(clip=str(tmp_path))
    scores = Critics(settings).scores(PICTURES[:1], PICTURES[1:2], PICTURES[1:])

    text = words([settings.source_prompt, settings.edit_prompt], padding=True, truncation=True, return_tensors="pt")
    with torch.no_grad():
        found = model(**text, **CLIPImageProcessorPil()(PICTURES, return_tensors="pt"))
    (render, photo, other), (source, edit) = found.image_embeds, found.text_embeds
    direction = torch.cosine_similarity(render - photo, edit - source, 0)
    expected = {"clip_i": float(render @ edit), "clip_d": float(direction), "clip_c": float(photo @ other)}
    assert scores == pytest.approx(expected, abs=1e-4)


def test_real_dino_likes_a_picture_best_beside_itself():
    critics = Critics(CaricatureEvalSettings(dino="facebook/dinov2-small"))
    same, other = (critics.scores(PICTURES[:1], [photo], [])["dino"] for photo in (PICTURES[0], 0 * PICTURES[0]))
    assert same == pytest.approx(1) and other < 0.8


def test_a_diffusion_model_that_predicts_no_noise_scores_zero(tmp_path):
    from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel

    blocks = {"down_block_types": ["CrossAttnDownBlock2D"], "up_block_types": ["CrossAttnUpBlock2D"]}
    unet = UNet2DConditionModel(8, block_out_channels=[32], layers_per_block=1, cross_attention_dim=16, **blocks)
    for parameter in unet.conv_out.parameters():
        parameter.data.zero_()
    parts = AutoencoderKL(block_out_channels=[32]), CLIPTextModel(CLIPTextConfig(**TEXT)), tokenizer(), unet
    StableDiffusionPipeline(*parts, DDIMScheduler(), None, None, None, False).save_pretrained(tmp_path)
    assert Critics(CaricatureEvalSettings(diffusion=tmp_path)).scores(PICTURES[:1], [], []) == {"sd": pytest.approx(0)}

    (tmp_path / "model_index.json").write_text(json.dumps({})[:1])
    with pytest.raises(SplatarError, match="could not be loaded"):
        Critics(CaricatureEvalSettings(diffusion=tmp_path))
