"""Muon (Jordan et al. 2024): momentum that is made orthogonal, so that a matrix learns in all directions alike.

PyTorch's own takes no convolution's kernel, goes through the matrices one by one, and computes in bfloat16 even on a
processor that only emulates it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from surgest.training.device import half_type

# Its learning rate is this many times that of AdamW, which trains the other weights.
RATE_FACTOR = 10 / 3
MOMENTUM = 0.9
# The Newton-Schulz iteration takes so many steps, with these coefficients.
STEPS, LINEAR, CUBIC, QUINTIC = 4, 3.4445, -4.775, 2.0315


def with_muon(adam: torch.optim.Optimizer, matrices: Iterable[Tensor]) -> torch.optim.Optimizer:
    """Return the optimiser, changed so that Muon updates these of its weights. A kernel counts as a matrix."""
    by_shape: dict[tuple[int, int], list[Tensor]] = {}
    for weights in matrices:
        by_shape.setdefault((len(weights), weights[0].numel()), []).append(weights)
    momenta = {shape: alike[0].new_zeros(len(alike), *shape) for shape, alike in by_shape.items()}
    precision = half_type() or torch.float32

    @torch.no_grad()
    def update(*_: object) -> None:
        rate, decay = RATE_FACTOR * adam.param_groups[0]["lr"], adam.param_groups[0]["weight_decay"]
        for (rows, columns), alike in by_shape.items():
            gradients = torch.stack([each.grad.reshape(rows, columns) for each in alike if each.grad is not None])
            ahead = gradients.lerp(momenta[rows, columns].lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
            length = rate * max(1, rows / columns) ** 0.5
            for weights, step in zip(alike, orthogonalised(ahead, precision), strict=True):
                weights.mul_(1 - rate * decay).sub_(step.view(weights.shape), alpha=length)
                # AdamW passes over weights that have no gradient.
                weights.grad = None

    adam.register_step_pre_hook(update)
    return adam


def orthogonalised(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """Return matrices (n, rows, columns) with the same singular vectors, and with singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT, precision).mT.contiguous()
    scaled = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(precision)
    for _ in range(STEPS):
        gram = scaled @ scaled.mT
        scaled = scaled.baddbmm(gram.baddbmm(gram, gram, beta=CUBIC, alpha=QUINTIC), scaled, beta=LINEAR)
    return scaled.to(matrices.dtype)
