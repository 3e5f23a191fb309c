"""The figures of a cross-validated style model. Git tracks them, so they name no case or surgeon."""

from typing import Any

import pandas as pd

from surgest.stats.bootstrap import means_with_intervals
from surgest.style.baselines import BASELINES
from surgest.style.evaluation import forecast_figures, log_loss_gain
from surgest.style.settings import StyleSettings


def style_summary(
    cases: pd.DataFrame, settings: StyleSettings, seed: int, forecasts: pd.DataFrame, likeness: pd.DataFrame
) -> dict[str, Any]:
    """Return the figures of a study. Each other forecaster has the `gain` in log-loss that the model has over it."""
    by_forecaster, clusters = dict(tuple(forecasts.groupby("forecaster", sort=False))), cases["cluster"]
    of_model = by_forecaster.pop(settings.surgeon)
    others: dict[str, dict[str, Any]] = {
        name: forecast_figures(rows, clusters, seed) | {"gain": log_loss_gain(of_model, rows, clusters, seed)}
        for name, rows in by_forecaster.items()
    }
    baselines = {name: others[name] for name in BASELINES}
    metrics = forecast_figures(of_model, clusters, seed) | {
        "beats_every_baseline": all(each["gain"]["interval"]["log_loss"]["low"] > 0 for each in baselines.values()),
        "baselines": baselines,
        "representation": settings.surgeon,
        "other_representations": {name: others[name] for name in settings.representations if name in others},
    }
    if "without_pictures" in others:
        best = min(baselines, key=lambda name: baselines[name]["next_gesture_log_loss"])
        gain = log_loss_gain(by_forecaster["without_pictures"], by_forecaster[best], clusters, seed)
        metrics["without_pictures"] = others["without_pictures"] | {"gain_over_best_baseline": gain}
    shares = likeness.set_index("case_id").loc[cases.index].dropna(axis="columns", how="all")
    return metrics | {
        "closer_to_own": means_with_intervals(shares, pd.factorize(clusters)[0], seed) if shares.size else {},
        "cases": len(cases),
        "gestures": int((of_model["step"] == 1).sum()),
        "surgeons": cases["surgeon"][cases["surgeon"] != ""].nunique(),
        "tasks": cases["task"][cases["task"] != ""].nunique(),
        "folds": cases["fold"].nunique(),
        "block": settings.block,
    }
