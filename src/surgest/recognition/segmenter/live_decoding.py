"""Decoding as samples arrive. Each gets a label at once; a gesture is settled a little after its end."""

import numpy as np

from surgest.core.grid import runs_of, stretches
from surgest.core.timeline import Gesture, Timeline
from surgest.recognition.segmenter.config import SegmenterConfig
from surgest.recognition.segmenter.decoding import AGES, Evidence, search_scores
from surgest.recognition.segmenter.viterbi import ViterbiSearch

SETTLING_S = 2.0


class LiveDecoder:
    """The state of decoding one unbroken stretch, whose finished gestures are in `settled`."""

    def __init__(self, config: SegmenterConfig, first_sample: int = 0) -> None:
        self._config, self._first_sample = config, first_sample
        self._follows, self._ending = np.log(config.priors.transitions), config.priors.hazards(AGES, 1 / config.rate_hz)
        self._search = ViterbiSearch(np.log(config.priors.initial), self._follows, self._ending)
        # Each sample since the last settled gesture has its probabilities, and the log-odds of a cut before it.
        self._rows: list[tuple[np.ndarray, float]] = []
        self._last_end = 0.0
        self._label: int | None = None
        self.settled: list[Gesture] = []

    def add(self, probabilities: np.ndarray, boundaries: np.ndarray) -> str:
        """Take the next sample, and give its label. `settled` may grow."""
        self._rows.append((probabilities, (boundaries[0] + self._last_end) / 2))
        self._last_end = boundaries[1]
        self._search_on(self._rows[-1:])
        while (
            len(path := self._search.best()) > 1 and len(self._rows) - path[0][1] >= SETTLING_S * self._config.rate_hz
        ):
            self.settled.append(self._gesture(*path[0]))
            _, stop, label = path[0]
            self._rows, self._first_sample = self._rows[stop:], self._first_sample + stop
            # What has been said stands, so the search begins anew from there.
            self._search = ViterbiSearch(self._follows[label], self._follows, self._ending)
            self._search_on(self._rows)
        if (margin := self._config.settings.decoding.live_margin) is None:
            self._label = path[-1][2]
        elif self._label is None or probabilities.max() > np.exp(margin) * probabilities[self._label]:
            self._label = int(probabilities.argmax())
        return self._config.taxonomy.gestures[self._label]

    def unsettled(self) -> list[Gesture]:
        return [self._gesture(*each) for each in self._search.best()]

    def _search_on(self, rows: list[tuple[np.ndarray, float]]) -> None:
        config = self._config
        for values, cut in rows:
            self._search.add(*search_scores(values, cut, config.priors, config.settings.decoding, 1 / config.rate_hz))

    def _gesture(self, start: int, stop: int, label: int) -> Gesture:
        start_s, end_s = ((self._first_sample + row) / self._config.rate_hz for row in (start, stop))
        confidence = float(np.mean([values[label] for values, _ in self._rows[start:stop]]))
        return Gesture(start_s, end_s, self._config.taxonomy.gestures[label], confidence)


def replayed(evidence: Evidence, config: SegmenterConfig) -> dict[str, Timeline]:
    """Return what would have been said live: the labels given `at_once`, and the `settled` gestures."""
    probabilities, at_once, settled = evidence.probabilities, [], []
    samples = probabilities.samples
    for stretch in stretches(samples):
        first = int(samples[stretch.start])
        decoder = LiveDecoder(config, first)
        labels = list(map(decoder.add, probabilities.values[stretch], evidence.boundaries[stretch]))
        settled += [*decoder.settled, *decoder.unsettled()]
        at_once += [
            Gesture((first + start) / config.rate_hz, (first + stop) / config.rate_hz, labels[start])
            for start, stop in runs_of(np.unique(labels, return_inverse=True)[1])
        ]
    return {"at_once": Timeline(at_once), "settled": Timeline(settled)}
