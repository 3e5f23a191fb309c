"""From annotated cases to a whole segmenter. It is handed its cases, and can see no others."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import cast

import numpy as np
from torch import nn

from surgest.core.errors import InputError
from surgest.core.grid import gesture_numbers, label_indices, stretches
from surgest.core.lazy import Lazy
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoding
from surgest.recognition.frame.recogniser import fit_frame_model
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.segmenter.clips import Clip
from surgest.recognition.segmenter.config import SegmenterConfig
from surgest.recognition.segmenter.model import Segmenter, network_input
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.recognition.segmenter.targets import with_gaps
from surgest.recognition.segmenter.training import train_network
from surgest.recognition.sequence_model import learn_detector
from surgest.training.loop import History
from surgest.training.streaming import CaseStream


def fit_segmenter(training: Training, settings: SegmenterSettings) -> tuple[Segmenter, list[History]]:
    """Return a segmenter and the history of each network. Calibrating it takes cases that it has not seen."""
    labels, rate_hz, seed = training.taxonomy.gestures, training.rate_hz, training.seed
    networks, histories, detectors, finetuned = nn.ModuleList(), [], [], {}
    start = cast(Segmenter | None, training.start)
    for index, (encoder, read) in enumerate(zip(settings.encoders, settings.inputs, strict=True)):
        if not (cases := [case for case in training.cases if read.source not in case.lacks]):
            raise InputError(f"the segmenter reads {read.source}, but in one of its folds no annotated case has any")
        if frame_settings := settings.finetuned.get(index):
            one_input = replace(training, cases=[replace(case, encodings=[case.encodings[index]]) for case in cases])
            finetuned[index] = (
                start.finetuned[index] if start else fit_frame_model(one_input, frame_settings, [read])[0]
            )
            encodings: Sequence[Encoding] = [finetuned[index].encode(case.encodings[index]) for case in cases]
        else:
            encodings = Lazy(itemgetter(index), [case.encodings for case in cases])
        clips = _training_clips(replace(training, cases=cases), encodings, encoder, settings)
        for _ in range(settings.networks_per_encoder):
            network_seed = int(np.random.SeedSequence([seed, len(networks)]).generate_state(1)[0])
            earlier = start.networks[len(networks)] if start else None
            network, history = train_network(clips, encoder, len(labels), settings, network_seed, earlier)
            networks.append(network)
            histories.append(history)
        detector = learn_detector(encodings, cases, read)
        detectors.append(detector.beside(start.config.detectors[index]) if start else detector)
    priors = GesturePriors.learn([case.timeline(labels, rate_hz) for case in training.cases], labels)
    config = SegmenterConfig(
        taxonomy=training.taxonomy,
        rate_hz=rate_hz,
        settings=settings,
        priors=priors.after(start.config.priors, len(training.cases)) if start else priors,
        detectors=tuple(detectors),
        simulated=training.simulated,
    )
    return Segmenter(config, networks, finetuned), histories


def _training_clips(
    training: Training, encodings: Sequence[Encoding], encoder: Encoder, settings: SegmenterSettings
) -> CaseStream[list[Clip]]:
    def of_case(index: int) -> list[Clip]:
        case, encoding = training.cases[index], encodings[index]
        labels = with_gaps(case.labels, case.gestures, training.rate_hz) if settings.network.gaps else case.labels
        whole = Clip(network_input(encoding, encoder, settings), labels, case.gestures, case.soft_labels)
        if len(samples := encoding.present().samples) < len(encoding.samples):
            whole = whole.take(np.isin(encoding.samples, samples))
        return [whole.take(part) for part in stretches(samples)]

    return CaseStream(Lazy(of_case, range(len(encodings))), lambda clips: sum(each.vectors.nbytes for each in clips))


def labelled_by_first_model(training: Training, settings: SegmenterSettings) -> list[TrainingCase]:
    """Return the unannotated cases with a first segmenter's labels, for self-training (Lee 2013).

    Those that are out of distribution are left out, since their timelines would teach nothing true.
    """
    if not training.unannotated:
        return []
    teacher, labelled = fit_segmenter(training, settings)[0], []
    for case in training.unannotated:
        encodings = teacher.encode(list(case.encodings))
        if not teacher.is_out_of_distribution(encodings):
            timeline, grid = teacher.recognise(encodings, WHOLE_RECORDING)[1], (case.samples, training.rate_hz)
            labels = label_indices(timeline, training.taxonomy.gestures, *grid)
            labelled.append(replace(case, labels=labels, gestures=gesture_numbers(timeline, *grid)))
    return labelled
