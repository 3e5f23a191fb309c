"""How well phases are recognised out of fold, and how far the errors of a predicted window move the features."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from surgest.analyses.phases.result import EdgeErrors, FeatureShifts, PhaseResult, Windows
from surgest.annotations.window import parse_window, window_text
from surgest.core.steps import Step, find_step, time_outside
from surgest.core.timeline import Timeline, Window, window_without
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.scoring import out_of_fold_predictions, score_recogniser
from surgest.features.table import timeline_features
from surgest.outcomes.dataset.study_data import codes
from surgest.outcomes.studies.feature_agreement import MIN_CASES, feature_agreement
from surgest.recognition.evaluation import Prediction
from surgest.recognition.phases.edges import PhaseEdge, edges_table, interval_at, phase_edges
from surgest.recognition.phases.scores import edge_errors, phase_scores
from surgest.recognition.registry import PHASES
from surgest.recognition.results import PhaseScores
from surgest.rendering.canvas import Image
from surgest.rendering.figures import timelines_over_probabilities
from surgest.stats.bootstrap import bootstrap_means
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import encode_recording
from surgest.workspace.tables.phase_timelines import load_phases
from surgest.workspace.tables.predictions import load_probabilities, load_timelines
from surgest.workspace.tables.records import recordings

SIDES = "start", "end"


class Example(NamedTuple):
    """The operation whose accuracy has a rank, such as the lowest."""

    case_id: str
    rank: str
    accuracy: float
    image: Image


class PhaseStudy(NamedTuple):
    """The result, and tables with a row for each case that names a step, each predicted edge and each feature."""

    result: PhaseResult
    steps: pd.DataFrame
    edges: pd.DataFrame
    features: pd.DataFrame
    examples: list[Example]


def study_phases(workspace: Workspace) -> PhaseStudy:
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
    edges = {
        case_id: phase_edges(load_probabilities(workspace.probabilities(PHASES), case_id), timeline)
        for case_id, timeline in load_timelines(workspace.timelines(PHASES)).items()
    }
    steps = pd.DataFrame(
        _row(case_id, true_steps.get(case_id), step, edges.get(case_id, ()))
        for case_id, step in predicted_steps.items()
    )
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
    edge_rows = pd.concat({case_id: edges_table(each) for case_id, each in edges.items()}, names=["case_id"])
    examples = _examples(predictions, scores["accuracy"], edges)
    return PhaseStudy(result, steps, edge_rows.reset_index("case_id"), features, examples)


def _examples(
    predictions: Mapping[str, Prediction], accuracies: pd.Series, edges: Mapping[str, Sequence[PhaseEdge]]
) -> list[Example]:
    """Return the operations with the median, the highest and the lowest accuracy."""
    ranked, examples = accuracies.sort_values(kind="stable").index, []
    ranks = {ranked[0]: "lowest", ranked[-1]: "highest", ranked[len(ranked) // 2]: "median"}
    for case_id, rank in reversed(ranks.items()):
        case, intervals = predictions[case_id], [each.interval for each in edges[case_id]]
        timelines = {"Annotated": case.truth, "Predicted": case.timeline}
        image = timelines_over_probabilities(timelines, case.probabilities, intervals)
        examples.append(Example(case_id, rank, accuracies[case_id], image))
    return examples


def _row(case_id: str, true: Step | None, predicted: Step, edges: Sequence[PhaseEdge]) -> dict[str, object]:
    times_s = {"start": predicted.window[0].start_s, "end": predicted.window[-1].end_s} if predicted.window else {}
    bounds = {f"{side}_{name}": math.nan for side in SIDES for name in ("s", "earliest_s", "latest_s")}
    for side, time_s in times_s.items():
        earliest_s, latest_s = interval_at(edges, time_s)
        bounds |= {f"{side}_s": time_s, f"{side}_earliest_s": earliest_s, f"{side}_latest_s": latest_s}
    return {
        "case_id": case_id,
        "taken_from": "annotation" if true else "prediction",
        "window": window_text((true or predicted).window),
        "doubts": ", ".join((true or predicted).doubts),
        "predicted_window": window_text(predicted.window),
        "confidence": predicted.confidence,
        **bounds,
        **(edge_errors(true, predicted) if true else {}),
    }


def _windows(steps: pd.DataFrame, features: pd.DataFrame) -> Windows:
    is_there, is_found = steps["window"] != "", steps["predicted_window"] != ""
    start, end = (_edge_errors(steps.dropna(subset=f"{side}_error_s"), side) for side in SIDES)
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


def _edge_errors(steps: pd.DataFrame, side: str) -> EdgeErrors:
    errors_s, earliest_s, latest_s = (steps[f"{side}_{name}_s"] for name in ("error", "earliest", "latest"))
    return EdgeErrors(
        mean=errors_s.mean(),
        median_size=errors_s.abs().median(),
        size_90_percent=errors_s.abs().quantile(0.9),
        median_interval=(latest_s - earliest_s).median(),
        in_interval=100 * (steps[f"{side}_s"] - errors_s).between(earliest_s, latest_s).mean(),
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
    right = timeline_features({case_id: stored[case_id] for case_id in timelines}, windows=typed, **options)
    moved = timeline_features(timelines, windows=windows, include=right.columns, **options)[right.columns]
    table = feature_agreement(moved, right, codes(clusters[right.index]))
    shifts = (moved - right).abs().mean() / right.std().where(right.std() > 0)
    return table.assign(shift_sd=shifts).rename(
        columns={"mean_annotated": "mean_in_annotated_window", "mean_predicted": "mean_in_predicted_window"}
    )
