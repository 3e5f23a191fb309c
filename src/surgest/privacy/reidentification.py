"""Naming the surgeon of a held-out case, for someone who has other cases of the same surgeons."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from surgest.core.timeline import Gesture
from surgest.privacy.results import Identification
from surgest.stats.bootstrap import bootstrap_means
from surgest.style.cases import StyleCase
from surgest.style.model import StyleModel

TREES = 300


def timeline_summary(gestures: Mapping[str, Sequence[Gesture]]) -> pd.DataFrame:
    """Return each case's count and median duration of each label."""
    rows = [(case_id, gesture.label, gesture.duration_s) for case_id in gestures for gesture in gestures[case_id]]
    by_label = pd.DataFrame(rows, columns=["case_id", "label", "seconds"]).groupby(["case_id", "label"])["seconds"]
    return by_label.agg(["size", "median"]).unstack(fill_value=0)


def named_by_forest(table: pd.DataFrame, cases: pd.DataFrame, seed: int) -> pd.Series:
    """Return each case's surgeon, as guessed by a random forest that learned from the other folds."""
    cases = cases[cases.index.isin(table.index)]
    values, guesses = table.loc[cases.index].fillna(-1).to_numpy(np.float32), pd.Series("", cases.index)
    for fold in cases["fold"].unique():
        if not (test := (cases["fold"] == fold).to_numpy()).all():
            forest = RandomForestClassifier(TREES, random_state=seed)
            guesses[test] = forest.fit(values[~test], cases["surgeon"][~test]).predict(values[test])
    return guesses[guesses != ""]


def named_by_style(model: StyleModel, cases: Mapping[str, StyleCase]) -> pd.Series:
    """Return the surgeon under whose vector each case's order of gestures is likeliest."""

    def likelihood(case: StyleCase, surgeon: str) -> float:
        chances = model.forecasts(replace(case, surgeon=surgeon, pictures=None))[:, 0]
        return np.log(chances[np.arange(len(chances)), np.append(case.labels, model.end)] + 1e-12).sum()

    names = model.config.surgeons
    return pd.Series({key: names[np.argmax([likelihood(case, name) for name in names])] for key, case in cases.items()})


def identification(guesses: pd.Series, cases: pd.DataFrame, seed: int) -> Identification:
    """Score guesses of each case's surgeon, beside always naming the busiest of the cohort or of the case's site."""
    cases = cases.loc[guesses.index]
    right = pd.DataFrame({"accuracy": guesses == cases["surgeon"]})
    (accuracy,) = bootstrap_means(right, pd.factorize(cases["cluster"], sort=True)[0], seed).values()
    chance = float(cases["surgeon"].value_counts().max() / len(cases))
    return Identification(
        accuracy=accuracy,
        chance=chance,
        chance_given_site=cases.value_counts(["site", "surgeon"]).groupby(level=0).max().sum() / len(cases),
        above_chance=accuracy.lies_above(chance),
        cases=len(cases),
        surgeons=cases["surgeon"].nunique(),
    )
