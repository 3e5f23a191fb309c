"""Whether LightGBM and the transformer beat the ridge, on simulated tables and on real ones from SURGEST_DATA."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surgest.commands.outcomes import read_study
from surgest.outcomes.cross_validation.measures import Rankings
from surgest.outcomes.cross_validation.outer_loop import cross_validate, fit_model
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.settings import OutcomeModelSettings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_tables import study_of, values_of

ALL = OutcomeModelSettings(models=("linear", "boosting", "transformer"), repeats=2)
SIZES, COHORTS, FEATURES = (100, 300, 1000), 8, 20
# How the first features decide the outcome.
SHAPES = {
    "Linear": lambda table: table[:, :3].sum(axis=1),
    "Thresholds": lambda table: (table[:, :3] > 0.7).sum(axis=1),
    "U-shaped": lambda table: table[:, 0] + np.square(table[:, 0]) + table[:, 1],
    "Interaction": lambda table: table[:, 0] + table[:, 1] + 1.5 * table[:, 0] * table[:, 1],
}
TABLES = {
    "licorice_gargle": ("cough", {"levels": ["none", "mild", "moderate", "severe"]}),
    "indomethacin": ("pancreatitis", {}),
    "cardiac_surgery": ("days", {"event": "died"}),
}


def cohort(shape: str, cases: int, seed: int) -> StudyData:
    """Return a cohort whose features explain half the variance behind a binary outcome."""
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(cases, FEATURES))
    signal = SHAPES[shape](table)
    latent = ((signal - signal.mean()) / signal.std() + rng.normal(size=cases)) / 2**0.5
    return study_of("binary", values_of("binary", latent, rng), np.arange(cases) % 20, table)


def on_new_cases(shape: str, cases: int, seed: int) -> dict[str, Any]:
    models, new = fit_model(cohort(shape, cases, seed), ALL, 0).predictors, cohort(shape, 4000, 1000 + seed)
    aucs = {name: new.kind.scoring.ranking(new.values, model.predict(new.features)) for name, model in models.items()}
    return {"shape": shape, "cases": cases, **aucs}


def cross_validated(path: Path, outcome: str, settings: dict[str, Any]) -> dict[str, Any]:
    data = read_study(path, outcome, settings, (), (), None)[0]
    rankings = Rankings(data.cases, cross_validate(data, ALL, 0).repeated, ALL.models, data.kind)
    found = {name: rankings.performance(name)[data.kind.headline].value for name in ALL.models}
    return {"table": path.stem, "cases": len(data.cases), **found}


if __name__ == "__main__":
    rows = pd.DataFrame(
        on_new_cases(shape, size, seed) for shape in SHAPES for size in SIZES for seed in range(COHORTS)
    )
    print(rows.groupby(["shape", "cases"], sort=False).mean().round(3).to_string(), flush=True)
    if folder := os.environ.get("SURGEST_DATA"):
        found = (
            cross_validated(Path(folder, "data/outcomes", f"{name}.csv"), *study) for name, study in TABLES.items()
        )
        print(pd.DataFrame(found).round(3).to_string(index=False))
