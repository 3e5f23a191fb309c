"""The forward process, which corrupts each token by itself, and its posterior."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from surgest.style.settings import NoiseKind


@dataclass(frozen=True)
class Noise:
    """A forward process from time 0, which is clean, to `steps`. Its states are the tokens and, last, the mask."""

    # (steps + 1, states, states): q(x[t] | x[0]).
    marginals: Tensor
    # (steps + 1, states, states): q(x[t] | x[t-1]). None where each time is corrupted anew from x[0].
    transitions: Tensor | None

    @classmethod
    def of(cls, kind: NoiseKind, tokens: int, steps: int) -> Self:
        """Return a process in which the chance that a token is untouched falls in a line, from 1 to 0."""
        same = torch.eye(tokens + 1, dtype=torch.float64)
        targets = {
            "mask": same[-1].expand_as(same),
            "uniform": (1 - same[-1]).expand_as(same) / tokens,
            # Never the token itself, so that pure noise still tells what the token is not.
            "paper": (1 - same) / tokens,
        }
        kept = torch.linspace(1, 0, steps + 1, dtype=torch.float64)[:, None, None]
        kept_in_step = torch.cat([kept[:1], kept[1:] / kept[:-1]])
        marginals, transitions = (share * same + (1 - share) * targets[kind] for share in (kept, kept_in_step))
        return cls(marginals, None if kind == "paper" else transitions)

    @property
    def steps(self) -> int:
        return len(self.marginals) - 1

    def corrupt(self, clean: Tensor, times: Tensor, generator: torch.Generator) -> Tensor:
        """Return the tokens (..., block) as corrupted at these times (...)."""
        return draw(self.marginals[times[..., None], clean], generator)

    def pure(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        """Return tokens at the last time, drawn with no knowledge of the clean ones."""
        return draw(self.marginals[-1, :-1].mean(dim=0).expand(*shape, -1), generator)

    def posterior(self, noisy: Tensor, clean: Tensor, time: int) -> Tensor:
        """Return q(x[t-1] | x[t], x[0]), over the states."""
        weights = self.marginals[time - 1, clean]
        if self.transitions is not None:
            weights = weights * self.transitions[time].T[noisy]
        return weights / weights.sum(dim=-1, keepdim=True)

    def step_back(self, noisy: Tensor, belief: Tensor, time: int, generator: torch.Generator) -> Tensor:
        """Draw x[t-1], given the chances (..., tokens) of x[0], among those from which x[t] could have come."""
        possible = self.marginals[time, :-1].T[noisy] > 0
        clean = draw(belief.double().clamp(min=1e-30) * possible, generator)
        return draw(self.posterior(noisy, clean, time), generator)


def draw(weights: Tensor, generator: torch.Generator) -> Tensor:
    return torch.multinomial(weights.flatten(0, -2), 1, generator=generator).view(weights.shape[:-1])
