"""Training a segmenter and each of its networks. It is handed its cases, and can see no others."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from surgest.core.errors import InputError
from surgest.core.grid import gesture_numbers, label_indices, stretches
from surgest.core.lazy import Lazy
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoding
from surgest.recognition.frame.recogniser import fit_frame_model
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.segmenter.clips import Clip, ClipSampler
from surgest.recognition.segmenter.config import SegmenterConfig
from surgest.recognition.segmenter.losses import make_targets, total_loss, with_gaps
from surgest.recognition.segmenter.model import Segmenter, network_input
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.recognition.sequence_model import learn_detector
from surgest.training.device import best_device, one_thread
from surgest.training.loop import History, train
from surgest.training.scaling import mean_and_scale
from surgest.training.streaming import CaseStream

# A network that starts from another trains for this share of the epochs, at this share of the learning rate.
FINETUNING_SHARE = 1 / 3
# A small cohort still needs this many steps in an epoch to be learned.
MIN_CLIPS_PER_EPOCH = 32
# Drawing a clip, its loss and the optimiser's step take about half as long again as the network itself.
STEP_OVERHEAD = 1.5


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


def train_network(
    stream: CaseStream[list[Clip]],
    encoder: Encoder,
    n_labels: int,
    settings: SegmenterSettings,
    seed: int,
    start: nn.Module | None = None,
) -> tuple[SegmenterNetwork, History]:
    """Train one network on each case's unbroken stretches.

    It runs the whole schedule. One surgeon's validation loss is too noisy to stop by, so no cases are set aside.
    """
    torch.manual_seed(seed)
    network = SegmenterNetwork(settings.network_for(encoder), stream.cases[0][0].vectors.shape[1], n_labels)
    schedule = settings.schedule
    if start is None:
        whole = Lazy(lambda case: np.concatenate([stretch.vectors for stretch in case]), stream.cases)
        network.mean.data, network.scale.data = mean_and_scale(whole)
    else:
        network.load_state_dict(start.state_dict())
        epochs = math.ceil(schedule.epochs * FINETUNING_SHARE)
        rate, warmup = schedule.learning_rate * FINETUNING_SHARE, min(schedule.warmup_epochs, epochs // 4)
        schedule = schedule.model_copy(update={"epochs": epochs, "learning_rate": rate, "warmup_epochs": warmup})
    device = best_device()
    network.to(device)
    rng, length = np.random.default_rng(seed), settings.clip_samples
    covering = sum(stretch.clip_count(length) for case in stream.cases for stretch in case)
    steps = max(MIN_CLIPS_PER_EPOCH, covering)

    def clips() -> Iterator[Clip]:
        for group, _ in stream.groups(rng):
            stretches = list(chain.from_iterable(group))
            yield from ClipSampler(stretches, encoder, length, settings.augmentation, rng).clips(steps / covering)
            stretches.clear()

    def clip_losses(epoch: int) -> Iterator[Tensor]:
        for clip in clips():
            targets = make_targets(clip.labels, clip.gestures, settings.loss.buffer_share, device)
            if clip.soft_labels is not None:
                targets = targets._replace(soft_labels=torch.from_numpy(clip.soft_labels).to(device))
            yield total_loss(network(torch.from_numpy(clip.vectors).to(device)), targets, settings.loss)

    return network, train(network, schedule, clip_losses, steps, schedule.epochs)


@one_thread()
def training_seconds(case_samples: Sequence[float], settings: SegmenterSettings) -> float:
    """Estimate how long one network trains, by timing a step on a usual clip with as many inputs as flow has."""
    clips = np.ceil(np.array(case_samples) / settings.clip_samples).sum()
    network = SegmenterNetwork(settings.network, 256, 10).to(best_device())
    vectors = torch.zeros(
        math.ceil(min(settings.clip_samples, float(np.mean(case_samples)))), 256, device=best_device()
    )

    def step_s() -> float:
        start = time.perf_counter()
        network(vectors)[-1].actions.sum().backward()
        return time.perf_counter() - start

    return STEP_OVERHEAD * min(step_s() for _ in range(3)) * max(MIN_CLIPS_PER_EPOCH, clips) * settings.schedule.epochs
