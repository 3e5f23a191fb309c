from types import SimpleNamespace

from surgest.audits.gate_settings import Floors, Gaps
from surgest.experiments.kinds.base import Subject
from surgest.experiments.promotion.compatibility import misfit
from surgest.experiments.promotion.gates import _fairness_gap, _worst_site
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome

BLOOD_LOSS = Subject("outcomes", "loss", kind_of(Outcome(kind="continuous", better="lower")), overall=0.1, spread=200)


def fairness(**gaps):
    def figures(gap):
        return {"measures": {"mae": {"gap": gap}, "mean_error": {"gap": 1}}, "small_groups": 0}

    attributes = {name: {"outcomes": {"loss": figures(gap)}} for name, gap in gaps.items()}
    return {"named_attributes": list(gaps), "attributes": attributes}


def test_the_widest_gap_decides_and_an_attribute_that_cannot_be_judged_fails():
    assert _fairness_gap(BLOOD_LOSS, fairness(sex=20, age=99), Gaps()) == (
        True,
        "mae differs by 99 with age, and the limit is 100",
    )
    for audit in (fairness(sex=20, age=101), fairness(sex=20, age=None), fairness()):
        assert not _fairness_gap(BLOOD_LOSS, audit, Gaps())[0]


def test_a_cohort_of_one_site_is_held_to_the_floor_as_a_whole():
    audit = {"of_one_site": {"outcomes": ["loss"]}}
    assert [_worst_site(BLOOD_LOSS, audit, Floors(spearman=floor))[0] for floor in (0, 0.2)] == [True, False]
    assert not _worst_site(BLOOD_LOSS, {"of_one_site": {"outcomes": []}}, Floors(spearman=-1))[0]


def test_an_outcome_model_fits_only_its_own_recogniser_and_taxonomy():
    def champions(segmenter_files, segmenter_labels, **made_by):
        tags = {"surgest-outcome": {"labels_hash": "a", **made_by}}
        tags["surgest-segmenter"] = {"files_hash": segmenter_files, "labels_hash": segmenter_labels}
        return {name: SimpleNamespace(name=name, version=1, tags=own) for name, own in tags.items()}

    assert misfit(champions("x", "a", recogniser="segmenter", recogniser_hash="x"), "segmenter") is None
    assert "without its own" in misfit(champions("y", "a", recogniser="segmenter", recogniser_hash="x"), "segmenter")
    assert "of surgest-frame" in misfit(champions("x", "a", recogniser="frame_model", recogniser_hash="x"), "segmenter")
    assert "another taxonomy" in misfit(champions("x", "b"), "segmenter")
