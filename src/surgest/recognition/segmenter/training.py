"""Training a segmenter, and letting it configure itself. It is handed its cases, and can see no others."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, cast

import numpy as np

from surgest.core.errors import InputError
from surgest.core.grid import gesture_numbers, label_indices
from surgest.core.lazy import Lazy
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoding
from surgest.recognition.frame.recogniser import fit_frame_model
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.segmenter.config import InputPlan, SegmenterConfig
from surgest.recognition.segmenter.model import Segmenter, input_logits
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.network_training import MIN_CLIPS_PER_EPOCH, InputTrainer, step_seconds
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.selection import HeldOutCase, Selection, halves, judged, select
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.recognition.sequence_model import learn_detector
from surgest.training.loop import History
from surgest.training.schedule import Schedule

if TYPE_CHECKING:
    from surgest.recognition.frame.model import FrameModel

# A network that starts from a bundle's trains for this share of the epochs, at this share of the learning rate.
FINETUNING_SHARE = 1 / 3
# The first training, on half of the surgeons, has this share of the epochs.
FIRST_SHARE = 1 / 2
# Networks read a gesture of typical length in about so many steps, which makes them faster and lets them see further.
STEPS_PER_GESTURE = 10
MAX_STRIDE = 5


def fit_segmenter(training: Training, settings: SegmenterSettings) -> tuple[Segmenter, list[History]]:
    """Return a segmenter and the history of each network. Calibrating it takes cases that it has not seen.

    To configure itself, each network first learns from half of the surgeons and predicts the other half. The networks
    of the inputs that are kept then go on to learn from all. A distilled model starts afresh instead, since it gives
    less of a case away the less often it has seen it.
    """
    start, priors = cast(Segmenter | None, training.start), _priors(training, training.cases)
    trainers, finetuned = _trainers(training, settings, priors)
    earlier, choice = start.networks if start else None, None
    if chosen := _audited_choices(training):
        settings = settings.model_copy(update={"decoding": chosen.settings.decoding})
    # A fine-tuned encoder has learned every case's labels, so none would be held out from it.
    elif settings.self_configuring and not start and not finetuned and (parts := halves(training.cases)):
        first = [_first_networks(trainer, parts, number) for number, trainer in enumerate(trainers)]
        weights, decoding, choice = _selection(trainers, first, parts, priors)
        kept = np.flatnonzero(weights)
        plans = {index: trainers[index].plan.model_copy(update={"weight": float(weights[index])}) for index in kept}
        trainers = [replace(trainers[each], plan=plans[each]) for each in kept]
        earlier = None if settings.distillation else [first[each] for each in kept]
        settings = settings.model_copy(update={"decoding": decoding})

    schedule = _shortened(settings.schedule, FINETUNING_SHARE, FINETUNING_SHARE) if start else settings.schedule
    networks, histories, detectors = list[list[SegmenterNetwork]](), list[History](), []
    for index, trainer in enumerate(trainers):
        stream = trainer.stretches()
        seeds = [_seed(training.seed, len(histories) + number) for number in range(len(trainer.plan.networks))]
        networks.append([])
        for number, network in enumerate(trainer.new_networks(stream, seeds)):
            if earlier:
                network.load_state_dict(earlier[index][number].state_dict())
            histories.append(trainer.train(network, stream, schedule, seeds[number]))
            networks[-1].append(network)
        detector = learn_detector(trainer.encodings, trainer.cases, trainer.encoder.input)
        detectors.append(detector.beside(start.config.detectors[index]) if start else detector)
    config = SegmenterConfig(
        taxonomy=training.taxonomy,
        rate_hz=training.rate_hz,
        settings=settings.model_copy(update={"encoders": tuple(each.encoder for each in trainers)}),
        plans=tuple(each.plan for each in trainers),
        priors=priors.after(start.config.priors, len(training.cases)) if start else priors,
        choice=choice,
        detectors=tuple(detectors),
        simulated=training.simulated,
    )
    return Segmenter(config, networks, finetuned), histories


def _audited_choices(training: Training) -> SegmenterConfig | None:
    """Return the config of the model that is being audited, if that model configured itself."""
    config = cast(SegmenterConfig, training.audited.config) if training.audited else None
    return config if config and config.choice else None


def _trainers(
    training: Training, settings: SegmenterSettings, priors: GesturePriors
) -> tuple[list[InputTrainer], dict[int, "FrameModel"]]:
    """Return a trainer for each encoder that can learn, and by its place among those each fine-tuned frame model."""
    trainers, finetuned, start = list[InputTrainer](), {}, cast(Segmenter | None, training.start)
    for index, plan in _plans(training, settings, priors):
        encoder, read = settings.encoders[index], settings.inputs[index]
        places = [place for place, case in enumerate(training.cases) if read.source not in case.lacks]
        if places and (frame_settings := settings.finetuned.get(index)):
            cases = [replace(case := training.cases[place], encodings=[case.encodings[index]]) for place in places]
            finetuned[len(trainers)] = model = (
                start.finetuned[len(trainers)]
                if start
                else fit_frame_model(replace(training, cases=cases), frame_settings, [read])[0]
            )
            encodings: Sequence[Encoding] = [model.encode(case.encodings[0]) for case in cases]
        else:
            places = [place for place in places if _shows_a_label(training.cases[place], index)]
            encodings = Lazy(itemgetter(index), [training.cases[place].encodings for place in places])
        if places:
            trainers.append(InputTrainer(training, settings, encoder, plan, places, encodings))
        elif start or not settings.self_configuring:
            raise InputError(f"the segmenter reads {read.source}, but in one of its folds no annotated case has any")
    if not trainers:
        raise InputError("in one of the segmenter's folds, no annotated case has any of its inputs")
    return trainers, finetuned


def _shows_a_label(case: TrainingCase, index: int) -> bool:
    """Return whether one of a case's inputs is present at any labelled sample."""
    return not np.isnan(cast(Encoding, case.encodings[index]).vectors[case.labels >= 0, 0]).all()


