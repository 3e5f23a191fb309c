"""A registered version's predictions of held-out cases, laid out as its stored out-of-fold ones are."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table, timelines_to_table
from surgest.annotations.window import parse_window
from surgest.core.timeline import Timeline, window_until
from surgest.experiments.style_data import StyleData
from surgest.features.table import feature_table
from surgest.ops.registry import NAMES, Registry, Version
from surgest.outcomes.model import OutcomeModel
from surgest.recognition.frame.recogniser import FrameRecogniser
from surgest.recognition.segmenter.model import Segmenter
from surgest.style.evaluation import case_losses, model_forecasts
from surgest.style.model import StyleModel
from surgest.workspace.encodings import encode_video
from surgest.workspace.paths import Workspace


def predict_held_out(workspace: Workspace, registry: Registry, version: Version, cases: pd.DataFrame) -> pd.DataFrame:
    """With a column `case_id`. A case that it cannot predict has no row."""
    with TemporaryDirectory() as scratch:
        registry.download(version, folder := Path(scratch))
        if version.name == NAMES["style"]:
            return _style_losses(workspace, StyleModel.load(folder / "style"), cases)
        if version.name == NAMES["outcome_model"]:
            return _outcomes(workspace, registry, version, OutcomeModel.load(folder / "outcome"), cases)
        return timelines_to_table(_timelines(workspace, folder, cases))


def _timelines(workspace: Workspace, folder: Path, cases: pd.DataFrame) -> dict[str, Timeline]:
    """At the rate and with the encoders that the version has, whatever params.yaml says today."""
    model: Segmenter | FrameRecogniser
    if (folder / "segmenter").is_dir():
        model = Segmenter.load(folder / "segmenter")
        inputs = model.config.settings.inputs
    else:
        model = FrameRecogniser(folder / "frame", folder / "change_points")
        inputs = model.config.encoders
    videos, timelines = pd.read_parquet(workspace.videos), {}
    for video in videos[videos["case_id"].isin(cases.index)].itertuples():
        found = encode_video(workspace.with_params(rate_hz=model.config.rate_hz), inputs, video)
        window = window_until(parse_window(video.window), video.duration_s)
        if isinstance(model, Segmenter):
            timelines[video.case_id] = model.recognise([found[each] for each in inputs], window)[1]
        else:
            timelines[video.case_id] = model.recognise(found, window)[1]
    return timelines


def _outcomes(
    workspace: Workspace, registry: Registry, version: Version, model: OutcomeModel, cases: pd.DataFrame
) -> pd.DataFrame:
    annotated = timelines_from_table(pd.read_parquet(workspace.annotations))
    timelines: dict[str, Mapping[str, Timeline]] = {
        "annotated": {each: annotated[each] for each in cases.index if each in annotated}
    }
    if made_by := model.config.recogniser_hash:
        for recogniser in registry.versions(NAMES[version.tags["recogniser"]], files_hash=made_by)[:1]:
            timelines["predicted"] = timelines_from_table(predict_held_out(workspace, registry, recogniser, cases))
    rows = [pd.DataFrame(columns=["case_id", "outcome", "prediction"])]
    for name, trained in model.config.outcomes.items():
        if own := timelines.get(trained.timelines):
            options = {"windows": cases["window"].map(parse_window).to_dict(), "first_s": model.config.first_s}
            features = feature_table(own, model.config.taxonomy, include=model.features, **options)
            rows.append(
                pd.DataFrame(
                    {"case_id": features.index, "outcome": name, "prediction": model.predictors[name].predict(features)}
                )
            )
    return pd.concat(rows)


def _style_losses(workspace: Workspace, model: StyleModel, cases: pd.DataFrame) -> pd.DataFrame:
    """Without pictures, which two versions may encode differently."""
    as_its_own = workspace.with_params(
        taxonomy=model.config.taxonomy, style=workspace.params.style.changed(vision=False)
    )
    own = {case_id: case for case_id, case in StyleData.read(as_its_own).cases.items() if case_id in cases.index}
    return case_losses(model_forecasts(model, own)) if own else pd.DataFrame(columns=["case_id", "log_loss"])
