"""Membership inference with reference models: copies of a model that are trained on random halves of its cases."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from surgest.cohort.splits import Split
from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.base import ModelKind
from surgest.privacy.membership import (
    MIN_SURGEONS,
    Finding,
    Halves,
    audit_procedure,
    audit_registered,
    leaky_auc,
    null_auc,
    probes,
)
from surgest.privacy.results import Controls, judged_controls
from surgest.stats.results import Skipped

MIN_OPERATIONS = 8
LEAKY_MODELS, MAX_LEAKY_CASES = 8, 16


class MembershipAudit:
    """The attacks on one model. Each gives its finding, or the reason why this cohort allows none."""

    def __init__(self, kind: ModelKind[Any], reference_models: int) -> None:
        self._kind, self._models, self._seed = kind, reference_models, kind.workspace.params.seed
        self._cases = kind.cases[~kind.cases["holdout"]]
        self._halves = Halves.of_cases(self._cases)

    def obstacle(self) -> str | None:
        if (count := self._cases["operation"].nunique()) < MIN_OPERATIONS:
            return f"it learned from {count} operations, and an audit needs {MIN_OPERATIONS}"
        return None

    def of_cases(self) -> Finding:
        """Attack cases' membership, in models that are trained as the final one was."""
        losses, members = self._references()
        return audit_procedure(losses[self._cases.index], members, self._halves, self._cases["cluster"], self._seed)

    def of_surgeons(self) -> Finding | Skipped:
        """Attack surgeons' membership, on cases that no model learned from, so that only knowing the surgeon helps."""
        rng = np.random.default_rng([self._seed, 3])
        is_probe = probes(self._cases, rng)
        cases = self._cases.loc[is_probe.index]
        surgeon_of_case, clusters = pd.factorize(cases["cluster"], sort=True)
        if len(clusters) < MIN_SURGEONS:
            return Skipped(reason=f"it needs {MIN_SURGEONS} named surgeons with two operations or more")
        halves = Halves.of_independent(len(clusters))
        members = halves.draw(self._models, rng)
        trained = members[:, surgeon_of_case] & ~is_probe.to_numpy()
        losses = self._train("surgeons", self._kind, _anonymous_losses, cases.index, trained)
        by_surgeon = losses[cases.index[is_probe]].T.groupby(cases["cluster"]).mean().T[clusters]
        names = cases.groupby("cluster")["surgeon"].agg(lambda surgeons: " and ".join(sorted(set(surgeons))))
        return audit_procedure(by_surgeon.rename(columns=names), members, halves, clusters.to_series(), self._seed)

    def of_registered(self) -> Finding | Skipped:
        """Attack the final model itself, to tell its cases from the held-out ones."""
        everyone = self._kind.cases
        if not everyone["holdout"].any():
            return Skipped(reason="no case that it could score is marked `holdout`")
        losses, members = self._references()
        trained = pd.DataFrame(members, columns=self._cases.index).reindex(columns=everyone.index, fill_value=False)
        return audit_registered(
            pd.Series(self._kind.case_losses(self._kind.load()))[everyone.index],
            ~everyone["holdout"].to_numpy(),
            losses[everyone.index].mask(trained).to_numpy(),
            everyone["cluster"],
            self._seed,
        )

    def controls(self) -> Controls:
        """Return whether the attacks find a model that memorises, and are at chance where nothing can leak."""
        losses, members = self._references()
        rng = np.random.default_rng([self._seed, 4])
        # The models that memorise are small, and the same for every cohort.
        few = self._cases.sample(min(MAX_LEAKY_CASES, len(self._cases)), random_state=rng).sort_index()
        drawn = Halves.of_cases(few).draw(LEAKY_MODELS, rng)
        leaked = self._train("control", self._kind.memorising(list(few.index)), _losses, few.index, drawn)
        return judged_controls(
            leaky_auc(leaked[few.index].to_numpy(), drawn),
            null_auc(losses[self._cases.index].to_numpy(), members, self._halves, self._seed),
        )

    def _references(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the reference models' losses (models, cases), and the membership of the cases not held out."""
        members = self._halves.draw(self._models, np.random.default_rng([self._seed, 5]))
        return self._train("cases", self._kind, _losses, self._cases.index, members), members

    def _train(
        self, purpose: str, kind: ModelKind[Any], losses: Callable[..., Any], case_ids: pd.Index, members: np.ndarray
    ) -> pd.DataFrame:
        """Train a model for each row of `members`, and return their losses (models, cases)."""
        scored = tuple(kind.cases.index)
        folds = [
            Fold(kind, Split(number, tuple(case_ids[row]), (), scored), self._seed + number, losses)
            for number, row in enumerate(members, start=1)
        ]
        return pd.DataFrame(result.evaluation for result in run_folds(folds, f"Privacy of {kind.name}: {purpose}"))


def _losses(kind: ModelKind[Any], model: Any, split: Split) -> dict[str, float]:
    return kind.case_losses(model)


def _anonymous_losses(kind: ModelKind[Any], model: Any, split: Split) -> dict[str, float]:
    return kind.case_losses(model, anonymous=True)
