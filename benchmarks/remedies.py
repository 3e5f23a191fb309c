"""What distillation costs a recogniser in accuracy, and how well the audit's attacks do with and without it.

Run as `python benchmarks/remedies.py W [RECOGNISER]`, in a workspace where `dvc repro best_settings` has run.

A student is scored on a fold that neither it nor any of its teachers has seen. Its teachers are the fold models of a
cohort without that fold, so each leaves out two folds, and serves the students of both.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pandas as pd

from surgest.analyses.privacy.settings import PrivacyAuditSettings
from surgest.cohort.splits import Split
from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.reference_models import MembershipAudit
from surgest.rendering.formatting import between
from surgest.stats.bootstrap import bootstrap_means
from surgest.workspace.paths import Workspace

MEASURES = ["accuracy", "edit", "f1_50"]


def students(kind: RecogniserKind) -> list[Fold]:
    seed, everyone = kind.workspace.params.seed, Split(0, tuple(kind.data.table.index), (), ())

    def folder(*left_out: Split) -> Path:
        return kind.workspace.cache / "teachers" / kind.name / "-".join(sorted(str(each.number) for each in left_out))

    teachers = [
        Fold(
            kind, everyone.among(kind.data.table.index.drop([*one.test, *other.test])), seed, folder=folder(one, other)
        )
        for one, other in combinations(kind.data.splits, 2)
    ]
    run_folds(teachers, "Teachers")
    distilled = kind.changed({"distillation": True})
    taught = [
        [(folder(split, each), each.test) for each in kind.data.splits if each != split] for split in kind.data.splits
    ]
    return [replace(fold, kind=distilled.as_final(saved)) for fold, saved in zip(folds(kind), taught, strict=True)]


def folds(kind: RecogniserKind) -> list[Fold]:
    return [Fold(kind, split, kind.workspace.params.seed, RecogniserKind.case_scores) for split in kind.data.splits]


def scores(models: Sequence[Fold]) -> pd.DataFrame:
    return pd.concat(pd.DataFrame(each.evaluation).T for each in run_folds(models, "Cross-validation"))[MEASURES]


def attacks(kind: RecogniserKind) -> dict[str, str]:
    models = kind.workspace.params.of_analysis(PrivacyAuditSettings).reference_models
    found = MembershipAudit(kind, models).of_cases().figures
    return {
        "loss_threshold": between(*found.loss_threshold.auc),
        "reference_models": between(*found.reference_models.auc),
    }


if __name__ == "__main__":
    plain = RecogniserKind(Workspace(sys.argv[1]), (*sys.argv[2:], "segmenter")[0])
    without, distilled = scores(folds(plain)), scores(students(plain))
    for title, table in {"Plain": without, "Distilled": distilled, "Difference": distilled - without}.items():
        means = bootstrap_means(table, plain.data.table["cluster"][table.index].to_numpy(str), 0)
        print(title, {name: between(*means[name], 1) for name in MEASURES}, flush=True)
    print("Distilled", attacks(plain.changed({"distillation": True}).as_final()), flush=True)
    print("Plain", attacks(plain), flush=True)