def _plans(training: Training, settings: SegmenterSettings, priors: GesturePriors) -> list[tuple[int, InputPlan]]:
    """Return the place and the plan of each encoder to train. From a bundle, it takes the inputs that it had kept."""
    if not (start := cast(Segmenter | None, training.start)):
        fresh = [_plan(each, settings, training.rate_hz, priors.typical_s) for each in settings.encoders]
        if not (chosen := _audited_choices(training)):
            return list(enumerate(fresh))
        kept = zip(map(settings.encoders.index, chosen.settings.encoders), chosen.plans, strict=True)
        return [(index, fresh[index].model_copy(update={"weight": plan.weight})) for index, plan in kept]
    plans, dropouts = [], settings.network.model_dump(include={"dropout", "input_dropout"})
    for encoder, plan in zip(start.config.settings.encoders, start.config.plans, strict=True):
        if encoder not in settings.encoders:
            given = encoder.model_dump(mode="json")
            raise InputError(f"{settings.start_from}: to start from it, segmenter.encoders must include its {given}")
        networks = tuple(each.model_copy(update=dropouts) for each in plan.networks)
        weight = settings.input_weights.get(encoder.kind, 1.0) if settings.input_weights else plan.weight
        plans.append(
            (settings.encoders.index(encoder), InputPlan(networks=networks, stride=plan.stride, weight=weight))
        )
    return plans


def _plan(encoder: Encoder, settings: SegmenterSettings, rate_hz: float, typical_s: float) -> InputPlan:
    # A slow encoder's vector is read twice before it changes.
    steps = max(typical_s * rate_hz / STEPS_PER_GESTURE, rate_hz / encoder.input.rate_hz(rate_hz) / 2)
    may_stride = settings.self_configuring and settings.network.causal != "all"
    return InputPlan(
        networks=settings.networks_for(encoder),
        stride=min(max(1, round(steps)), MAX_STRIDE) if may_stride else 1,
        weight=settings.input_weights.get(encoder.kind, 1.0),
    )


