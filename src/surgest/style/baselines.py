"""Forecasting the next gesture by counting. Each count is smoothed towards a simpler one's forecast."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surgest.style.cases import StyleCase

# What each one counts by, and the one that it is smoothed towards.
BASELINES = {
    "majority": (["task"], None),
    "bigram": (["task", "last"], "majority"),
    "trigram": (["task", "last", "before_last"], "bigram"),
    "bigram_per_surgeon": (["task", "last", "surgeon"], "bigram"),
    "trigram_per_surgeon": (["task", "last", "before_last", "surgeon"], "trigram"),
}
# How many counts the simpler forecast is worth. Each baseline takes the best of these for its training cases.
STRENGTHS = 2.0 ** np.arange(-3, 11)


def counting_forecasts(train: Sequence[StyleCase], test: Sequence[StyleCase], n_labels: int) -> dict[str, np.ndarray]:
    """Return each baseline's chances (gestures, labels), for every test gesture but a case's first."""
    rows = pd.concat([_rows(case).assign(case=index) for index, case in enumerate([*train, *test])], ignore_index=True)
    trains, truth = (rows["case"] < len(train)).to_numpy(), rows["label"].to_numpy()
    seen = pd.DataFrame(np.eye(n_labels)[truth] * trains[:, None])
    forecasts: dict[str, np.ndarray] = {}
    for name, (keys, simpler) in BASELINES.items():
        by = [rows[key] for key in keys]
        # A training case is forecast from the others, so that the strength can be chosen on it.
        counts = (seen.groupby(by).transform("sum") - seen.groupby([*by, rows["case"]]).transform("sum")).to_numpy()
        prior = forecasts[simpler] if simpler else np.full(counts.shape, 1 / n_labels)
        totals, true_cells = counts.sum(axis=1), (np.flatnonzero(trains), truth[trains])
        likelihoods = [
            np.log((counts[true_cells] + each * prior[true_cells]) / (totals[trains] + each)).sum()
            for each in STRENGTHS
        ]
        strength = STRENGTHS[np.argmax(likelihoods)]
        forecasts[name] = (counts + strength * prior) / (totals[:, None] + strength)
    return {name: chances[~trains] for name, chances in forecasts.items()}


def _rows(case: StyleCase) -> pd.DataFrame:
    earlier = {"last": case.labels[:-1], "before_last": np.append(-1, case.labels)[:-2]}
    return pd.DataFrame({"label": case.labels[1:], **earlier, "task": case.task, "surgeon": case.surgeon})
