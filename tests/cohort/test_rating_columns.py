"""A column of an annotation that says yes or no of each gesture is a track."""

import pandas as pd
import pytest
from builders import write

from surgest import InputError, Taxonomy, Timeline
from surgest.annotations.track_settings import TrackSettings
from surgest.cohort.checks import load_cohort
from surgest.cohort.rules import Checker
from surgest.cohort.tables.case_table import NamedColumns
from surgest.cohort.video_files import VideoInspector
from surgest.core.timeline import Span
from surgest.features.records import Records, case_features
from surgest.features.tracks import without_partly_rated
from surgest.recognition.tracks.labels import as_timelines

TAXONOMY = Taxonomy.named("dissection")


def annotation(**columns):
    gestures = {"start_s": [0, 2, 5, 9], "end_s": [2, 5, 9, 10], "label": list("pcpc")}
    return pd.DataFrame(gestures | columns).to_csv(index=False)


def cohort_of(folder, learn=(), **files):
    """Return the cohort with a case for each keyword, whose value has its files' texts by their column."""
    for case_id, texts in files.items():
        for column, text in texts.items():
            write(folder / f"{case_id}-{column}.csv", text)
    rows = [{"case_id": key, **{column: f"{key}-{column}.csv" for column in texts}} for key, texts in files.items()]
    pd.DataFrame(rows).assign(site="one", surgeon="A").to_csv(folder / "cases.csv", index=False)
    named = NamedColumns({}, tracks=TrackSettings(learn=learn))
    return load_cohort(folder / "cases.csv", TAXONOMY, {}, named, VideoInspector(folder / "cache"), Checker())


def answers(cohort, case_id="a"):
    timeline = as_timelines(cohort.tracks[case_id], ["error"], (Span(0, 12),)).get("error", ())
    return [(each.start_s, each.end_s, each.label) for each in timeline]


@pytest.mark.parametrize("column", ["annotation", "tracks"])
@pytest.mark.parametrize(
    ("cells", "last"),
    [
        (["0", "1", "1", "0"], [(9, 10, "absent")]),
        (["No", "YES", "y", ""], []),
        (["FALSE", "TRUE", "TRUE", "n/a"], []),
        (["", "x", "X", ""], [(9, 10, "absent")]),
    ],
)
def test_it_is_a_track_however_it_is_typed_and_known_only_where_it_is_rated(tmp_path, column, cells, last):
    cohort = cohort_of(tmp_path, a={column: annotation(Error=cells)})
    assert answers(cohort) == [(0, 2, "absent"), (2, 9, "present"), *last]


def test_a_case_that_was_not_rated_has_no_answer_and_no_feature_though_it_has_other_tracks(tmp_path):
    tools = "start_s,end_s,label\n1,3,hook\n"
    cohort = cohort_of(tmp_path, a={"annotation": annotation(error=[0, 1, 0, 0])}, b={"tracks": tools})
    assert answers(cohort, "b") == []
    table = case_features(dict.fromkeys("ab", Timeline()), TAXONOMY, Records(tracks=cohort.tracks), {}, None)
    assert table[["track_time_error", "track_time_hook"]].fillna(-1).to_numpy().tolist() == [[3, -1], [-1, 2]]
    assert Records(tracks=cohort.tracks).lacking("b", ["track_time_error"]) == ["tracks"]
    for case_ids, is_kept in (("a", True), ("ab", False)):
        assert ("error" in set(without_partly_rated(cohort.tracks, case_ids)["a"]["label"])) == is_kept


def test_a_column_that_describes_the_case_or_holds_other_values_is_named_and_not_read(tmp_path):
    files = {
        case_id: {"annotation": annotation(recovered=outcome, grade=[1, 2, 3, 0])}
        for case_id, outcome in (("a", "yes"), ("b", "no"))
    }
    cohort = cohort_of(tmp_path, **files)
    assert cohort.tracks == {}
    assert any("grade, recovered" in note.replace(" and", ",") for note in cohort.notes)
    with pytest.raises(InputError, match=r"row 3: grade is to be learned, and must be yes or no \(got '2'\)"):
        cohort_of(tmp_path, ["grade"], **files)
