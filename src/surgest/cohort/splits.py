"""The one splitter: folds that stay put, validation cases within them, and the paper's 80/10/10."""

import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from surgest.cohort.settings import SplitSettings
from surgest.core.errors import InputError
from surgest.storage.hashing import hash_values

ROLES = ("train", "validation", "test")
# With fewer training surgeons than this, a whole one is too much to set aside, and validation takes cases.
MIN_GROUPS_TO_SPARE_ONE = 4


@dataclass(frozen=True)
class Split:
    """Case ids by role. `number` is the fold, or the seed of a random split."""

    number: int
    train: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...]

    def among(self, case_ids: Container[str]) -> "Split":
        """Return the split without any other case.

        If it loses all that train, or all that validate, the rest do both.
        """
        train, validation, test = (tuple(each for each in getattr(self, role) if each in case_ids) for role in ROLES)
        return Split(self.number, train or validation, validation or (train if self.validation else ()), test)


def with_groups(cases: pd.DataFrame) -> pd.DataFrame:
    """Name the sets of cases that belong together.

    `operation`: cases that share a patient or a video file. `group`: operations that share a unit, and so a
    fold. `cluster`: operations that share a surgeon, which intervals resample whatever the split. A case may have
    several surgeons or units, joined by `|`.
    """
    shared = [
        [f"case:{case_id}", *([f"patient:{patient}"] if patient else []), *(f"video:{file}" for file in files)]
        for case_id, patient, files in zip(cases["case_id"], cases["patient"], cases["video_files"], strict=True)
    ]

    def joined_by(column: str) -> list[str]:
        units = ([f"{column}:{name}" for name in cell.split("|") if name] for cell in cases[column])
        return _first_linked([[*names, *links] for names, links in zip(units, shared, strict=True)])

    unit = ("unit:" + cases["unit"]).where(cases["unit"] != "", "case:" + cases["case_id"])
    return cases.drop(columns="video_files").assign(
        unit=unit, operation=_first_linked(shared), group=joined_by("unit"), cluster=joined_by("surgeon")
    )


def assign_folds(cases: pd.DataFrame, settings: SplitSettings, earlier: Mapping[str, int]) -> pd.Series:
    """Return each case's fold.

    A unit keeps its earlier fold. A new group joins the emptiest, first for its site and then in all.
    """
    folds = _dealt(cases, settings, earlier)
    # Linked groups join the lowest of their folds, which can leave too few in use.
    has_moved = (cases["unit"].map(earlier).fillna(folds) != folds).any()
    if has_moved and folds.nunique() < (anew := _dealt(cases, settings, {})).nunique():
        return anew
    return folds


def _dealt(cases: pd.DataFrame, settings: SplitSettings, earlier: Mapping[str, int]) -> pd.Series:
    cases = cases.assign(earlier=cases["unit"].map(earlier), can_train=can_train(cases))
    groups = cases.groupby("group").agg(
        fold=("earlier", "min"), training=("can_train", "sum"), cases=("unit", "size"), site=("site", "min")
    )
    for name, group in groups[groups["fold"].isna()].sort_values(["training", "cases"], ascending=False).iterrows():
        if settings.folds == "each":
            groups.loc[name, "fold"] = groups["fold"].fillna(0).max() + 1
            continue
        kind = "training" if group["training"] else "cases"
        loads = groups[["training", "cases"]].assign(at_site=groups[kind] * (groups["site"] == group["site"]))
        loads = loads.groupby(groups["fold"]).sum().reindex(range(1, settings.folds + 1), fill_value=0)
        order = ["at_site", kind, "cases"]
        groups.loc[name, "fold"] = loads.sort_values(order, kind="stable").index[0]
    return cases["group"].map(groups["fold"]).astype(int)


def fold_splits(cases: pd.DataFrame, settings: SplitSettings, seed: int) -> list[Split]:
    """Return a split for each fold of the cases that can train a recogniser, or none if they lie in one fold."""
    cases = cases[can_train(cases)]
    if cases["fold"].nunique() < 2:
        return []
    return [split_off(fold, test, cases[cases["fold"] != fold], settings, seed) for fold, test in cases.groupby("fold")]


def split_off(number: int, test: pd.DataFrame, rest: pd.DataFrame, settings: SplitSettings, seed: int) -> Split:
    """Return the split that tests on `test`, with validation cases drawn from the `rest`."""
    units = rest["group" if rest["group"].nunique() >= MIN_GROUPS_TO_SPARE_ONE else "operation"]
    validation = _draw(units, settings.validation_share, (seed, number))
    # A lone training case has to validate itself.
    validation_ids = rest["case_id"][validation] if validation.any() else rest["case_id"]
    return Split(number, tuple(rest["case_id"][~validation]), tuple(validation_ids), tuple(test["case_id"]))


