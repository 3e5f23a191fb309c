"""Self-distillation (Tang et al. 2022), an empirical defence against membership inference.

The model that is kept sees no annotation, only the labels of teachers that never saw the video.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from surgest.core.errors import InputError
from surgest.core.grid import UNLABELLED, gesture_numbers, label_indices
from surgest.core.timeline import WHOLE_RECORDING
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.segmenter.fitting import fit_segmenter
from surgest.recognition.segmenter.model import Segmenter
from surgest.recognition.segmenter.settings import SegmenterSettings


def labelled_by_teachers(training: Training, settings: SegmenterSettings) -> list[TrainingCase]:
    """The cases that the student learns from. None of them trained the teacher that labelled it."""
    assert settings.distillation
    parts, labelled = _parts(training.cases, settings.distillation.teachers, training.seed), []
    for number, part in enumerate(np.unique(parts), start=1):
        seed = int(np.random.SeedSequence([training.seed, number]).generate_state(1)[0])
        others = list(compress(training.cases, parts != part))
        teacher, _ = fit_segmenter(replace(training, cases=others, seed=seed), settings)
        labelled += [_relabelled(case, teacher) for case in compress(training.cases, parts == part)]
    return labelled


def _parts(cases: Sequence[TrainingCase], count: int, seed: int) -> np.ndarray:
    """For each case, the teacher that leaves it out.

    It leaves out whole surgeons, if there are two. One that had seen a surgeon's other videos would pass on much of
    what it had learned by heart from them.
    """
    for units in ([case.surgeon for case in cases], [case.operation for case in cases]):
        if len(order := np.random.default_rng(seed).permutation(sorted(set(units))).tolist()) > 1:
            return np.array([order.index(each) % count for each in units])
    raise InputError("segmenter.distillation: every fold needs the annotated videos of at least two patients")


def _relabelled(case: TrainingCase, teacher: Segmenter) -> TrainingCase:
    """What an annotator left unlabelled stays so, since it may show anything."""
    config, samples = teacher.config, case.samples
    probabilities, timeline = teacher.recognise(list(case.encodings), WHOLE_RECORDING)
    labels = label_indices(timeline, config.taxonomy.gestures, samples, config.rate_hz)
    gestures = gesture_numbers(timeline, samples, config.rate_hz)
    labels[case.labels == UNLABELLED] = gestures[case.labels == UNLABELLED] = UNLABELLED
    return replace(case, labels=labels, gestures=gestures, soft_labels=probabilities.values.astype(np.float32))
