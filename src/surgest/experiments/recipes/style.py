"""The recipe of the style model. A case's loss is the training loss of its blocks, under the same noise for all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from surgest.experiments.recipes.recipe import Losses
from surgest.experiments.style_data import StyleData
from surgest.ops.code_hash import code_hash
from surgest.storage.files import read_json
from surgest.style.cases import StyleCase
from surgest.style.losses import Blocks, block_losses
from surgest.style.model import StyleModel
from surgest.style.settings import StyleSettings
from surgest.workspace.paths import Workspace

NOISE_DRAWS = 4
MEMORISED_GESTURES = 10
MEMORISING = {
    "prompt_encoder": None,
    "dropout": 0,
    "block": 2,
    "fit_epochs": False,
    "schedule": {"epochs": 15, "learning_rate": 0.01, "weight_decay": 0},
}


@dataclass
class StyleRecipe:
    workspace: Workspace
    data: StyleData
    settings: StyleSettings
    name: str = "style"

    @property
    def cases(self) -> pd.DataFrame:
        return self.data.table

    def basis(self) -> object:
        return [
            read_json(self.workspace.style_training)["data_hash"],
            self.data.taxonomy.model_dump(mode="json"),
            self.settings.model_dump(mode="json", exclude={"compare", "paper_tables"}),
            code_hash(__name__),
        ]

    def losses(self, train: Sequence[str], seed: int, anonymous: bool) -> Losses:
        cases = {key: replace(case, surgeon="") if anonymous else case for key, case in self.data.cases.items()}
        return _losses(self.data.train(train, self.settings, seed)[0], cases)

    def registered_losses(self) -> Losses:
        return _losses(StyleModel.load(self.workspace.style_model), self.data.cases)

    def memorised_losses(self, train: Sequence[str], scored: Sequence[str], seed: int) -> Losses:
        rng, n_labels = np.random.default_rng(0), len(self.data.taxonomy.gestures)
        made_up = {
            case_id: StyleCase(rng.integers(n_labels, size=MEMORISED_GESTURES), self.data.cases[case_id].surgeon)
            for case_id in scored
        }
        model, _ = replace(self.data, cases=made_up).train(train, StyleSettings.model_validate(MEMORISING), seed)
        return _losses(model, made_up)


@torch.inference_mode()
def _losses(model: StyleModel, cases: Mapping[str, StyleCase]) -> Losses:
    losses = {}
    for case_id, case in cases.items():
        rows = torch.arange(len(case.labels) + 1).repeat(NOISE_DRAWS)
        found = block_losses(model, Blocks.of([case], model), rows, torch.Generator().manual_seed(0))
        losses[case_id] = found.mean().item()
    return losses
