"""Validating a phase model against a new cohort's annotated phases."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.core.grid import UNLABELLED, first_sample_from, label_indices
from surgest.core.steps import find_step
from surgest.core.timeline import Timeline
from surgest.core.wording import listed
from surgest.recognition.phases.scores import edge_errors, scores_on_grid
from surgest.recognition.registry import PHASES
from surgest.validation.frozen import FrozenModels, FrozenPhases
from surgest.validation.jackknife import by_subgroup
from surgest.validation.new_cohort import NewCohort, count_reasons
from surgest.validation.recognition import mean_scores
from surgest.validation.results import RecognitionCohort, ScoredPhases, Scores, SkippedRecognition

MEASURES = ["accuracy", "jaccard", "precision", "recall"]
EDGES = ["start_error_s", "end_error_s"]


class ValidatedPhases(NamedTuple):
    result: ScoredPhases | SkippedRecognition
    # A row for each case that was scored.
    cases: pd.DataFrame


def validate_phases(
    frozen: FrozenModels,
    cohort: NewCohort,
    annotated: Mapping[str, Timeline],
    predicted: Mapping[str, Timeline],
    trained: Collection[str],
) -> ValidatedPhases:
    """Score the predicted phases of the cases that did not train a model. An unfamiliar video counts too."""
    model = frozen.phases
    assert model
    reasons = cohort.reasons(trained_the_model=trained, no_operation=cohort.cases.index.difference(list(predicted)))
    ids = reasons.index[reasons.isna()]
    truth = {each: annotated[each] for each in ids if each in annotated and annotated[each].origin == "person"}
    unknown = {phase.label for each in truth.values() for phase in each} - set(model.taxonomy.labels)
    rows = {} if unknown else {case_id: _row(model, each, predicted[case_id]) for case_id, each in truth.items()}
    scores = pd.DataFrame.from_dict(rows, "index", float, [*MEASURES, *EDGES]).dropna(subset="accuracy")
    scored, record = cohort.cases.join(scores, how="inner"), frozen.records.get(PHASES)
    facts = RecognitionCohort(
        cases=len(scored),
        no_prediction=count_reasons(reasons),
        no_annotation=len(ids) - len(scored),
        unfamiliar=sum(not any(phase.confidence for phase in predicted[each]) for each in ids),
        development=record.figures[PHASES].performance if record else None,
        subgroups=by_subgroup(scored, cohort.attributes, _scores),
        shift={},
    )
    if scored.empty:
        cause = f"the model does not know {listed(sorted(unknown))}" if unknown else "no person annotated any"
        return ValidatedPhases(SkippedRecognition(**dict(facts), reason=cause), scored)
    edges = {f"median_{name}": scored[name].dropna().abs().median() for name in EDGES}
    return ValidatedPhases(ScoredPhases(**dict(facts) | dict(_scores(scored)) | edges), scored)


def _row(model: FrozenPhases, truth: Timeline, predicted: Timeline) -> dict[str, float]:
    labels, samples = model.taxonomy.gestures, np.arange(first_sample_from(truth.gestures[-1].end_s, model.rate_hz))
    true, said = (label_indices(each, labels, samples, model.rate_hz) for each in (truth, predicted))
    if not (is_labelled := true != UNLABELLED).any():
        return dict.fromkeys([*MEASURES, *EDGES], np.nan)
    errors = edge_errors(find_step(truth, model.step), find_step(predicted, model.step))
    means = scores_on_grid(true, said, labels).mean().fillna(0).to_dict()
    return {"accuracy": 100 * np.mean((true == said)[is_labelled]), **means, **errors}


def _scores(scored: pd.DataFrame) -> Scores:
    return mean_scores(scored, MEASURES)
