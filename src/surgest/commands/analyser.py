"""From one video to its timeline, features, outcome and page."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timeline_csv
from surgest.commands.step_finding import Found, StepFinder
from surgest.core.timeline import Span, Timeline, Window, window_without
from surgest.encoders.pictures import Encoded
from surgest.encoders.settings import InputSettings
from surgest.features.moments import counted_parts
from surgest.features.phases import phase_features, takes_phases, with_phase_lengths
from surgest.features.table import feature_table
from surgest.features.wording import Wording
from surgest.outcomes.covariates import PREFIX, Levels
from surgest.outcomes.model import OutcomeModel
from surgest.recognition.registry import method_type
from surgest.reports.case_page import case_page
from surgest.reports.feedback import standing
from surgest.reports.reasons import with_sentences
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_values
from surgest.storage.sheets import to_csv
from surgest.video.copying import SHARED_VIDEO, Blanks, write_copy
from surgest.video.recording import Recording
from surgest.workspace.bundle import Models
from surgest.workspace.judged_recogniser import UNJUDGED, JudgedRecogniser

logger = logging.getLogger(__name__)

OUTCOME_FORMAT_VERSION = 1
UNFAMILIAR = (
    "This video is unfamiliar: it is unlike those that the model learned from. "
    "Do not trust its timeline. Its confidences are set to 0, and no outcome is estimated."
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

    def analyze(
        self,
        recording: Recording,
        folder: Path,
        blanks: Blanks | None,
        bar: bool,
        clinical: Mapping[str, Any] | None = None,
    ) -> None:
        """The case is named after `folder`. With `blanks`, it gets a copy of the video in place of the video's path.

        `clinical` has its covariates. Several threads may call this at once.
        """
        video = recording.parts[0].path
        if late := [each for each in (blanks.times if blanks else ()) if each.start_s >= recording.duration_s]:
            logger.warning("%s: ends before the time to blank from %g s.", video, late[0].start_s)
        key, title = hash_values(folder.name), video.name if bar else None
        try:
            step = self._steps.find(recording, key, title, tuple(blanks.times) if blanks else None)
            found = self._encoders.encode(recording, key, step.window, title)
            if blanks:
                outside = window_without((Span(0, recording.duration_s),), step.window)
                write_copy(recording, folder / SHARED_VIDEO, replace(blanks, times=[*blanks.times, *outside]))
            self._write(found, recording, step, folder, clinical or {}, shared=bool(blanks))
        finally:
            shutil.rmtree(self._cache / key, ignore_errors=True)

    def _write(
        self,
        found: Mapping[InputSettings, Encoded],
        recording: Recording,
        step: Found,
        folder: Path,
        clinical: Mapping[str, Any],
        shared: bool,
    ) -> None:
        video, name, model = recording.parts[0].path, folder.name, self._outcome_model
        probabilities, timeline, unfamiliar = self._recogniser.recognise(found, window := step.window)
        for warning in step.warnings:
            logger.warning("%s: %s", video, warning)
        warnings = [*step.warnings, *(warning.removeprefix(f"{video}: ") for warning in recording.warnings)]
        if not self._recogniser.judge:
            warnings.append(UNJUDGED)
        if unfamiliar:
            logger.warning("%s: %s", video, UNFAMILIAR)
            warnings.insert(0, UNFAMILIAR)
            timeline = Timeline(replace(gesture, confidence=0.0) for gesture in timeline)
        features = feature_table(
            {name: timeline},
            self._config.taxonomy,
            windows={name: window},
            include=(*model.features, *model.key_features) if model else (),
            first_s=model.config.first_s if model else None,
        )
        phases, of_phases = self._steps.taxonomy, {} if step.phases is None else {name: step.phases}
        names = [
            *(phase_features(phases) if phases else ()),
            *((*model.features, *model.key_features) if model else ()),
        ]
        features = with_phase_lengths(features, of_phases, names)
        covariates = pd.DataFrame([clinical], features.index)
        source = {
            "path": str(video.absolute()),
            **recording.parts[0].info.model_dump(include={"footage_hash", "cut_short"}),
        }
        outcome = self._outcome(features, covariates, timeline, window, warnings, unfamiliar, shared) | {
            "taxonomy": self._config.taxonomy.model_dump(),
            "recogniser_hash": self._recogniser_hash,
            "window": window,
            **self._of_operation(step),
            "video": None if shared else source | {"crop": recording.crop and recording.crop.model_dump()},
        }
        texts = {
            "timeline.csv": timeline_csv(timeline),
            "probabilities.csv": probabilities.to_csv(),
            "features.csv": to_csv(features.reset_index()),
            "index.html": case_page(
                name, timeline, probabilities, self._config.taxonomy, outcome, calibrated=self._calibrated
            ),
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "phases.csv").unlink(missing_ok=True)
        texts |= {"phases.csv": timeline_csv(step.phases)} if step.phases else {}
        for file, text in texts.items():
            (folder / file).write_text(text, encoding="utf-8")
        # Last, since the review page takes it to mean that the case is whole.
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

    def _outcome(
        self,
        features: pd.DataFrame,
        clinical: pd.DataFrame,
        timeline: Timeline,
        window: Window,
        warnings: list[str],
        unfamiliar: bool,
        shared: bool,
    ) -> dict[str, Any]:
        outcomes, simulated = {}, self._config.simulated
        if model := self._outcome_model:
            simulated |= model.config.simulated
            predictions, taxonomy = model.predict(features, clinical).iloc[0], model.config.taxonomy
            counted = counted_parts(timeline, taxonomy, window, model.config.first_s)
            for name, trained in model.config.outcomes.items():
                known_length = trained.knows_length(features["span_s"].item())
                if not known_length:
                    shortest_s, longest_s = trained.span_range_s
                    warnings.append(
                        f"The model of {name} learned from cases of {shortest_s:.0f} to {longest_s:.0f} s, so it "
                        "gives no estimate for this one. Choose the same step of the operation with --window."
                    )
                if lacking := [each for each, lacks in trained.lacks_covariates(clinical).iloc[0].items() if lacks]:
                    warnings.append(
                        f"The model of {name} takes the patient's {', '.join(lacking)}, and gives no estimate "
                        "without. Give a table of them with --covariates."
                    )
                predictor, inputs = model.predictors[name], trained.inputs(features, clinical)
                if lacks_phases := takes_phases(
                    each for each in predictor.gesture_features if features[each].isna().item()
                ):
                    warnings.append(
                        f"The model of {name} takes the lengths of the phases, and gives no estimate without."
                    )
                trusted = known_length and not (unfamiliar or lacking or lacks_phases)
                wording = Wording(taxonomy, trained.unreliable)
                reasons = with_sentences(predictor.reasons(inputs), name, trained.outcome, wording)
                # A copy that is to be shared says nothing of the patient.
                reasons = reasons[~(reasons["feature"].str.startswith(PREFIX) & shared)]
                chances = {level: each.item() for level, each in predictor.level_chances(inputs).items()}
                outcomes[name] = {
                    **trained.outcome.model_dump(),
                    "prediction": float(predictions[name]) if trusted else None,
                    **({"chances": chances} if chances and trusted else {}),
                    "reasons": reasons[["feature", "value", "shift", "text"]].to_dict("records") if trusted else [],
                    "standing": standing(name, trained, features.iloc[0], counted, taxonomy) if trusted else None,
                    "cohort_mean": trained.cohort_mean,
                    "cross_validation": trained.cross_validation.model_dump(),
                }
                if trained.timelines == "annotated" or not model.config.recogniser_hash:
                    source = "annotated" if trained.timelines == "annotated" else "another model's"
                    warnings.append(
                        f"The model of {name} learned from {source} timelines and is used here on a predicted one, "
                        "so it may do worse than its cross-validation says."
                    )
        return {
            "format_version": OUTCOME_FORMAT_VERSION,
            "simulated": simulated,
            "unfamiliar": unfamiliar,
            "warnings": warnings,
            "outcomes": outcomes,
        }
