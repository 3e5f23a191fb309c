"""Writes the folders beside it. Run it with surgest at commit 9cc2c54 and transformers 5.17 on the path."""

import json
import os
import tempfile
from pathlib import Path

import torch
import transformers
from surgest.encoders.settings import ImageSettings, VideoSettings

from surgest.encoders.backbones import load_backbone
from surgest.training.weights import save_weights

SIZES = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1, "image_size": 32}
VIDEO = {**SIZES, "intermediate_size": 8, "num_frames": 2}
TEXT = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1, "intermediate_size": 8}
CONFIGS = {
    "dinov2": transformers.Dinov2WithRegistersConfig(**SIZES, patch_size=8),
    "dinov2_swiglu": transformers.Dinov2WithRegistersConfig(**SIZES, patch_size=8, use_swiglu_ffn=True),
    "clip": transformers.CLIPConfig(vision_config={**TEXT, "image_size": 32, "patch_size": 8}, text_config=TEXT),
    "videomae": transformers.VideoMAEConfig(**VIDEO, patch_size=8),
    "timesformer": transformers.TimesformerConfig(**VIDEO, patch_size=8),
    "vivit": transformers.VivitConfig(**VIDEO, tubelet_size=[2, 8, 8]),
}

here = Path(__file__).resolve().parent
# So that the stored names are relative.
os.chdir(tempfile.mkdtemp())
for name, config in CONFIGS.items():
    transformers.AutoModel.from_config(config).save_pretrained(name)
    common = {"model": name, "width": 32, "height": 32, "grid": (1, 1)}
    is_video = hasattr(config, "num_frames")
    settings = VideoSettings(**common, clip_samples=4) if is_video else ImageSettings(kind="huggingface", **common)
    backbone = load_backbone(settings).requires_grad_(False)
    # As fine-tuning would, so that no bias is zero.
    torch.manual_seed(0)
    for weights in [*backbone.parameters(), backbone.mean]:
        weights.normal_(0, 0.3)
    save_weights(backbone, here / name)
    vectors = backbone(torch.arange(4 * 3 * 32 * 32).sin().abs().view(1, 4, 3, 32, 32))
    stored = {"settings": settings.model_dump(), "architecture": backbone.architecture, "vectors": vectors.tolist()}
    (here / name / "stored.json").write_text(json.dumps(stored) + "\n")
