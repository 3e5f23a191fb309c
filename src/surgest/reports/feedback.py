"""Where a case stands on the features that matter, in sentences, with the moments that make each figure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline
from surgest.features.moments import moments_of, trusted_moments
from surgest.features.wording import Wording
from surgest.outcomes.model import KeyFeature, Spread, TrainedOutcome
from surgest.reports.formatting import capitalised
from surgest.reports.reasons import good_and_poor


def standing(
    name: str,
    trained: TrainedOutcome,
    features: Mapping[str, float],
    parts: Sequence[Timeline],
    taxonomy: Taxonomy,
    annotated: Timeline | None = None,
) -> dict[str, Any]:
    """`parts` are those of the timeline that the features count. `annotated` is a person's, to check it by."""
    good, poor = good_and_poor(name, trained.outcome, trained.predictor.cut)
    described = [
        _described(each, float(features.get(each.name, math.nan)), Wording(taxonomy, trained.unreliable))
        | _moments(each.name, parts, taxonomy, annotated)
        for each in trained.key_features
    ]
    return {"good": good, "poor": poor, "timelines": trained.timelines, "features": described}


def _moments(feature: str, parts: Sequence[Timeline], taxonomy: Taxonomy, annotated: Timeline | None) -> dict[str, Any]:
    if (moments := moments_of(feature, parts, taxonomy)) is None:
        return {"moments": None, "doubtful_moments": 0}
    trusted = trusted_moments(moments, [each for part in parts for each in part], annotated)
    return {"moments": trusted, "doubtful_moments": len(moments) - len(trusted)}


def _described(feature: KeyFeature, value: float, wording: Wording) -> dict[str, Any]:
    def usual(spread: Spread) -> str:
        low, high = (wording.amount(feature.name, spread.at(percentile)) for percentile in (25, 75))
        return low if low == high else f"{low} to {high}"

    side = "above" if value > feature.good.at(75) else "below" if value < feature.good.at(25) else "within"
    both = side == "within" and feature.poor.at(25) <= value <= feature.poor.at(75)
    place = "usual for good and poor outcomes alike" if both else f"{side} the usual range of good outcomes"
    if side != "within":
        favourable = (side == "above") == feature.higher_is_good
        place += ", on the side away from poor ones" if favourable else ", on the side of poor ones"
    own = f"This case: {wording.amount(feature.name, value)}, which is {place}."
    direction = f"{'Higher' if feature.higher_is_good else 'Lower'} values"
    return {
        **feature.model_dump(),
        "title": capitalised(wording.phrase(feature.name)),
        "unit": wording.unit(feature.name),
        "value": None if math.isnan(value) else value,
        "text": (
            f"{'This case has no figure for it.' if math.isnan(value) else own} "
            f"Good outcomes usually had {usual(feature.good)}, and poor ones {usual(feature.poor)}."
        ),
        "association": (
            f"{direction} are associated with good outcomes in the cohort."
            if feature.shown
            else f"{direction} went with good outcomes in the cohort, but that may be chance."
        ),
    }
