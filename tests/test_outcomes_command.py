import json

import numpy as np
import pandas as pd
import pytest
from builders import noise_table, write
from sklearn.metrics import roc_auc_score

from surgest import InputError
from surgest.commands.outcomes import read_study

CLEAN = "case_id,site,surgeon,ok,age,x,flag,remark\n007,n,A,yes,61,1.5,1,fine\n7,n,B,no,,2,0,\n8,s,B,,70,,1,late\n"


def read(path, text, outcome="ok", covariates=("age",), ignore=(), length=None):
    return read_study(write(path / "table.csv", text), outcome, "higher", covariates, ignore, length)


def test_the_command_writes_a_whole_study(tmp_path, surgest):
    people, features = noise_table(0, 3, cases=60, surgeons=10)
    names = {"f0": "span_s", "f1": "dur_sum_p", "f2": "freq_p"}
    table = people.join((200 + 40 * features).round().rename(columns=names)).rename(index={"case 000": "=1+1"})
    table = table.assign(leak=np.where(table["dur_sum_p"] < 200, "yes", "no"), bmi=np.arange(60) % 9, other=1)
    table["freq_p"] /= 400
    table.to_csv(tmp_path / "t.csv")
    options = ["--better", "lower", "--covariate", "BMI", "--taxonomy", "dissection", "--out", tmp_path / "out"]
    done = surgest("outcomes", tmp_path / "t.csv", "--outcome", "leak", *options)
    assert (done.status, done.out) == (0, f"{tmp_path}/out/index.html\n")
    assert "surgest does not make them: other" in done.err

    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    rows = pd.read_csv(tmp_path / "out/predictions.csv", index_col="case_id")
    assert metrics["auc"] == pytest.approx(roc_auc_score(rows["observed"], rows["prediction"]))
    assert (metrics["adds_to_covariates"], set(metrics["models"])) == (True, {"linear", "boosting", "transformer"})
    assert f"time spent on peel: {table['dur_sum_p']['=1+1']:.0f}\N{NO-BREAK SPACE}s" in rows["reasons"]["'=1+1"]
    first = pd.read_csv(tmp_path / "out/associations.csv").iloc[0]
    assert (first["feature"], first["d"] > 0, first["p"] <= first["q"] < 0.01) == ("dur_sum_p", True, True)
    assert "time spent on peel" in (tmp_path / "out/associations.html").read_text()


def test_a_table_as_a_spreadsheet_saves_it_reads_as_the_clean_one(tmp_path):
    saved = (
        "\ufeffOur cases;;\r\n\r\nCase ID;Site;Surgeon;OK;Age;x;flag;remark\r\n"
        "8;s;B ;n/a;70;NA;Yes;late\r\n;;;\r\n7;n;b;FALSE;;2,0;no;\r\n007;n;A;1;61;1,5;yes;fine\r\n"
    )
    for text in (CLEAN, saved):
        data, notes = read(tmp_path, text)
        assert data.cases["value"].to_dict() == {"007": 1, "7": 0}
        assert data.features.to_dict("list") == {"x": [1.5, 2], "flag": [1, 0]}
        assert data.covariates.fillna(-1).to_numpy().tolist() == [[61], [-1]]
        assert data.flow["missing_outcome"].to_dict() == {"n": 0, "s": 1}
        assert any("not used as features: remark" in note for note in notes)


def test_a_patient_ties_two_surgeons_and_a_held_out_case_is_in_no_study(tmp_path):
    text = "case_id,surgeon,patient,holdout,y,x\n1,A,P,,1.5,1\n2,B,P,,2,2\n3,C,,,3,3\n4,D,,yes,4,4\n"
    data, _ = read(tmp_path, text, "y", ())
    assert (data.outcome.kind, list(data.clusters), list(data.features)) == ("continuous", [0, 0, 1], ["x"])


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (("\n7,", "\n007,"), {}, "row 3: case_id '007' is not unique"),
        (("1.5", "1.5 s"), {}, "row 2: x '1.5 s' is no number"),
        ((",1,", ",1 mL,"), {}, "row 2: flag '1 mL' is no number"),
        (("61", "6l"), {}, "row 2: age '6l' is no number"),
        (("B,,70", "B,maybe,70"), {}, "row 4: ok 'maybe' must be yes or no"),
        (("B,,70", "B,99,70"), {}, "row 4: ok '99' must be yes or no"),
        (("surgeon", "Surgeon ID"), {}, "call it 'surgeon'"),
        (("", ""), {"outcome": "remark"}, "holds 'fine' and 'late'; write a binary one as yes and no"),
        (("", ""), {"outcome": "x"}, "holds '1.5' and '2'"),
        (("", ""), {"outcome": "okay"}, "did you mean 'ok'?"),
        (("", ""), {"covariates": ["OK"]}, "both the outcome and a covariate"),
        (("", ""), {"ignore": ["x", "flag"]}, "no column of numbers"),
        (("", ""), {"length": "age"}, "--length must name one of the features"),
    ],
)
def test_a_bad_table_names_its_fault(tmp_path, change, options, cause):
    with pytest.raises(InputError) as raised:
        read(tmp_path, CLEAN.replace(*change), **options)
    assert cause in str(raised.value)


def test_too_few_cases_exit_2_and_write_nothing(tmp_path, surgest):
    done = surgest("outcomes", write(tmp_path / "t.csv", CLEAN), "--outcome", "ok", "--out", tmp_path / "out")
    assert (done.status, "at least 10" in done.err, (tmp_path / "out").exists()) == (2, True, False)


def test_ids_are_no_features_and_unknown_patients_are_not_one_person(tmp_path):
    text = "Unnamed: 0,case_id,surgeon,patient,MRN,y,surgeon_age\n"
    text += "0,1,A,unknown,5,1.5,40\n1,2,B,Unknown,6,2,50\n2,3,C,-,7,3,60\n3,4,D,-,8,?,45\n"
    data, notes = read(tmp_path, text, "y", ())
    assert (list(data.features), list(data.clusters)) == (["surgeon_age"], [0, 1, 2])
    assert "look like ids" in notes[0]
