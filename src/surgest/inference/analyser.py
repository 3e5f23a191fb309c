"""From one case's video, sensors or both to its timeline, features, outcome and page."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timeline_csv
from surgest.cohort.dictionary.description import Dictionary
from surgest.core.errors import InputError
from surgest.core.timeline import Window
from surgest.encoders.base import channels_read
from surgest.features.phases import phase_features
from surgest.features.records import Records, case_features
from surgest.inference.analysed_case import AnalysedCase
from surgest.inference.bundle import Models
from surgest.inference.case_page import case_page
from surgest.inference.outcome_estimates import outcome_estimates
from surgest.inference.recognisers import NO_DETECTOR, RecogniserWithDetector
from surgest.inference.step_finding import StepFinder, StudiedTime
from surgest.outcomes.learners.covariates import Levels
from surgest.outcomes.trained.model import OutcomeModel
from surgest.recognition.recogniser import Recognition
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_values
from surgest.storage.user_files.sheets import to_csv
from surgest.video.recording import Recording

logger = logging.getLogger(__name__)

# Writes the de-identified copy of a recording, which shows nothing outside the window.
Share = Callable[[Recording, Window], None]
OUTCOME_FORMAT_VERSION = 1
UNFAMILIAR = (
    "This video is unfamiliar: it is unlike those that the model learned from. Do not trust its timeline. "
    "Its confidences are set to 0, its features are left empty, and no outcome is estimated."
)


class Analyser:
    """A set of models, loaded once to analyse any number of cases."""

    def __init__(self, models: Models, cache: Path, window: str = "", out_of_body: str = "") -> None:
        self._steps, self._recogniser = StepFinder(models, cache, window, out_of_body), RecogniserWithDetector(models)
        self._recogniser_hash = models.hash_of(models.config.recogniser)
        self._config, self._cache, self._encoders = self._recogniser.config, cache, self._recogniser.encoders(cache)
        self._outcome_model = OutcomeModel.load(models.folder / "outcome") if models.has("outcome_model") else None
        if not self._recogniser.detector:
            logger.warning("%s", NO_DETECTOR)

    @property
    def covariates(self) -> Levels:
        """Return the covariates that the outcome model takes, with their categories."""
        return self._outcome_model.covariates if self._outcome_model else {}

    @property
    def dictionary(self) -> Dictionary:
        """Return how the outcome model's cohort described its columns."""
        return self._outcome_model.dictionary if self._outcome_model else Dictionary()

    def analyze(self, case: AnalysedCase, folder: Path, source_hash: str, share: Share | None, bar: bool) -> None:
        """Write a case's results into a new folder, after which it is named. Several threads may call this at once.

        With `share`, the results get a copy of the video in place of the video's path.
        """
        key, title, recording = hash_values(folder.name), case.path.name if bar else None, case.recording
        notes = [*case.notes, *self._on_missing_inputs(case)]
        try:
            if recording:
                step = self._steps.find(recording, key, title)
            else:
                step = self._steps.without_video(case.path, case.duration_s)
            sensors = case.sensor_table(channels_read(self._recogniser.inputs), step.window, notes)
            video = recording and self._encoders.source(recording, key, step.window, title)
            outputs = self._recogniser.encode({"video": video, "sensors": sensors}, step.window, case.duration_s)
            folder.mkdir(parents=True)
            if share and recording:
                share(recording, step.window)
            given: list[Any] = [step.phases, sensors, case.tracks, recording and recording.duration_s]
            records = Records(*({} if each is None else {folder.name: each} for each in given))
            for note in notes:
                logger.warning("%s", note)
            # A file's name may hold a patient's.
            shown = ["The notes on its sensors or tracks are left out."] if share and notes else notes
            recognition = self._recogniser.recognise(outputs, step.window)
            self._write(recognition, case, records, step, folder, shown, source_hash, shared=bool(share))
        finally:
            shutil.rmtree(self._cache / key, ignore_errors=True)

    def _on_missing_inputs(self, case: AnalysedCase) -> list[str]:
        """Return a note if the case lacks a source that the model can do without, and raise if it cannot."""
        has, reads = {"video": case.recording, "sensors": case.sensors}, {each.source for each in self._config.inputs}
        if not (lacking := sorted(each for each in reads if not has[each])):
            return []
        if len(lacking) == len(reads) or not self._recogniser.method.takes_missing_inputs:
            remedy = "give its table with --sensors, or in the video's place" if case.recording else "give the video"
            raise InputError(f"{case.path}: the model reads {' and '.join(sorted(reads))}; {remedy}")
        return [
            f"{case.path}: the model learned from video and sensors, but this case has no {lacking[0]}. "
            "Its timeline is from the other alone, and may be less accurate."
        ]

    def _write(
        self,
        recognition: Recognition,
        case: AnalysedCase,
        records: Records,
        step: StudiedTime,
        folder: Path,
        notes: list[str],
        source_hash: str,
        shared: bool,
    ) -> None:
        name, model, recording = folder.name, self._outcome_model, case.recording
        probabilities, unfamiliar = recognition.probabilities, recognition.out_of_distribution
        timeline, window = recognition.trusted_timeline, step.window
        for warning in step.warnings:
            logger.warning("%s: %s", case.path, warning)
        of_files = [*notes, *(recording.warnings if recording else ())]
        warnings = [*step.warnings, *(each.removeprefix(f"{case.path}: ") for each in of_files)]
        if not self._recogniser.detector:
            warnings.append(NO_DETECTOR)
        if unfamiliar:
            logger.warning("%s: %s", case.path, UNFAMILIAR)
            warnings.insert(0, UNFAMILIAR)
        wanted = [
            *(phase_features(self._steps.taxonomy) if self._steps.taxonomy else ()),
            *((*model.features, *model.key_features) if model else ()),
        ]
        first_s = model.config.first_s if model else None
        features = case_features({name: timeline}, self._config.taxonomy, records, {name: window}, first_s, wanted)
        clinical, outcomes = pd.DataFrame([case.covariates], features.index), {}
        untrusted = unfamiliar or "uncertain" in step.doubts
        if model:
            estimates = outcome_estimates(
                model, features, clinical, records, timeline, window, warnings, unfamiliar=untrusted, shared=shared
            )
            outcomes = {name: estimate.model_dump() for name, estimate in estimates.items()}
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
            # The cells are left empty, so that no reader takes them unawares. A column more could break one.
            "features.csv": to_csv((features * float("nan") if untrusted else features).reset_index()),
            "index.html": case_page(
                name, timeline, probabilities, self._config.taxonomy, outcome, self._recogniser.method.calibrated
            ),
        }
        texts |= {"phases.csv": timeline_csv(step.phases)} if step.phases else {}
        for file, text in texts.items():
            (folder / file).write_text(text, encoding="utf-8")
        write_json(folder / "outcome.json", outcome)

    def _of_operation(self, step: StudiedTime) -> dict[str, Any]:
        """Return the keys of outcome.json that describe the whole operation, if any apply."""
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
