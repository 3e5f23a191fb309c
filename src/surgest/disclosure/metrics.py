"""The metrics as git may hold them: without the figures that would give a small count of Table 1 away."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, TypeVar

import pandas as pd

from surgest.analyses.sites.performance import TOO_FEW
from surgest.disclosure.groupings import CENSORED, outcome_categories, outcome_groups
from surgest.disclosure.small_cells import is_small, round_step, rounded
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.measures.measure import Performance
from surgest.outcomes.studies.results import AssociationResult, PredictionResult, Study
from surgest.stats.estimate import Estimate
from surgest.stats.results import Result, Skipped

Metrics = dict[str, Any]
AnyResult = TypeVar("AnyResult", bound=Result)

# Each is a fraction, whose exact value would tell its denominator.
RATES = ("accuracy", "true_positive_rate", "false_positive_rate", "selection_rate", "auc")
FINEST_STEP = 0.01
RANKINGS = ("pooled", "left_out", "drop", "below_other_sites")
EVENTS_IN_BRACKETS = re.compile(r" \([\d,]+ events?\)")
EVENTS_IN_REASONS = re.compile(r"(rarer outcome has|split leaves|it has(?= [\d,]+ events?)) [\d,]+")
LACKING = re.compile(r"^[\d,]+(?= of [\d,]+ cases lack a covariate)")


def has_rare_outcome(data: StudyData) -> bool:
    """Return whether only a few of the cases have one of the outcome's values."""
    if data.cases.empty:
        return False
    groups = outcome_groups(data)
    sortings = [*outcome_categories(data), groups[groups != CENSORED]]
    return any(is_small(each.value_counts().to_numpy()).any() for each in sortings)


def tells_outcomes(data: StudyData, main: StudyData) -> bool:
    """Return whether a study's totals would tell a few patients' outcomes, by themselves or less the main study's."""
    if has_rare_outcome(data):
        return True
    for one, other in ((data, main), (main, data)):
        if len(apart := one.cases.index.difference(other.cases.index)):
            counts = [len(apart), *(n for each in outcome_categories(one) for n in each[apart].value_counts())]
            if any(map(is_small, counts)):
                return True
    return False


def hides_missing(data: StudyData) -> bool:
    """Return whether only a few cases lack, or have, some covariate."""
    missing = data.clinical.isna().sum().to_numpy()
    return bool(is_small(missing).any() or is_small(len(data.cases) - missing).any())


def controlled_studies(
    results: Mapping[str, Mapping[str, Study | Skipped]], studies: Sequence[tuple[str, StudyData]]
) -> dict[str, dict[str, Study | Skipped]]:
    """Return outcomes.json or associations.json, whose results are by outcome and then by the source of timelines."""
    controlled, main = {name: dict(by_source) for name, by_source in results.items()}, dict[str, StudyData]()
    for source, data in studies:
        result = results[data.name][source]
        if tells_outcomes(data, data if isinstance(result, Skipped) else main.setdefault(data.name, data)):
            result = _without_outcome_totals(result)
        if hides_missing(data):
            result = _without_missing_counts(result)
        controlled[data.name][source] = result
    return controlled


def can_count(groups: pd.Series, sets: Sequence[pd.Index]) -> bool:
    """Return whether an attribute's groups may be counted in each of these sets of cases, and so in their differences.

    A case that `groups` lacks is one whose group is unknown.
    """
    counted = [*sets, *(one.symmetric_difference(other) for one, other in combinations(sets, 2))]
    return not any(is_small(groups.reindex(each).value_counts(dropna=False).to_numpy()).any() for each in counted)


def controlled_fairness(metrics: Mapping[str, Any], uncounted: Sequence[str], cases: Mapping[str, int]) -> Metrics:
    """Return fairness.json without the sizes of the groups of the `uncounted` attributes. `cases` is by model."""
    attributes = {
        attribute: {
            kind: {name: _uncounted(own, cases[name]) for name, own in models.items()} for kind, models in kinds.items()
        }
        for attribute, kinds in metrics["attributes"].items()
        if attribute in uncounted
    }
    return {**metrics, "attributes": metrics["attributes"] | attributes}


