"""The recipe of the outcome model.

A case's loss is the mean over its known outcomes: log-loss, or the error in the outcome's standard deviations.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from surgest.experiments.recipes.recipe import Losses
from surgest.ops.code_hash import code_hash
from surgest.outcomes.boosting import Boosting
from surgest.outcomes.cross_validation import fit_gestures
from surgest.outcomes.model import OutcomeModel
from surgest.outcomes.settings import BoostingSettings
from surgest.outcomes.study_data import StudyData
from surgest.storage.hashing import hash_paths
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.study_data import main_studies

MEMORISING = BoostingSettings(trees=200, leaves=8, learning_rate=0.3, min_cases_in_leaf=1)
MEMORISED_FEATURES = 30


@dataclass
class OutcomeRecipe:
    workspace: Workspace
    name: str = "outcome"

    @cached_property
    def studies(self) -> list[StudyData]:
        """Those behind the registered model, with the held-out cases added."""
        workspace, found = self.workspace, []
        cases, values = pd.read_parquet(workspace.cases).set_index("case_id"), pd.read_parquet(workspace.outcomes)
        for source, data, _ in main_studies(workspace):
            features = pd.read_parquet(table_for(workspace.features, source))
            own = cases[cases["holdout"] | cases.index.isin(data.cases.index)]
            found.append(StudyData.of(values[data.name], data.outcome, own, features, own[[]], data.length))
        return found

    @cached_property
    def cases(self) -> pd.DataFrame:
        scored = {case_id for data in self.studies for case_id in data.cases.index}
        return pd.read_parquet(self.workspace.cases).set_index("case_id").loc[sorted(scored)]

    def basis(self) -> object:
        workspace = self.workspace
        return [
            hash_paths(workspace.cases, workspace.outcomes, workspace.features, workspace.outcome_predictions),
            workspace.params.model_dump(mode="json", include={"outcomes", "outcome_model"}),
            code_hash(__name__),
        ]

    def losses(self, train: Sequence[str], seed: int, anonymous: bool) -> Losses:
        predicted = {}
        for data in self.studies:
            own = data.subset(data.cases.index.isin(train))
            if own.cases["value"].nunique() > 1:
                selection = fit_gestures(own, self.workspace.params.outcome_model, seed)
                predicted[data.name] = selection.best.predict(data.features)
            else:  # Nothing can be learned from this half, so it says what it would say of anyone.
                predicted[data.name] = np.full(len(data.values), data.values.mean())
        return self._losses(predicted)

    def registered_losses(self) -> Losses:
        predictors = OutcomeModel.load(self.workspace.outcome_model).predictors
        return self._losses({data.name: predictors[data.name].predict(data.features) for data in self.studies})

    def memorised_losses(self, train: Sequence[str], scored: Sequence[str], seed: int) -> Losses:
        features = pd.concat([data.features for data in self.studies]).groupby(level=0).first().loc[list(scored)]
        inputs = features[features.nunique().nlargest(MEMORISED_FEATURES).index].to_numpy(float)
        made_up, trains = np.random.default_rng(0).normal(size=len(scored)), features.index.isin(train)
        trees = Boosting.fit(inputs[trains], made_up[trains], False, MEMORISING, seed)
        return dict(zip(scored, np.abs(trees.score(inputs) - made_up).tolist(), strict=True))

    def _losses(self, predicted: Mapping[str, np.ndarray]) -> Losses:
        losses = []
        for data in self.studies:
            errors = pd.Series(np.abs(predicted[data.name] - data.values), data.cases.index)
            losses.append(
                -np.log((1 - errors).clip(lower=1e-12)) if data.outcome.binary else errors / data.values.std()
            )
        return pd.concat(losses).groupby(level=0).mean().to_dict()
