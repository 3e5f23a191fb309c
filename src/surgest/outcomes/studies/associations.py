"""A whole study of which features go with one outcome."""

from typing import NamedTuple

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.dataset.follow_up import FollowUp, over_all_visits
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.effects.associations import MAX_Q, associations, listed_once, rises_with_good
from surgest.outcomes.effects.over_visits import outcome_course
from surgest.outcomes.effects.primary_effects import primary_effects
from surgest.outcomes.studies.cautions import MIN_SURGEONS, association_warnings, unit_notes
from surgest.outcomes.studies.results import Association, AssociationResult
from surgest.stats.intraclass_correlation import intraclass_correlation

STORED_FEATURES = 10
# The columns of a scan that an `Association` holds, where the scan has them.
STORED_COLUMNS = [
    *("feature", "meaning", "cases", "d", "low", "high", "p", "q", "d_within", "low_within", "high_within"),
    *("q_within", "differs_within", "d_unadjusted", "p_unadjusted", "q_unadjusted"),
]


class AssociationStudy(NamedTuple):
    result: AssociationResult
    # The table of `associations`, with `feature` and its `meaning` as columns.
    scan: pd.DataFrame


def study_associations(data: StudyData, wording: Wording, seed: int) -> AssociationStudy:
    """Estimate the effects of the primary features, and test every feature against the outcome."""
    data, wording = over_all_visits(data), wording.marking(data.unreliable)
    primary, scan = primary_effects(data, seed, wording), associations(data).reset_index()
    scan["meaning"] = scan["feature"].map(wording.phrase)
    table, is_adjusted = listed_once(scan), "q_unadjusted" in scan
    discovered = table["q"] < MAX_Q
    iccs = [intraclass_correlation(data.features[name], data.clusters) for name in primary]
    size = data.design.for_effect(len(primary), max(iccs)) if primary else None
    if size and isinstance(data, FollowUp):
        size = size.changed(text=f"{size.text} That takes one visit of each patient, and the others add some power.")
    result = AssociationResult(
        cases=len(data.cases),
        clusters=data.surgeon_count,
        subject=data.subject,
        direction=data.outcome.direction(data.name),
        features=data.features.shape[1],
        repeated_features=data.features.shape[1] - len(table),
        tested=table["p"].count(),
        discoveries=discovered.sum(),
        discoveries_overall=(table["q_overall"] < MAX_Q).sum(),
        tested_within_surgeons=table["p_within"].count(),
        discoveries_within_surgeons=(discovered & (table["q_within"] < MAX_Q)).sum(),
        differ_within_surgeons=table["differs_within"].sum(),
        unreliable_discoveries=(discovered & table["unreliable"]).sum(),
        strongest=_strongest(table, is_judged=bool(data.outcome.better)),
        student_below_5_percent=(table["p_paper"] < 0.05).sum(),
        exploratory=data.surgeon_count < MIN_SURGEONS,
        given_surgeons=data.units.given_surgeons,
        warnings=list(association_warnings(data, primary, table)),
        notes=list(unit_notes(primary)) if data.kind.effect.is_ratio else [],
        simulated=bool(data.cases["simulated"].any()),
        adjusted_discoveries=discovered.sum() if is_adjusted else None,
        adjusted_cases=len(data.cases) if is_adjusted else None,
        unadjusted_discoveries=(table["q_unadjusted"] < MAX_Q).sum() if is_adjusted else None,
        imputed=data.incomplete_cases if is_adjusted else None,
        primary=primary or None,
        primary_sample_size=size,
        course=outcome_course(data) if isinstance(data, FollowUp) else None,
        other_visits=list(data.other_visits) or None,
    )
    return AssociationStudy(result, scan)


def _strongest(table: pd.DataFrame, is_judged: bool) -> list[Association]:
    """Return the surest associations. The manuscript names these, so none may be of an unreliable feature."""
    top = table[~table["unreliable"]].dropna(subset="q").head(STORED_FEATURES)
    higher = rises_with_good(top)
    rows = top.filter(STORED_COLUMNS).assign(higher=higher, higher_is_good=higher if is_judged else None)
    return [Association.model_validate(row) for row in rows.to_dict("records")]
