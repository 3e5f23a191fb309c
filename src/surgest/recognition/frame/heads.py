"""The frame model's network: standardised vectors through a linear or a temporal-transformer head."""

import math

import torch
from torch import Tensor, nn

from surgest.recognition.frame.settings import FrameSettings

ATTENTION_HEADS = 4
HIDDEN_WIDTH = 256


class FrameNetwork(nn.Module):
    """Maps windows (batch, samples, input_width) to logits (batch, samples, n_labels)."""

    def __init__(self, settings: FrameSettings, input_width: int, n_labels: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(input_width))
        self.scale = nn.Buffer(torch.ones(input_width))
        self.input_dropout = settings.input_dropout
        self.head = (
            nn.Linear(input_width, n_labels)
            if settings.head == "linear"
            else TemporalTransformer(settings, input_width, n_labels)
        )

    def forward(self, windows: Tensor) -> Tensor:
        scale: Tensor = self.scale
        if self.training and self.input_dropout:
            # An input is hidden for a whole window, or its neighbours in time would stand in for it.
            scale = nn.functional.dropout(scale.expand(len(windows), 1, -1), self.input_dropout)
        return self.head((windows - self.mean) * scale)


class TemporalTransformer(nn.Module):
    """One encoder layer with four heads, then a two-layer perceptron."""

    def __init__(self, settings: FrameSettings, input_width: int, n_labels: int) -> None:
        super().__init__()
        width = settings.width
        self.project = nn.Linear(input_width, width)
        # A video backbone would have put time into its vectors; flow and image encoders have not.
        self.position = nn.Parameter(_sinusoids(settings.window_samples, width))
        self.encoder = nn.TransformerEncoderLayer(width, ATTENTION_HEADS, 2 * width, dropout=0.0, batch_first=True)
        self.classify = nn.Sequential(
            nn.Linear(width, HIDDEN_WIDTH), nn.ReLU(), nn.Dropout(settings.dropout), nn.Linear(HIDDEN_WIDTH, n_labels)
        )

    def forward(self, windows: Tensor) -> Tensor:
        return self.classify(self.encoder(self.project(windows) + self.position))


def _sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] * torch.linspace(math.pi / (2 * length), math.pi / 2, width // 2)
    return torch.cat([angles.sin(), angles.cos()], dim=1)
