"""Write a card for each model that will be registered."""

from importlib.metadata import version

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.model import OutcomeConfig
from surgest.reports.cards import write_card
from surgest.storage.files import read_json
from surgest.workspace.best_settings import best_settings, for_final_model
from surgest.workspace.paths import Workspace, mark_folder


def run(workspace: Workspace) -> None:
    params = workspace.params
    mark_folder(workspace.cards)
    splits = pd.read_parquet(workspace.splits)
    recognisers = {
        "frame_model": (
            "surgest-frame",
            [params.frame_model.backbone] if params.frame_model.backbone else params.encode.encoders,
        ),
        "segmenter": ("surgest-segmenter", params.segmenter.encoders),
    }
    for name, metrics in read_json(workspace.recognition_metrics).items():
        model, encoders = recognisers[name]
        facts = {"name": name, "encoders": encoders, "metrics": metrics, "cases": splits[splits["role"] == "test"]}
        facts |= {"params": for_final_model(workspace, name).params, "searched": best_settings(workspace, name).changes}
        write_card(workspace.cards, model, "recogniser.html", {}, simulated=metrics["simulated"], **facts)
    if (workspace.outcome_model / "config.json").exists():
        _write_outcome_card(workspace)
    if "skipped" not in (style := read_json(workspace.style_metrics)):
        facts = {"metrics": style, "searched": best_settings(workspace, "style").changes}
        write_card(workspace.cards, "surgest-style", "style.html", {}, simulated=style["simulated"], **facts)


def _write_outcome_card(workspace: Workspace) -> None:
    config, metrics = OutcomeConfig.read(workspace.outcome_model / "config.json"), read_json(workspace.outcome_metrics)
    cases = pd.read_parquet(workspace.cases)
    studied = cases[~cases["holdout"]]
    write_card(
        workspace.cards,
        "surgest-outcome",
        "outcome.html",
        workspace.params.cards.tripod,
        params=workspace.params,
        simulated=config.simulated,
        searched=best_settings(workspace, "outcome_model").changes,
        version=version("surgest"),
        wording=Wording(config.taxonomy),
        cohort={"cases": len(studied), "sites": studied["site"].nunique(), "held_out": cases["holdout"].sum()},
        studies=[
            {"name": name, "metrics": metrics[name][trained.timelines], **dict(trained)}
            for name, trained in config.outcomes.items()
        ],
    )
