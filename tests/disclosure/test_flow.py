"""The counts of exclusions, against a reader who subtracts those that are shown from their total."""

import numpy as np
import pandas as pd
import pytest

from surgest.manuscript.flow import Selection, controlled_flows, controlled_screening


def flow_of(*excluded):
    """Return the published flow of an analysis of 30 cases, which excludes so many for each reason."""
    groups = np.repeat(np.arange(1 + len(excluded)), [30, *excluded])
    flags = dict.fromkeys(("holdout", "model_labelled"), False) | {"has_video": True, "annotated": True}
    cases = pd.DataFrame({"site": "a", "surgeon": "b", "fold": 0 * groups, "origin": "person", **flags})
    cases["cluster"] = cases["surgeon"]
    reasons = {f"reason {place}": groups == place for place in range(1, 1 + len(excluded))}
    return controlled_flows(cases, [Selection(groups == 0, reasons)])[0][0]


def test_large_counts_are_shown():
    assert list(flow_of(7, 12).reasons.values()) == [7, 12]


@pytest.mark.parametrize("excluded", [(2, 9, 20), (1, 6), (4, 4, 11)])
def test_a_small_count_is_hidden_with_another_so_that_the_total_does_not_give_it(excluded):
    flow = flow_of(*excluded)
    shown = [count for count in flow.reasons.values() if count is not None]
    hidden = len(flow.reasons) - len(shown)
    assert min(shown, default=5) >= 5
    assert hidden >= 2 and flow.excluded - sum(shown) > hidden


@pytest.mark.parametrize("excluded", [(3,), (1, 1)])
def test_reasons_are_withheld_where_no_hiding_would_protect_them(excluded):
    assert flow_of(*excluded).reasons == {}


@pytest.mark.parametrize(
    ("counts", "excluded", "shown"),
    [
        ({"no consent": 9, "converted": 6}, 15, {"no consent": 9, "converted": 6}),
        ({"no consent": 9, "converted": 6, "fell from a ladder": 1}, 16, {"no consent": 9, "other reasons": 7}),
        ({"no consent": 9, "Dr Miller declined": 5}, 14, {"no consent": 9, "other reasons": 5}),
        ({"no consent": 9, "converted": 2}, 11, {}),
        ({"no consent": 2}, None, {}),
    ],
)
def test_a_users_reasons_for_exclusion_show_no_small_count_and_no_name(counts, excluded, shown):
    reasons = [reason for reason, count in counts.items() for _ in range(count)]
    screening = controlled_screening(reasons, pd.DataFrame({"surgeon": ["Ann Miller", "B"]}))
    assert (screening.excluded, screening.reasons) == (excluded, shown)
