"""How well phases are recognised out of fold, and how far the errors of a predicted window move the features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from surgest.annotations.window import parse_window, window_text
from surgest.core.steps import Step, find_step, time_outside
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline, Window, window_without
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.scoring import out_of_fold_predictions, score_recogniser
from surgest.features.table import feature_table
from surgest.outcomes.dataset.study_data import codes
from surgest.outcomes.studies.feature_agreement import MIN_CASES, feature_agreement
from surgest.recognition.phase_scores import MEASURES, edge_errors, phase_scores
from surgest.recognition.registry import PHASES
from surgest.stats.bootstrap import means_with_intervals
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import encode_recording
from surgest.workspace.tables.phase_timelines import load_phases
from surgest.workspace.tables.predictions import load_timelines
from surgest.workspace.tables.records import recordings


class PhaseStudy(NamedTuple):
    metrics: dict[str, Any]
    # A row for each case that names a step; and one for each feature.
    steps: pd.DataFrame
    features: pd.DataFrame
    phases: Taxonomy
    gestures: Taxonomy


def study_phases(workspace: Workspace) -> PhaseStudy:
    own, seed = workspace.of_phases(), workspace.params.seed
    predictions = out_of_fold_predictions(own, PHASES)
    metrics, scores = score_recogniser(own, predictions)
    by_case = pd.concat({case_id: phase_scores(predictions[case_id]) for case_id in scores.index}, names=["case_id"])
    clusters = pd.read_parquet(own.cases).set_index("case_id")["cluster"][scores.index]
    means = means_with_intervals(by_case.groupby("case_id", sort=False).mean(), clusters.to_numpy(str), seed)
    phases = {
        label: means_with_intervals(rows[MEASURES], clusters.to_numpy(str), seed)
        | {"cases": int(rows["recall"].count())}
        for label, rows in by_case.groupby("phase", sort=False)
    }

    named = pd.read_parquet(workspace.steps).groupby("case_id")["phase"].agg(tuple)
    annotated, predicted = load_phases(workspace, "annotated"), load_phases(workspace, "predicted")
    found = {each: find_step(predicted[each], labels) for each, labels in named.items() if each in predicted}
    true = {each: find_step(annotated[each], labels) for each, labels in named.items() if each in annotated}
    steps = pd.DataFrame([_row(case_id, true.get(case_id), each) for case_id, each in found.items()])
    compared = {each: (true[each], found[each]) for each in scores.index if each in true}
    features = _feature_shifts(workspace, compared, predicted, clusters)
    windows = _window_figures(steps[steps["case_id"].isin(compared)], features) if compared else None
    metrics |= {"mean_over_phases": means, "phases": phases, "windows": windows}
    return PhaseStudy(metrics, steps, features, own.params.taxonomy, workspace.params.taxonomy)


def _row(case_id: str, true: Step | None, predicted: Step) -> dict[str, Any]:
    return {
        "case_id": case_id,
        "taken_from": "annotation" if true else "prediction",
        "window": window_text((true or predicted).window),
        "doubts": ", ".join((true or predicted).doubts),
        "predicted_window": window_text(predicted.window),
        "confidence": predicted.confidence,
        **(edge_errors(true, predicted) if true else {}),
    }


def _window_figures(steps: pd.DataFrame, features: pd.DataFrame) -> dict[str, Any]:
    is_there, is_found = steps["window"] != "", steps["predicted_window"] != ""
    errors = {name: steps[name].dropna() for name in ("start_error_s", "end_error_s")}
    return {
        "cases": len(steps),
        "missed": int((is_there & ~is_found).sum()),
        "found_though_absent": int((is_found & ~is_there).sum()),
        **{
            name: {"mean": own.mean(), "median_size": own.abs().median(), "size_90_percent": own.abs().quantile(0.9)}
            for name, own in errors.items()
        },
        "features": {
            "compared": len(features),
            "median_concordance": features["concordance"].median(),
            "median_shift_sd": features["shift_sd"].median(),
            "grades": features["grade"].value_counts().to_dict(),
        }
        if len(features)
        else None,
    }


def _feature_shifts(
    workspace: Workspace,
    steps: Mapping[str, tuple[Step, Step]],
    phases: Mapping[str, Timeline],
    clusters: pd.Series,
) -> pd.DataFrame:
    """The fold's own recogniser labels each case again, in the predicted window. So only the window differs."""
    params, cases = workspace.params, pd.read_parquet(workspace.cases).set_index("case_id")
    if not workspace.has_model(params.recogniser):
        return pd.DataFrame()
    kind, videos = RecogniserKind(workspace, params.recogniser), recordings(workspace).set_index("case_id", drop=False)
    stored, timelines, windows = load_timelines(kind.timelines_folder), {}, dict[str, Window]()
    for split in kind.data.splits:
        if not (own := [each for each in steps if cases["fold"][each] == split.number and each in stored]):
            continue
        model = kind.method.load(workspace.fold_models(kind.name) / str(split.number))
        model = model.with_decoder(kind.fit_decoder(model, split))
        for case_id in own:
            true, predicted = steps[case_id]
            # What the rule or the case table took out of the annotated step is taken out of the predicted one too.
            outside = window_without(true.window, parse_window(cases["window"][case_id]))
            if window := window_without(predicted.window, (*outside, *time_outside(phases[case_id]))):
                video = videos.loc[case_id].copy()
                video["window"] = window_text(window)
                found = encode_recording(workspace, kind.method.inputs, video)
                timelines[case_id] = model.recognise([found[each] for each in kind.method.inputs], window)[1]
                windows[case_id] = window
    if len(timelines) < MIN_CASES:
        return pd.DataFrame()
    options: dict[str, Any] = {"taxonomy": params.taxonomy, "first_s": params.features.first_s}
    typed = cases["window"].map(parse_window).to_dict()
    right = feature_table({each: stored[each] for each in timelines}, windows=typed, **options)
    moved = feature_table(timelines, windows=windows, include=right.columns, **options)[right.columns]
    table = feature_agreement(moved, right, codes(clusters[right.index]))
    shifts = (moved - right).abs().mean() / right.std().where(right.std() > 0)
    return table.assign(shift_sd=shifts).rename(
        columns={"mean_annotated": "mean_in_annotated_window", "mean_predicted": "mean_in_predicted_window"}
    )
