import numpy as np
import pandas as pd
import pytest

from surgest.cohort.settings import SplitSettings
from surgest.cohort.splits import assign_folds, fold_splits, paper_split, style_folds, with_groups


def cohort(surgeons, **columns):
    cases = pd.DataFrame({"case_id": [f"c{index:03d}" for index in range(len(surgeons))], "surgeon": list(surgeons)})
    defaults = {"site": "n", "patient": "", "holdout": False, "is_recorded": True, "annotated": True}
    defaults["model_labelled"] = False
    files = [[case_id] for case_id in cases["case_id"]]
    return with_groups(cases.assign(**{**defaults, "unit": cases["surgeon"], "video_files": files, **columns}))


def with_folds(cases, settings=None, earlier=None):
    return cases.assign(fold=assign_folds(cases, settings or SplitSettings(), earlier or {}))


@pytest.mark.parametrize("folds", [2, 4, "each"])
@pytest.mark.parametrize("seed", range(5))
def test_no_surgeon_or_patient_is_on_two_sides_and_held_out_cases_are_on_none(folds, seed):
    rng = np.random.default_rng(seed)
    patients = np.where(rng.random(60) < 0.1, rng.choice(["P", "Q", "R"], 60), "")
    held_out = (rng.random(60) < 0.1) & (patients == "")
    settings = SplitSettings(folds=folds)
    cases = with_folds(cohort(rng.choice(list("ABCDEFGHIJKL"), 60), patient=patients, holdout=held_out), settings)
    splits = fold_splits(cases, settings, seed)
    by_id = cases.set_index("case_id")
    for split in splits:
        seen, test = by_id.loc[[*split.train, *split.validation]], by_id.loc[list(split.test)]
        assert split.validation
        assert seen.index.is_unique
        assert not seen["holdout"].any()
        assert not set(seen["surgeon"]) & set(test["surgeon"])
        assert set(seen["patient"]) & set(test["patient"]) <= {""}
    assert sorted(case for split in splits for case in split.test) == list(cases["case_id"][~held_out])


@pytest.mark.parametrize("folds", [3, "each"])
def test_a_surgeons_fold_stays_put_as_cases_are_added(folds):
    settings, earlier = SplitSettings(folds=folds), {}
    surgeons = list(np.random.default_rng(0).choice(list("ZYXWVUTSRQ"), 80))
    for count in (5, 10, 20, 40, 80):
        cases = with_folds(cohort(surgeons[:count]), settings, earlier)
        now = cases.set_index("unit")["fold"].to_dict()
        assert earlier.items() <= now.items()
        earlier = now
    assert len(set(earlier.values())) == (3 if folds == 3 else 10)


def test_folds_are_even():
    assert with_folds(cohort("AAAABBBCCCDDEEFG"))["fold"].value_counts().tolist() == [4, 4, 4, 4]


def test_two_steps_of_one_video_share_a_fold():
    assert with_folds(cohort("ABC", video_files=[["x"], ["y"], ["x"]]))["fold"].tolist() == [1, 2, 1]


def test_one_surgeon_gives_no_split():
    assert fold_splits(with_folds(cohort("AAAA")), SplitSettings(), 0) == []


def test_the_papers_split_is_80_10_10_within_each_site():
    cases = cohort("ABCD" * 25, site=["n"] * 60 + ["s"] * 40)
    site_of = cases.set_index("case_id")["site"]
    splits = [paper_split(cases, seed) for seed in range(5)]
    for split in splits:
        counts = [site_of[list(ids)].value_counts().tolist() for ids in (split.train, split.validation, split.test)]
        assert counts == [[48, 32], [6, 4], [6, 4]]
    assert len({split.test for split in splits}) == 5


def test_a_sites_surgeons_are_spread_over_the_folds():
    cases = with_folds(cohort("ABCDEFGHIJKL", site=list("nesw") * 3))
    assert cases.groupby("site")["fold"].nunique().tolist() == [3, 3, 3, 3]
    assert cases["fold"].value_counts().tolist() == [3, 3, 3, 3]


def test_a_surgeons_cases_of_different_tasks_lie_in_different_style_folds():
    cases = pd.DataFrame({"surgeon": list("ABCDE" * 2), "task": list("xxxxxyyyyy"), "operation": list("0123456789")})
    folds = style_folds(cases.assign(style_unit=""), 5)
    assert (folds.groupby(cases["surgeon"]).nunique() == 2).all()
