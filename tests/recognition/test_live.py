import os
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from builders import number_in, numbered_picture, numbered_video, triples, write_video
from test_segmenter_training import TAXONOMY, case, fitted

from surgest import InputError
from surgest.encoders.encoding import Encoding
from surgest.outcomes.trained.running_ranges import ranges_at
from surgest.recognition.evaluation import Prediction
from surgest.recognition.recogniser import Training
from surgest.recognition.segmenter.live import SETTLING_S, LiveDecoder, StreamingSegmenter, replayed
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.recognition.segmenter.training import fit_segmenter
from surgest.video.live import arrivals


@pytest.fixture(scope="module")
def causal():
    return fitted(8, causal="all", recurrent=True, decoders=0)


def numbers(source, **options):
    return [number_in(each.picture.to_ndarray(format="gray")) for each in arrivals(source, 5, **options)]


def test_a_stream_gives_the_causal_models_own_probabilities(causal):
    encodings, stream = case(9).encodings, StreamingSegmenter(causal)
    values, boundaries = zip(*map(stream.step, zip(*(each.vectors for each in encodings), strict=True)), strict=True)
    offline = causal.evidence(encodings)
    assert np.array(values) == pytest.approx(offline.probabilities.values, abs=1e-5)
    assert np.array(boundaries) == pytest.approx(offline.boundaries, abs=1e-4)
    assert not stream.is_out_of_distribution
    for _ in range(200):
        stream.step([np.array([1, -1], np.float16)] * 2)
    assert stream.is_out_of_distribution


def test_a_stream_centres_on_the_latest_samples_as_the_offline_model_does():
    settings = SegmenterSettings(
        profile="quick",
        encoders=[{"kind": "edges", "grid": (1, 1), "centre_samples": 9}],
        network={"width": 8, "blocks": 2, "causal": "all"},
        schedule={"epochs": 1},
    )
    narrow = case(0)
    wide = Encoding(narrow.samples, np.resize(narrow.encodings[0].vectors, (len(narrow.samples), 7)))
    model = fit_segmenter(Training([replace(narrow, encodings=[wide])], TAXONOMY, 5, seed=0), settings)[0]
    stream = StreamingSegmenter(model)
    values = [stream.step([each])[0] for each in wide.vectors]
    assert np.array(values) == pytest.approx(model.probabilities([wide]).values, abs=1e-3)


def test_with_a_margin_the_label_changes_as_soon_as_another_leads_by_that_much(causal):
    decoding = causal.config.settings.decoding.model_copy(update={"live_margin": np.log(2), "live_order_weight": 0})
    settings = causal.config.settings.model_copy(update={"decoding": decoding})
    decoder = LiveDecoder(causal.config.model_copy(update={"settings": settings}))
    chances = [[0.8, 0.1, 0.1], [0.35, 0.55, 0.1], [0.25, 0.65, 0.1], [0.5, 0.4, 0.1]]
    assert "".join(decoder.add(np.array(each), np.zeros(2)) for each in chances) == "aabb"


def test_an_unusual_change_of_gesture_needs_a_wider_margin(causal):
    decoding = causal.config.settings.decoding.model_copy(update={"live_margin": 0.4})
    settings = causal.config.settings.model_copy(update={"decoding": decoding})
    priors = causal.config.priors.model_copy(update={"transitions": ((0.01, 0.98, 0.01),) * 3})
    config = causal.config.model_copy(update={"settings": settings, "priors": priors})
    for then, said in (([0.3, 0.6, 0.1], "ab"), ([0.3, 0.1, 0.6], "aa"), ([0.1, 0.1, 0.8], "ac")):
        decoder = LiveDecoder(config)
        assert "".join(decoder.add(np.array(each), np.zeros(2)) for each in ([0.8, 0.1, 0.1], then)) == said


def test_settled_gestures_come_soon_never_change_and_are_mostly_right(causal):
    new, decoder, said = case(9), LiveDecoder(causal.config), []
    evidence = causal.evidence(new.encodings)
    for sample, row in enumerate(zip(evidence.probabilities.values, evidence.boundaries, strict=True), start=1):
        decoder.add(*row)
        said += [(sample / 5 - each.end_s, each) for each in decoder.settled[len(said) :]]
    delays_s, gestures = zip(*said, strict=True)
    assert min(delays_s) == pytest.approx(SETTLING_S) == np.median(delays_s)
    timelines, truth = replayed(evidence, causal.config), new.timeline("abc", 5)
    assert triples(timelines["settled"])[: len(said)] == triples(gestures)
    assert sum(each.duration_s for each in timelines["settled"]) == pytest.approx(len(new.labels) / 5)
    at_once, settled = (
        Prediction(truth, evidence.probabilities, each).scores()["accuracy"] for each in timelines.values()
    )
    assert 70 < at_once < settled


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_a_file_is_sampled_on_the_grid_and_no_sooner_than_real_time(tmp_path, name):
    video = numbered_video(tmp_path / name, seconds=1, codec="mpeg4")
    assert numbers(video, paced=False) == [0, 5, 10, 15, 20]
    # A picture that is not paced is due at once, and so never early either.
    dues = [each.due for each in arrivals(video, 5) if time.monotonic() >= each.due]
    assert np.diff(dues) == pytest.approx([0.2] * 4)


def test_a_pipe_gives_samples_before_it_ends(tmp_path):
    content, pipe, heard = (
        numbered_video(tmp_path / "a.ts", seconds=8).read_bytes(),
        tmp_path / "pipe",
        threading.Event(),
    )
    os.mkfifo(pipe)

    def send():
        with pipe.open("wb", buffering=0) as file:
            file.write(content[: len(content) // 2])
            if heard.wait(60):
                file.write(content[len(content) // 2 :])

    threading.Thread(target=send, daemon=True).start()
    seen = []
    for each in arrivals(pipe, 5):
        heard.set()
        seen.append(number_in(each.picture.to_ndarray(format="gray")))
    assert seen == list(range(0, 200, 5))


def piped(tmp_path, content):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    return pipe


def test_a_streams_clock_that_jumps_is_closed_up_but_a_file_keeps_its_gap(tmp_path, caplog):
    stamps = [*range(25), *range(500, 525)]
    video = write_video(tmp_path / "a.mkv", [numbered_picture(n) for n in range(50)], stamps=stamps)
    assert numbers(piped(tmp_path, video.read_bytes())) == list(range(0, 50, 5))
    assert "jumps" in caplog.text
    assert len(numbers(video, paced=False)) == 105
    with pytest.raises(InputError, match="no such file"):
        numbers("rtsp://127.0.0.1:1/camera")


@pytest.mark.parametrize("skipped", [40, 77, 130])
def test_a_stream_is_joined_at_its_next_key_picture(tmp_path, skipped):
    video = write_video(tmp_path / "a.ts", [numbered_picture(n % 250) for n in range(500)])
    seen = numbers(piped(tmp_path, video.read_bytes()[188 * skipped :]))
    assert (len(seen) >= 50, set(np.diff(seen) % 250)) == (True, {5})


def test_a_range_holds_nine_in_ten_good_cases_and_needs_ten():
    good = pd.DataFrame({"often": np.arange(101.0), "rare": [1.0] * 9 + [np.nan] * 92})
    (found,) = ranges_at(30, "recovered", good, {"often": True, "rare": True})
    assert (found.feature, found.low, found.high, found.good_cases) == ("often", 5, 95, 101)
