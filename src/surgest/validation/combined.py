"""Pooling the summaries of one model's validations."""

import math
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from surgest.core.errors import InputError
from surgest.core.wording import listed
from surgest.stats.random_effects import pool
from surgest.validation.figures import MIN_CELL, Estimate
from surgest.validation.scales import Scale, outcome_scale, recognition_scale
from surgest.validation.summary import Section, Summary

FORMAT_VERSION = 1
SHOWN_DIGITS = 12
UNKNOWN = {"low": math.nan, "high": math.nan}
# With fewer, the variance between cohorts is too uncertain for the prediction interval to keep its level.
MANY_COHORTS = 10


def combine(summaries: Mapping[str, Summary]) -> dict[str, Any]:
    """`summaries` are by the cohort's name."""
    _check(summaries)
    notes = [
        f"It could not be checked whether the cases of {name} trained the model."
        for name, each in summaries.items()
        if each.external is None
    ]
    sections = {name: each.recognition for name, each in summaries.items()}
    recognition = _pooled("recognition", sections, recognition_scale, notes) if any(sections.values()) else None
    outcomes = {
        outcome: _pooled(
            outcome, {name: each.outcomes.get(outcome) for name, each in summaries.items()}, outcome_scale, notes
        )
        for outcome in dict.fromkeys(outcome for each in summaries.values() for outcome in each.outcomes)
    }
    if not (recognition or any(outcomes.values())):
        raise InputError(" ".join(["no two of these summaries have figures of the same thing.", *notes]))
    return {
        "format_version": FORMAT_VERSION,
        "models": next(iter(summaries.values())).models,
        "cohorts": list(summaries),
        "simulated": any(each.simulated for each in summaries.values()),
        **({"recognition": recognition} if recognition else {}),
        "outcomes": {name: each for name, each in outcomes.items() if each},
        "notes": notes,
    }


def _check(summaries: Mapping[str, Summary]) -> None:
    if len(summaries) < 2:
        raise InputError(f"pooling needs the summaries of at least two cohorts (got {len(summaries)})")
    for (name, one), (other_name, other) in combinations(summaries.items(), 2):
        if differing := [each for each in one.models | other.models if one.models.get(each) != other.models.get(each)]:
            told = "; ".join(
                f"the {model} is {one.models.get(model, 'missing')[:SHOWN_DIGITS]} in {name} and "
                f"{other.models.get(model, 'missing')[:SHOWN_DIGITS]} in {other_name}"
                for model in differing
            )
            raise InputError(f"{name} and {other_name} validated different models: {told}. Give each the same bundle")
        if one == other and (one.recognition or any(one.outcomes.values())):
            raise InputError(f"{name} and {other_name} have the very same figures, so one cohort would count twice")
    for name, each in summaries.items():
        if each.external is False:
            cause = "are the model's own held-out cases" if each.held_out else "include some that trained the model"
            raise InputError(f"{name}: is no external validation, since its cases {cause}; leave it out")


def _pooled(
    subject: str, given: Mapping[str, Section | None], scale_of: Callable[[str], Scale], notes: list[str]
) -> dict[str, Any] | None:
    sections = {name: each for name, each in given.items() if each}
    if absent := [name for name in given if name not in sections]:
        notes.append(f"There are no figures of {subject}, or under {MIN_CELL} cases to give them, in {listed(absent)}.")
    if len(sections) < 2:
        return None
    if len({each.timelines for each in sections.values()}) > 1:
        told = ", ".join(f"{name} from {each.timelines or 'a table of'} timelines" for name, each in sections.items())
        raise InputError(f"the cohorts did not predict {subject} alike: {told}")
    if len({each.measure for each in sections.values()}) > 1:
        told = ", ".join(f"{name} by {each.measure}" for name, each in sections.items())
        raise InputError(f"the cohorts did not measure {subject} alike: {told}")
    if few := [name for name, each in sections.items() if each.given_surgeons]:
        notes.append(f"The standard errors of {subject} allow for no differences between surgeons in {listed(few)}.")
    first = next(iter(sections.values()))
    metrics: dict[str, Any] = {"measure": first.measure, "cases": sum(each.cases for each in sections.values())}
    for measure in first.estimates:
        estimates = {name: each.estimates[measure] for name, each in sections.items() if measure in each.estimates}
        found, weights = _pooled_measure(estimates, scale_of(measure))
        metrics[measure] = found.pop("estimate")
        for key, value in found.items():
            metrics.setdefault(key, {})[measure] = value
        metrics.setdefault("cohorts", {})[measure] = {
            name: {"cases": sections[name].cases, **each.model_dump(), "weight": weights.get(name)}
            for name, each in estimates.items()
        }
        if weights and (lacking := [name for name, each in estimates.items() if name not in weights]):
            notes.append(f"For want of usable figures, the pooled {measure} of {subject} lacks {listed(lacking)}.")
    if math.isnan(metrics[first.measure]):
        notes.append(f"Fewer than two cohorts give the {first.measure} of {subject} with a standard error.")
    return metrics if any(not math.isnan(metrics[measure]) for measure in metrics["interval"]) else None


def _pooled_measure(estimates: Mapping[str, Estimate], scale: Scale) -> tuple[dict[str, Any], dict[str, float]]:
    """With the weight of each cohort that counts."""
    transformed = {
        name: scale.transformed(each.value, each.standard_error)
        for name, each in estimates.items()
        if each.value is not None and each.standard_error
    }
    usable = {name: pair for name, pair in transformed.items() if math.isfinite(sum(pair))}
    if len(usable) < 2:
        spread = {"scale": scale.name, "tau": math.nan, "i_squared": math.nan}
        return {"estimate": math.nan, "interval": UNKNOWN, "prediction_interval": UNKNOWN, "heterogeneity": spread}, {}
    pooled = pool(*np.array(list(usable.values())).T)

    def bounds(interval: tuple[float, float]) -> dict[str, float]:
        # JSON has no infinity, which a log scale's bound could reach.
        return dict(zip(UNKNOWN, scale.back(np.minimum(interval, 700)).tolist(), strict=True))

    found = {
        "estimate": float(scale.back(pooled.mean)),
        "interval": bounds(pooled.interval),
        "prediction_interval": bounds(pooled.prediction_interval),
        "heterogeneity": {"scale": scale.name, "tau": pooled.tau, "i_squared": float(pooled.i_squared)},
    }
    return found, dict(zip(usable, pooled.weights.tolist(), strict=True))
