"""Membership inference with reference models: copies of a model that are trained on random halves of its cases."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surgest.cohort.splits import Split
from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.base import ModelKind
from surgest.privacy.halves import MIN_SURGEONS, Halves, probes
from surgest.privacy.membership import Finding, audit_procedure, audit_registered, leaky_auc, null_auc

MIN_OPERATIONS = 8
LEAKY_MODELS, MAX_LEAKY_CASES = 16, 40


class _References(NamedTuple):
    # (models, cases): the losses of held-out cases too, and the membership of the others.
    losses: pd.DataFrame
    members: np.ndarray


class MembershipAudit:
    """Each method gives its finding, or the reason why this cohort allows none."""

    def __init__(self, kind: ModelKind[Any]) -> None:
        self._kind, params = kind, kind.workspace.params
        self._models, self._seed = params.audit_privacy.reference_models, params.seed
        self._cases = kind.cases[~kind.cases["holdout"]]
        self._halves = Halves.of_cases(self._cases)

    def obstacle(self) -> str | None:
        if (count := self._cases["operation"].nunique()) < MIN_OPERATIONS:
            return f"it learned from {count} operations, and an audit needs {MIN_OPERATIONS}"
        return None

    def of_cases(self) -> Finding:
        losses, members = self._references()
        return audit_procedure(losses[self._cases.index], members, self._halves, self._cases["cluster"], self._seed)

    def of_surgeons(self) -> Finding | str:
        """On cases that no model learned from, so that only knowing the surgeon can help."""
        rng = np.random.default_rng([self._seed, 3])
        is_probe = probes(self._cases, rng)
        cases = self._cases.loc[is_probe.index]
        surgeon_of_case, clusters = pd.factorize(cases["cluster"], sort=True)
        if len(clusters) < MIN_SURGEONS:
            return f"it needs {MIN_SURGEONS} named surgeons with two operations or more"
        halves = Halves.of_independent(len(clusters))
        members = halves.draw(self._models, rng)
        trained = members[:, surgeon_of_case] & ~is_probe.to_numpy()
        losses = self._train("surgeons", self._kind, _anonymous_losses, cases.index, trained)
        by_surgeon = losses[cases.index[is_probe]].T.groupby(cases["cluster"]).mean().T[clusters]
        names = cases.groupby("cluster")["surgeon"].agg(lambda own: " and ".join(sorted(set(own))))
        return audit_procedure(by_surgeon.rename(columns=names), members, halves, clusters.to_series(), self._seed)

    def of_registered(self) -> Finding | str:
        everyone = self._kind.cases
        if not everyone["holdout"].any():
            return "no case that it could score is marked `holdout`"
        losses, members = self._references()
        trained = pd.DataFrame(members, columns=self._cases.index).reindex(columns=everyone.index, fill_value=False)
        return audit_registered(
            pd.Series(self._kind.case_losses(self._kind.load()))[everyone.index],
            ~everyone["holdout"].to_numpy(),
            losses[everyone.index].mask(trained).to_numpy(),
            everyone["cluster"],
            self._seed,
        )

    def controls(self) -> dict[str, float]:
        losses, members = self._references()
        rng = np.random.default_rng([self._seed, 4])
        # The models that memorise are small, and the same for every cohort.
        few = self._cases.sample(min(MAX_LEAKY_CASES, len(self._cases)), random_state=rng).sort_index()
        drawn = Halves.of_cases(few).draw(LEAKY_MODELS, rng)
        leaked = self._train("control", self._kind.memorising(list(few.index)), _losses, few.index, drawn)
        return {
            "leaky_auc": leaky_auc(leaked[few.index].to_numpy(), drawn),
            "null_auc": null_auc(losses[self._cases.index].to_numpy(), members, self._halves, self._seed),
        }

    def _references(self) -> _References:
        members = self._halves.draw(self._models, np.random.default_rng([self._seed, 5]))
        losses = self._train("cases", self._kind, _losses, self._cases.index, members)
        return _References(losses, members)

    def _train(
        self, purpose: str, kind: ModelKind[Any], losses: Callable[..., Any], case_ids: pd.Index, members: np.ndarray
    ) -> pd.DataFrame:
        """The losses (models, cases) of a model for each row of `members`."""
        scored = tuple(kind.cases.index)
        folds = [
            Fold(kind, Split(number, tuple(case_ids[row]), (), scored), self._seed + number, losses)
            for number, row in enumerate(members, start=1)
        ]
        return pd.DataFrame(each.evaluation for each in run_folds(folds, f"Privacy of {kind.name}: {purpose}"))


def _losses(kind: ModelKind[Any], model: Any, split: Split) -> dict[str, float]:
    return kind.case_losses(model)


def _anonymous_losses(kind: ModelKind[Any], model: Any, split: Split) -> dict[str, float]:
    return kind.case_losses(model, anonymous=True)
