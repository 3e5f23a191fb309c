"""Each surgeon's manner, by discrete diffusion over gesture sequences."""
