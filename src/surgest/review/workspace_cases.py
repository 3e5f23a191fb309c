"""The cases of a workspace, as its last `dvc repro` left them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.window import parse_window
from surgest.cohort.corrections import PHASES_FOLDER, folder_of
from surgest.cohort.recordings import footage_of, recording_of
from surgest.cohort.video_files import VideoInspector
from surgest.core.errors import InputError
from surgest.core.timeline import Span, Timeline, window_until
from surgest.features.moments import counted_parts
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.model import OutcomeConfig
from surgest.recognition.probabilities import Probabilities
from surgest.reports.feedback import standing
from surgest.review.case_order import case_order
from surgest.review.cases import Case, outcome_cell
from surgest.video.recording import Recording
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.phase_timelines import load_phases
from surgest.workspace.predictions import load_probabilities, load_timelines, out_of_distribution
from surgest.workspace.study_timelines import study_timelines


def workspace_cases(workspace: Workspace) -> dict[str, Case]:
    try:
        return _Results(workspace).cases()
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing; run `dvc repro` to its end first") from error


class _Results:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._params = workspace, workspace.params
        self._table = pd.read_parquet(workspace.cases).set_index("case_id")
        self._studied = study_timelines(workspace).by_source
        self._values, self._unfamiliar = pd.read_parquet(workspace.outcomes), set(out_of_distribution(workspace))
        path = workspace.outcome_model / "config.json"
        config = OutcomeConfig.read(path) if path.exists() else None
        self._first_s = config.first_s if config else None
        self._trained = {
            name: each for name, each in (config.outcomes if config else {}).items() if name in self._values
        }
        self._features = {}
        for name, trained in self._trained.items():
            table = pd.read_parquet(table_for(workspace.features, trained.timelines))
            table = table.reindex(columns=[each.name for each in trained.key_features])
            self._features[name] = (
                table[~table.index.isin(self._unfamiliar)] if trained.timelines == "predicted" else table
            )
        self._order, self._dates = case_order(workspace.raw, list(self._table.index))

    def cases(self) -> dict[str, Case]:
        videos = {each.case_id: each for each in pd.read_parquet(self._workspace.videos).itertuples()}
        originals = timelines_from_table(pd.read_parquet(self._workspace.original_annotations))
        annotations = timelines_from_table(pd.read_parquet(self._workspace.annotations))
        predicted = load_timelines(self._workspace.timelines(self._params.recogniser))
        values, found = self._values.to_dict("index"), {}
        for row in self._table.loc[self._order].itertuples():
            case_id, video = row.Index, videos.get(row.Index)
            labelled = originals.get(case_id) or annotations.get(case_id) or ()
            end_s = video.duration_s if video else max((each.end_s for each in labelled), default=0)
            found[case_id] = Case(
                case_id=case_id,
                taxonomy=self._params.taxonomy,
                window=window_until(parse_window(row.window), end_s),
                corrections=folder_of(self._workspace.corrections, case_id),
                predicted=predicted.get(case_id),
                probabilities=partial(self._probabilities, case_id),
                feedback=partial(self._feedback, case_id),
                **self._footage(video),
                simulated=row.simulated,
                unfamiliar=case_id in self._unfamiliar,
                annotated=originals.get(case_id),
                site=row.site,
                surgeon=row.surgeon,
                model_labelled=row.model_labelled,
                holdout=row.holdout,
                outcomes={name: self._cell(name, value) for name, value in values.get(case_id, {}).items()},
            )
        return self._with_phases(found) if self._params.phases and self._workspace.whole_videos.exists() else found

    def _with_phases(self, cases: dict[str, Case]) -> dict[str, Case]:
        workspace, taxonomy = self._workspace, self._workspace.of_phases().params.taxonomy
        videos = {each.case_id: each for each in pd.read_parquet(workspace.whole_videos).itertuples()}
        originals, predicted = load_phases(workspace, "original"), load_phases(workspace, "predicted")
        for case_id, case in cases.items():
            video, own = videos.get(case_id), originals.get(case_id) or predicted.get(case_id)
            if end_s := video.duration_s if video else own.gestures[-1].end_s if own else 0:
                whole = replace(
                    case,
                    taxonomy=taxonomy,
                    window=(Span(0, end_s),),
                    corrections=folder_of(workspace.corrections / PHASES_FOLDER, case_id),
                    predicted=predicted.get(case_id),
                    annotated=originals.get(case_id),
                    model_labelled=case_id in originals and originals[case_id].origin != "person",
                    probabilities=lambda: None,
                    feedback=list,
                    **self._footage(video),
                )
                cases[case_id] = replace(case, phases=whole)
        return cases

    def _footage(self, video: Any) -> dict[str, Any]:
        return {
            "recording": partial(_unchanged_recording, video.parts, self._workspace) if video else None,
            "footage_hashes": tuple(footage_of(video.parts)) if video else (),
        }

    def _cell(self, name: str, value: float) -> dict[str, Any]:
        outcome, trained = self._params.outcomes.get(name), self._trained.get(name)
        kind = kind_of(outcome) if outcome else None
        good = trained.is_good(value) if trained else None
        if kind and kind.fixed_cut is not None:
            good = bool(value > kind.fixed_cut) == (kind.outcome.better == "higher")
        if math.isnan(value) or not kind:
            return outcome_cell(None if math.isnan(value) else value, "{:g}".format, good)
        return outcome_cell(float(kind.columns(np.array([value]))["observed"][0]), lambda _: kind.show(value), good)

    def _probabilities(self, case_id: str) -> Probabilities | None:
        folder = self._workspace.probabilities(self._params.recogniser)
        return load_probabilities(folder, case_id) if table_for(folder, case_id).exists() else None

    def _feedback(self, case_id: str) -> list[dict[str, Any]]:
        surgeon, found = self._table["surgeon"][case_id], []
        theirs = set(self._table.index[self._table["surgeon"] == surgeon]) if surgeon else set()
        for name, trained in self._trained.items():
            if case_id not in (table := self._features[name]).index:
                continue
            taxonomy, window = self._params.taxonomy, parse_window(self._table["window"][case_id])
            parts = counted_parts(
                self._studied[trained.timelines].get(case_id, Timeline()), taxonomy, window, self._first_s
            )
            own = standing(name, trained, table.loc[case_id], parts, taxonomy)
            trend = self._trend(name, table, [each for each in self._order if each in theirs and each in table.index])
            found.append({"outcome": name, **own, "trend": trend, "by_date": bool(self._dates)})
        return found

    def _trend(self, name: str, table: pd.DataFrame, case_ids: Sequence[str]) -> list[dict[str, Any]]:
        return [
            {
                "case_id": each,
                "date": self._dates.get(each),
                "good": self._cell(name, self._values[name][each])["good"],
                "values": table.loc[each].dropna().to_dict(),
            }
            for each in case_ids
        ]


def _unchanged_recording(parts: str, workspace: Workspace) -> Recording:
    """Labels must not be shown on, or corrected by, another video than they are of."""
    recording, inspector = recording_of(parts, workspace.raw), VideoInspector(workspace.cache / "videos")
    for part in recording.parts:
        if inspector.inspect(part.path, part.info.cut_short).info.footage_hash != part.info.footage_hash:
            raise InputError(f"{part.path.name} has changed; run `dvc repro`")
    return recording
