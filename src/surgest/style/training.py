"""Training the style model. It is handed its cases, and can see no others."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from surgest.core.taxonomy import Taxonomy
from surgest.style.cases import StyleCase
from surgest.style.losses import Blocks, block_losses, forecast_loss
from surgest.style.model import StyleConfig, StyleModel, Vision
from surgest.style.settings import StyleSettings
from surgest.style.tables import surgeon_table, task_table
from surgest.training.loop import History, train
from surgest.training.scaling import mean_and_scale
from surgest.training.schedule import Schedule

# An epoch takes every block, but a small cohort needs more steps than that, and a large one can do with fewer.
MIN_STEPS_PER_EPOCH, MAX_STEPS_PER_EPOCH = 8, 100
# One case in so many validates the trial run.
VALIDATE_EVERY = 4


def train_style_model(
    cases: Sequence[StyleCase],
    taxonomy: Taxonomy,
    settings: StyleSettings,
    seed: int,
    vision: Vision | None = None,
    simulated: bool = False,
) -> tuple[StyleModel, History]:
    """Return a style model of these cases, and its losses. `vision` says how their pictures were encoded."""
    torch.manual_seed(seed)
    model = _untrained(cases, taxonomy, settings, vision, simulated)
    if settings.private.epsilon:
        # This is imported late, since only this needs Opacus.
        from surgest.style.private_training import train_privately

        return train_privately(model, cases), History()
    schedule = settings.schedule
    if settings.fit_epochs and len(cases) >= VALIDATE_EVERY:
        schedule = _shortened(deepcopy(model), cases, seed)
    return model, _train(model, cases, schedule, schedule.epochs, seed)


def _untrained(
    cases: Sequence[StyleCase], taxonomy: Taxonomy, settings: StyleSettings, vision: Vision | None, simulated: bool
) -> StyleModel:
    # Scaling pictures takes their mean and spread, which a private model's guarantee would not cover.
    sees = vision and settings.vision and not settings.private.epsilon
    pictures = [case.pictures[~np.isnan(case.pictures[:, 0])] for case in cases if sees and case.pictures is not None]
    pictures = [each for each in pictures if len(each)]
    surgeons = sorted({case.surgeon for case in cases} - {""}) if settings.surgeon != "none" else []
    tasks = sorted({case.task for case in cases} - {""})
    buffers = {"surgeons": surgeon_table(surgeons, cases, settings), "tasks": task_table(tasks, settings)}
    if pictures:
        buffers["mean"], buffers["scale"] = mean_and_scale(pictures)
    config = StyleConfig(
        taxonomy=taxonomy,
        settings=settings,
        surgeons=tuple(surgeons),
        tasks=tuple(tasks),
        surgeon_width=buffers["surgeons"].shape[1],
        task_width=buffers["tasks"].shape[1],
        picture_width=pictures[0].shape[1] if pictures else 0,
        vision=vision if pictures else None,
        simulated=simulated,
    )
    model = StyleModel.untrained(config)
    model.network.load_state_dict(buffers, strict=False)
    return model


def _shortened(trial: StyleModel, cases: Sequence[StyleCase], seed: int) -> Schedule:
    """Return a whole schedule that learns as much as a trial run had at its best.

    Where the order of gestures is mostly chance, the network soon learns cases by heart. Stopping early would
    leave out the validation cases, which are much of what is known of a surgeon, and the annealing.
    """
    schedule = trial.config.settings.schedule
    by_surgeon = sorted(cases, key=lambda case: (case.task, case.surgeon))
    validation = by_surgeon[VALIDATE_EVERY - 1 :: VALIDATE_EVERY]
    rest = [case for index, case in enumerate(by_surgeon, start=1) if index % VALIDATE_EVERY]
    blocks = Blocks.of([*validation, *(replace(case, pictures=None) for case in validation)], trial)
    best = _train(trial, rest, schedule, lambda: forecast_loss(trial, blocks), seed).kept_epoch
    # An annealed schedule takes twice the epochs to learn as much, but also settles further into its cases.
    epochs = round(1.5 * sum(schedule.factor(epoch, 1) for epoch in range(best)))
    return schedule.model_copy(update={"epochs": min(schedule.epochs, schedule.warmup_epochs + epochs)})


def _train(
    model: StyleModel, cases: Sequence[StyleCase], schedule: Schedule, stop: Callable[[], float] | int, seed: int
) -> History:
    blocks, size = Blocks.of(cases, model), model.config.settings.batch_blocks
    generator, count = torch.Generator().manual_seed(seed), len(blocks.clean)
    steps = int(np.clip(-(-count // size), MIN_STEPS_PER_EPOCH, MAX_STEPS_PER_EPOCH))

    def batch_losses(epoch: int) -> Iterator[Tensor]:
        order = torch.randperm(count, generator=generator)
        for rows in order[torch.arange(steps * size) % count].split(size):
            yield block_losses(model, blocks, rows, generator).mean()

    return train(model.network, schedule, batch_losses, steps, stop)
