"""What a reader must know before believing a study."""

from collections.abc import Iterator

from scipy.stats import chi2_contingency, kruskal

from surgest.outcomes.settings import OutcomeModelSettings
from surgest.outcomes.study_data import StudyData

MIN_SURGEONS = 10
MAX_MISSING_SHARE = 0.2


def too_small_because(data: StudyData) -> list[str]:
    """Why the study is exploratory; empty if it is not."""
    reasons = []
    if (surgeons := data.cases["cluster"].nunique()) < MIN_SURGEONS:
        reasons.append(f"it has {surgeons} surgeon(s), and an interval needs about {MIN_SURGEONS} to be relied on")
    if too_few := data.kind.too_few_cases(data.values):
        reasons.append(too_few)
    return reasons


def cohort_warnings(data: StudyData) -> list[str]:
    """Those that hold for associations and models alike."""
    return [*_surgeon_warnings(data), *_site_warnings(data), *_missing_warnings(data)]


def design_warnings(data: StudyData, settings: OutcomeModelSettings) -> list[str]:
    warnings = cohort_warnings(data)
    if settings.protocol == "paper":
        warnings.append("This is the paper's protocol: test surgeons also train, which flatters a model.")
    return warnings


def _surgeon_warnings(data: StudyData) -> Iterator[str]:
    named = data.cases[data.cases["surgeon"] != ""]
    surgeons, clusters = named["surgeon"].nunique(), named["cluster"].nunique()
    if unknown := len(data.cases) - len(named):
        yield (
            f"{unknown} case(s) name no surgeon, and are grouped by case. One surgeon may then be on both sides of "
            "a fold, which flatters a model, and intervals and p-values run too narrow."
        )
    elif surgeons == 1:
        yield "All cases are one surgeon's, so folds are by case, and nothing here speaks for another surgeon."
    if clusters < surgeons:
        yield f"Shared patients or videos link the {surgeons} surgeons into {clusters} group(s). Each counts as one."


def _site_warnings(data: StudyData) -> Iterator[str]:
    by_site = [own for _, own in data.cases.groupby("site")["value"]]
    adjusted = any(name.split(": ")[0] == "site" for name in data.covariates)
    if len(by_site) > 1 and not adjusted and kruskal(*by_site).pvalue < 0.05:
        yield (
            "The outcome differs between sites, so anything else that differs between them can go with it. "
            "Name `site` among the covariates to see what holds within sites."
        )


def _missing_warnings(data: StudyData) -> Iterator[str]:
    cases = data.flow["cases"]
    for column, what in (("missing_outcome", "the outcome"), ("missing_features", "features")):
        missing = data.flow[column]
        uneven = len(cases) > 1 and missing.any() and chi2_contingency([missing, cases - missing]).pvalue < 0.05
        if uneven or missing.sum() > MAX_MISSING_SHARE * cases.sum():
            yield (
                f"{missing.sum()} of {cases.sum()} cases lack {what}{', unevenly among the sites' if uneven else ''}. "
                "They are left out, which biases the study if they differ from the rest."
            )
    if (lacking := data.covariates.isna().any(axis=1).sum()) > MAX_MISSING_SHARE * len(data.cases):
        yield f"{lacking} of {len(data.cases)} cases lack a covariate, which weakens what is said of covariates."
