"""Scoring a frozen phase model, and pooling the scores."""

import pandas as pd
import pytest

from surgest import Gesture, Taxonomy, Timeline
from surgest.validation.combined import combine
from surgest.validation.frozen import FrozenModels, FrozenPhases
from surgest.validation.new_cohort import NewCohort
from surgest.validation.phases import validate_phases
from surgest.validation.study import Validated
from surgest.validation.summary import Summary

FROZEN = FrozenModels({"phases": "h"}, {}, {}, True, phases=FrozenPhases(Taxonomy(labels=["a", "b"]), 1, ("a",)))
IDS = list("pqrstuvw")
CASES = pd.DataFrame({"site": "x", "surgeon": IDS, "operation": IDS, "cluster": IDS, "simulated": True}, IDS)
COHORT = NewCohort(CASES, CASES[[]], CASES[[]], CASES[[]], [])


def phases(edge_s, confidence=None, second="b"):
    return Timeline([Gesture(0, edge_s, "a", confidence), Gesture(edge_s, 100, second, confidence)])


def validated(late_s):
    predicted = {case_id: phases(50 + late_s + number, 0.9) for number, case_id in enumerate(IDS[:-1])}
    return validate_phases(FROZEN, COHORT, dict.fromkeys(IDS[:-2], phases(50)), predicted, ["p"])


def test_only_annotated_cases_that_trained_nothing_are_scored():
    result, cases = validated(7)
    assert cases["end_error_s"].to_dict() == {"q": 8, "r": 9, "s": 10, "t": 11, "u": 12}
    assert (result.estimates["accuracy"].value, result.median_end_error_s) == pytest.approx((90, 10))
    assert cases.loc["s", "jaccard"] == pytest.approx(100 * (50 / 60 + 40 / 50) / 2)
    assert (result.no_prediction, result.no_annotation) == ({"trained_the_model": 1, "no_operation": 1}, 1)


def test_phases_that_the_model_does_not_know_are_named_and_not_scored():
    result, _ = validate_phases(FROZEN, COHORT, {"p": phases(50, second="c")}, {"p": phases(50, 0.9)}, [])
    assert result.reason == "the model does not know c"


def test_hospitals_scores_of_phases_are_pooled():
    summaries = {
        str(late_s): Summary.of(Validated(FROZEN, COHORT, (), {}, phases=validated(late_s)).result)
        for late_s in (2, 12)
    }
    assert 85 < combine(summaries).phases.estimates["accuracy"].value < 95