def _first_networks(trainer: InputTrainer, parts: Sequence[Sequence[int]], number: int) -> list[SegmenterNetwork]:
    """Return an encoder's networks, which have learned from the two parts by turns. One with no case is untrained."""
    seeds = [_seed(trainer.training.seed, number, each + 1) for each in range(len(trainer.plan.networks))]
    schedule, networks = _shortened(trainer.settings.schedule, FIRST_SHARE), list[SegmenterNetwork]()
    # All cases give the scale, or a value that is constant in one part would be blown up in the other.
    for seed, network in zip(seeds, trainer.new_networks(trainer.stretches(), seeds), strict=True):
        if (stream := trainer.stretches(parts[len(networks) % 2])).cases:
            trainer.train(network, stream, schedule, seed)
        networks.append(network)
    return networks


def _selection(
    trainers: Sequence[InputTrainer],
    networks: Sequence[Sequence[SegmenterNetwork]],
    parts: Sequence[Sequence[int]],
    priors: GesturePriors,
) -> Selection:
    """Return what is chosen by each part's cases, as the networks that learned from the other part predict them."""
    training, settings, held_out = trainers[0].training, trainers[0].settings, []
    chosen = judged(training.cases)
    for side, learned in enumerate(parts):
        their_priors = _priors(training, [training.cases[place] for place in learned])
        for place in sorted(chosen.intersection(parts[1 - side])):
            case = training.cases[place]
            logits = np.full((len(trainers), len(case.labels), networks[0][0].n_outputs), np.nan, np.float32)
            for index, trainer in enumerate(trainers):
                if place in trainer.places and not set(learned).isdisjoint(trainer.places):
                    encoding, own = trainer.encodings[trainer.places.index(place)], networks[index][side::2]
                    logits[index] = input_logits(own, encoding, trainer.encoder, trainer.plan, settings)
            held_out.append(HeldOutCase.of(case, logits, their_priors))
    return select(held_out, [each.encoder.input for each in trainers], training, priors, settings.decoding)


def _priors(training: Training, cases: Sequence[TrainingCase]) -> GesturePriors:
    labels = training.taxonomy.gestures
    return GesturePriors.learn([case.timeline(labels, training.rate_hz) for case in cases], labels)


def _seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _shortened(schedule: Schedule, share_of_epochs: float, share_of_rate: float = 1.0) -> Schedule:
    epochs = math.ceil(schedule.epochs * share_of_epochs)
    rate, warmup = schedule.learning_rate * share_of_rate, min(schedule.warmup_epochs, epochs // 4)
    return schedule.model_copy(update={"epochs": epochs, "learning_rate": rate, "warmup_epochs": warmup})


def labelled_by_first_model(training: Training, settings: SegmenterSettings) -> list[TrainingCase]:
    """Return the unannotated cases with a first segmenter's labels, for self-training (Lee 2013).

    Those that are out of distribution are left out, since their timelines would teach nothing true. It is off by
    default, since training then takes over twice as long, and starts again with every new video.
    """
    if not training.unannotated:
        return []
    teacher, labelled = fit_segmenter(training, settings)[0], []
    for case in training.unannotated:
        encodings = teacher.encode(case.encodings_of(teacher.config.inputs))
        if not teacher.is_out_of_distribution(encodings):
            timeline, grid = teacher.recognise(encodings, WHOLE_RECORDING)[1], (case.samples, training.rate_hz)
            labels = label_indices(timeline, training.taxonomy.gestures, *grid)
            labelled.append(replace(case, labels=labels, gestures=gesture_numbers(timeline, *grid)))
    return labelled


def training_seconds(case_samples: Sequence[float], settings: SegmenterSettings) -> float:
    """Estimate how long one segmenter trains on cases of these lengths, if it keeps every input."""
    clips = max(MIN_CLIPS_PER_EPOCH, np.ceil(np.array(case_samples) / settings.clip_samples).sum())
    samples, epochs = min(settings.clip_samples, float(np.mean(case_samples))), float(settings.schedule.epochs)
    if settings.self_configuring:
        # The stride is not known before the gestures' lengths are, and is 2 as a rule.
        samples, epochs = samples / 2, epochs * (1 + FIRST_SHARE)
    networks = [(own, each.input.cell_shape) for each in settings.encoders for own in settings.networks_for(each)]
    step_s = {each: step_seconds(*each, math.ceil(samples)) for each in set(networks)}
    return clips * epochs * sum(step_s[each] for each in networks)
