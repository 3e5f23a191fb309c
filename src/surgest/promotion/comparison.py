"""The gate that holds a candidate to the champion: on held-out cases, and else on shared out-of-fold cases."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.experiments.kinds.base import Comparison, ModelKind
from surgest.experiments.kinds.registry import kind_of
from surgest.ops.mlflow.model_names import NAMES
from surgest.ops.mlflow.registry import Evidence, Registry, Version, case_key
from surgest.promotion.differences import ranking_difference, score_difference
from surgest.promotion.gates import SKIPPED, TURNED_OFF, Gate
from surgest.promotion.judges import no_worse
from surgest.promotion.verdicts import FAIL, PASS, TOO_FEW, Verdict
from surgest.storage.scratch import scratch_folder
from surgest.workspace.gate_settings import PromoteSettings

NAME, HELD_OUT, OUT_OF_FOLD = "no worse", "held-out", "shared out-of-fold"
NOT_OF_THE_SEARCH = "but a search changed the settings, which only held-out cases can judge"


def comparison_gates(
    kind: ModelKind[Any], registry: Registry, candidate: Version, champion: Version | None
) -> Iterator[Gate]:
    settings = kind.workspace.params.promote
    if settings.no_worse is None or champion is None:
        yield Gate(NAME, SKIPPED, "there is no champion yet" if settings.no_worse else TURNED_OFF)
        return
    new, old = registry.evidence(candidate), registry.evidence(champion)
    if new is None or old is None:
        yield Gate(NAME, FAIL, "the registry has lost the stored predictions")
        return
    if kind.predicts_gestures and champion.tags["labels_hash"] != candidate.tags["labels_hash"]:
        yield Gate(NAME, FAIL, "the champion has other labels, so the two cannot be compared")
        return

    cases = pd.read_parquet(kind.workspace.cases).set_index("case_id")
    id_of = {case_key(case_id): case_id for case_id in cases.index}
    # A case may have been held out only after the champion learned from it.
    unseen = cases[cases["holdout"] & ~cases.index.isin(old.trained["case"].map(id_of))]
    bases = {OUT_OF_FOLD: [_with_ids(each, new, id_of) for each in (new, old)]}
    if len(unseen) >= settings.min_cases:
        bases = {HELD_OUT: [_predict_held_out(kind, registry, each, unseen) for each in (candidate, champion)]} | bases
    searched_alike = _searched(registry, candidate) == _searched(registry, champion)

    for outcome in sorted(set(old.out_of_fold.get("outcome", [None]))):
        if outcome and outcome not in set(new.out_of_fold["outcome"]):
            yield Gate(NAME, FAIL, f"{outcome}: the champion predicts it, and the candidate does not")
            continue
        details = []
        for basis, tables in bases.items():
            result, detail, *_ = _judge(kind.compare(tables, outcome), cases, basis, settings)
            if result == PASS and basis == OUT_OF_FOLD and not searched_alike:
                result, detail = TOO_FEW, f"{detail}; {NOT_OF_THE_SEARCH}, and that takes {settings.min_cases} or more"
            details.append(detail)
            if result != TOO_FEW:
                break
        yield Gate.of(NAME, Verdict(result, ". Then, ".join(details)), outcome)


def _judge(comparison: Comparison, cases: pd.DataFrame, basis: str, settings: PromoteSettings) -> Verdict:
    measure, (first, second), outcome, higher_is_better = comparison
    cases = cases.loc[first.index.unique()]
    if len(cases) < settings.min_cases:
        return Verdict(TOO_FEW, f"there are {len(cases)} {basis} cases, and it takes at least {settings.min_cases}")
    (one, other), difference = (
        ranking_difference(cases, first, second, outcome, cross_validated=basis == OUT_OF_FOLD)
        if outcome
        else score_difference(cases, first, second)
    )
    figures = f"{measure} {one:.3g} against {other:.3g} on {len(cases)} {basis} cases"
    return no_worse(difference, getattr(settings.no_worse, measure), higher_is_better, figures)


def _searched(registry: Registry, version: Version) -> dict[str, str]:
    """Return where a version departs from the params that its out-of-fold predictions are of."""
    params = registry.client.get_run(version.run_id).data.params
    return {key: value for key, value in params.items() if key.startswith("searched.")}


def _with_ids(evidence: Evidence, today: Evidence, id_of: dict[str, str]) -> pd.DataFrame:
    rows = evidence.out_of_fold.merge(today.out_of_fold[["case", "shown"]].drop_duplicates())
    return rows.assign(case_id=rows["case"].map(id_of)).dropna(subset="case_id")


def _predict_held_out(kind: ModelKind[Any], registry: Registry, version: Version, cases: pd.DataFrame) -> pd.DataFrame:
    """Return a version's predictions of these cases. Any features come from its own version of the recogniser."""
    timelines = {}
    if name := version.tags.get("recogniser"):
        for made_by in registry.versions(NAMES[name], files_hash=version.tags["recogniser_hash"])[:1]:
            recogniser = kind_of(kind.workspace, name)
            timelines = timelines_from_table(_predict_held_out(recogniser, registry, made_by, cases))
    with scratch_folder(registry.cache) as scratch:
        registry.download(version, scratch)
        return kind.predict_held_out(scratch, cases, timelines)
