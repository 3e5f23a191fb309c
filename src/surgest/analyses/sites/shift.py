"""How the labels and the features of each site differ from those of the others."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from surgest.analyses.sites.result import LabelShift
from surgest.analyses.sites.settings import SiteAuditSettings
from surgest.core.timeline import Timeline
from surgest.outcomes.effects.associations import MAX_Q, effects

PERMUTATIONS = 2000
MAX_P = 0.05


def time_shares(timelines: Mapping[str, Timeline], labels: Sequence[str]) -> pd.DataFrame:
    """Return the share of each case's gesture time under each label. A case with none has no row."""
    seconds = pd.DataFrame(0.0, list(timelines), list(labels))
    for case_id, timeline in timelines.items():
        totals = pd.Series(
            [gesture.duration_s for gesture in timeline], [gesture.label for gesture in timeline], dtype=float
        )
        seconds.loc[case_id] = totals.groupby(level=0).sum().reindex(labels, fill_value=0)
    return seconds.div(seconds.sum(axis=1), axis=0).dropna()


def label_shift(
    shares: pd.DataFrame, cases: pd.DataFrame, settings: SiteAuditSettings, seed: int
) -> dict[str, LabelShift]:
    """Return each site's total variation distance from the rest, with p from permuting whole surgeons."""
    by_surgeon = shares.groupby([cases["site"], cases["cluster"]])
    sums, sizes = by_surgeon.sum().to_numpy(), by_surgeon.size()
    sites = {}
    for site in sizes.index.unique("site"):
        is_here = sizes.index.get_level_values("site") == site
        dealt = np.vstack([is_here, np.random.default_rng(seed).permuted(np.tile(is_here, (PERMUTATIONS, 1)), axis=1)])
        here, rest = (side @ sums / (side @ sizes.to_numpy())[:, None] for side in (dealt, ~dealt))
        distances = np.abs(here - rest).sum(axis=1) / 2
        p = float(np.mean(distances >= distances[0] - 1e-12))
        sites[site] = LabelShift(
            distance=distances[0],
            # With so few permutations of the surgeons, p could never fall below MAX_P.
            p=p if math.comb(len(is_here), is_here.sum()) > 1 / MAX_P else math.nan,
            flagged=bool(p < MAX_P and distances[0] >= settings.label_tolerance),
        )
    return sites


def label_use(shares: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
    """Return for each label and site its mean share of time, and the cases that have it."""
    sites = cases.loc[shares.index, "site"]
    columns = {"share_of_time": shares.groupby(sites).mean(), "cases_with_label": (shares > 0).groupby(sites).sum()}
    table = pd.DataFrame({name: column.rename_axis(columns="label").T.stack() for name, column in columns.items()})
    return table.reset_index().assign(cases=lambda rows: rows["site"].map(sites.value_counts()))


def absent_labels(use: pd.DataFrame) -> dict[str, list[str]]:
    """Return for each label that only some sites use the sites that never do."""
    unused = use[(use["cases_with_label"] == 0) & use.groupby("label")["cases_with_label"].transform("any")]
    return {label: list(rows["site"]) for label, rows in unused.groupby("label", sort=False)}


def feature_shift(features: pd.DataFrame, cases: pd.DataFrame, settings: SiteAuditSettings) -> pd.DataFrame:
    """Return Cohen's d of each feature at each site against the rest, with p and q as for the associations."""
    cases = cases.loc[features.index]
    clusters, tables = pd.factorize(cases["cluster"], sort=True)[0], []
    for site in sorted(cases["site"].unique()):
        is_here = (cases["site"] == site).to_numpy()
        table = effects(features, is_here.astype(float), clusters).sort_values(["p", "p_paper"], kind="stable")
        table = table[["d", "low", "high", "p", "q"]].dropna(how="all")
        shifted = (table["q"] < MAX_Q) & ~(table["d"].abs() < settings.feature_tolerance)
        means = pd.DataFrame({"mean_at_site": features[is_here].mean(), "mean_elsewhere": features[~is_here].mean()})
        tables.append(table.assign(shifted=shifted).join(means).rename_axis("feature").reset_index().assign(site=site))
    shift = pd.concat(tables, ignore_index=True)
    return shift[["site", *shift.columns[:-1]]]
