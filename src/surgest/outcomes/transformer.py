"""The tabular transformer: an FT-Transformer, with one token for each feature. Too small to gain from a GPU."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.settings import TransformerSettings
from surgest.training.device import one_thread
from surgest.training.loop import train
from surgest.training.weights import load_weights, save_weights

HEADS = 2


class Transformer(nn.Module):
    def __init__(self, n_features: int, settings: TransformerSettings) -> None:
        super().__init__()
        width = settings.width
        self.directions = nn.Parameter(torch.randn(n_features, width) / width**0.5)
        self.identities = nn.Parameter(torch.randn(n_features, width) / width**0.5)
        self.summary = nn.Parameter(torch.randn(1, 1, width) / width**0.5)
        self.hide = nn.Dropout(settings.dropout)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(width, HEADS, 2 * width, 0, "gelu", batch_first=True, norm_first=True)
                for _ in range(settings.layers)
            )
        )
        self.head = nn.Linear(width, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Standardised features (cases, features) to scores (cases,)."""
        tokens = self.hide(inputs)[..., None] * self.directions + self.identities
        return self.head(self.layers(torch.cat([self.summary.expand(len(inputs), -1, -1), tokens], 1))[:, 0])[:, 0]

    @classmethod
    def fit(
        cls, inputs: np.ndarray, targets: np.ndarray, kind: OutcomeKind, settings: TransformerSettings, seed: int
    ) -> Self:
        torch.manual_seed(seed)
        network = cls(inputs.shape[1], settings)
        nn.init.constant_(network.head.bias, kind.initial_score(targets))
        features, wanted = (torch.tensor(each, dtype=torch.float32) for each in (inputs, targets))
        loss = getattr(nn, kind.torch_loss)()
        steps = -(-len(inputs) // settings.batch_cases)

        def batch_losses(epoch: int) -> Iterator[Tensor]:
            for rows in torch.randperm(len(inputs)).tensor_split(steps):
                yield loss(network(features[rows]), wanted[rows])

        train(network, settings.schedule, batch_losses, steps, settings.schedule.epochs)
        return network

    @classmethod
    def load(cls, folder: Path, width: int, settings: TransformerSettings) -> Self:
        network = cls(width, settings)
        load_weights(network, folder)
        return network.eval()

    def save(self, folder: Path) -> None:
        save_weights(self, folder)

    @one_thread()
    @torch.inference_mode()
    def score(self, inputs: np.ndarray) -> np.ndarray:
        return self(torch.tensor(inputs, dtype=torch.float32)).double().numpy()
