"""The description of a cohort's gestures, against timelines that are counted by hand."""

import pandas as pd
import pytest

from surgest.analyses.gestures.computation import (
    GestureResult,
    confusion,
    described,
    gesture_table,
    without_small_groups,
)
from surgest.core.timeline import Gesture, Timeline

LABELS = ("a", "b", "rare")
SITES = pd.Series(["north"] * 8 + ["south"] * 6 + ["tiny"] * 2).rename(str)


def gestures_with(boundary_s):
    """Return 10 s of two gestures for each case. The first case also has a rare one, and an excluded one."""
    timelines = dict.fromkeys(SITES.index, Timeline([Gesture(0, boundary_s, "a"), Gesture(boundary_s, 10, "b")]))
    timelines["0"] = Timeline([*timelines["0"], Gesture(10, 11, "rare"), Gesture(11, 20, "excluded")])
    return gesture_table(timelines, SITES, LABELS)


@pytest.fixture(scope="module")
def result():
    annotated = gestures_with(4)
    confused = confusion(annotated, gestures_with(3), LABELS)
    return GestureResult(timelines={"annotated": described(annotated, LABELS)}, confusion=confused, simulated=True)


def test_gestures_are_counted_and_their_time_is_shared_out(result):
    found = result.timelines["annotated"]
    assert (found.cohort.total.cases, found.cohort.total.per_case) == (16, 33 / 16)
    first = found.sites["south"].labels["a"]
    assert (first.per_case, first.mean_length_s, first.percent_of_time) == (1, 4, 40)
    assert result.confusion["a"].percent_taken_for == {"a": 75, "b": 25, "rare": 0}


def test_the_order_of_the_sites_does_not_follow_their_names():
    table = gestures_with(4)
    renamed = table.assign(site=table["site"].map({"north": "z", "south": "a", "tiny": "m"}))
    assert list(described(renamed, LABELS).sites) == ["z", "a", "m"]


def test_the_metrics_have_no_count_no_rare_gesture_and_no_site_that_gives_a_small_one_away(result):
    published = without_small_groups(result)
    found = published.timelines["annotated"]
    assert (set(found.sites), set(found.cohort.labels), set(published.confusion)) == ({"north"}, {"a", "b"}, {"a", "b"})
    assert "cases" not in published.model_dump_json()
