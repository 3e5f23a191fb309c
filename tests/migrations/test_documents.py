"""Stored JSON of format 1, where the archives of the releases have no example."""

import pytest

from surgest import InputError
from surgest.cohort.corrections import Correction
from surgest.recognition.segmenter.config import SegmenterConfig


@pytest.mark.parametrize(
    ("origin", "annotation_hash", "counts_as"),
    [("annotated", "a", "corrected"), ("predicted", None, "corrected"), ("annotated", None, "person")],
)
def test_a_correction_was_made_beside_a_model_unless_it_began_from_nothing(origin, annotation_hash, counts_as):
    stored = {"format_version": 1, "case_id": "a", "saved_at": "2025-01-01T00:00:00Z", "author": "x", "origin": origin}
    stored |= {"annotation_hash": annotation_hash, "footage_hashes": [], "window": [[0, 1]], "gestures": []}
    correction = Correction.parse(stored, "0001.json")
    assert (correction.timeline.origin, "outcome" in correction.in_view) == (counts_as, True)


def test_a_damaged_config_of_an_old_format_is_named():
    with pytest.raises(InputError, match=r"config\.json: cannot be read as format version 1"):
        SegmenterConfig.parse({"format_version": 1, "habits": 3}, "config.json")
