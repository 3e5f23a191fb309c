"""Where a case stands on the features that are shown to matter, in sentences, with the moments behind them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Span, Timeline
from surgest.features.moments import moments_of, trusted_moments
from surgest.features.wording import Unit, Wording
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Source
from surgest.outcomes.trained.model import Evidence, KeyFeature, Spread, TrainedOutcome
from surgest.rendering.formatting import capitalised, joined
from surgest.stats.results import Result

EVIDENCE = {
    "primary": "This feature was named beforehand, and the study confirmed it.",
    "scan": "This feature was found in a scan of many, and has yet to be confirmed in new cases.",
}
OUTDATED = "There is no feedback from an earlier version of surgest, whose tests did not allow for covariates."


class FeatureStanding(Result):
    """Where a case stands on one `KeyFeature`. Where no outcome is better, what would judge the case is None."""

    name: str
    higher_is_good: bool | None
    shown: bool
    good: Spread | None
    poor: Spread | None
    evidence: Evidence
    adjusted_for: tuple[str, ...]
    differs_within: bool
    # The feature among the cases of each of the `groups`, if a case can fairly be set beside them.
    spreads: list[Spread]
    title: str
    unit: Unit
    value: float | None
    # The sentences on this case, and on the association.
    text: str
    association: str
    # When it can be seen in the video, or None if it is of the whole case.
    moments: list[Span] | None
    doubtful_moments: int


class Standing(Result):
    """The feedback on one case and one outcome, as outcome.json and the review page have it."""

    # What a good and a poor outcome are, if either is better.
    good: str | None
    poor: str | None
    groups: list[str]
    timelines: Source
    summary: str
    features: list[FeatureStanding]


class _Groups(NamedTuple):
    """What the sentences call the two groups of cases. Where no outcome is better, `good` names the higher one."""

    good: str
    poor: str
    judged: bool


def standing(
    name: str,
    trained: TrainedOutcome,
    features: Mapping[str, float],
    parts: Sequence[Timeline],
    taxonomy: Taxonomy,
    annotated: Timeline | None = None,
) -> Standing:
    """Return the feedback on one case and one outcome.

    `parts` are those of the timeline that the features count. `annotated` is a person's, to check it by.
    """
    name = trained.outcome.titled(name)
    higher, lower = kind_of(trained.outcome).group_names(name, trained.predictor.cut)
    good, poor = trained.outcome.good_and_poor(name, trained.predictor.cut) if trained.outcome.better else (None, None)
    groups = (
        _Groups("cases with a good outcome", "cases with a poor outcome", judged=True)
        if good
        else _Groups(f"cases {higher}", f"cases {lower}", judged=False)
    )
    wording = Wording(taxonomy, trained.unreliable)
    described = [
        _described(
            each,
            float(features.get(each.name, math.nan)),
            wording,
            groups,
            *_moments(each.name, parts, taxonomy, annotated),
        )
        for each in trained.key_features
        if each.evidence
    ]
    meaning = f"A good case is one {good}, and a poor case one {poor}. " if good else ""
    summary = f"{meaning}These are associations: they do not show that operating differently would change {name}."
    return Standing(
        good=good,
        poor=poor,
        groups=["Good", "Poor"] if good else [capitalised(higher), capitalised(lower)],
        timelines=trained.timelines,
        summary=summary if described else _why_none(name, trained),
        features=described,
    )


def _why_none(name: str, trained: TrainedOutcome) -> str:
    if trained.predictor.private:
        return "There is no feedback from a differentially private model, since it keeps no figures of its cohort."
    if trained.key_features:
        return f"{OUTDATED} Train the model again."
    return f"Nothing is established about {name} by which a single case could be judged."


def _moments(
    feature: str, parts: Sequence[Timeline], taxonomy: Taxonomy, annotated: Timeline | None
) -> tuple[list[Span] | None, int]:
    """Return the moments at which a feature can be seen, if any, and how many were left out as doubtful."""
    if (moments := moments_of(feature, parts, taxonomy)) is None:
        return None, 0
    trusted = trusted_moments(moments, [gesture for part in parts for gesture in part], annotated)
    return trusted, len(moments) - len(trusted)


def _described(
    feature: KeyFeature, value: float, wording: Wording, groups: _Groups, moments: list[Span] | None, doubtful: int
) -> FeatureStanding:
    adjusted = f", allowing for {joined(feature.adjusted_for)}" if feature.adjusted_for else ""
    between_surgeons = ", though not among one surgeon's cases" if feature.differs_within else ""
    return FeatureStanding(
        **dict(feature) | ({} if groups.judged else dict.fromkeys(("higher_is_good", "good", "poor"))),
        spreads=[feature.good, feature.poor] if feature.good and feature.poor else [],
        title=capitalised(wording.phrase(feature.name)),
        unit=wording.unit(feature.name),
        value=None if math.isnan(value) else value,
        text=_comparison(feature, value, wording, groups),
        association=(
            f"It is {'higher' if feature.higher_is_good else 'lower'} in {groups.good}{adjusted}{between_surgeons}. "
            f"{EVIDENCE[str(feature.evidence)]}"
        ),
        moments=moments,
        doubtful_moments=doubtful,
    )


def _comparison(feature: KeyFeature, value: float, wording: Wording, groups: _Groups) -> str:
    name = feature.name
    of_case = "This case has no figure for it" if math.isnan(value) else f"This case: {wording.amount(name, value)}"
    if not (feature.good and feature.poor):
        return f"{of_case}. The cohort gives no range that it can fairly be set beside."
    # The numbers are compared as they are printed, or a value could lie above a range that seems to end at it.
    good, poor = (
        [wording.rounded(name, each.at(share)) for share in (25, 75)] for each in (feature.good, feature.poor)
    )
    place = "" if math.isnan(value) else f", which is {_place(wording.rounded(name, value), good, poor, groups)}"
    of_good, of_poor = (" to ".join(dict.fromkeys(wording.amount(name, end) for end in each)) for each in (good, poor))
    return f"{of_case}{place}. The usual range is {of_good} in {groups.good}, and {of_poor} in {groups.poor}."


def _place(value: float, good: Sequence[float], poor: Sequence[float], groups: _Groups) -> str:
    within = [name for name, (low, high) in ((groups.good, good), (groups.poor, poor)) if low <= value <= high]
    if within:
        return "within both usual ranges" if len(within) > 1 else f"within the usual range of {within[0]}"
    if value > max(*good, *poor):
        return "above both usual ranges"
    return "below both usual ranges" if value < min(*good, *poor) else "between the two usual ranges"
