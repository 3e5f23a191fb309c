import numpy as np
import pytest
from builders import timeline, triples, write

from surgest import InputError, Taxonomy, read_probabilities, read_timelines
from surgest.annotations.timeline_csv import timeline_csv

CLEAN = "start_s,end_s,label\n0,1.5,découpe\n1.5,62.25,p\n"
EXPECTED = [(0, 1.5, "découpe"), (1.5, 62.25, "p")]

AS_SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "accents as macOS stores them": CLEAN.replace("é", "e\u0301").encode(),
    "Windows code page": CLEAN.encode("cp1252"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "title and empty rows": ("Case notes,,\n\n" + CLEAN + ",,\n\n").encode(),
    "typed header and spaces": " Start (s), END_S ,Label\n0, 1.5 , découpe\n1.5,62.25,p ".encode(),
    "clock times out of order": "start_s,end_s,label\n0:01.5,0:01:02.250,p\n0:00,0:01.5,découpe\n".encode(),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    (tmp_path / "a.csv").write_bytes(AS_SAVED[form])
    assert triples(read_timelines(tmp_path / "a.csv")["a"]) == EXPECTED


def test_ids_and_labels_are_text(tmp_path):
    path = write(tmp_path / "a.csv", "case_id,start_s,end_s,label\n007,0,1,NA\n7,0,1,01\n")
    assert {case: each.gestures[0].label for case, each in read_timelines(path).items()} == {"007": "NA", "7": "01"}


def test_every_fault_is_named_with_its_row(tmp_path):
    path = write(tmp_path / "a.csv", "start_s,end_s,label\n0,9,p\n1,2,c\n12,11,p\nsoon,20,p\n20,21,\n30,31,peal\n")
    with pytest.raises(InputError) as raised:
        read_timelines(path, Taxonomy.named("dissection"))
    assert [line.split(", ", 1)[1] for line in str(raised.value).splitlines()[1:]] == [
        "row 3: starts at 1 s, before the gesture in row 2 ends at 9 s; mend that, or give the taxonomy a `priority`",
        "row 4: ends at 11 s, which is not after its start at 12 s",
        "row 5: start_s 'soon' is not a time; use seconds, mm:ss or hh:mm:ss",
        "row 6: label is empty",
        "row 7: the label 'peal' is not in the taxonomy; did you mean 'peel'?",
    ]


def test_a_number_that_could_be_a_thousand_times_larger_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="thousands separator"):
        read_timelines(write(tmp_path / "a.csv", 'start_s,end_s,label\n0.5,"1,234",p\n'))


def test_a_taxonomy_forgives_letter_case_and_takes_display_names(tmp_path):
    path = write(tmp_path / "a.csv", "start_s,end_s,label\n0,1,P\n1,2,Cold  Cut\n")
    assert [each.label for each in read_timelines(path, Taxonomy.named("dissection"))["a"]] == ["p", "c"]


@pytest.mark.parametrize("label", ["=1+1", "-x", "@a", "'=1", 'a,"b"', "<script>"])
def test_a_label_stays_text_in_a_spreadsheet_and_comes_back_whole(tmp_path, label):
    text = timeline_csv(timeline((0, 1, label)))
    assert text.splitlines()[1].split(",")[2][0] not in "=+-@"
    assert read_timelines(write(tmp_path / "a.csv", text))["a"].gestures[0].label == label


def test_random_timelines_come_back_from_their_file(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(10):
        edges = np.cumsum(rng.integers(1, 200_000, 30)) / 1000
        written = timeline(
            *((edges[i], edges[i + 1], rng.choice(["p", "c"])) for i in np.flatnonzero(rng.random(29) < 0.8))
        )
        assert triples(read_timelines(write(tmp_path / "a.csv", timeline_csv(written)))["a"]) == triples(written)


def test_probabilities_take_their_rate_from_rounded_times(tmp_path):
    rows = "".join(f"{k / 6:.2f},1,0\n" for k in [*range(60), *range(120, 180)])
    probabilities = read_probabilities(write(tmp_path / "p.csv", "time_s,p,c\n" + rows))
    assert probabilities.samples.tolist() == [*range(60), *range(120, 180)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("0,80,20\n1,0,1\n", "row 2: p '80' is not a probability"), ("0,1,0\n0,1,0\n", "row 3: time_s '0' appears twice")],
)
def test_bad_probabilities_are_named(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_probabilities(write(tmp_path / "p.csv", "time_s,p,c\n" + rows))
