"""The gate that holds a candidate to the champion: on held-out cases, or else on the out-of-fold cases they share."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.experiments.promotion.gates import Gate
from surgest.experiments.promotion.held_out import predict_held_out
from surgest.ops.registry import Evidence, Registry, Version, case_key
from surgest.outcomes.measures import ranking_of
from surgest.recognition.scores import score_timelines
from surgest.training.search_space import Model
from surgest.workspace.paths import Workspace

NAME = "no worse"


def comparison_gates(
    workspace: Workspace, registry: Registry, model: Model, candidate: Version, champion: Version | None
) -> Iterator[Gate]:
    settings = workspace.params.promote
    if settings.no_worse is None or champion is None:
        yield Gate(NAME, None, "there is no champion yet" if settings.no_worse else "turned off in params.yaml")
        return
    new, old = registry.evidence(candidate), registry.evidence(champion)
    if new is None or old is None:
        yield Gate(NAME, False, "the registry has lost the stored predictions")
        return
    if model != "outcome_model" and champion.tags["labels_hash"] != candidate.tags["labels_hash"]:
        yield Gate(NAME, False, "the champion has other labels, so the two cannot be compared")
        return

    cases = pd.read_parquet(workspace.cases).set_index("case_id")
    id_of = {case_key(case_id): case_id for case_id in cases.index}
    # A case may have been held out only after the champion learned from it.
    unseen = cases[cases["holdout"] & ~cases.index.isin(old.trained["case"].map(id_of))]
    bases = {"shared out-of-fold": [_with_ids(each, new, id_of) for each in (new, old)]}
    if len(unseen) >= settings.min_cases:
        bases = {
            "held-out": [predict_held_out(workspace, registry, each, unseen) for each in (candidate, champion)]
        } | bases

    for outcome in sorted(set(old.out_of_fold["outcome"])) if model == "outcome_model" else [None]:
        prefix = f"{outcome}: " if outcome else ""
        if outcome and outcome not in set(new.out_of_fold["outcome"]):
            yield Gate(NAME, False, f"{prefix}the champion predicts it, and the candidate does not")
            continue
        for basis, tables in bases.items():
            measure, count, (own, other) = _scores(workspace, model, outcome, tables, cases)
            if count >= settings.min_cases and not math.isnan(own + other):
                loss, tolerance = (
                    (own - other) * (1 if measure == "log_loss" else -1),
                    getattr(settings.no_worse, measure),
                )
                figures = f"{measure} {own:.3g} against {other:.3g} on {count} {basis} cases"
                yield Gate(NAME, bool(loss <= tolerance + 1e-9), f"{prefix}{figures}, and {tolerance:g} is allowed")
                break
        else:
            yield Gate(NAME, False, f"{prefix}they share too few cases to be compared")


def _with_ids(evidence: Evidence, today: Evidence, id_of: dict[str, str]) -> pd.DataFrame:
    rows = evidence.out_of_fold.merge(today.out_of_fold[["case", "shown"]].drop_duplicates())
    return rows.assign(case_id=rows["case"].map(id_of)).dropna(subset="case_id")


def _scores(
    workspace: Workspace, model: Model, outcome: str | None, tables: Sequence[pd.DataFrame], cases: pd.DataFrame
) -> tuple[str, int, list[float]]:
    """The measure, the number of cases, and each table's figure on the cases that both have."""
    params = workspace.params
    if model in ("frame_model", "segmenter"):
        truth = timelines_from_table(pd.read_parquet(workspace.annotations))
        predicted = [timelines_from_table(table) for table in tables]
        shared = sorted(set(truth).intersection(*predicted, cases.index[~cases["model_labelled"]]))
        pairs = ([{case_id: each[case_id] for case_id in shared} for each in (truth, own)] for own in predicted)
        return (
            "accuracy",
            len(shared),
            [
                score_timelines(true, own, params.rate_hz, taxonomy=params.taxonomy)["accuracy"] if shared else math.nan
                for true, own in pairs
            ],
        )
    if outcome is None:
        both = pd.concat([table.set_index("case_id")["log_loss"] for table in tables], axis="columns", join="inner")
        return "log_loss", len(both), both.astype(float).mean().tolist()
    columns = [table[table["outcome"] == outcome].set_index("case_id")["prediction"] for table in tables]
    both = pd.concat([pd.read_parquet(workspace.outcomes)[outcome].dropna(), *columns], axis="columns", join="inner")
    values, *predictions = both.to_numpy(float).T
    kind = params.outcomes[outcome]
    return (
        kind.measure,
        len(both),
        [ranking_of(kind)(values, each) if len(both) > 1 else math.nan for each in predictions],
    )
