"""From one video to its timeline, features, outcome and page."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timeline_csv
from surgest.annotations.window import window_overrun
from surgest.bundle import Models
from surgest.encoders.cache import CachedEncoders
from surgest.errors import InputError
from surgest.features.table import feature_table
from surgest.features.wording import Wording
from surgest.outcomes.model import OutcomeModel
from surgest.recognition.frame_recogniser import FrameRecogniser
from surgest.recognition.segmenter.model import Segmenter
from surgest.reports.case_page import case_page
from surgest.reports.reasons import with_sentences
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_values
from surgest.storage.sheets import to_csv
from surgest.timeline import Timeline, Window, window_until
from surgest.video.recording import Recording

logger = logging.getLogger(__name__)

OUTCOME_FORMAT_VERSION = 1
UNFAMILIAR = (
    "This video is unfamiliar: it is unlike those that the model learned from. "
    "Do not trust its timeline. Its confidences are set to 0, and no outcome is estimated."
)


class Analyser:
    def __init__(self, models: Models, cache: Path) -> None:
        # It judges whether a video is familiar, whichever recogniser makes the timeline.
        self._segmenter = Segmenter.load(models.folder / "segmenter")
        self._config = self._segmenter.config
        by_frames = models.config.recogniser == "frame_model"
        self._frame_model = FrameRecogniser(*models.recogniser_folders) if by_frames else None
        self._encoders = CachedEncoders(models.inputs, self._config.rate_hz, cache, ready=models.stored_encoders())
        self._outcome_model = OutcomeModel.load(models.folder / "outcome") if models.has_outcome else None

    def analyze(self, recording: Recording, window: Window, folder: Path) -> None:
        video = recording.parts[0].path
        if overrun := window_overrun(window, recording.duration_s, recording.parts[0].info.cut_short):
            raise InputError(f"{video}: {overrun}")
        window = window_until(window, recording.duration_s)
        # The cache lasts for this call alone, so a file's name tells it apart as well as its content would.
        found = self._encoders.encode(recording, hash_values(video.stem), window, bar=video.name)
        encodings = self._segmenter.encode([found[each] for each in self._config.settings.inputs])
        if self._frame_model:
            probabilities, timeline = self._frame_model.recognise(found, window)
        else:
            probabilities, timeline = self._segmenter.recognise(encodings, window)
        warnings = [warning.removeprefix(f"{video}: ") for warning in recording.warnings]
        if unfamiliar := self._segmenter.is_unfamiliar(encodings):
            logger.warning("%s: %s", video, UNFAMILIAR)
            warnings.insert(0, UNFAMILIAR)
            timeline = Timeline(replace(gesture, confidence=0.0) for gesture in timeline)
        features = feature_table(
            {video.stem: timeline},
            self._config.taxonomy,
            windows={video.stem: window},
            include=self._outcome_model.features if self._outcome_model else (),
            first_s=self._outcome_model.config.first_s if self._outcome_model else None,
        )
        outcome = self._outcome(features, warnings, unfamiliar)
        texts = {
            "timeline.csv": timeline_csv(timeline),
            "probabilities.csv": probabilities.to_csv(),
            "features.csv": to_csv(features.reset_index()),
            "index.html": case_page(
                video.stem, timeline, probabilities, self._config.taxonomy, outcome, calibrated=not self._frame_model
            ),
        }
        write_json(folder / "outcome.json", outcome)
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")

    def _outcome(self, features: pd.DataFrame, warnings: list[str], unfamiliar: bool) -> dict[str, Any]:
        outcomes, simulated = {}, self._config.simulated
        if model := self._outcome_model:
            simulated |= model.config.simulated
            predictions = model.predict(features).iloc[0]
            for name, trained in model.config.outcomes.items():
                known_length = trained.knows_length(features["span_s"].item())
                if not known_length:
                    shortest_s, longest_s = trained.span_range_s
                    warnings.append(
                        f"The model of {name} learned from cases of {shortest_s:.0f} to {longest_s:.0f} s, so it "
                        "gives no estimate for this one. Choose the same step of the operation with --window."
                    )
                trusted, wording = known_length and not unfamiliar, Wording(model.config.taxonomy)
                reasons = with_sentences(model.predictors[name].reasons(features), name, trained.outcome, wording)
                outcomes[name] = {
                    **trained.outcome.model_dump(),
                    "prediction": float(predictions[name]) if trusted else None,
                    "reasons": reasons[["feature", "value", "shift", "text"]].to_dict("records") if trusted else [],
                    "cohort_mean": trained.cohort_mean,
                    "cross_validation": trained.cross_validation.model_dump(),
                }
                if trained.timelines == "annotated":
                    warnings.append(
                        f"The model of {name} learned from annotated timelines and is used here on a predicted one, "
                        "so it may do worse than its cross-validation says."
                    )
        return {
            "format_version": OUTCOME_FORMAT_VERSION,
            "simulated": simulated,
            "unfamiliar": unfamiliar,
            "warnings": warnings,
            "outcomes": outcomes,
        }
