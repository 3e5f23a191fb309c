"""The cases that a recogniser learns from and predicts: their tables, labels and encodings."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.window import parse_window
from surgest.cohort.splits import Split, splits_from_table
from surgest.core.grid import window_samples
from surgest.core.lazy import Lazy
from surgest.core.timeline import Timeline
from surgest.encoders.base import Encoder, sources_lacking
from surgest.encoders.cache import identity
from surgest.encoders.encoding import Encoded, Encoding
from surgest.recognition.method import Method
from surgest.recognition.recogniser import TrainingCase
from surgest.sensors.table import SensorTable
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import encode_recording
from surgest.workspace.tables.labels import SampleLabels, load_labels, training_table
from surgest.workspace.tables.records import recordings, sensor_channels
from surgest.workspace.tables.stored_encodings import hash_encoded, load_encoded

# The privacy audit's control memorises so many made-up gestures, of so many samples, from the middle of each video.
GESTURES, SAMPLES = 4, 4


class RecogniserData:
    """A workspace's cases as one method reads them, from what the `labels` and `encode` stages stored."""

    def __init__(self, workspace: Workspace, method: Method) -> None:
        self.workspace, self.method = workspace, method.with_channels(sensor_channels(workspace))

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """Return the rows of the table of recordings that have what the method reads, by case id."""
        table = recordings(self.workspace)
        return table[self.method.can_read(table)].set_index("case_id", drop=False).rename_axis(None)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """Return the rows of the case table that have such a recording, by case id."""
        return pd.read_parquet(self.workspace.cases).set_index("case_id").loc[list(self.recordings.index)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Return the annotated cases that are not held out, by case id."""
        return training_table(self.workspace, self.method)

    @cached_property
    def unannotated(self) -> pd.DataFrame:
        """Return the cases that are neither annotated nor held out, by case id."""
        return self.cases.query("not (annotated or holdout)")

    @cached_property
    def splits(self) -> list[Split]:
        """Return the workspace's folds among these cases, but for any that has no test case left."""
        splits = (split.among(self.table.index) for split in splits_from_table(pd.read_parquet(self.workspace.splits)))
        return [split for split in splits if split.test]

    @cached_property
    def truth(self) -> dict[str, Timeline]:
        return timelines_from_table(pd.read_parquet(self.workspace.annotations))

    @cached_property
    def hash(self) -> str:
        """Return a hash of the annotated cases' encodings, labels and folds."""
        return hash_paths(self._folder(annotated=True), self.workspace.labels, self.workspace.splits)

    @cached_property
    def truth_hash(self) -> str:
        """Return a hash of the annotations of `table`, whose exact times bear on the scores."""
        rows = pd.read_parquet(self.workspace.annotations)
        return hash_values(rows[rows["case_id"].isin(self.table.index)].to_csv(index=False))

    @cached_property
    def hash_with_unannotated(self) -> str:
        """Return a hash that also covers the unannotated cases, for a method that learns from them."""
        encoded = hash_encoded(self._folder(annotated=False), self.method.inputs, list(self.unannotated.index))
        return hash_values(self.hash, encoded, self.unannotated[["fold", "cluster", "site"]].to_csv())

    def encodings(self, case_id: str) -> list[Encoded]:
        """Return the output of each of the method's inputs for one case."""
        return [self._read(case_id, encoder) for encoder in self.method.inputs]

    def labelled(self, cases: pd.DataFrame) -> Iterator[TrainingCase]:
        """Yield these annotated cases for training. Their encodings stay on disk until a method asks for one."""
        return self._training_cases(cases, self._labels(cases))

    def unannotated_apart_from(self, split: Split) -> Iterator[TrainingCase]:
        """Yield the unannotated cases that can train a split's model.

        None shares a fold or a surgeon with a test case, or is of a site that is tested and does not train.
        """
        test, others = self.cases.loc[list(split.test)], self.unannotated
        left_out = set(test["site"]) - set(self.cases["site"][[*split.train, *split.validation]])
        is_near = others["fold"].isin(test["fold"]) | others["cluster"].isin(test["cluster"])
        apart, nothing = others[~is_near & ~others["site"].isin(left_out)], np.array([], int)
        return self._training_cases(apart, dict.fromkeys(apart.index, SampleLabels(nothing, nothing)))

    def _training_cases(self, cases: pd.DataFrame, labels: Mapping[str, SampleLabels]) -> Iterator[TrainingCase]:
        inputs = self.method.inputs
        for case in cases.itertuples():
            groups = case.site, case.cluster, case.simulated, case.operation
            lacks = sources_lacking(inputs, self.recordings.loc[case.Index])
            yield TrainingCase(Lazy(partial(self._read, case.Index), inputs), *labels[case.Index], *groups, lacks=lacks)

    def _labels(self, cases: pd.DataFrame) -> Mapping[str, SampleLabels]:
        return load_labels(self.workspace, cases["site"])

    def _samples(self, case_id: str) -> np.ndarray:
        case = self.recordings.loc[case_id]
        return window_samples(parse_window(case["window"]), case["duration_s"], self.workspace.params.rate_hz)

    def _read(self, case_id: str, encoder: Encoder) -> Encoded:
        if sources_lacking([encoder], case := self.recordings.loc[case_id]):
            return Encoding.missing(self._samples(case_id))
        return load_encoded(self._folder(case["annotated"]), [encoder], case_id)[0]

    def _folder(self, annotated: bool) -> Path:
        return self.workspace.encodings(self.method.shares_encodings_with or self.method.name, annotated)


class CachedData(RecogniserData):
    """The cases for a method whose inputs the `encode` stage does not store, which come from this machine's cache."""

    # These replace the sensor tables that the `cohort` stage stored.
    sensor_tables: Mapping[str, SensorTable] | None = None

    @cached_property
    def hash(self) -> str:
        workspace, encoders = self.workspace, [identity(encoder.frozen) for encoder in self.method.encoders]
        tables = hash_paths(workspace.videos, workspace.records, workspace.labels, workspace.splits)
        return hash_values(tables, encoders)

    def encodings(self, case_id: str) -> list[Encoded]:
        outputs = encode_recording(self.workspace, self.method.inputs, self.recordings.loc[case_id], self.sensor_tables)
        return [outputs[encoder] for encoder in self.method.inputs]

    def _read(self, case_id: str, encoder: Encoder) -> Encoded:
        # All are asked for, so that the video is decoded only once.
        return self.encodings(case_id)[self.method.inputs.index(encoder)]


class MadeUpData(RecogniserData):
    """Excerpts of some cases with random labels, which a method's memorising variant can only learn by heart."""

    def __init__(self, real: RecogniserData, method: Method, case_ids: Sequence[str]) -> None:
        super().__init__(real.workspace, method)
        self.cases, self.table, self._made_up = real.cases.loc[list(case_ids)], real.table, {}
        self.hash = hash_values(real.hash, case_ids)
        rng, gestures = np.random.default_rng(0), np.arange(GESTURES * SAMPLES) // SAMPLES
        excerpts = {case_id: _excerpt(real.encodings(case_id)[0], len(gestures)) for case_id in case_ids}
        shape = max(vectors.shape for vectors in excerpts.values())
        for case_id, vectors in excerpts.items():
            labels = rng.integers(len(self.workspace.params.taxonomy.gestures), size=GESTURES)[gestures]
            # Its labels are made up anyway, so a case that lacks this input may have made-up vectors.
            excerpt = Encoding.of(np.arange(len(gestures)), rng.random(shape) if np.isnan(vectors).any() else vectors)
            self._made_up[case_id] = TrainingCase([excerpt], labels, gestures, "", "", False)

    def labelled(self, cases: pd.DataFrame) -> Iterator[TrainingCase]:
        return (self._made_up[case_id] for case_id in cases.index)


def _excerpt(encoded: Encoded, length: int) -> np.ndarray:
    """Return `length` vectors from the middle of a recording. Pictures give coarse pixels, so nothing is fine-tuned."""
    return encoded.vectors_at(np.resize(np.arange(len(encoded.samples) // 2, len(encoded.samples)), length))
