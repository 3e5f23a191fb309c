"""From annotated cases to a whole segmenter. It is handed its cases, and can see no others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from torch import nn

from surgest.core.grid import UNLABELLED, stretches
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Gesture, Timeline
from surgest.encoders.encoding import Encoding
from surgest.encoders.pictures import Encoded, Pictures
from surgest.recognition.frame.finetuning import Finetuning, LabelledPictures, finetune
from surgest.recognition.frame.model import FrameModel
from surgest.recognition.out_of_distribution import OutOfDistributionDetector
from surgest.recognition.segmenter.clips import Clip
from surgest.recognition.segmenter.model import Segmenter, SegmenterConfig, network_input
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import FinetunedSettings, SegmenterSettings
from surgest.recognition.segmenter.targets import runs_of
from surgest.recognition.segmenter.training import train_network
from surgest.training.loop import History


@dataclass(frozen=True)
class TrainingCase:
    encodings: Sequence[Encoded]
    # For each sample: its label's index, and its gesture's number in the case.
    labels: np.ndarray
    gestures: np.ndarray
    site: str
    surgeon: str
    simulated: bool

    @property
    def samples(self) -> np.ndarray:
        return self.encodings[0].samples

    def timeline(self, labels: Sequence[str], rate_hz: float) -> Timeline:
        """The annotation as the grid shows it."""
        return Timeline(
            Gesture(self.samples[start] / rate_hz, (self.samples[stop - 1] + 1) / rate_hz, labels[self.labels[start]])
            for start, stop in runs_of(self.gestures)
            if self.labels[start] != UNLABELLED
        )


def fit_segmenter(
    cases: Sequence[TrainingCase],
    taxonomy: Taxonomy,
    rate_hz: float,
    settings: SegmenterSettings,
    seed: int,
    finetuner: Callable[[Finetuning], tuple[FrameModel, History]] = finetune,
) -> tuple[Segmenter, list[History]]:
    """Its confidences are not yet calibrated: that needs cases it has not seen."""
    labels, networks, histories, familiarity = taxonomy.gestures, nn.ModuleList(), [], []
    simulated, finetuned = any(case.simulated for case in cases), {}
    for index, encoder in enumerate(settings.encoders):
        if isinstance(encoder, FinetunedSettings):
            shown = [LabelledPictures(cast(Pictures, case.encodings[index]), case.labels) for case in cases]
            own, epochs = encoder.frame_settings, encoder.schedule.epochs
            job = Finetuning(encoder.backbone, own, taxonomy, rate_hz, simulated, shown, epochs, seed)
            finetuned[index], _ = finetuner(job)
            encodings = [finetuned[index].encode(case.pictures) for case in shown]
        else:
            encodings = [cast(Encoding, case.encodings[index]) for case in cases]
        clips = []
        for case, encoding in zip(cases, encodings, strict=True):
            vectors = network_input(encoding, encoder, settings)
            clips += [Clip(vectors[part], case.labels[part], case.gestures[part]) for part in stretches(case.samples)]
        for _ in range(settings.networks_per_encoder):
            own_seed = int(np.random.SeedSequence([seed, len(networks)]).generate_state(1)[0])
            network, history = train_network(clips, encoder, len(labels), settings, own_seed)
            networks.append(network)
            histories.append(history)
        videos = [encoding.vectors for encoding in encodings]
        familiarity.append(
            OutOfDistributionDetector.learn(videos, [case.site for case in cases], [case.surgeon for case in cases])
        )
    config = SegmenterConfig(
        taxonomy=taxonomy,
        rate_hz=rate_hz,
        settings=settings,
        habits=GesturePriors.learn([case.timeline(labels, rate_hz) for case in cases], labels),
        familiarity=tuple(familiarity),
        simulated=simulated,
    )
    return Segmenter(config, networks, finetuned), histories
