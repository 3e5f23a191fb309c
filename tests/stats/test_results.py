import json
import math
from typing import Annotated

import pytest
from pydantic import TypeAdapter, ValidationError

from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result, Skipped, StoredAs


class Effect(Result):
    overall: Annotated[Estimate, StoredAs()]
    within: Annotated[Estimate | None, StoredAs("estimate_within", "low_within", "high_within")] = None
    p: Number


class Study(Result):
    auc: Estimate
    estimates: dict[str, Estimate] = {}
    effect: Effect | Skipped
    horizon: float | None
    note: str | None = None


STUDY = Study(
    auc=Estimate(0.8, 0.7, 0.9),
    estimates={"brier": Estimate(0.2)},
    effect=Effect(overall=Estimate(2, 1, 4), p=math.nan),
    horizon=None,
)
STORED = {
    "auc": 0.8,
    "brier": 0.2,
    "interval": {"auc": {"low": 0.7, "high": 0.9}, "brier": {"low": None, "high": None}},
    "effect": {"estimate": 2, "low": 1, "high": 4, "p": None},
    "horizon": None,
}


def test_a_result_is_stored_in_the_layout_of_the_metrics_and_read_back():
    assert json.loads(STUDY.model_dump_json()) == STORED
    read = Study.model_validate(STORED)
    assert read.auc == (0.8, 0.7, 0.9) and math.isnan(read.effect.p) and read.effect.within is None
    assert json.loads(read.model_dump_json()) == STORED


def test_a_skipped_result_is_told_from_a_computed_one():
    either = TypeAdapter(Study | Skipped)
    assert either.validate_python({"skipped": "it has one site"}) == Skipped(reason="it has one site")
    assert Skipped(reason="it has one site").model_dump() == {"skipped": "it has one site"}
    assert isinstance(either.validate_python(STORED), Study)


def test_an_unknown_figure_is_refused():
    with pytest.raises(ValidationError):
        Study.model_validate(STORED | {"accuracy": 1})
    with pytest.raises(ValidationError):
        STUDY.changed(accuracy=1)


def test_an_undefined_interval_lies_on_neither_side():
    assert Estimate(0.8, 0.7, 0.9).lies_above(0.5) and Estimate(0.8, 0.7, 0.9).lies_below(1)
    assert not Estimate(0.8).lies_above(0.5) and not Estimate(0.8).lies_below(1)
