"""A trained style model: its folder, its forecasts and its samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from surgest.core.errors import InputError
from surgest.core.names import folded, suggest
from surgest.core.settings import Settings
from surgest.core.taxonomy import Taxonomy
from surgest.encoders.registry import AnyVideoEncoder
from surgest.storage.schema import Stored
from surgest.style.cases import StyleCase
from surgest.style.conditions import Conditions
from surgest.style.network import Denoiser
from surgest.style.noise import Noise
from surgest.style.settings import Guarantee, StyleSettings
from surgest.training.device import best_device
from surgest.training.weights import load_weights, save_weights

END = "(end)"
# Where pure noise is random, a forecast is the mean over so many draws of it.
FORECAST_DRAWS = 8


class Vision(Settings):
    """How the pictures that a style model is shown were encoded."""

    encoders: tuple[AnyVideoEncoder, ...]
    rate_hz: PositiveFloat


class StyleConfig(Stored):
    taxonomy: Taxonomy
    settings: StyleSettings
    surgeons: tuple[str, ...]
    tasks: tuple[str, ...]
    surgeon_width: PositiveInt
    task_width: PositiveInt
    picture_width: NonNegativeInt
    vision: Vision | None
    guarantee: Guarantee | None = None
    simulated: bool

    @property
    def tokens(self) -> list[str]:
        return [*self.taxonomy.gestures, END]


@dataclass(frozen=True)
class StyleModel:
    config: StyleConfig
    network: Denoiser

    @classmethod
    def untrained(cls, config: StyleConfig) -> Self:
        surgeons = torch.zeros(len(config.surgeons) + 1, config.surgeon_width)
        tasks = torch.zeros(len(config.tasks) + 1, config.task_width)
        network = Denoiser(config.settings, len(config.taxonomy.gestures), surgeons, tasks, config.picture_width)
        return cls(config, network.to(best_device()).eval())

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = cls.untrained(StyleConfig.read(folder / "config.json"))
        load_weights(model.network, folder)
        return model

    def save(self, folder: Path) -> None:
        self.config.write(folder / "config.json")
        save_weights(self.network, folder)

    @property
    def end(self) -> int:
        return len(self.config.taxonomy.gestures)

    @cached_property
    def noise(self) -> Noise:
        return Noise.of(self.config.settings.noise, self.end + 1, self.config.settings.steps)

    def asked(self, start: Sequence[str], surgeon: str | None, task: str | None) -> StyleCase:
        """Return the start of a case from what a user typed, or raise an InputError if a name is unknown."""
        taxonomy, tasks = self.config.taxonomy, self.config.tasks
        spellings = taxonomy.spellings()
        labels = [spellings.label(text) for text in start]
        if None in labels:
            raise InputError(spellings.complaint(start[labels.index(None)]))
        indices = [taxonomy.gestures.index(label) for label in labels if label in taxonomy.gestures]
        if not task and len(tasks) > 1:
            raise InputError(f"this model knows several tasks; name one of {', '.join(tasks)}")
        task = _known(task, tasks, "task") if task else "".join(tasks)
        return StyleCase(np.array(indices, np.int64), self.known_surgeon(surgeon) if surgeon else "", task)

    def known_surgeon(self, name: str) -> str:
        return _known(name, self.config.surgeons, "surgeon")

    def conditions(self, case: StyleCase) -> Conditions:
        """Return what the denoiser is told along a case. An unknown surgeon or task is taken as not given."""
        config, pictures = self.config, case.pictures
        if pictures is None or not config.picture_width:
            pictures = np.full((len(case.labels), config.picture_width), np.nan)
        surgeon, task = (
            known.index(name) + 1 if name in known else 0
            for name, known in ((case.surgeon, config.surgeons), (case.task, config.tasks))
        )
        return Conditions.along(case.labels, pictures, self.end, config.settings.context, surgeon, task)

    @torch.inference_mode()
    def denoise(self, noisy: Tensor, times: Tensor, given: Conditions) -> Tensor:
        """Return the chances (blocks, block, tokens) of the clean tokens."""
        device = self.network.mean.device
        return self.network(noisy.to(device), times.to(device), given.to(device)).softmax(dim=-1).cpu()

    def forecasts(self, case: StyleCase) -> np.ndarray:
        """Return the chances (n + 1, block, tokens) of the next gestures, after each of the case's first 0 to n."""
        given, generator = self.conditions(case), torch.Generator().manual_seed(0)
        shape, settings = (len(given.surgeon), self.config.settings.block), self.config.settings
        times = torch.full(shape[:1], settings.steps)
        draws = range(1 if settings.noise == "mask" else FORECAST_DRAWS)
        beliefs = [self.denoise(self.noise.pure(shape, generator), times, given) for _ in draws]
        return torch.stack(beliefs).double().mean(dim=0).numpy()

    def sample(self, starts: Sequence[StyleCase], max_length: int, seed: int) -> list[np.ndarray]:
        """Return each start's labels, continued block by block until the case ends.

        A start may have pictures of later gestures too. While they last, one gesture is drawn for each of them.
        """
        generator, sequences = torch.Generator().manual_seed(seed), [start.labels for start in starts]
        going = list(range(len(starts)))
        while going := [index for index in going if len(sequences[index]) < max_length]:
            so_far = (_with_labels(starts[index], sequences[index]) for index in going)
            given = Conditions.joined([self.conditions(case).rows(slice(-1, None)) for case in so_far])
            for index, block in zip(list(going), self._sample_blocks(given, generator).numpy(), strict=True):
                pictures = starts[index].pictures
                block = block[:1] if pictures is not None and len(sequences[index]) < len(pictures) else block
                before_end = block[np.cumsum(block == self.end) == 0]
                sequences[index] = np.concatenate([sequences[index], before_end])[:max_length]
                # No case is empty, so one that ends at once is drawn again.
                if len(before_end) < len(block) and len(sequences[index]):
                    going.remove(index)
        return sequences

    def surgeon_vectors(self) -> np.ndarray:
        """Return the surgeons' vectors (surgeons, width), as the denoiser gets them."""
        return self.network.surgeon(self.network.surgeons[1:]).detach().cpu().numpy()

    def without_surgeons(self) -> Self:
        """Return a model that knows no surgeon, and does just what this one does when none is given."""
        settings = self.config.settings.changed(surgeon="none", compare=())
        model = self.untrained(
            self.config.model_copy(update={"surgeons": (), "surgeon_width": 1, "settings": settings})
        )
        kept = {name: value for name, value in self.network.state_dict().items() if not name.startswith("surgeon")}
        model.network.load_state_dict(model.network.state_dict() | kept)
        return model

    def _sample_blocks(self, given: Conditions, generator: torch.Generator) -> Tensor:
        tokens = self.noise.pure((len(given.surgeon), self.config.settings.block), generator)
        for time in range(self.noise.steps, 0, -1):
            belief = self.denoise(tokens, torch.full((len(tokens),), time), given)
            tokens = self.noise.step_back(tokens, belief, time, generator)
        return tokens


def _with_labels(start: StyleCase, labels: np.ndarray) -> StyleCase:
    seen = start.pictures is not None and len(labels) <= len(start.pictures)
    return replace(start, labels=labels, pictures=start.pictures[: len(labels)] if seen else None)  # type: ignore[index]


def _known(name: str, known: Sequence[str], kind: str) -> str:
    for spelling in (name, name.replace(" ", "_"), name.replace("_", " ")):
        if matches := [each for each in known if folded(each) == folded(spelling)]:
            return matches[0]
    raise InputError(f"this model knows no {kind}" + (f" {name!r}; {suggest(name, known)}" if known else " by name"))
