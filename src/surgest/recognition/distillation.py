"""Self-distillation (Tang et al. 2022), an empirical defence against membership inference.

The model that is kept, the student, learns no annotated label: only those of teachers that never saw the video.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from surgest.core.errors import InputError
from surgest.core.grid import UNLABELLED
from surgest.recognition.recogniser import Recogniser, TrainingCase
from surgest.recognition.targets import Target


def labelled_by(teacher: Recogniser, cases: Iterable[TrainingCase], target: Target) -> Iterator[TrainingCase]:
    """Yield the cases with the teacher's labels, but for any in which the teacher sees no gesture."""
    for case in cases:
        probabilities, labelling = teacher.teach(case.encodings_of(teacher.config.inputs))
        labels, gestures = target.on_grid(labelling, case.samples)
        # What an annotator left unlabelled stays so, since it may show anything.
        labels[case.labels == UNLABELLED] = gestures[case.labels == UNLABELLED] = UNLABELLED
        if (labels != UNLABELLED).any():
            yield replace(case, labels=labels, gestures=gestures, soft_labels=probabilities.values.astype(np.float32))


def left_out_by_teachers(cases: pd.DataFrame, teachers: int) -> list[tuple[str, ...]]:
    """Return the ids of the cases that each teacher leaves out, from a table with `fold` and `operation`.

    Teachers leave out whole folds, as the fold models do. Cases of a single fold are parted by patient.
    """
    for column in ("fold", "operation"):
        if cases[column].nunique() > 1:
            teacher_of_case = pd.factorize(cases[column], sort=True)[0] % teachers
            return [tuple(left_out.index) for _, left_out in cases.groupby(teacher_of_case)]
    raise InputError("distillation needs the annotated videos of at least two patients")
