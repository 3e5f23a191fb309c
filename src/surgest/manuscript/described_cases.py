"""What Table 1 describes: the characteristics of one set of cases, by each outcome and by site."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from surgest.disclosure.groupings import CENSORED, Groupings, outcome_categories, outcome_groups
from surgest.disclosure.metrics import tells_outcomes
from surgest.disclosure.small_cells import is_small
from surgest.features.wording import Wording
from surgest.manuscript.characteristics import Variable, characteristics
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.settings import Source
from surgest.rendering.formatting import capitalised

UNITS = {"seconds": (", s", 1), "share": (", %", 100), "number": ("", 1)}
# The key of the part by site. Each other part has its outcome's name.
BY_SITE = None
LENGTH = "span_s"


def table_one_facts(
    sites: pd.Series,
    clinical: pd.DataFrame,
    reported: Sequence[tuple[Source, StudyData]],
    wording: Wording,
    others: Sequence[StudyData] = (),
    counted_in: Mapping[str, Sequence[pd.Index]] = {},
) -> dict[str | None, dict[str, Any]]:
    """Return the figures of each part that can be shown.

    `sites` and `clinical` are by case. The metrics also hold the `others` studies, and count the groups of some
    attributes in the sets of cases that `counted_in` gives.
    """
    studies = [data for _, data in reported]
    groupings = Groupings.of(sites, studies)
    cases = groupings.cases
    parts: dict[str | None, Any] = {name: own for name, own in groupings.by_outcome.items() if own is not None}
    variables = [
        Variable(name, values, [*parts, BY_SITE], counted_in=[cases.isin(each) for each in counted_in.get(name, ())])
        for name, values in clinical.loc[cases].dropna(axis="columns", how="all").items()
        if name not in {data.name for data in studies}
    ]
    variables += _features([each for each in reported if not each[1].obstacle()], cases, wording)
    for data in (each for each in studies if len(each.cases)):
        own = pd.DataFrame(data.kind.characteristics(data.name, data.values), data.cases.index).reindex(cases)
        variables += [Variable(name, values, [BY_SITE], shows_missing=False) for name, values in own.items()]
    known = [cases.isin(each) for each in _counted_elsewhere(sites, studies, others)]
    return characteristics(cases, variables, {**parts, BY_SITE: groupings.by_site}, known)


def outcome_totals(data: StudyData) -> dict[str, int] | None:
    """Return how many analysed cases have the higher and the lower outcome, or None if either are few."""
    if data.obstacle():
        return None
    sizes = outcome_groups(data).value_counts(sort=False).drop(CENSORED, errors="ignore")
    return None if len(sizes) < 2 or is_small(sizes.to_numpy()).any() else sizes.to_dict()


def _features(reported: Sequence[tuple[Source, StudyData]], cases: pd.Index, wording: Wording) -> Iterator[Variable]:
    """The length of the case and each outcome's primary features. The part by site has those of the first outcome."""
    values: dict[str, pd.Series] = {}
    parts: dict[str, list[str | None]] = {}
    is_mixed = len({source for source, _ in reported}) > 1
    for source, data in reported:
        for name in dict.fromkeys([LENGTH, *data.outcome.primary]):
            unit, factor = UNITS[wording.unit(name)]
            title = capitalised(wording.phrase(name)) + (f", from {source} timelines" if is_mixed else "") + unit
            own = (factor * _of_every_study(reported, source, name)).reindex(cases)
            values[title] = own
            parts.setdefault(title, []).extend([data.name, *([BY_SITE] if data is reported[0][1] else [])])
    return (Variable(title, own, parts[title], shows_missing=False) for title, own in values.items() if own.count())


def _of_every_study(reported: Sequence[tuple[Source, StudyData]], source: Source, feature: str) -> pd.Series:
    """The length is that of the whole case, even where only its first seconds give features."""
    tables = (data.features.assign(**{LENGTH: data.lengths_s}) for own, data in reported if own == source)
    values = pd.concat([table[feature] for table in tables if feature in table])
    return values[~values.index.duplicated()]


def _counted_elsewhere(
    sites: pd.Series, studies: Sequence[StudyData], others: Sequence[StudyData]
) -> Iterator[pd.Index]:
    """The sets of cases whose sizes the flow diagram, the text or the metrics give."""
    main = {data.name: data for data in studies}
    for data in (each for each in (*studies, *others) if len(each.cases)):
        sortings = [sites[data.cases.index], data.clinical.isna().any(axis="columns")]
        sortings += [outcome_groups(data)] if data is main[data.name] and outcome_totals(data) else []
        sortings += [] if tells_outcomes(data, main[data.name]) else outcome_categories(data)
        yield from (own.index for each in sortings for _, own in each.groupby(each))
