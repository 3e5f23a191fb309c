"""Pretrained image and video networks. These modules import PyTorch, so encoders import them late."""