def style_folds(cases: pd.DataFrame, count: int) -> pd.Series:
    """Deal each surgeon's operations over the folds in turn, unless a `style_unit` holds them together."""
    cases = cases.sort_values(["surgeon", "task", "operation"])
    units = cases.groupby("operation")["style_unit"].transform("max")
    turns = pd.factorize(("unit:" + units).where(units != "", cases["operation"]))[0]
    return pd.Series(turns % count + 1, cases.index)


def paper_split(cases: pd.DataFrame, seed: int) -> Split:
    """Split 80/10/10 by case, stratified on site. Surgeons are on both sides, so it flatters a model."""
    # A corrected timeline trains, but does not score.
    operations = cases[~cases["operation"].isin(cases["operation"][cases["model_labelled"]])]
    operations = operations.drop_duplicates("operation").sort_values("operation")
    if len(operations) < 3:
        raise InputError(f"the paper's protocol needs at least 3 annotated operations (got {len(operations)})")
    rng = np.random.default_rng(seed)
    by_site = operations.iloc[rng.permutation(len(operations))].sort_values("site", kind="stable")
    # Even steps through the list by site give every site its share, even where that is less than one case.
    n_aside = 2 * max(1, round(len(by_site) / 10))
    aside = by_site["operation"].iloc[((np.arange(n_aside) + rng.random()) * len(by_site) / n_aside).astype(int)]
    first = rng.integers(2)
    validation, test = (cases["operation"].isin(aside.iloc[start::2]) for start in (first, 1 - first))
    ids = cases["case_id"]
    return Split(seed, tuple(ids[~validation & ~test]), tuple(ids[validation]), tuple(ids[test]))


def fixed_test(cases: pd.DataFrame, share: float, seed: int) -> pd.Series:
    """Mark whole surgeons, spread over the sites, until they hold `share` of the cases.

    If there is just one surgeon, whole operations are marked.
    """
    column = "cluster" if cases["cluster"].nunique() > 1 else "operation"
    return cases[column].isin(_until_share(cases[column], _stratified_order(cases, column, seed), share))


def nested_share(cases: pd.DataFrame, percent: float, seed: int) -> pd.Series:
    """Mark this percentage of the operations, rounded up and stratified on site. A larger share holds every smaller."""
    order = _stratified_order(cases, "operation", seed)
    return cases["operation"].isin(order[: math.ceil(len(order) * percent / 100)])


def nested_split(pool: pd.DataFrame, test: Iterable[str], percent: float, validation_share: float, seed: int) -> Split:
    """Return a split of this percentage of a pool, which is indexed by case id. A case has one role in every share."""
    chosen = pool[nested_share(pool, percent, seed)]
    validates = chosen["operation"].isin(_stratified_order(pool, "operation", seed)[1 :: round(1 / validation_share)])
    train, validation = tuple(chosen.index[~validates]), tuple(chosen.index[validates])
    return Split(seed, train, validation or train, tuple(test))


def splits_to_table(splits: Iterable[Split]) -> pd.DataFrame:
    types = {"fold": int, "role": "str", "case_id": "str"}
    rows = [(split.number, role, case_id) for split in splits for role in ROLES for case_id in getattr(split, role)]
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def splits_from_table(table: pd.DataFrame) -> list[Split]:
    return [
        Split(fold, *(tuple(rows["case_id"][rows["role"] == role]) for role in ROLES))
        for fold, rows in table.groupby("fold")
    ]


def can_train(cases: pd.DataFrame) -> pd.Series:
    return cases["is_recorded"] & cases["annotated"] & ~cases["holdout"]


def _first_linked(links: list[list[str]]) -> list[str]:
    """Return, for each list of names, the least first name among all the lists connected to it."""
    sets = DisjointSet(name for names in links for name in names)
    for names in links:
        for name in names[1:]:
            sets.merge(names[0], name)
    least = {sets[names[0]]: names[0] for names in sorted(links, reverse=True)}
    return [least[sets[names[0]]] for names in links]


def _stratified_order(cases: pd.DataFrame, column: str, seed: int) -> list[str]:
    """Return the column's values in a seeded order, any start of which gives each site about its share."""
    rng, sites = np.random.default_rng(seed), cases.groupby(column)["site"].min()
    places = sites.groupby(sites).transform(
        lambda at_site: (rng.permutation(len(at_site)) + rng.random()) / len(at_site)
    )
    return list(places.sort_values().index)


def _draw(units: pd.Series, share: float, seed: tuple[int, int]) -> pd.Series:
    return units.isin(_until_share(units, sorted(units.unique(), key=lambda name: hash_values(seed, name)), share))


def _until_share(units: pd.Series, order: Iterable[str], share: float) -> list[str]:
    """Return whole units, in this order, until they hold `share` of the cases, but never more than half."""
    sizes = units.value_counts()
    chosen, taken = [], 0
    for unit in order:
        if taken < share * len(units) and taken + sizes[unit] <= len(units) / 2:
            chosen.append(unit)
            taken += sizes[unit]
    return chosen
