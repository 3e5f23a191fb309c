"""The training loss: cross-entropy of the clean tokens, given a block corrupted at a random time."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from surgest.style.cases import StyleCase
from surgest.style.conditions import Conditions, blocks_along
from surgest.style.model import StyleModel

# Each is sometimes withheld, so that the model can also do without it.
SURGEON_WITHHELD, PICTURE_WITHHELD = 0.2, 0.5


class Blocks(NamedTuple):
    """Every block of some cases, case after case."""

    clean: Tensor
    given: Conditions

    @classmethod
    def of(cls, cases: Sequence[StyleCase], model: StyleModel) -> Self:
        clean = torch.cat([blocks_along(case.labels, model.end, model.config.settings.block) for case in cases])
        return cls(clean, Conditions.joined([model.conditions(case) for case in cases]))


def block_losses(model: StyleModel, blocks: Blocks, rows: Tensor, generator: torch.Generator) -> Tensor:
    """Return a loss for each of the rows, in their shape."""
    settings, device = model.config.settings, model.network.mean.device
    clean, given = blocks.clean[rows], blocks.given.rows(rows)

    def by_lot(chance: float) -> Tensor:
        return torch.rand(rows.shape, generator=generator) < chance

    times = torch.randint(1, settings.steps + 1, rows.shape, generator=generator)
    times[by_lot(settings.pure_noise_share)] = settings.steps
    given.surgeon[by_lot(SURGEON_WITHHELD)] = 0
    given.picture[by_lot(PICTURE_WITHHELD)] = torch.nan
    noisy = model.noise.corrupt(clean, times, generator)
    logits = model.network(noisy.to(device), times.to(device), given.to(device))
    losses = nn.functional.cross_entropy(logits.movedim(-1, 1), clean.to(device), reduction="none")
    # The next gesture can be known best, and a far one's loss is mostly noise.
    weights = 1 / torch.arange(1, settings.block + 1, device=device)
    return losses @ (weights / weights.sum())


def forecast_loss(model: StyleModel, blocks: Blocks) -> float:
    """Return the mean log-loss of each block's first token, from the same pure noise each time."""
    noisy = model.noise.pure(tuple(blocks.clean.shape), torch.Generator().manual_seed(0))
    chances = model.denoise(noisy, torch.full((len(noisy),), model.noise.steps), blocks.given)[:, 0]
    return -chances.gather(1, blocks.clean[:, :1]).clamp(min=1e-12).log().mean().item()
