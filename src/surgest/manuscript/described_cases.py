"""What Table 1 describes: the characteristics of one set of cases, by each outcome and by site."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from surgest.analyses.study_facts import TableOnePart
from surgest.cohort.dictionary.description import ClinicalColumn, Dictionary
from surgest.disclosure.groupings import CENSORED, Groupings, outcome_categories, outcome_groups
from surgest.disclosure.metrics import tells_outcomes
from surgest.disclosure.small_cells import is_small
from surgest.features.wording import Wording
from surgest.manuscript.characteristics import Variable, characteristics
from surgest.outcomes.dataset.follow_up import over_all_visits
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
    dictionary: Dictionary | None = None,
) -> dict[str | None, TableOnePart]:
    """Return the figures of each part that can be shown.

    `sites` and `clinical` are by case. The metrics also hold the `others` studies, and count the groups of some
    attributes in the sets of cases that `counted_in` gives.
    """
    studies, dictionary = [data for _, data in reported], dictionary or Dictionary()
    groupings = Groupings.of(sites, studies)
    cases = groupings.cases
    parts: dict[str | None, Any] = {name: groups for name, groups in groupings.by_outcome.items() if groups is not None}
    variables = [
        Variable(
            dictionary.heading(name),
            _in_order(values, dictionary.of(name)),
            [*parts, BY_SITE],
            counted_in=[cases.isin(counted) for counted in counted_in.get(name, ())],
        )
        for name, values in clinical.loc[cases].dropna(axis="columns", how="all").items()
        if name not in {data.name for data in studies}
    ]
    followed = [(source, over_all_visits(data)) for source, data in reported]
    variables += _features([(source, data) for source, data in followed if not data.obstacle()], cases, wording)
    for data in (data for data in studies if len(data.cases)):
        outcome = pd.DataFrame(
            data.kind.characteristics(capitalised(data.title), data.values), data.cases.index
        ).reindex(cases)
        variables += [Variable(name, values, [BY_SITE], shows_missing=False) for name, values in outcome.items()]
    known = [cases.isin(counted) for counted in _counted_elsewhere(sites, studies, others)]
    return characteristics(cases, variables, {**parts, BY_SITE: groupings.by_site}, known)


def outcome_totals(data: StudyData) -> dict[str, int] | None:
    """Return how many analysed cases have the higher and the lower outcome, or None if either are few."""
    if data.obstacle():
        return None
    sizes = outcome_groups(data).value_counts(sort=False).drop(CENSORED, errors="ignore")
    return None if len(sizes) < 2 or is_small(sizes.to_numpy()).any() else sizes.to_dict()


def _in_order(values: pd.Series, column: ClinicalColumn) -> pd.Series:
    """Return a column whose categories are listed as the dictionary has them, or else with numbers by their size."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    places = {label: place for place, label in enumerate(column.labels.values())}
    levels = sorted(
        values.dropna().unique(), key=lambda level: (places.get(level, 0), len(level) * level.isdecimal(), level)
    )
    return values.astype(pd.CategoricalDtype(levels))


def _features(reported: Sequence[tuple[Source, StudyData]], cases: pd.Index, wording: Wording) -> Iterator[Variable]:
    """Yield a case's length and each outcome's primary features. The part by site has the first outcome's."""
    values: dict[str, pd.Series] = {}
    parts: dict[str, list[str | None]] = {}
    is_mixed = len({source for source, _ in reported}) > 1
    for source, data in reported:
        for name in dict.fromkeys([LENGTH, *data.outcome.primary]):
            unit, factor = UNITS[wording.unit(name)]
            title = capitalised(wording.phrase(name)) + (f", from {source} timelines" if is_mixed else "") + unit
            values[title] = (factor * _of_every_study(reported, source, name)).reindex(cases)
            parts.setdefault(title, []).extend([data.name, *([BY_SITE] if data is reported[0][1] else [])])
    return (
        Variable(title, column, parts[title], shows_missing=False) for title, column in values.items() if column.count()
    )


def _of_every_study(reported: Sequence[tuple[Source, StudyData]], source: Source, feature: str) -> pd.Series:
    """Return a feature for the cases of all studies of one source. A length is always that of the whole case."""
    tables = (data.features.assign(**{LENGTH: data.lengths_s}) for origin, data in reported if origin == source)
    values = pd.concat([table[feature] for table in tables if feature in table])
    return values[~values.index.duplicated()]


def _counted_elsewhere(
    sites: pd.Series, studies: Sequence[StudyData], others: Sequence[StudyData]
) -> Iterator[pd.Index]:
    """Yield the sets of cases whose sizes the flow diagram, the text or the metrics give."""
    main = {data.name: data for data in studies}
    for _, visits in filter(None, (data.followed for data in (*studies, *others))):
        yield from (visits.index, *(values.dropna().index for _, values in visits.items()))
    for data in (data for data in (*studies, *others) if len(data.cases)):
        sortings = [sites[data.cases.index], data.clinical.isna().any(axis="columns")]
        sortings += [outcome_groups(data)] if data is main[data.name] and outcome_totals(data) else []
        sortings += [] if tells_outcomes(data, main[data.name]) else outcome_categories(data)
        yield from (group.index for sorting in sortings for _, group in sorting.groupby(sorting))
