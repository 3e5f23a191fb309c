"""Which records each reference model learns from, how well the attacks then tell them, and the two controls."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from sklearn.metrics import roc_curve

from surgest.privacy.attacks import ATTACKS, signal_of
from surgest.privacy.results import AttackResult, Attacks
from surgest.stats.bootstrap import bootstrap
from surgest.stats.estimate import Estimate
from surgest.stats.ranks import auc

MIN_SURGEONS = 4
# Of each surgeon's operations, so many are kept from every model of the audit of surgeons.
PROBE_EVERY = 3
PERMUTATIONS = 999
NULL_DRAWS = 64
FALSE_POSITIVE_RATES = (0.001, 0.01, 0.1, 0.25)


@dataclass(frozen=True)
class Halves:
    """A way to halve records (n,). They belong to units, which stay whole, and units to strata, which are halved."""

    unit_of_record: np.ndarray
    stratum_of_unit: np.ndarray

    @classmethod
    def of_cases(cls, cases: pd.DataFrame) -> Self:
        """Return halves that divide each surgeon's operations, so that an attack cannot win by knowing the surgeon."""
        units = pd.factorize(cases["operation"], sort=True)[0]
        return cls(units, pd.factorize(cases["cluster"].groupby(units).first(), sort=True)[0])

    @classmethod
    def of_independent(cls, count: int) -> Self:
        return cls(np.arange(count), np.zeros(count, dtype=int))

    def draw(self, models: int, rng: np.random.Generator) -> np.ndarray:
        """Return the membership (models, records). Models 2k and 2k + 1 have complementary halves."""
        shape = models // 2, len(self.stratum_of_unit)
        order = np.lexsort((rng.random(shape), rng.random(shape)[:, self.stratum_of_unit]))
        first = (order.argsort(axis=1) + rng.integers(2, size=(shape[0], 1))) % 2 == 0
        return np.stack([first, ~first], axis=1).reshape(models, -1)[:, self.unit_of_record]


class Finding(NamedTuple):
    """Both attacks on one kind of record, with the tables behind them."""

    figures: Attacks
    # Columns: attack, false_positive_rate and true_positive_rate.
    curves: pd.DataFrame
    # For each record: its `auc` over the target models, and the `lead` of its scores as a member.
    exposure: pd.DataFrame