def controlled_sites(metrics: Mapping[str, Any], studies: Sequence[StudyData]) -> Metrics:
    """Return sites.json. A site's exact AUC is a fraction of its pairs of cases, and so tells its number of events."""
    outcomes = dict(metrics.get("outcomes", {}))
    for data in (each for each in studies if each.name in outcomes):
        if any(is_small(pd.crosstab(each, data.cases["site"]).to_numpy()).any() for each in outcome_categories(data)):
            outcomes[data.name] = {
                site: _changed(_changed(own, _without_rankings) if own["verdict"] == TOO_FEW else own, _two_decimals)
                for site, own in outcomes[data.name].items()
            }
    return {**metrics, "outcomes": outcomes} if outcomes else dict(metrics)


def _changed(value: Any, change: Callable[[tuple[str, ...], Any], Any], keys: tuple[str, ...] = ()) -> Any:
    """Return a copy in which `change` has replaced each leaf, given the keys that lead to it."""
    if isinstance(value, Mapping):
        return {key: _changed(each, change, (*keys, key)) for key, each in value.items()}
    return [_changed(each, change, keys) for each in value] if isinstance(value, list | tuple) else change(keys, value)


def _reworded(result: AnyResult, reword: Callable[[str], str]) -> AnyResult:
    """Return a result with every text in it reworded."""
    dump = _changed(result.model_dump(), lambda _, value: reword(value) if isinstance(value, str) else value)
    return result.model_validate(dump)


def _without_outcome_totals(result: AnyResult) -> AnyResult:
    """Return a study's result without the figures and the phrases from which its number of events follows."""
    changes: dict[str, object] = {}
    if isinstance(result, PredictionResult):
        majority = Performance(estimates=dict.fromkeys(result.majority.estimates, Estimate()))
        size = result.sample_size.changed(events_needed=None)
        changes = {"outcome_mean": math.nan, "majority": majority, "sample_size": size}
    elif isinstance(result, AssociationResult) and result.primary_sample_size:
        changes = {"primary_sample_size": result.primary_sample_size.changed(events_needed=None)}
    return _reworded(
        result.changed(**changes), lambda text: EVENTS_IN_REASONS.sub(r"\1 too few", EVENTS_IN_BRACKETS.sub("", text))
    )


def _without_missing_counts(result: AnyResult) -> AnyResult:
    """Return a study's result with only whether any cases lack a covariate, and not how many."""
    changes: dict[str, object] = {}
    if isinstance(result, PredictionResult | AssociationResult) and result.imputed is not None:
        changes["imputed"] = bool(result.imputed)
    if isinstance(result, AssociationResult) and result.primary:
        changes["primary"] = {name: each.changed(imputed=bool(each.imputed)) for name, each in result.primary.items()}
    return _reworded(result.changed(**changes), lambda text: LACKING.sub("Some", text))


def _without_rankings(keys: tuple[str, ...], value: Any) -> Any:
    return None if set(keys) & set(RANKINGS) else value


def _two_decimals(_: tuple[str, ...], value: Any) -> Any:
    return round(value, 2) if isinstance(value, float) else value


def _uncounted(summary: Metrics, cases: int) -> Metrics:
    """Each rate is rounded to steps no finer than one case of its smallest group, so that any size could give it."""
    has_rates = "selection_rate" in summary["measures"]
    changed = _changed(summary, _two_decimals if has_rates else lambda _, value: value) | {"cases": cases}
    if "cases" in changed.get("mitigation", {}):
        changed["mitigation"]["cases"] = None
    for name, measure in changed["measures"].items():
        if has_rates and name in RATES:
            measure["step"] = round_step(max(FINEST_STEP, 1 / min(own["cases"] for own in measure["groups"].values())))
        for group, own in measure["groups"].items():
            own["cases"] = None
            if "step" in measure and not math.isnan(own["estimate"]):
                own["estimate"] = rounded(summary["measures"][name]["groups"][group]["estimate"], measure["step"])
    return changed
