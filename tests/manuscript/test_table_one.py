"""Table 1 against tableone and linear algebra, and the coefficients against the model's own predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from simulated_tables import LINEAR, Design
from tableone import TableOne

from surgest.analyses.study_facts import Cell
from surgest.disclosure.groupings import merged_sites
from surgest.disclosure.identifiers import names_people, site_labels
from surgest.features.wording import Wording
from surgest.manuscript.characteristics import Variable, characteristics
from surgest.manuscript.facts import published_model, study_curves
from surgest.outcomes.cross_validation.outer_loop import cross_validate, fit_model

# As the manuscript words them, of the score and the baseline.
FORMULAS = {
    "binary": lambda score, b: expit(score),
    "continuous": lambda score, b: score,
    "ordinal": lambda score, b: sum(expit(score + each) for each in b),
    "time_to_event": lambda score, b: np.exp(-np.exp(b[0] - score)),
}


def table_of(cases, groups):
    variables = [Variable(name, values, ["part"]) for name, values in cases.items()]
    return characteristics(cases.index, variables, {"part": groups})["part"]


def by_name(table):
    return {each.name: each for each in table.variables}


def test_the_figures_are_those_of_tableone():
    rng = np.random.default_rng(0)
    groups = pd.Series(rng.choice(["a", "b"], 400)).sort_values()
    cases = pd.DataFrame({"age": rng.normal(60, 9, 400), "stage": rng.choice(["I", "II", "III"], 400)}).loc[
        groups.index
    ]
    cases["age"] += 4 * (groups == "b")
    cases.loc[cases.index[::10], "age"] = np.nan
    ours = by_name(table_of(cases, groups))
    theirs = TableOne(cases.assign(group=groups), categorical=["stage"], groupby="group", smd=True, decimals=1).tableone
    theirs.columns = theirs.columns.droplevel(0)
    age, stage = theirs.loc["age, mean (SD)"].iloc[0], theirs.loc["stage, n (%)"]
    assert [f"{each.mean} ({each.sd})" for each in ours["age"].summaries] == list(age[["Overall", "a", "b"]])
    for cell, text in zip(ours["stage"].levels["II"], stage.loc["II", ["Overall", "a", "b"]], strict=True):
        count, percent = map(float, text.strip(")").split(" ("))
        assert (cell.cases, cell.percent) == (count, pytest.approx(percent, abs=0.55))
    assert ours["age"].missing == [40, *cases["age"].isna().groupby(groups).sum()]
    expected = [abs(float(each["SMD (a,b)"])) for each in (age, stage.iloc[0])]
    assert [ours[name].difference for name in cases] == pytest.approx(expected, abs=0.006)


def test_small_cells_do_not_show_through_a_mean_a_rare_name_or_a_difference():
    groups = pd.Series(["a"] * 20 + ["b"] * 20)
    cases = pd.DataFrame(
        {
            "smoker": [1.0] * 2 + [0.0] * 28 + [1.0] * 10,
            "disease": ["Castleman", *["x", "y"] * 19, "x"],
            "weight": [70.0, 81.0, *[np.nan] * 18, *range(60, 80)],
        }
    )
    smoker, disease, weight = table_of(cases, groups).variables
    assert [each and each.cases for each in smoker.levels["1"]] == [12, None, None]
    assert list(disease.levels) == ["x", "y", "Rarer categories"]
    assert weight.summaries[1] is None and sum(each is None for each in weight.summaries) == 2
    assert [each.difference for each in (smoker, disease, weight)] == [None] * 3


def test_a_small_number_of_missing_values_does_not_follow_from_the_other_counts():
    groups = pd.Series(["a"] * 20 + ["b"] * 20)
    cases = pd.DataFrame({"sex": [None] * 2 + ["f", "m"] * 19, "age": [np.nan] * 6 + [*range(33), np.nan]})
    sex, age = table_of(cases, groups).variables
    assert age.missing == [7, None, None] and age.difference > 1
    assert sex.missing[:2] == [None, None] and sex.levels["m"][1] is None
    assert sex.levels["f"][1] == Cell(cases=9, percent=45)
    (alone,) = table_of(cases[["sex"]], None).variables
    assert alone.missing == [None] and [None] in alone.levels.values()


def test_small_sites_are_merged_until_they_are_no_small_group():
    sites = pd.Series(["c"] * 9 + ["a"] * 2 + ["b"] * 6 + ["d"] * 7)
    assert merged_sites(sites).value_counts(sort=False).to_dict() == {"c": 9, "d": 7, "Smaller sites": 8}
    assert merged_sites(sites[:11]) is None


def test_a_column_or_a_site_that_would_name_a_surgeon_is_known():
    cases = pd.DataFrame({"surgeon": [*"AABBCCDD"], "patient": "", "site": [*"AAxxxxyy"]}, [f"c{n}" for n in range(8)])
    columns = {
        "operator": cases["surgeon"].map("Dr {}".format),
        "misspelt": pd.Series(["Ash", "Ash.", *"XXYYZZ"], cases.index),
        "record": pd.Series(cases.index, cases.index),
        "grade": pd.Series([*"jjjjssss"], cases.index),
        "sex": pd.Series([*"mfmfmfmf"], cases.index),
    }
    assert [name for name, values in columns.items() if names_people(name, values, cases)] == [
        "operator",
        "misspelt",
        "record",
    ]
    codes = pd.Series([101.0, 102.0] * 4, cases.index)
    assert names_people("code", codes, cases.assign(surgeon=["101", "102"] * 4))
    assert not names_people("code", codes, cases)
    assert site_labels(cases) == {"A": "Site 1", "x": "x", "y": "y"}


@pytest.mark.parametrize("kind", FORMULAS)
def test_the_coefficients_give_the_models_predictions_and_the_curves_hold_no_case(kind):
    data = Design(kind, 10, 10, signal=0.5, features=12).cohort(0)
    predictor = fit_model(data, LINEAR, 0).best
    model = published_model(predictor, data, Wording(None), [])
    terms = pd.DataFrame(term.model_dump() for term in model.inputs).set_index("name")
    standardised = ((data.features[terms.index] - terms["mean"]) / terms["sd"]).clip(-3, 3)
    scores = model.intercept + standardised @ terms["coefficient"]
    assert FORMULAS[kind](scores, model.baseline).to_numpy() == pytest.approx(
        predictor.predict(data.features), rel=0.02
    )
    within = (standardised.abs() < 2.9).all(axis=1)
    assert FORMULAS[kind](scores, model.baseline)[within].to_numpy() == pytest.approx(
        predictor.predict(data.features[within])
    )

    predictions = cross_validate(data, LINEAR.model_copy(update={"repeats": 2}), 0).predictions
    curves = study_curves(predictions, data.outcome, 0)
    assert min(curves["calibration"]["cases"]) >= 5 and sum(curves["calibration"]["cases"]) == 100
    assert ("kaplan_meier" in curves) == (kind == "time_to_event")
    assert min(curves.get("kaplan_meier", {"at_risk": [5]})["at_risk"]) >= 5
