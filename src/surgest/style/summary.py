"""Summing up a cross-validated style model."""

import pandas as pd

from surgest.stats.bootstrap import bootstrap_means
from surgest.style.baselines import BASELINES
from surgest.style.evaluation import forecast_figures, log_loss_gain
from surgest.style.results import Baselines, BlindForecasts, Closeness, RivalForecasts, StyleScores
from surgest.style.settings import StyleSettings


def style_summary(
    cases: pd.DataFrame, settings: StyleSettings, seed: int, forecasts: pd.DataFrame, likeness: pd.DataFrame
) -> StyleScores:
    """Return the figures of a study. Each other forecaster has the `gain` in log-loss that the model has over it."""
    by_forecaster, clusters = (
        {str(name): rows for name, rows in forecasts.groupby("forecaster", sort=False)},
        cases["cluster"],
    )
    of_model = by_forecaster.pop(settings.surgeon)
    others = {
        name: RivalForecasts(
            **dict(forecast_figures(rows, clusters, seed)), gain=log_loss_gain(of_model, rows, clusters, seed)
        )
        for name, rows in by_forecaster.items()
    }
    baselines, blind = {name: others[name] for name in BASELINES}, None
    if "without_pictures" in others:
        best = min(baselines, key=lambda name: baselines[name].next_gesture_log_loss.value)
        gain = log_loss_gain(by_forecaster["without_pictures"], by_forecaster[best], clusters, seed)
        blind = BlindForecasts(**dict(others["without_pictures"]), gain_over_best_baseline=gain)
    shares = likeness.set_index("case_id").loc[cases.index].dropna(axis="columns", how="all")
    return StyleScores(
        **dict(forecast_figures(of_model, clusters, seed)),
        beats_every_baseline=all(baseline.gain.log_loss.lies_above(0) for baseline in baselines.values()),
        baselines=Baselines(**baselines),
        representation=settings.surgeon,
        other_representations={name: others[name] for name in settings.representations if name in others},
        without_pictures=blind,
        closer_to_own=Closeness(**bootstrap_means(shares, pd.factorize(clusters)[0], seed) if shares.size else {}),
        cases=len(cases),
        gestures=int((of_model["step"] == 1).sum()),
        surgeons=cases["surgeon"][cases["surgeon"] != ""].nunique(),
        tasks=cases["task"][cases["task"] != ""].nunique(),
        folds=cases["fold"].nunique(),
        block=settings.block,
    )
