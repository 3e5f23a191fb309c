"""The features whose association with an outcome is established, and how they lie among its good and poor cases."""

from collections.abc import Iterator

import pandas as pd

from surgest.features.moments import is_of_moments
from surgest.features.wording import Wording
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.effects.associations import MAX_Q, associations, listed_once, rises_with_good
from surgest.outcomes.effects.primary_effects import primary_effects
from surgest.outcomes.trained.model import Evidence, KeyFeature, Spread

MAX_DISCOVERIES = 5
# Fewer would give single cases away, and describe nothing.
MIN_CASES = 5
MIN_DEFINED_SHARE = 0.8
MAX_CORRELATION = 0.85
# No one can see these in a video.
UNSEEN = "^(dur|duration|dwell|dwell_before)_(skew|kurt)"


def key_features(data: StudyData, seed: int, wording: Wording) -> list[KeyFeature]:
    """Return every confirmed primary feature, and then the surest discoveries that do not repeat an earlier one.

    The surest helpful and the surest harmful habit that can be seen in a video are always among the discoveries.
    """
    primary, discoveries = list(_confirmed(data, seed, wording)), list[KeyFeature]()
    for feature in _discovered(data):
        earlier = (data.features[each.name] for each in (*primary, *discoveries))
        if not any(abs(data.features[feature.name].corr(each, "spearman")) > MAX_CORRELATION for each in earlier):
            discoveries.append(feature)
    habits = [each for each in discoveries if is_of_moments(each.name, wording)]
    surest = {each.higher_is_good: each.name for each in reversed(habits)}.values()
    kept = [*dict.fromkeys([*surest, *(each.name for each in discoveries)])][:MAX_DISCOVERIES]
    return [*primary, *(each for each in discoveries if each.name in kept)]


def _confirmed(data: StudyData, seed: int, wording: Wording) -> Iterator[KeyFeature]:
    for name, effect in primary_effects(data, seed, wording).items():
        if effect.shown:
            yield _key_feature(data, name, effect.higher, "primary", effect.differs_within)


def _discovered(data: StudyData) -> Iterator[KeyFeature]:
    """Yield the scan's discoveries by which a single case can be judged, the surest first."""
    table = listed_once(associations(data))
    # Feedback on a case would pass off a difference between surgeons, or a recogniser's error, as the case's own.
    reversed_within = (table["q_within"] < MAX_Q) & (table["d"] * table["d_within"] < 0)
    table = table[(table["q"] < MAX_Q) & ~table["differs_within"] & ~reversed_within & ~table["unreliable"]]
    table = table[(table["cases"] >= MIN_DEFINED_SHARE * len(data.cases)) & ~table.index.str.match(UNSEEN)]
    for name, higher_is_good in rises_with_good(table).items():
        feature = _key_feature(data, name, higher_is_good, "scan", differs_within=False)
        if feature.good and feature.poor and feature.good.percentiles[1:-1] != feature.poor.percentiles[1:-1]:
            yield feature


def _key_feature(
    data: StudyData, name: str, higher_is_good: bool, evidence: Evidence, differs_within: bool
) -> KeyFeature:
    good, poor = (data.features[name][each].dropna() for each in data.good_and_poor())
    is_fair = not differs_within and _lie_in_order(*((poor, good) if higher_is_good else (good, poor)))
    return KeyFeature(
        name=name,
        higher_is_good=higher_is_good,
        shown=True,
        good=Spread.of(good) if is_fair else None,
        poor=Spread.of(poor) if is_fair else None,
        evidence=evidence,
        adjusted_for=tuple(data.levels),
        differs_within=differs_within,
    )


def _lie_in_order(lower: pd.Series, higher: pd.Series) -> bool:
    """Return whether two large enough groups lie as the association says. Covariates or surgeons can reverse them."""
    enough = min(len(lower), len(higher)) >= MIN_CASES
    return enough and lower.mean() < higher.mean() and lower.median() <= higher.median()
