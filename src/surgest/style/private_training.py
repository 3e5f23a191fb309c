"""Training with differential privacy for each case, by Opacus's DP-SGD.

Opacus protects a row of a batch, so a row here is a whole case: its blocks lie along a second dimension, and its
one gradient is clipped as a whole. The number of cases and the names of surgeons and tasks count as public.
"""

import secrets
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import torch
from opacus import GradSampleModule
from opacus.accountants import RDPAccountant
from opacus.accountants.utils import get_noise_multiplier
from opacus.optimizers import DPOptimizer
from torch import Tensor

from surgest.style.cases import StyleCase
from surgest.style.losses import Blocks, block_losses
from surgest.style.model import Guarantee, StyleModel
from surgest.training.loop import train
from surgest.training.schedule import Schedule

BATCH_CASES, BLOCKS_PER_CASE = 64, 8
# Opacus's own stop at 63, which is too few to show an epsilon below about 0.2.
RENYI_ORDERS = [*RDPAccountant.DEFAULT_ALPHAS, 96, 128, 192, 256, 512]


def train_privately(model: StyleModel, cases: Sequence[StyleCase]) -> StyleModel:
    """No two runs give the same weights: whoever knew the seed could take the noise off again."""
    settings, blocks = model.config.settings.private, Blocks.of(cases, model)
    sizes = torch.tensor([len(case.labels) + 1 for case in cases])
    rate, accountant = min(1.0, BATCH_CASES / len(cases)), RDPAccountant()
    multiplier = _noise_multiplier(settings.epsilon, settings.delta, rate, settings.steps)
    lots, noise = torch.Generator(), torch.Generator(model.network.mean.device)

    def private(optimiser: torch.optim.Optimizer) -> DPOptimizer:
        wrapped = DPOptimizer(
            optimiser,
            noise_multiplier=multiplier,
            max_grad_norm=settings.clip,
            expected_batch_size=min(BATCH_CASES, len(cases)),
            generator=noise,
            secure_mode=True,
        )
        wrapped.attach_step_hook(accountant.get_optimizer_hook_fn(rate))
        return wrapped

    def batch_losses(epoch: int) -> Iterator[Tensor]:
        for _ in range(settings.steps):
            # At every step, since PyTorch keeps only 32 bits of a seed.
            for generator in (lots, noise):
                generator.manual_seed(secrets.randbits(63))
            # Dropout goes by place in the batch: with known masks, one case would change the others' gradients.
            torch.manual_seed(secrets.randbits(63))
            chosen = torch.rand(len(cases), generator=lots) < rate
            shares = torch.rand(int(chosen.sum()), BLOCKS_PER_CASE, generator=lots, dtype=torch.float64)
            rows = (sizes.cumsum(0) - sizes)[chosen, None] + (shares * sizes[chosen, None]).long()
            yield block_losses(model, blocks, rows, lots).mean(dim=1).sum()

    hooks = GradSampleModule(model.network, loss_reduction="sum")
    schedule = Schedule(epochs=1, warmup_epochs=0, learning_rate=settings.learning_rate)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of hooks on inputs with no gradient.
        train(model.network, schedule, batch_losses, settings.steps, 1, wrap=private)
        spent = accountant.get_epsilon(settings.delta, alphas=RENYI_ORDERS)
    hooks.to_standard_module()
    guarantee = Guarantee(epsilon=spent, delta=settings.delta, noise_multiplier=multiplier)
    return replace(model, config=model.config.model_copy(update={"guarantee": guarantee}))


@cache
def _noise_multiplier(epsilon: float, delta: float, rate: float, steps: int) -> float:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of the search's far ends.
        return get_noise_multiplier(
            target_epsilon=epsilon, target_delta=delta, sample_rate=rate, steps=steps, alphas=RENYI_ORDERS
        )
