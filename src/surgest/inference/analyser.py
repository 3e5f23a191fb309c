"""From one case's video, sensors or both to its timeline, features, outcome and page."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timeline_csv
from surgest.commands.deidentify import write_shared_files
from surgest.core.errors import InputError
from surgest.core.timeline import Span, Timeline, window_without
from surgest.encoders.base import Encoder, encode_sources
from surgest.encoders.encoding import Encoded
from surgest.features.phases import phase_features
from surgest.features.records import Records, case_features
from surgest.inference.analysed_case import AnalysedCase
from surgest.inference.bundle import Models
from surgest.inference.case_page import case_page
from surgest.inference.judged_recogniser import UNJUDGED, JudgedRecogniser
from surgest.inference.outcome_estimates import outcome_estimates
from surgest.inference.step_finding import Found, StepFinder
from surgest.outcomes.learners.covariates import Levels
from surgest.outcomes.trained.model import OutcomeModel
from surgest.recognition.registry import method_type
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_values
from surgest.storage.user_files.sheets import to_csv
from surgest.video.deidentification.shared_copy import Choices

logger = logging.getLogger(__name__)

OUTCOME_FORMAT_VERSION = 1
UNFAMILIAR = (
    "This video is unfamiliar: it is unlike those that the model learned from. Do not trust its timeline. "
    "Its confidences are set to 0, its features are left empty, and no outcome is estimated."
)


class Analyser:
    def __init__(self, models: Models, cache: Path, window: str = "", out_of_body: str = "") -> None:
        self._steps = StepFinder(models, cache, window, out_of_body)
        self._recogniser, self._calibrated = JudgedRecogniser(models), method_type(models.config.recogniser).calibrated
        self._recogniser_hash = models.hash_of(models.config.recogniser)
        self._config, self._cache, self._encoders = self._recogniser.config, cache, self._recogniser.encoders(cache)
        self._outcome_model = OutcomeModel.load(models.folder / "outcome") if models.has("outcome_model") else None
        if not self._recogniser.judge:
            logger.warning("%s", UNJUDGED)

    @property
    def covariates(self) -> Levels:
        """Those that the outcome model takes."""
        return self._outcome_model.covariates if self._outcome_model else {}

    def analyze(self, case: AnalysedCase, folder: Path, source_hash: str, sharing: Choices | None, bar: bool) -> None:
        """The case is named after `folder`. With `sharing`, it gets a copy of the video in place of the video's path.

        Several threads may call this at once.
        """
        key, title, recording = hash_values(folder.name), case.path.name if bar else None, case.recording
        notes = [*case.notes, *self._on_missing_inputs(case)]
        try:
            if recording:
                step = self._steps.find(recording, key, title)
            else:
                step = self._steps.without_video(case.path, case.duration_s)
            sensors, rate_hz = case.sensor_table(self._recogniser.channels, step.window, notes), self._config.rate_hz
            sources = {
                "video": recording and self._encoders.source(recording, key, step.window, title),
                "sensors": sensors,
            }
            found = encode_sources(self._recogniser.inputs, sources, step.window, case.duration_s, rate_hz)
            folder.mkdir(parents=True)
            if sharing and recording:
                unstudied = window_without((Span(0, recording.duration_s),), step.window)
                choices = replace(sharing, blank_times=(*sharing.blank_times, *unstudied))
                write_shared_files(recording, folder, folder.name, choices, source_hash, bar)
            given: list[Any] = [step.phases, sensors, case.tracks, recording and recording.duration_s]
            records = Records(*({} if each is None else {folder.name: each} for each in given))
            for note in notes:
                logger.warning("%s", note)
            # A file's name may hold a patient's.
            shown = ["The notes on its sensors or tracks are left out."] if sharing and notes else notes
            self._write(found, case, records, step, folder, shown, source_hash, shared=bool(sharing))
        finally:
            shutil.rmtree(self._cache / key, ignore_errors=True)

    def _on_missing_inputs(self, case: AnalysedCase) -> list[str]:
        has, reads = {"video": case.recording, "sensors": case.sensors}, {each.source for each in self._config.inputs}
        if not (lacking := sorted(each for each in reads if not has[each])):
            return []
        if len(lacking) == len(reads) or not self._recogniser.takes_missing_inputs:
            remedy = "give its table with --sensors, or in the video's place" if case.recording else "give the video"
            raise InputError(f"{case.path}: the model reads {' and '.join(sorted(reads))}; {remedy}")
        return [
            f"{case.path}: the model learned from video and sensors, but this case has no {lacking[0]}. "
            "Its timeline is from the other alone, and may be less accurate."
        ]

    def _write(
        self,
        found: Mapping[Encoder, Encoded],
        case: AnalysedCase,
        records: Records,
        step: Found,
        folder: Path,
        notes: list[str],
        source_hash: str,
        shared: bool,
    ) -> None:
        name, model, recording = folder.name, self._outcome_model, case.recording
        probabilities, timeline, unfamiliar = self._recogniser.recognise(found, window := step.window)
        for warning in step.warnings:
            logger.warning("%s: %s", case.path, warning)
        own = [*notes, *(recording.warnings if recording else ())]
        warnings = [*step.warnings, *(each.removeprefix(f"{case.path}: ") for each in own)]
        if not self._recogniser.judge:
            warnings.append(UNJUDGED)
        if unfamiliar:
            logger.warning("%s: %s", case.path, UNFAMILIAR)
            warnings.insert(0, UNFAMILIAR)
            timeline = Timeline(replace(gesture, confidence=0.0) for gesture in timeline)
        wanted = [
            *(phase_features(self._steps.taxonomy) if self._steps.taxonomy else ()),
            *((*model.features, *model.key_features) if model else ()),
        ]
        first_s = model.config.first_s if model else None
        features = case_features({name: timeline}, self._config.taxonomy, records, {name: window}, first_s, wanted)
        clinical, outcomes = pd.DataFrame([case.covariates], features.index), {}
        untrusted = unfamiliar or "uncertain" in step.doubts
        if model:
            outcomes = outcome_estimates(
                model, features, clinical, records, timeline, window, warnings, unfamiliar=untrusted, shared=shared
            )
        outcome = {
            "format_version": OUTCOME_FORMAT_VERSION,
            "simulated": self._config.simulated or bool(model and model.config.simulated),
            "unfamiliar": unfamiliar,
            "warnings": warnings,
            "outcomes": outcomes,
            "taxonomy": self._config.taxonomy.model_dump(),
            "recogniser_hash": self._recogniser_hash,
            "source_hash": source_hash,
            "window": window,
            **self._of_operation(step),
            "video": None if shared else _video_of(case),
        }
        texts = {
            "timeline.csv": timeline_csv(timeline),
            "probabilities.csv": probabilities.to_csv(),
            # Empty cells, and not a column more, so that no reader can take them unawares and none is broken.
            "features.csv": to_csv((features * float("nan") if untrusted else features).reset_index()),
            "index.html": case_page(
                name, timeline, probabilities, self._config.taxonomy, outcome, calibrated=self._calibrated
            ),
        }
        texts |= {"phases.csv": timeline_csv(step.phases)} if step.phases else {}
        for file, text in texts.items():
            (folder / file).write_text(text, encoding="utf-8")
        write_json(folder / "outcome.json", outcome)

    def _of_operation(self, step: Found) -> dict[str, Any]:
        outside = {"out_of_body": step.out_of_body} if step.out_of_body else {}
        if not (step.phases and self._steps.taxonomy):
            return outside
        return outside | {
            "phases": [asdict(each) for each in step.phases],
            "phase_taxonomy": self._steps.taxonomy.model_dump(),
            "step_doubts": step.doubts,
        }


def _video_of(case: AnalysedCase) -> dict[str, Any] | None:
    if not (recording := case.recording):
        return None
    return {
        "path": str(case.path.absolute()),
        **recording.parts[0].info.model_dump(include={"footage_hash", "cut_short"}),
        "crop": recording.crop and recording.crop.model_dump(),
    }
