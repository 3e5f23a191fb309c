"""The gate that holds a candidate to the champion: on held-out cases, or else on the out-of-fold cases they share."""

import math
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.experiments.kinds.base import ModelKind
from surgest.experiments.kinds.registry import kind_of
from surgest.experiments.promotion.gates import Gate
from surgest.ops.model_names import NAMES
from surgest.ops.registry import Evidence, Registry, Version, case_key

NAME = "no worse"


def comparison_gates(
    kind: ModelKind[Any], registry: Registry, candidate: Version, champion: Version | None
) -> Iterator[Gate]:
    settings = kind.workspace.params.promote
    if settings.no_worse is None or champion is None:
        yield Gate(NAME, None, "there is no champion yet" if settings.no_worse else "turned off in params.yaml")
        return
    new, old = registry.evidence(candidate), registry.evidence(champion)
    if new is None or old is None:
        yield Gate(NAME, False, "the registry has lost the stored predictions")
        return
    if kind.predicts_gestures and champion.tags["labels_hash"] != candidate.tags["labels_hash"]:
        yield Gate(NAME, False, "the champion has other labels, so the two cannot be compared")
        return

    cases = pd.read_parquet(kind.workspace.cases).set_index("case_id")
    id_of = {case_key(case_id): case_id for case_id in cases.index}
    # A case may have been held out only after the champion learned from it.
    unseen = cases[cases["holdout"] & ~cases.index.isin(old.trained["case"].map(id_of))]
    bases = {"shared out-of-fold": [_with_ids(each, new, id_of) for each in (new, old)]}
    if len(unseen) >= settings.min_cases:
        bases = {
            "held-out": [_predict_held_out(kind, registry, each, unseen) for each in (candidate, champion)]
        } | bases

    for outcome in sorted(set(old.out_of_fold.get("outcome", [None]))):
        prefix = f"{outcome}: " if outcome else ""
        if outcome and outcome not in set(new.out_of_fold["outcome"]):
            yield Gate(NAME, False, f"{prefix}the champion predicts it, and the candidate does not")
            continue
        for basis, tables in bases.items():
            measure, count, (own, other), higher_is_better = kind.compare(tables, outcome)
            if count >= settings.min_cases and not math.isnan(own + other):
                loss, tolerance = other - own if higher_is_better else own - other, getattr(settings.no_worse, measure)
                figures = f"{measure} {own:.3g} against {other:.3g} on {count} {basis} cases"
                yield Gate(NAME, bool(loss <= tolerance + 1e-9), f"{prefix}{figures}, and {tolerance:g} is allowed")
                break
        else:
            yield Gate(NAME, False, f"{prefix}they share too few cases to be compared")


def _with_ids(evidence: Evidence, today: Evidence, id_of: dict[str, str]) -> pd.DataFrame:
    rows = evidence.out_of_fold.merge(today.out_of_fold[["case", "shown"]].drop_duplicates())
    return rows.assign(case_id=rows["case"].map(id_of)).dropna(subset="case_id")


def _predict_held_out(kind: ModelKind[Any], registry: Registry, version: Version, cases: pd.DataFrame) -> pd.DataFrame:
    """A version that reads a recogniser's features gets them from its own version of that recogniser."""
    timelines = {}
    if name := version.tags.get("recogniser"):
        for made_by in registry.versions(NAMES[name], files_hash=version.tags["recogniser_hash"])[:1]:
            recogniser = kind_of(kind.workspace, name)
            timelines = timelines_from_table(_predict_held_out(recogniser, registry, made_by, cases))
    with TemporaryDirectory() as scratch:
        registry.download(version, Path(scratch))
        return kind.predict_held_out(Path(scratch), cases, timelines)
