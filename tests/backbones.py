"""The real video classes in tiny configurations, saved as the hub's classification checkpoints are."""

import torch
import transformers

from surgest.encoders.video_model import VideoModelEncoder

SIZE, PATCH = 32, 8
FAMILIES = {
    "timesformer": ("Timesformer", {"patch_size": PATCH}),
    "videomae": ("VideoMAE", {"patch_size": PATCH, "tubelet_size": 2}),
    "vivit": ("Vivit", {"tubelet_size": [2, PATCH, PATCH]}),
}


def tiny_video_model(folder, family, layers=2, clip_samples=8, **changes):
    name, patches = FAMILIES[family]
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": layers}
    config = getattr(transformers, f"{name}Config")(
        **{"image_size": SIZE, "num_frames": 8, **sizes, **patches, **changes}
    )
    torch.manual_seed(0)
    getattr(transformers, f"{name}ForVideoClassification")(config).save_pretrained(folder / family)
    size = config.image_size
    return VideoModelEncoder(
        model=str(folder / family), width=size, height=size, clip_samples=clip_samples, grid=(4, 4)
    )
