"""The settings of the training loop, apart from it so that reading params.yaml does not load PyTorch."""

import math

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from surgest.core.settings import Settings


class Schedule(Settings):
    # How many epochs a model trains at most.
    epochs: PositiveInt = 12
    # The learning rate rises over so many epochs, and then falls along a cosine.
    warmup_epochs: NonNegativeInt = 1
    # A model that stops early does so after so many epochs without progress.
    patience: PositiveInt = 5
    # The highest learning rate.
    learning_rate: PositiveFloat = 0.002
    # AdamW's weight decay.
    weight_decay: NonNegativeFloat = 0.05

    def factor(self, step: int, steps_per_epoch: int) -> float:
        """Return the share of the learning rate at a step (from 0): up in a line, then down a half cosine."""
        warmup_steps = self.warmup_epochs * steps_per_epoch
        if step < warmup_steps:
            return (step + 1) / warmup_steps
        remaining_steps = max(1, self.epochs * steps_per_epoch - warmup_steps)
        return 0.5 * (1 + math.cos(math.pi * (step - warmup_steps) / remaining_steps))
