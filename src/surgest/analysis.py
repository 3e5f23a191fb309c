"""From a new video to its timeline, features, outcome and page, with a workspace's final models."""

import logging
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timeline_csv
from surgest.annotations.window import parse_window, window_overrun
from surgest.cohort.settings import settings_of
from surgest.encoders.cache import CachedEncoders, joined
from surgest.errors import InputError
from surgest.features.table import feature_table
from surgest.features.wording import Wording
from surgest.names import folded, listed, suggest
from surgest.outcomes.model import OutcomeModel
from surgest.parallel import progress
from surgest.recognition.change_point_model import ChangePointModel
from surgest.recognition.change_points import predict_timeline
from surgest.recognition.frame_model import FrameModel
from surgest.recognition.segmenter.model import Segmenter
from surgest.reports.case_page import case_page
from surgest.reports.reasons import with_sentences
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_values
from surgest.storage.sheets import to_csv
from surgest.timeline import Timeline, Window, window_until
from surgest.video.crop import Crop
from surgest.video.recording import Recording
from surgest.workspace import Workspace

logger = logging.getLogger(__name__)

OUTCOME_FORMAT_VERSION = 1
UNFAMILIAR = (
    "This video is unfamiliar: it is unlike those that the model learned from. "
    "Do not trust its timeline. Its confidences are set to 0, and no outcome is estimated."
)


def analyze_videos(
    videos: Sequence[Path | str],
    out: Path | str,
    *,
    model: Path | str = ".",
    window: str = "",
    crop: str | None = None,
    site: str | None = None,
    allow_cut_short: bool = False,
) -> list[Path]:
    """Write five files into `out/STEM/` for each video, and return those folders.

    `model` is a workspace in which `dvc repro` has run. `window`, such as `12:30-23:10`, applies to every
    video, and so does `crop`, or else that of the `site` in params.yaml.
    A bad video does not stop the others: an InputError names it at the end.
    """
    paths = [Path(video) for video in videos]
    if twice := [stem for stem, count in Counter(path.stem.casefold() for path in paths).items() if count > 1]:
        raise InputError(f"two videos are named {twice[0]!r}, and would be written to one folder; analyse them apart")
    spans = parse_window(window)
    problems = []
    # Nothing made from these videos is left anywhere but in `out`.
    with tempfile.TemporaryDirectory() as cache:
        analyser = _Analyser(Workspace(model), Path(cache))
        shown = _crop(Workspace(model), crop, site)
        for path in progress(paths, "Analysing videos") if len(paths) > 1 else paths:
            try:
                analyser.analyze(Recording.open([path], shown, allow_cut_short), spans, Path(out) / path.stem)
            except InputError as error:
                problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    return [Path(out) / path.stem for path in paths]


def _crop(workspace: Workspace, crop: str | None, site: str | None) -> Crop | None:
    if crop:
        return Crop.parse(crop, "--crop")
    sites = workspace.params.sites
    if site and folded(site) not in map(folded, sites):
        remedy = suggest(site, sites) if sites else "leave out --site"
        raise InputError(f"{workspace.params_file}: has no settings for the site {site!r}; {remedy}")
    if not site and (cropped := [name for name, each in sites.items() if each.crop]):
        logger.warning(
            "Videos from %s were cropped in training. If these are from there, give --site.", listed(cropped)
        )
    return settings_of(sites, site).crop if site else None


class _Analyser:
    def __init__(self, workspace: Workspace, cache: Path) -> None:
        if not (workspace.segmenter / "config.json").is_file():
            raise InputError(
                f"{workspace.root}: holds no trained recogniser; --model takes a workspace with annotated videos "
                "in which `dvc repro` has run"
            )
        self._workspace = workspace
        # It judges whether a video is familiar, whichever recogniser makes the timeline.
        self._segmenter = Segmenter.load(workspace.segmenter)
        self._config = config = self._segmenter.config
        self._frame_model = (
            FrameModel.load(workspace.frame_model) if workspace.params.recogniser == "frame_model" else None
        )
        encoders = (*config.settings.inputs, *(self._frame_model.config.encoders if self._frame_model else ()))
        if self._frame_model and self._frame_model.config.rate_hz != config.rate_hz:
            raise InputError(f"{workspace.root}: its models were trained at different rates; run `dvc repro`")
        self._encoders = CachedEncoders(encoders, config.rate_hz, cache)
        self._outcome_model = None
        if (workspace.outcome_model / "config.json").is_file():
            self._outcome_model = OutcomeModel.load(workspace.outcome_model)
            if self._outcome_model.config.recogniser_hash not in (None, workspace.recogniser_hash()):
                raise InputError(f"{workspace.root}: its outcome model belongs to another recogniser; run `dvc repro`")

    def analyze(self, recording: Recording, window: Window, folder: Path) -> None:
        video = recording.parts[0].path
        if overrun := window_overrun(window, recording.duration_s, recording.parts[0].info.cut_short):
            raise InputError(f"{video}: {overrun}")
        window = window_until(window, recording.duration_s)
        # The cache lasts for this call alone, so a file's name tells it apart as well as its content would.
        found = self._encoders.encode(recording, hash_values(video.stem), window, bar=video.name)
        encodings = self._segmenter.encode([found[each] for each in self._config.settings.inputs])
        if model := self._frame_model:
            probabilities = model.predict(joined(found, model.config.encoders))
            change_points = ChangePointModel.read(self._workspace.change_points / "config.json")
            timeline = predict_timeline(probabilities, change_points, window)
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
