"""The features that go most surely with an outcome, and how they lie among its good and poor cases."""

from collections.abc import Mapping

from surgest.outcomes.associations import MAX_Q, associations
from surgest.outcomes.model import KeyFeature, Spread
from surgest.outcomes.study_data import StudyData

# Beyond the first MIN_FEATURES, a feature is taken only if its q is under MAX_Q.
MIN_FEATURES, MAX_FEATURES = 3, 5
# Fewer would give single cases away, and describe nothing.
MIN_CASES = 5
MIN_DEFINED_SHARE = 0.8
MAX_CORRELATION = 0.85
# No one can see these in a video.
UNSEEN = "^(dur|duration|dwell|dwell_before)_(skew|kurt)"


def key_features(data: StudyData) -> list[KeyFeature]:
    """The surest first, less any that says nearly the same as a surer one."""
    (good, poor), table = data.good_and_poor(), associations(data).dropna(subset="p_paper")
    # Feedback on a case would pass off a difference between surgeons, or a recogniser's error, as the case's own.
    reversed_within = (table["q_within"] < MAX_Q) & (table["d"] * table["d_within"] < 0)
    table = table[~table["differs_within"] & ~reversed_within & ~table["unreliable"]]
    usable = (table[["good_n", "poor_n"]].min(axis=1) >= MIN_CASES) & (table["cases"] >= MIN_DEFINED_SHARE * len(good))
    chosen: list[KeyFeature] = []
    for name, row in table[usable & ~table.index.str.match(UNSEEN)].iterrows():
        if len(chosen) >= (MAX_FEATURES if row["q"] < MAX_Q else MIN_FEATURES):
            break
        values = data.features[name]
        spreads: Mapping[str, Spread] = {"good": Spread.of(values[good]), "poor": Spread.of(values[poor])}
        alike = any(abs(values.corr(data.features[each.name], "spearman")) > MAX_CORRELATION for each in chosen)
        if not alike and spreads["good"].percentiles[1:-1] != spreads["poor"].percentiles[1:-1]:
            chosen.append(KeyFeature(name=name, higher_is_good=row["d"] > 0, shown=row["q"] < MAX_Q, **spreads))
    return chosen