def probes(cases: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Return whether no model may learn from a case, for the cases of named surgeons with two operations or more."""
    named = cases[cases["surgeon"] != ""]
    named = named[named.groupby("cluster")["operation"].transform("nunique") > 1]
    operations = named.drop_duplicates("operation").sort_values("operation").sample(frac=1, random_state=rng)
    return named["operation"].isin(operations["operation"][operations.groupby("cluster").cumcount() % PROBE_EVERY == 0])


def audit_procedure(
    losses: pd.DataFrame, members: np.ndarray, halves: Halves, clusters: pd.Series, seed: int
) -> Finding:
    """Attack models, given their losses and membership (models, records). p is from permuting the membership."""
    values, rng = losses.to_numpy(float), np.random.default_rng([seed, 1])
    dealt = [halves.draw(len(members), rng) for _ in range(PERMUTATIONS)]
    # More models add no records, so one model's outsiders set the finest rate.
    smallest = 1 / (~members).sum(axis=1).mean()
    groups = np.tile(pd.factorize(clusters, sort=True)[0], len(members))
    attacks: dict[str, Any] = {}
    scores = {name: attack(values, members) for name, attack in ATTACKS.items()}
    for name, attack in ATTACKS.items():
        estimates = _figures(scores[name].ravel(), members.ravel(), groups, smallest, seed)
        by_chance = np.array([_auc(attack, values, drawn) for drawn in dealt])
        p = float(1 + np.sum(by_chance >= estimates["auc"].value - 1e-12)) / (1 + PERMUTATIONS)
        attacks[name] = AttackResult(auc=estimates.pop("auc"), estimates=estimates, p=p)
    by_record = zip(scores["reference_models"].T, members.T, strict=True)
    exposure = [
        {"auc": auc(inside, score), "lead": score[inside].mean() - score[~inside].mean()} for score, inside in by_record
    ]
    return Finding(
        Attacks(records=values.shape[1], models=len(values), smallest_false_positive_rate=smallest, **attacks),
        _curves(scores, members, smallest),
        pd.DataFrame(exposure, losses.columns).sort_values(["auc", "lead"], ascending=False),
    )


def audit_registered(
    losses: pd.Series, member: np.ndarray, as_outsider: np.ndarray, clusters: pd.Series, seed: int
) -> Finding:
    """Attack one model, to tell its training cases from held-out ones.

    `as_outsider` (models, records) holds the reference models' losses, and NaN where a model had the record.
    """
    values, groups = losses.to_numpy(float), pd.factorize(clusters, sort=True)[0]
    usual = np.nanmean(signal_of(as_outsider), axis=0)
    scores = {"loss_threshold": -values, "reference_models": signal_of(values) - usual}
    smallest, deciding = 1 / np.sum(~member), min(len(set(groups[side])) for side in (member, ~member))
    attacks: dict[str, Any] = {}
    # Where a whole surgeon is held out, that surgeon's cases are one draw.
    units = groups if set(groups) - set(groups[member]) else np.arange(len(groups))
    n_inside, n_outside = (len(set(units[side])) for side in (member, ~member))
    for name, score in scores.items():
        inside, outside = (pd.Series(score[side]).groupby(units[side]).mean() for side in (member, ~member))
        estimates = _figures(score, member, groups, smallest, seed, deciding)
        p = float(mannwhitneyu(inside, outside, alternative="greater").pvalue)
        attacks[name] = AttackResult(auc=estimates.pop("auc"), estimates=estimates, p=p)
    figures = Attacks(
        records=len(values),
        held_out=int(np.sum(~member)),
        smallest_false_positive_rate=smallest,
        smallest_p=1 / comb(n_inside + n_outside, n_outside),
        **attacks,
    )
    return Finding(figures, _curves(scores, member, smallest), pd.DataFrame())


def leaky_auc(losses: np.ndarray, members: np.ndarray) -> float:
    """Return the weaker attack's AUC against models that were made to memorise."""
    return float(np.min([_auc(attack, losses, members) for attack in ATTACKS.values()]))


def null_auc(losses: np.ndarray, members: np.ndarray, halves: Halves, seed: int) -> float:
    """Return the AUC against models that are attacked on records they never saw, some called members by lot.

    It is the mean AUC of the attack that lies further from chance, or NaN if the models' losses can show nothing.
    """
    if not np.isfinite(losses).all() or not np.ptp(losses, axis=0).any():
        return np.nan
    unseen, rng = np.where(members, np.nan, losses), np.random.default_rng([seed, 2])
    dealt = [halves.draw(len(members), rng) for _ in range(NULL_DRAWS)]
    means = np.array([np.mean([_auc(attack, unseen, drawn) for drawn in dealt]) for attack in ATTACKS.values()])
    return float(means[np.abs(means - 0.5).argmax()])


def _auc(attack: Callable[[np.ndarray, np.ndarray], np.ndarray], losses: np.ndarray, members: np.ndarray) -> float:
    scores = attack(losses, members)
    return auc(members[~np.isnan(scores)], scores[~np.isnan(scores)])


def _figures(
    scores: np.ndarray, member: np.ndarray, groups: np.ndarray, smallest: float, seed: int, deciding: int | None = None
) -> dict[str, Estimate]:
    """Return the AUC, and the share of members found at each false-positive rate from `smallest` up."""

    def figures(rows: np.ndarray) -> dict[str, float]:
        inside, outside = scores[rows][member[rows]], np.sort(scores[rows][~member[rows]])[::-1]
        return {"auc": auc(member[rows], scores[rows])} | {
            f"tpr_at_{rate:g}": np.mean(inside > outside[int(rate * len(outside))])
            if len(inside) and len(outside)
            else np.nan
            for rate in FALSE_POSITIVE_RATES
            if rate >= smallest
        }

    return bootstrap(figures, groups, seed, deciding)


def _curves(scores: dict[str, np.ndarray], members: np.ndarray, smallest: float) -> pd.DataFrame:
    tables = []
    for name, score in scores.items():
        false, true, _ = roc_curve(members.ravel(), score.ravel())
        shown = np.append(smallest, false[false > smallest])
        rates = true[false.searchsorted(shown, "right") - 1]
        tables.append(pd.DataFrame({"attack": name, "false_positive_rate": shown, "true_positive_rate": rates}))
    return pd.concat(tables).drop_duplicates()
