import io
import json

import numpy as np
import pympi
import pytest
import webvtt
from builders import numbered_video, timeline, triples, write

from surgest import InputError, Taxonomy, convert_annotation, read_timelines
from surgest.annotations.timeline_csv import timeline_csv
from surgest.core.grid import gesture_numbers

FORMATS = ["csv", "elan", "boris", "label-studio", "webvtt"]
LABELS = ["p", "cold cut", "=1+1", "<script>", "a --> b", "&amp;", 'é "q", |', "007", "-1", "'", "切开"]


def random_timeline(rng, rate_hz, predicted):
    edges = np.cumsum(rng.integers(1, rng.choice([3, 40, 2000]), 30)) / rate_hz
    labels = rng.choice(LABELS, rng.integers(1, 6))
    return timeline(
        *(
            (edges[i], edges[i + 1], str(rng.choice(labels)), round(rng.random(), 6) if predicted else None)
            for i in np.flatnonzero(rng.random(29) < 0.8)
        )
    )


def there_and_back(folder, written, to, fps):
    text = convert_annotation(write(folder / "a.csv", timeline_csv(written)), to, to_fps=fps)
    return text, read_timelines(write(folder / "back", text), fps=fps)["back"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("to", FORMATS)
def test_a_timeline_comes_back_whole_and_a_models_is_marked(tmp_path, to, seed):
    predicted = seed % 3 > 0
    written = random_timeline(np.random.default_rng(seed), 5, predicted)
    text, back = there_and_back(tmp_path, written, to, 25)
    assert triples(back) == triples(written)
    assert [each.confidence for each in back] == [each.confidence for each in written]
    assert ("model-labelled" in text) == (predicted and to != "csv")
    assert back.origin == ("person" if not predicted else "model" if to in ("csv", "label-studio") else "corrected")
    assert "<script>" not in text or to in ("csv", "boris", "label-studio")


@pytest.mark.parametrize("to", FORMATS)
def test_times_between_milliseconds_keep_every_samples_gesture(tmp_path, to):
    written, samples = random_timeline(np.random.default_rng(0), 6, True), np.arange(60_000)
    _, back = there_and_back(tmp_path, written, to, 30)
    assert np.array_equal(gesture_numbers(back, samples, 6), gesture_numbers(written, samples, 6))


@pytest.fixture
def predicted(tmp_path):
    return write(tmp_path / "a.csv", "start_s,end_s,label,confidence\n0.2,1,p,0.9\n1,2.4,p,0.5\n3,3.6,c,0.7\n")


def test_another_library_reads_and_corrects_our_elan_file(tmp_path, predicted):
    video = numbered_video(tmp_path / "op é.mp4")
    text = convert_annotation(predicted, "elan", Taxonomy.named("dissection"), video=[video])
    document = pympi.Eaf(str(write(tmp_path / "a.eaf", text)))
    assert document.get_annotation_data_for_tier("gestures") == [(200, 1000, "p"), (1000, 2400, "p"), (3000, 3600, "c")]
    assert document.media_descriptors[0]["MEDIA_URL"] == video.as_uri()
    assert len(document.get_cv_entries("labels")) == 10
    document.remove_annotation("gestures", 3300)
    document.add_annotation("gestures", 2400, 3000, "g")
    document.to_file(str(tmp_path / "corrected.eaf"))
    assert triples(read_timelines(tmp_path / "corrected.eaf")["corrected"]) == [
        (0.2, 1, "p"),
        (1, 2.4, "p"),
        (2.4, 3, "g"),
    ]
    assert "model-labelled" in convert_annotation(tmp_path / "corrected.eaf", "webvtt")


def test_another_library_reads_our_subtitles(predicted):
    cues = webvtt.from_buffer(io.StringIO(convert_annotation(predicted, "webvtt")))
    assert [(cue.start, cue.end, cue.text) for cue in cues][1:] == [
        ("00:00:01.000", "00:00:02.400", "p"),
        ("00:00:03.000", "00:00:03.600", "c"),
    ]


def test_boris_gets_no_two_events_of_one_behaviour_at_one_time(predicted):
    (observation,) = json.loads(convert_annotation(predicted, "boris"))["observations"].values()
    assert [event[0] for event in observation["events"]] == [0.2, 0.999, 1, 2.4, 3, 3.6]


def test_in_label_studio_a_correction_takes_the_place_of_the_prediction(tmp_path, predicted):
    with pytest.raises(InputError, match="--to-fps"):
        convert_annotation(predicted, "label-studio")
    (task,) = json.loads(convert_annotation(predicted, "label-studio", to_fps=25))
    first = task["predictions"][0]["result"][0]
    assert first["value"]["ranges"] == [{"start": 6, "end": 25}]
    exported = write(
        tmp_path / "export.json", json.dumps([task | {"annotations": [{"result": [first]}], "predictions": [1]}])
    )
    assert triples(read_timelines(exported, fps=25)["export"]) == [(0.2, 1, "p")]
    assert "model-labelled" in convert_annotation(exported, "elan", fps=25)
    assert read_timelines(exported, fps=25)["export"].origin == "corrected"
