"""Scoring a recogniser's stored out-of-fold probabilities and timelines. Held-out cases are in no figure."""

from collections.abc import Mapping

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.splits import splits_from_table
from surgest.recognition.evaluation import MEASURES, Prediction, commonest_label_scores, summarise
from surgest.recognition.registry import GESTURES, target_of
from surgest.recognition.results import RecognitionScores
from surgest.stats.bootstrap import bootstrap_means
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.labels import training_table
from surgest.workspace.tables.predictions import load_probabilities, load_timelines


def out_of_fold_predictions(workspace: Workspace, recogniser: str) -> dict[str, Prediction]:
    """Return the annotation, probabilities and timeline of each case that the recogniser learns from."""
    truth = timelines_from_table(pd.read_parquet(workspace.tables(target_of(recogniser)).annotations))
    predicted, folder = load_timelines(workspace.timelines(recogniser)), workspace.probabilities(recogniser)
    return {
        case_id: Prediction(truth[case_id], load_probabilities(folder, case_id), predicted[case_id])
        for case_id in training_table(workspace, workspace.params.method(recogniser)).index
    }


def score_recogniser(
    workspace: Workspace, predictions: Mapping[str, Prediction], target: str = GESTURES
) -> tuple[RecognitionScores, pd.DataFrame]:
    """Return a recogniser's scores, and those of each case on which they rest."""
    tables = workspace.tables(target)
    # A corrector leaves much of a model's timeline as it is, so its agreement with a model shows little.
    cases = pd.read_parquet(tables.cases).set_index("case_id").loc[list(predictions)].query("not model_labelled")
    scored = [predictions[case_id] for case_id in cases.index]
    scores = pd.DataFrame([prediction.scores() for prediction in scored], index=cases.index)
    baseline = pd.DataFrame(
        row
        for split in (whole.among(predictions) for whole in splits_from_table(pd.read_parquet(tables.splits)))
        if split.test
        for row in commonest_label_scores(
            [predictions[case_id] for case_id in split.test if case_id in cases.index],
            [predictions[case_id] for case_id in split.train],
        )
    )
    means = bootstrap_means(scores[list(MEASURES)], cases["cluster"].to_numpy(dtype=str), workspace.params.seed)
    facts = {"commonest_label": baseline.mean().to_dict(), "simulated": bool(cases["simulated"].any())}
    return RecognitionScores.model_validate(summarise(scores, scored) | means | facts), scores
