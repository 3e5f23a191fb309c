"""Naming the surgeon of a held-out case, for someone who has other cases of the same surgeons."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from surgest.core.timeline import Gesture
from surgest.stats.bootstrap import means_with_intervals
from surgest.style.cases import StyleCase
from surgest.style.model import StyleModel

TREES = 300


def timeline_summary(gestures: Mapping[str, Sequence[Gesture]]) -> pd.DataFrame:
    """Each label's count and median duration."""
    rows = [(case_id, each.label, each.duration_s) for case_id, own in gestures.items() for each in own]
    by_label = pd.DataFrame(rows, columns=["case_id", "label", "seconds"]).groupby(["case_id", "label"])["seconds"]
    return by_label.agg(["size", "median"]).unstack(fill_value=0)


def named_by_forest(table: pd.DataFrame, cases: pd.DataFrame, seed: int) -> pd.Series:
    """Each case's surgeon, as guessed by a random forest that learned from the other folds."""
    cases = cases[cases.index.isin(table.index)]
    values, guesses = table.loc[cases.index].fillna(-1).to_numpy(np.float32), pd.Series("", cases.index)
    for fold in cases["fold"].unique():
        if not (test := (cases["fold"] == fold).to_numpy()).all():
            forest = RandomForestClassifier(TREES, random_state=seed)
            guesses[test] = forest.fit(values[~test], cases["surgeon"][~test]).predict(values[test])
    return guesses[guesses != ""]


def named_by_style(model: StyleModel, cases: Mapping[str, StyleCase]) -> pd.Series:
    """The surgeon under whose vector each case's order of gestures is likeliest."""

    def likelihood(case: StyleCase, surgeon: str) -> float:
        chances = model.forecasts(replace(case, surgeon=surgeon, pictures=None))[:, 0]
        return np.log(chances[np.arange(len(chances)), np.append(case.labels, model.end)] + 1e-12).sum()

    names = model.config.surgeons
    return pd.Series({key: names[np.argmax([likelihood(case, name) for name in names])] for key, case in cases.items()})


def identification(guesses: pd.Series, cases: pd.DataFrame, seed: int) -> dict[str, Any]:
    """Beside always naming the busiest surgeon: of the cohort, or of the case's site, which is often easy to tell."""
    cases = cases.loc[guesses.index]
    right = pd.DataFrame({"accuracy": guesses == cases["surgeon"]})
    figures = means_with_intervals(right, pd.factorize(cases["cluster"], sort=True)[0], seed)
    chance = cases["surgeon"].value_counts().max() / len(cases)
    return figures | {
        "chance": float(chance),
        "chance_given_site": float(cases.value_counts(["site", "surgeon"]).groupby(level=0).max().sum() / len(cases)),
        "above_chance": bool(figures["interval"]["accuracy"]["low"] > chance),
        "cases": len(cases),
        "surgeons": cases["surgeon"].nunique(),
    }
