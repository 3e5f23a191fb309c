"""Self-training (Lee 2013): a first segmenter labels the unannotated videos, and a second learns from those too."""

from dataclasses import replace

from surgest.core.grid import gesture_numbers, label_indices
from surgest.core.timeline import WHOLE_RECORDING
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.segmenter.fitting import fit_segmenter
from surgest.recognition.segmenter.settings import SegmenterSettings


def labelled_by_first_model(training: Training, settings: SegmenterSettings) -> list[TrainingCase]:
    """The unannotated cases, but for those unlike the annotated ones, whose timelines would teach nothing true."""
    if not training.unannotated:
        return []
    teacher, found = fit_segmenter(training, settings)[0], []
    for case in training.unannotated:
        encodings = teacher.encode(list(case.encodings))
        if not teacher.is_out_of_distribution(encodings):
            timeline, grid = teacher.recognise(encodings, WHOLE_RECORDING)[1], (case.samples, training.rate_hz)
            labels = label_indices(timeline, training.taxonomy.gestures, *grid)
            found.append(replace(case, labels=labels, gestures=gesture_numbers(timeline, *grid)))
    return found
