"""Training the track model, which learns from inner folds of its own cases which inputs to keep and how much."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.core.errors import InputError
from surgest.core.grid import UNLABELLED
from surgest.encoders.base import Encoder
from surgest.recognition.out_of_distribution import OutOfDistributionDetector
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.registry import GESTURES
from surgest.recognition.tracks.model import TrackModel, mean_vector
from surgest.recognition.tracks.scorers import Examples, Scorer, fit_patches, fit_ridge
from surgest.recognition.tracks.settings import TrackConfig, TrackModelSettings, View
from surgest.recognition.tracks.stacking import Stacking, of_views, terms_of
from surgest.recognition.tracks.views import CaseInputs, views_of

# However long the cohort is, it learns from so many samples, and from the patches of so many pictures.
MAX_SAMPLES, MAX_PICTURES = 12_000, 1200


class _Gathered(NamedTuple):
    """What is kept of the training cases once each has been read."""

    examples: dict[View, list[Examples]]
    # By the input's place: its width, and the mean vector of each case that has it.
    widths: dict[int, int]
    means: dict[int, list[tuple[TrainingCase, np.ndarray]]]


def fit_tracks(training: Training, settings: TrackModelSettings, inputs: Sequence[Encoder]) -> TrackModel:
    """Return the model of the training cases. Each is read twice, and only one is held at a time."""
    folds, labels = _inner_folds(training.cases, settings.inner_folds), training.taxonomy.gestures
    gathered = _gather(training, inputs, folds)
    if not (views := list(gathered.examples)):
        raise InputError("no case with tracks to learn has an input of `tracks.model.encoders`")
    scorers = {
        view: (fit_patches if view.by == "patch" else fit_ridge)(gathered.examples.pop(view), folds.max() + 1)
        for view in views
    }
    terms, targets = _out_of_fold(training, inputs, folds, scorers)

    of_gestures = {place for place, each in enumerate(inputs) if each.source == GESTURES}
    needs = [{view.input, *(of_gestures if view.needs_gestures else ())} for view in views]
    kept = (stacking := Stacking(terms, targets)).needed(needs)
    used = [place for place, each in enumerate(needs) if each <= set(kept)]
    stack, shares = stacking.fit(used)
    of_input = np.array([[views[place].input == each for each in kept] for place in used])
    chances = stack.probabilities(of_views(terms, used))
    config = TrackConfig(
        taxonomy=training.taxonomy,
        rate_hz=training.rate_hz,
        simulated=training.simulated,
        settings=settings,
        kept=[inputs[each] for each in kept],
        input_widths=[gathered.widths[each] for each in kept],
        views=[View(input=kept.index(views[place].input), by=views[place].by) for place in used],
        detectors={
            place: _detector(inputs[each], gathered.means[each])
            for place, each in enumerate(kept)
            if each not in of_gestures
        },
        thresholds={
            label: _threshold(*pair)
            for label, *pair in zip(labels, chances.T, targets.T, strict=True)
            if _shown(pair[1])
        },
        shares=dict(zip(labels, (shares @ of_input).round(3).tolist(), strict=True)),
    )
    return TrackModel(config, [scorers[views[place]][-1] for place in used], stack)


def _inner_folds(cases: Sequence[TrainingCase], most: int) -> np.ndarray:
    """Return each case's inner fold. Folds part the surgeons or, if there is only one, the operations."""
    surgeons = [case.surgeon for case in cases]
    groups = surgeons if len(set(surgeons)) > 1 else [case.operation for case in cases]
    return pd.factorize(pd.Series(groups), sort=True)[0] % most


def _gather(training: Training, inputs: Sequence[Encoder], folds: np.ndarray) -> _Gathered:
    gathered, rng = _Gathered(defaultdict(list), {}, defaultdict(list)), np.random.default_rng(training.seed)
    for case, fold in zip(training.cases, folds, strict=True):
        read, rows, targets = CaseInputs(inputs, list(case.encodings), training.rate_hz), *_sampled(case, training)
        for view in filter(read.has, views_of(inputs)):
            source = read.inputs[view.input]
            if view.by == "patch":
                pictures, firsts = np.unique(source.of_sample[rows], return_index=True)
                drawn = _drawn(targets[firsts], max(MAX_PICTURES // len(training.cases), 1), rng)
                examples = source.tokens(pictures[drawn])[:, 1:].astype(np.float16), targets[firsts[drawn]]
            else:
                vectors, of_sample = read.rows(view)
                examples = vectors[of_sample[rows]], targets
            gathered.examples[view].append(Examples(*examples, fold))
            if view.by == "sample":
                gathered.widths[view.input] = source.width
                gathered.means[view.input].append((case, mean_vector(source)))
    return gathered


def _out_of_fold(
    training: Training, inputs: Sequence[Encoder], folds: np.ndarray, scorers: dict[View, list[Scorer]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms and the targets of the sampled rows, each from scorers that left its inner fold out."""
    terms, targets = [], []
    for case, fold in zip(training.cases, folds, strict=True):
        read, rows, of_case = CaseInputs(inputs, list(case.encodings), training.rate_hz), *_sampled(case, training)
        scores = [by_fold[fold].scores(read, view) for view, by_fold in scorers.items()]
        terms.append(terms_of(scores, read.samples, training.rate_hz)[rows])
        targets.append(of_case)
    return np.concatenate(terms), np.concatenate(targets)


def _sampled(case: TrainingCase, training: Training) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced rows of a case at which some label is known, and their targets, which are NaN where not."""
    known = np.flatnonzero((case.labels != UNLABELLED).any(axis=1))
    count = min(len(known), max(MAX_SAMPLES // len(training.cases), 2))
    rows = known[np.linspace(0, len(known) - 1, count).round().astype(int)]
    given = case.labels if case.soft_labels is None else case.soft_labels
    return rows, np.where(case.labels[rows] == UNLABELLED, np.nan, given[rows]).astype(np.float32)


def _drawn(targets: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to so many rows of targets (n, labels), with those of a rare label likelier to be among them."""
    if len(targets) <= most:
        return np.arange(len(targets))
    present = np.nan_to_num(targets).astype(float)
    weights = 1 / len(targets) + (present / present.sum(axis=0).clip(1)).mean(axis=1)
    return np.sort(rng.choice(len(targets), most, replace=False, p=weights / weights.sum()))


def _shown(targets: np.ndarray) -> bool:
    return bool(np.nansum(targets) > 0)


def _threshold(chances: np.ndarray, targets: np.ndarray) -> float:
    """Return the probability above which a label is predicted for as much of the time as it was annotated."""
    known = ~np.isnan(targets)
    share = targets[known].mean()
    # Where the model knows nothing, every chance is the same, and the commoner answer is given.
    is_flat = np.ptp(chances[known]) < 1e-6 or share == 1
    return 0.5 if is_flat else float(np.quantile(chances[known], 1 - share))


def _detector(encoder: Encoder, means: Sequence[tuple[TrainingCase, np.ndarray]]) -> OutOfDistributionDetector:
    vectors = [encoder.for_detector(mean) for _, mean in means]
    return OutOfDistributionDetector.learn(
        vectors, [case.site for case, _ in means], [case.surgeon for case, _ in means]
    )
