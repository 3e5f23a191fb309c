"""Train the style model, and try it on held-out cases of known surgeons, beside other ways to tell it who operates."""

import logging
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from surgest.experiments.cache import trained_once, training_basis
from surgest.experiments.style_data import StyleData
from surgest.ops.jobs import run_jobs
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_paths
from surgest.style.baselines import counting_forecasts
from surgest.style.evaluation import case_losses, judged, model_forecasts
from surgest.style.likeness import closer_to_own, gesture_shares, sample_everyone, surgeon_map
from surgest.style.settings import PAPER_NOISE, Representation
from surgest.style.summary import style_summary
from surgest.workspace.best_settings import for_final_model
from surgest.workspace.paths import Workspace, mark_folder, table_for

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    settings, data = workspace.params.style, StyleData.read(workspace)
    for folder in (workspace.style_model, workspace.fold_style_models, workspace.style_results):
        mark_folder(folder)
    if reason := data.obstacle():
        logger.warning("No style model is trained: %s.", reason)
        write_json(workspace.style_metrics, {"skipped": reason})
        return
    named = data.studied[data.studied["surgeon"] != ""]
    compared = settings.representations if len(named) else (settings.surgeon,)
    jobs = [partial(_final, name) for name in compared if name == settings.surgeon or name != "none"]
    jobs += [partial(_fold, name, fold) for name in compared for fold in data.folds]
    jobs += [partial(_paper, name) for name in compared if settings.paper_tables and name != "none"]
    data_hash = hash_paths(workspace.style_cases, workspace.annotations, workspace.encodings("segmenter", True))
    work = partial(_once, workspace, data, training_basis(workspace, "style", data_hash))
    results = run_jobs(workspace, work, jobs, "Training style models")
    results += [_baselines(data, fold) for fold in data.folds]
    tables = {
        name: pd.concat([each[name] for each in results if name in each] or [pd.DataFrame()], ignore_index=True)
        for name in ("forecasts", "samples", "likeness", "surgeon_map")
    }

    metrics = style_summary(data.studied, settings, workspace.params.seed, tables["forecasts"], tables["likeness"])
    metrics["paper_protocol"] = dict(each["paper"] for each in results if "paper" in each)
    write_json(workspace.style_metrics, metrics | results[0]["facts"])
    if len(tables["surgeon_map"]):
        tables["surgeon_map"]["skill"] = tables["surgeon_map"]["surgeon"].map(named.groupby("surgeon")["skill"].mean())
    annotated = data.studied.assign(labels=[case.labels for case in data.outside(None).values()])
    shares = {"annotated": annotated, "sampled": tables["samples"]}
    shares = {name: gesture_shares(rows, data.taxonomy.gestures) for name, rows in shares.items()}
    pd.concat(shares).to_parquet(table_for(workspace.style_results, "gesture_shares"))
    for name in ("samples", "surgeon_map"):
        tables[name].to_parquet(table_for(workspace.style_results, name))
    own = tables["forecasts"][tables["forecasts"]["forecaster"] == settings.surgeon]
    case_losses(own).to_parquet(workspace.style_losses)
    write_json(workspace.style_training, {"data_hash": data_hash, "final": results[0]["history"]})


def _once(workspace: Workspace, data: StyleData, basis: str, job: partial[dict[str, Any]]) -> dict[str, Any]:
    representation, *fold = job.args
    folder = workspace.fold_style_models / str(fold[0]) if fold else workspace.style_model
    saves = representation == workspace.params.style.surgeon and job.func is not _paper
    return trained_once(
        workspace, (basis, job.func.__name__, job.args), folder if saves else None, lambda: job(workspace, data)
    )


def _final(representation: Representation, workspace: Workspace, data: StyleData) -> dict[str, Any]:
    settings, seed = for_final_model(workspace, "style").params.style, workspace.params.seed
    model, history = data.train(data.outside(None), settings.changed(surgeon=representation), seed)
    if representation == settings.surgeon:
        model.save(workspace.style_model)
    facts = model.config.model_dump(include={"guarantee", "simulated"}) | {"vision": bool(model.config.vision)}
    places = surgeon_map(model, seed).assign(representation=representation)
    return {"facts": facts, "history": asdict(history)} | ({"surgeon_map": places} if len(places) else {})


def _fold(representation: Representation, fold: int, workspace: Workspace, data: StyleData) -> dict[str, Any]:
    settings, seed, test = workspace.params.style, workspace.params.seed, data.inside(fold)
    model, _ = data.train(data.outside(fold), settings.changed(surgeon=representation), seed)
    forecasts = model_forecasts(model, test).assign(forecaster=representation)
    if representation != settings.surgeon:
        return {"forecasts": forecasts}
    model.save(workspace.fold_style_models / str(fold))
    if data.vision:
        blind = model_forecasts(model, {case_id: replace(case, pictures=None) for case_id, case in test.items()})
        forecasts = pd.concat([forecasts, blind.assign(forecaster="without_pictures")])
    samples = sample_everyone(model, list(data.outside(fold).values()), seed + fold)
    likeness = pd.DataFrame({by: closer_to_own(samples, test, model.end, by) for by in ("surgeon", "task")})
    return {
        "forecasts": forecasts,
        "samples": samples.assign(fold=fold),
        "likeness": likeness.rename_axis("case_id").reset_index(),
    }


def _paper(representation: Representation, workspace: Workspace, data: StyleData) -> dict[str, Any]:
    # Late, since only this needs LightGBM.
    from surgest.style.paper_tables import denoising_scores, embedding_attack

    settings, seed, cases = workspace.params.style, workspace.params.seed, data.outside(None)
    model, _ = data.train(cases, settings.changed(surgeon=representation, fit_epochs=False, **PAPER_NOISE), seed)
    figures = denoising_scores(model, list(cases.values()), seed) | embedding_attack(model.surgeon_vectors(), seed)
    return {"paper": (representation, figures)}


def _baselines(data: StyleData, fold: int) -> dict[str, Any]:
    test = data.inside(fold)
    found = counting_forecasts(list(data.outside(fold).values()), list(test.values()), len(data.taxonomy.gestures))
    truth = np.concatenate([case.labels[1:] for case in test.values()])
    case_ids = [case_id for case_id, case in test.items() for _ in case.labels[1:]]
    rows = [judged(each, truth).assign(case_id=case_ids, step=1, forecaster=name) for name, each in found.items()]
    return {"forecasts": pd.concat(rows)}
