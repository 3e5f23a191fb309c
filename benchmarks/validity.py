"""Bias, coverage, false discoveries and power of outcome studies, on simulated tables whose truth is known.

Name parts to run only those, as in `python benchmarks/validity.py headline scan`.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.cross_validation.outer_loop import fit_model, obstacle
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.effects.associations import MAX_Q, associations
from surgest.outcomes.effects.primary_effects import primary_effects
from surgest.outcomes.settings import OutcomeModelSettings, PrivateSettings
from surgest.outcomes.studies.prediction import run_study
from surgest.runtime.parallel import fan_out

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import simulated_gates
from simulated_tables import (
    LINEAR,
    Design,
    FollowedDesign,
    confounded_cohort,
    headline,
    incomplete_cohort,
    mirrored_cohort,
    scan_cohort,
)

# The factors of the headline's interval were chosen on the cohorts of seeds below 100.
FIRST_SEED = 1000
DESIGNS = {
    "Continuous, 8 surgeons by 12 cases, no signal": Design("continuous", 8, 12, 0, 0.5, 0.5),
    "Continuous, 8 by 12": Design("continuous", 8, 12, 0.45),
    "Continuous, 5 by 20": Design("continuous", 5, 20, 0.3),
    "Binary, 10 by 10, no signal": Design("binary", 10, 10, 0),
    "Binary, 10 by 10, weak signal": Design("binary", 10, 10, 0.2),
    "Binary, 10 by 10": Design("binary", 10, 10, 0.5),
    "Binary, 20 by 7, 2,484 features": Design("binary", 20, 7, 0.6, 0.1, features=2484),
    "Binary, 3 by 50, given these surgeons": Design("binary", 3, 50, 0.3),
    "Time to event, 12 by 10": Design("time_to_event", 12, 10, 0.3),
    "Ordinal, 12 by 10": Design("ordinal", 12, 10, 0.3),
}
PRIVATE_DESIGNS = {
    f"{kind}, {10 * surgeons} patients": Design(kind, surgeons, 10, 0.4, 0.1)
    for kind in ("binary", "continuous", "ordinal", "time_to_event")
    for surgeons in (10, 30, 100)
}
FOLLOWED_DESIGNS = {
    "Binary, 8 surgeons by 15 cases, no effect": FollowedDesign("binary", 8, 15),
    "Binary, 8 by 15": FollowedDesign("binary", 8, 15, (0.6, 0.6, 0.6)),
    "Binary, 3 by 30, no effect": FollowedDesign("binary", 3, 30),
    "Continuous, 5 by 12, no effect": FollowedDesign("continuous", 5, 12),
    "Continuous, 8 by 15": FollowedDesign("continuous", 8, 15, (0.4, 0.4, 0.4)),
    "Continuous, 8 by 15, an effect that fades": FollowedDesign("continuous", 8, 15, (0.6, 0.3, 0)),
}
SCANS: dict[str, dict[str, Any]] = {
    "Surgeons differ in level": {},
    "And 30 % have the good outcome": {"share": 0.3},
    "And in every slope, by 0.3": {"slope_sd": 0.3},
    "And in every slope, by 0.5": {"slope_sd": 0.5},
    "And in a tenth of the slopes, by 0.8": {"slope_sd": 0.8, "varying": 0.1},
    "No true feature, slopes differ by 0.8": {"true": 0, "slope_sd": 0.8},
    "No true feature, sparse ones, rare outcome": {"true": 0, "sparse": True, "share": 0.2},
    "Three surgeons": {"surgeons": 3},
}
MISSING_COVARIATES: dict[str, dict[str, Any]] = {
    "Irrelevant covariates, complete": {"missing": 0},
    "Irrelevant covariates, each 20 % missing": {},
    "A confounder, complete": {"confounding": 1.5, "missing": 0},
    "A confounder, each 20 % missing": {"confounding": 1.5},
    "A confounder, missing more with high outcomes": {"confounding": 1.5, "by_outcome": True},
}


def means(measure: Callable[[Any, int], dict[str, Any]], rows: Mapping[str, Any], cohorts: int) -> pd.DataFrame:
    seeds = range(FIRST_SEED, FIRST_SEED + cohorts)
    found = {name: fan_out(partial(measure, row), seeds, name, "processes") for name, row in rows.items()}
    return pd.DataFrame({name: pd.DataFrame(each).astype(float).mean() for name, each in found.items()}).T


def of_headline(design: Design, seed: int) -> dict[str, Any]:
    data = design.cohort(seed)
    if obstacle(data, LINEAR, 0):
        return {}
    found, final = headline(data)
    truth = design.truth(final, seed)
    return {
        "truth": truth,
        "bias": found["estimate"] - truth,
        "bias when pooled": found["pooled"] - truth,
        "coverage": found["low"] <= truth <= found["high"],
        "width": found["high"] - found["low"],
        "called better than chance": found["low"] > data.kind.headline.chance,
    }


def of_slope(design: Design, seed: int) -> dict[str, Any]:
    data = design.cohort(seed)
    if obstacle(data, LINEAR, 0):
        return {}
    found, final = headline(data)
    truth = design.true_slope(final, seed)
    return {
        "truth": truth,
        "estimate": found["slope"],
        "bias": found["slope"] - truth,
        "coverage": abs(found["slope"] - truth) <= found["slope_margin"],
    }


def slopes() -> pd.DataFrame:
    """Return the median slopes, since the slope of a model that found nothing is any number."""
    seeds, rows = range(FIRST_SEED, FIRST_SEED + 60), {}
    for name, design in DESIGNS.items():
        if design.signal and design.surgeons == 10:
            found = pd.DataFrame(fan_out(partial(of_slope, design), seeds, name, "processes")).astype(float)
            rows[name] = found.agg({"truth": "median", "estimate": "median", "bias": "median", "coverage": "mean"})
    return pd.DataFrame(rows).T


def of_missing_covariates(design: dict[str, Any], seed: int) -> dict[str, Any]:
    table = associations(incomplete_cohort(seed, **design))
    found, true = table["q"] < MAX_Q, table.index.str[1:].astype(int) < 20
    return {
        "true discoveries": (found & true).sum(),
        "false discovery rate": (found & ~true).sum() / max(found.sum(), 1),
    }


def of_seeds(settings: OutcomeModelSettings, seed: int) -> dict[str, Any]:
    data = Design("binary", 12, 8, 0.3, 0.15, features=300).cohort(seed)
    found = pd.DataFrame(headline(data, settings, each)[0] for each in range(6))[["estimate", "pooled"]]
    return {**found.std().add_suffix(" SD"), **(found.max() - found.min()).add_suffix(" range")}


def of_scan(design: dict[str, Any], seed: int) -> dict[str, Any]:
    table = associations(scan_cohort(seed, **design))
    found, true = table["q"] < MAX_Q, table.index.str[1:].astype(int) < design.get("true", 25)
    return {
        "power": found[true].mean(),
        "false discovery rate": (found & ~true).sum() / max(found.sum(), 1),
        "power over all cases alone": (table["q_overall"] < MAX_Q)[true].mean(),
    }


def of_confounding(within: float, seed: int) -> dict[str, Any]:
    data = confounded_cohort(seed, within=within)
    metrics, table = run_study(data, LINEAR, 0).result.model_dump(), associations(data)
    return {
        "headline": metrics["spearman"],
        "within surgeons": metrics["within_surgeons"]["spearman"],
        "headline warned of": metrics["differs_within_surgeons"],
        "discoveries": (table["q"] < MAX_Q).sum(),
        "marked as weaker within": table["differs_within"].sum(),
        "discoveries not marked": ((table["q"] < MAX_Q) & ~table["differs_within"]).sum(),
    }


def of_imputation(own_effect: float, seed: int) -> dict[str, Any]:
    metrics = run_study(mirrored_cohort(seed, own_effect), LINEAR, 0).result.model_dump()
    return {"gain": metrics["gain_over_covariates"]["spearman"], "said to add": metrics["adds_to_covariates"]}


def of_effects(kind: str, seed: int) -> dict[str, Any]:
    def effect(data: StudyData) -> pd.Series:
        named = replace(data, outcome=data.outcome.model_copy(update={"primary": ("f0",)}))
        return pd.Series(primary_effects(named, 0, Wording(None))["f0"].model_dump())

    null, true = (effect(Design(kind, 10, 12, signal, 0.3, 0.5, features=3).cohort(seed)) for signal in (0, 0.4))
    return {
        f"{rate}{scope}": row[column] < 0.05
        for rate, row in (("false positives", null), ("power", true))
        for scope, column in (("", "p"), (" within surgeons", "p_within"))
    }


def of_privacy(design: Design, seed: int) -> dict[str, Any]:
    data, found = design.cohort(seed), {}
    for epsilon in (1, 4, 16, None):
        private = PrivateSettings(epsilon=epsilon, ranges={"outcome": (10, 90)})
        model = fit_model(data, LINEAR.model_copy(update={"private": private}), seed).best
        found[f"epsilon {epsilon}"] = design.truth(model, seed)
    return found


def of_gates() -> pd.DataFrame:
    sizes = (simulated_gates.QUICK, 200), (simulated_gates.SLOW, 30)
    return pd.concat(means(simulated_gates.verdict_of, scenarios, cohorts) for scenarios, cohorts in sizes)


PARTS = {
    "headline": partial(means, of_headline, DESIGNS, 60),
    "seeds": partial(means, of_seeds, {"Linear": LINEAR}, 4),
    "slope": slopes,
    "missing": partial(means, of_missing_covariates, MISSING_COVARIATES, 40),
    "scan": partial(means, of_scan, SCANS, 100),
    "confounding": partial(means, of_confounding, {"No effect within surgeons": 0, "The same effect within": 0.5}, 20),
    "imputation": partial(means, of_imputation, {"Gestures only mirror the covariate": 0, "One adds to it": 1}, 20),
    "privacy": partial(means, of_privacy, PRIVATE_DESIGNS, 20),
    "effects": partial(
        means, of_effects, {each: each for each in ("binary", "continuous", "ordinal", "time_to_event")}, 200
    ),
    "visits": partial(means, FollowedDesign.verdicts, FOLLOWED_DESIGNS, 250),
    "gates": of_gates,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"{part}\n{PARTS[part]().round(3).to_string()}\n", flush=True)
