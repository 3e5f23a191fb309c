"""How well phases are recognised out of fold, and how far the errors of a predicted window move the features."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from surgest.analyses.phases.result import EdgeErrors, FeatureShifts, PhaseResult, PhaseScores, Windows
from surgest.annotations.window import parse_window, window_text
from surgest.core.steps import Step, find_step, time_outside
from surgest.core.timeline import Timeline, Window, window_without
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.scoring import out_of_fold_predictions, score_recogniser
from surgest.features.table import feature_table
from surgest.outcomes.dataset.study_data import codes
from surgest.outcomes.studies.feature_agreement import MIN_CASES, feature_agreement
from surgest.recognition.phases.scores import edge_errors, phase_scores
from surgest.recognition.registry import PHASES
from surgest.stats.bootstrap import bootstrap_means
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import encode_recording
from surgest.workspace.tables.phase_timelines import load_phases
from surgest.workspace.tables.predictions import load_timelines
from surgest.workspace.tables.records import recordings


def study_phases(workspace: Workspace) -> tuple[PhaseResult, pd.DataFrame, pd.DataFrame]:
    """Return the result, a row for each case that names a step, and a row for each feature."""
    predictions, seed = out_of_fold_predictions(workspace, PHASES), workspace.params.seed
    overall, scores = score_recogniser(workspace, predictions, PHASES)
    by_case = pd.concat({case_id: phase_scores(predictions[case_id]) for case_id in scores.index}, names=["case_id"])
    clusters = pd.read_parquet(workspace.tables(PHASES).cases).set_index("case_id")["cluster"][scores.index]

    def means(table: pd.DataFrame) -> PhaseScores:
        return PhaseScores.model_validate(bootstrap_means(table, clusters.to_numpy(str), seed))

    phases = {
        label: means(rows).changed(cases=rows["recall"].count()) for label, rows in by_case.groupby("phase", sort=False)
    }
    named = pd.read_parquet(workspace.steps).groupby("case_id")["phase"].agg(tuple)
    annotated, predicted = load_phases(workspace, "annotated"), load_phases(workspace, "predicted")
    true_steps, predicted_steps = (
        {case_id: find_step(timelines[case_id], labels) for case_id, labels in named.items() if case_id in timelines}
        for timelines in (annotated, predicted)
    )
    steps = pd.DataFrame([_row(case_id, true_steps.get(case_id), step) for case_id, step in predicted_steps.items()])
    compared = {
        case_id: (true_steps[case_id], predicted_steps[case_id]) for case_id in scores.index if case_id in true_steps
    }
    features = _feature_shifts(workspace, compared, predicted, clusters)
    result = PhaseResult(
        **dict(overall),
        mean_over_phases=means(by_case.groupby("case_id", sort=False).mean()),
        phases=phases,
        windows=_windows(steps[steps["case_id"].isin(compared)], features) if compared else None,
    )
    return result, steps, features


def _row(case_id: str, true: Step | None, predicted: Step) -> dict[str, object]:
    return {
        "case_id": case_id,
        "taken_from": "annotation" if true else "prediction",
        "window": window_text((true or predicted).window),
        "doubts": ", ".join((true or predicted).doubts),
        "predicted_window": window_text(predicted.window),
        "confidence": predicted.confidence,
        **(edge_errors(true, predicted) if true else {}),
    }


def _windows(steps: pd.DataFrame, features: pd.DataFrame) -> Windows:
    is_there, is_found = steps["window"] != "", steps["predicted_window"] != ""
    start, end = (
        EdgeErrors(mean=errors.mean(), median_size=errors.abs().median(), size_90_percent=errors.abs().quantile(0.9))
        for errors in (steps["start_error_s"].dropna(), steps["end_error_s"].dropna())
    )
    return Windows(
        cases=len(steps),
        missed=(is_there & ~is_found).sum(),
        found_though_absent=(is_found & ~is_there).sum(),
        start_error_s=start,
        end_error_s=end,
        features=FeatureShifts(
            compared=len(features),
            median_concordance=features["concordance"].median(),
            median_shift_sd=features["shift_sd"].median(),
            grades=features["grade"].value_counts().to_dict(),
        )
        if len(features)
        else None,
    )


def _feature_shifts(
    workspace: Workspace,
    steps: Mapping[str, tuple[Step, Step]],
    phases: Mapping[str, Timeline],
    clusters: pd.Series,
) -> pd.DataFrame:
    """Return how far each feature moves when the fold's own recogniser labels a case again in its predicted window."""
    params, cases = workspace.params, pd.read_parquet(workspace.cases).set_index("case_id")
    if not workspace.has_model(params.recogniser):
        return pd.DataFrame()
    kind, videos = RecogniserKind(workspace, params.recogniser), recordings(workspace).set_index("case_id", drop=False)
    stored, timelines, windows = load_timelines(kind.timelines_folder), {}, dict[str, Window]()
    for split in kind.data.splits:
        if not (
            tested := [case_id for case_id in steps if cases["fold"][case_id] == split.number and case_id in stored]
        ):
            continue
        model = kind.method.load(workspace.fold_models(kind.name) / str(split.number))
        model = model.with_decoder(kind.fit_decoder(model, split))
        for case_id in tested:
            true, predicted = steps[case_id]
            # What the rule or the case table took out of the annotated step is taken out of the predicted one too.
            outside = window_without(true.window, parse_window(cases["window"][case_id]))
            if window := window_without(predicted.window, (*outside, *time_outside(phases[case_id]))):
                video = videos.loc[case_id].copy()
                video["window"] = window_text(window)
                encoded = encode_recording(workspace, model.config.inputs, video)
                timelines[case_id] = model.recognise([encoded[encoder] for encoder in model.config.inputs], window)[1]
                windows[case_id] = window
    if len(timelines) < MIN_CASES:
        return pd.DataFrame()
    options: dict[str, Any] = {"taxonomy": params.taxonomy, "first_s": params.features.first_s}
    typed = cases["window"].map(parse_window).to_dict()
    right = feature_table({case_id: stored[case_id] for case_id in timelines}, windows=typed, **options)
    moved = feature_table(timelines, windows=windows, include=right.columns, **options)[right.columns]
    table = feature_agreement(moved, right, codes(clusters[right.index]))
    shifts = (moved - right).abs().mean() / right.std().where(right.std() > 0)
    return table.assign(shift_sd=shifts).rename(
        columns={"mean_annotated": "mean_in_annotated_window", "mean_predicted": "mean_in_predicted_window"}
    )
