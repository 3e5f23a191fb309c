"""Distillation against membership inference: the model that is kept sees no annotation, only teachers' labels.

Both ways are empirical defences. On the annotated videos it is the self-distillation of Tang et al. (2022), and on
unannotated ones the distillation for membership privacy of Shejwalkar and Houmansadr (2021).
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

KEY = "segmenter.distillation"


def labelled_by_teachers(training: Training, settings: SegmenterSettings) -> list[TrainingCase]:
    """The cases that the student learns from. None of them trained the teacher that labelled it."""
    assert settings.distillation
    if settings.distillation.videos == "unannotated":
        if not training.unannotated:
            raise InputError(
                f"{KEY}: every fold needs unannotated videos of its own sites and surgeons, and one has none; "
                "add some, or set `videos: annotated`"
            )
        lessons = [(training.cases, training.unannotated)]
    else:
        parts = _parts(training.cases, settings.distillation.teachers, training.seed)
        lessons = [
            (list(compress(training.cases, parts != part)), list(compress(training.cases, parts == part)))
            for part in np.unique(parts)
        ]
    labelled = []
    for number, (teaching, pupils) in enumerate(lessons, start=1):
        seed = int(np.random.SeedSequence([training.seed, number]).generate_state(1)[0])
        teacher, _ = fit_segmenter(replace(training, cases=teaching, seed=seed), settings)
        labelled += [_relabelled(case, teacher) for case in pupils]
    return labelled


def _parts(cases: Sequence[TrainingCase], count: int, seed: int) -> np.ndarray:
    """For each case, the teacher that leaves it out.

    It leaves out whole surgeons, if there are two. One that had seen a surgeon's other videos would pass on much of
    what it had learned by heart from them.
    """
    for units in ([case.surgeon for case in cases], [case.operation for case in cases]):
        if len(order := np.random.default_rng(seed).permutation(sorted(set(units))).tolist()) > 1:
            return np.array([order.index(each) % count for each in units])
    raise InputError(f"{KEY}: every fold needs the annotated videos of at least two patients")


def _relabelled(case: TrainingCase, teacher: Segmenter) -> TrainingCase:
    """What an annotator left unlabelled stays so, since it may show anything."""
    config, samples = teacher.config, case.samples
    probabilities, timeline = teacher.recognise(case.encodings, WHOLE_RECORDING)
    labels = label_indices(timeline, config.taxonomy.gestures, samples, config.rate_hz)
    gestures = gesture_numbers(timeline, samples, config.rate_hz)
    if not (left_out := case.labels == UNLABELLED).all():
        labels[left_out] = gestures[left_out] = UNLABELLED
    return replace(case, labels=labels, gestures=gestures, soft_labels=probabilities.values.astype(np.float32))
