"""Any recognition method, with the videos and labels of a workspace."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table, timelines_to_table
from surgest.annotations.window import parse_window
from surgest.cohort.splits import Split, splits_from_table
from surgest.core.errors import InputError
from surgest.core.grid import UNLABELLED, window_samples
from surgest.core.lazy import Lazy
from surgest.core.timeline import WHOLE_RECORDING, Timeline, window_until
from surgest.encoders.base import Encoder, sources_lacking
from surgest.encoders.cache import identity
from surgest.encoders.encoding import Encoded, Encoding
from surgest.experiments.folds import Fold
from surgest.experiments.kinds.base import Comparison, Lead, ModelKind, Remedy, Subject, TrainingRecord
from surgest.recognition.distillation import labelled_by, left_out_by_teachers
from surgest.recognition.evaluation import Prediction
from surgest.recognition.method import Method, has_inputs
from surgest.recognition.recogniser import Recogniser, Training, TrainingCase
from surgest.recognition.registry import METHODS, method_type
from surgest.recognition.scores import score_timelines
from surgest.storage.files import read_json
from surgest.storage.hashing import hash_paths, hash_values
from surgest.validation.development import RECOGNITION, Development, DevelopmentFigures
from surgest.validation.shift import moments_of, timeline_profile
from surgest.workspace.fingerprints import fingerprints_of
from surgest.workspace.paths import Workspace, recogniser_folders
from surgest.workspace.start_from import bundle_hash, inherited_fingerprints, starting_recogniser
from surgest.workspace.tables.encodings import encode_case, encode_recording
from surgest.workspace.tables.labels import load_labels, training_table
from surgest.workspace.tables.records import recordings, sensor_channels
from surgest.workspace.tables.stored_encodings import hash_encoded, load_encoded

# To be memorised: so many made-up gestures of so many samples, from the middle of each video.
GESTURES, SAMPLES = 4, 4


class RecogniserKind(ModelKind[Recogniser]):
    """A case's loss is the cross-entropy of its labelled samples."""

    # The version of what all methods share: the folds, calibration, distillation and prediction.
    version = 1
    card_template = "recognition"

    def __init__(self, workspace: Workspace, name: str, method: Method | None = None) -> None:
        self._method = method or workspace.params.method(name)
        super().__init__(workspace, name, self._method.settings)
        self.served_by = self._method.served_by
        # The epoch at which a method with early stopping stops when it has no validation cases.
        self.epochs: int | None = None
        # Whether it trains as the final model does, which alone is distilled.
        self._is_final = False
        # The saved models that teach it, each with the cases that it left out. With none, it trains its own.
        self._teachers: Sequence[tuple[Path, Sequence[str]]] = ()

    @classmethod
    def versions(cls, name: str) -> list[int]:
        return [cls.version, method_type(name).version]

    @property
    def method(self) -> Method:
        return self._method.with_settings(self.settings).with_channels(self._channels)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The cases that it learns from."""
        return training_table(self.workspace, self.method)

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """By case id, those that have what it reads."""
        table = recordings(self.workspace)
        return table[self.method.can_read(table)].set_index("case_id")

    @property
    def finetunes(self) -> bool:
        return self.method.finetunes

    @cached_property
    def splits(self) -> list[Split]:
        splits = (each.among(self.table.index) for each in splits_from_table(pd.read_parquet(self.workspace.splits)))
        return [split for split in splits if split.test]

    def obstacle(self) -> str | None:
        return None if self.splits else "it needs annotated videos in at least two folds"

    @cached_property
    def data_hash(self) -> str:
        annotated = hash_paths(self._encodings_folder(annotated=True), self.workspace.labels, self.workspace.splits)
        if not self.method.reads_unannotated:
            return annotated
        videos, folder = self.unannotated(), self._encodings_folder(annotated=False)
        others = hash_encoded(folder, self.method.inputs, list(videos.index))
        return hash_values(annotated, others, videos[["fold", "cluster", "site"]].to_csv())

    def fingerprint(self) -> str:
        own = self.method.model_dump(), self.epochs
        start = bundle_hash(self.workspace, self.method.start_from)
        teachers = self._is_final, [(hash_paths(folder), left_out) for folder, left_out in self._teachers]
        return hash_values(super().fingerprint(), self._annotations_hash, own, start, teachers)

    def encodings(self, case_id: str, annotated: bool = True) -> list[Encoded]:
        return self._read(self.method.inputs, case_id, annotated)

    def labelled(self, cases: pd.DataFrame) -> Iterator[TrainingCase]:
        """A case's encodings stay on disk until a method asks for one."""
        labels, inputs = load_labels(self.workspace, cases["site"]), self.method.inputs
        for case in cases.itertuples():
            groups = case.site, case.cluster, case.simulated, case.operation
            encodings = Lazy(partial(self._read_one, case.Index, True), inputs)
            yield TrainingCase(encodings, *labels[case.Index], *groups, lacks=self._lacks(case.Index))

    def as_final(self, teachers: Sequence[tuple[Path, Sequence[str]]] = ()) -> Self:
        """Return the kind that trains the final model: with the searched settings, and distilled if params say so."""
        kind = self.tuned()
        kind._is_final, kind._teachers = True, teachers
        return kind

    def fit(self, split: Split, seed: int) -> tuple[Recogniser, dict[str, Any]]:
        training = self._training(split, seed)
        if not (self._is_final and self.method.distillation):
            return self.method.undistilled().fit(training)
        taught = [
            case
            for teacher, left_out in self._teachers_of(split, seed)
            for case in labelled_by(teacher, self.labelled(self.table.loc[list(left_out)]))
        ]
        if not taught:
            raise InputError(f"{self.name}.distillation: its teachers find no gesture in any video; annotate more")
        if self.method.distillation.hard_labels:
            taught = [replace(case, soft_labels=None) for case in taught]
        return self.method.fit(replace(training, cases=taught))

    def _teachers_of(self, split: Split, seed: int) -> Iterator[tuple[Recogniser, Sequence[str]]]:
        """Yield each teacher with the cases that it left out, one at a time, since a model can be large."""
        if self._teachers:
            yield from ((self.method.load(folder), left_out) for folder, left_out in self._teachers)
            return
        # They stand in for the fold models, which have the settings of params.yaml, and not the searched ones.
        plain, ids = copy(self), sorted({*split.train, *split.validation})
        plain.settings, plain._is_final = self._method.settings, False
        parts = left_out_by_teachers(self.cases.loc[ids], self.settings.distillation.teachers)
        for number, left_out in enumerate(parts, start=1):
            own = replace(split, train=tuple(each for each in ids if each not in left_out), validation=())
            yield plain.fit(own, int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))[0], left_out

    def _training(self, split: Split, seed: int) -> Training:
        # Late, since it imports PyTorch.
        from surgest.experiments.finetuner import finetune_in

        params, table = self.workspace.params, self.table
        train, validation = split.train, split.validation
        if not self.method.stops_early:
            train, validation = tuple(sorted({*train, *validation})), ()
        cases, set_aside = (list(self.labelled(table.loc[list(ids)])) for ids in (train, validation))
        finetuner, start = partial(finetune_in, self.workspace), starting_recogniser(self.workspace, self.method)
        training = Training(cases, params.taxonomy, params.rate_hz, seed, set_aside, self.epochs, finetuner, start)
        unannotated = list(self._unannotated_cases(split)) if self.method.reads_unannotated else []
        return replace(training, unannotated=unannotated)

    def unannotated(self) -> pd.DataFrame:
        """The cases with no annotation that the final model learns from."""
        cases = pd.read_parquet(self.workspace.cases).set_index("case_id")
        return cases.loc[self.recordings.index].query("not (annotated or holdout)")[
            : None if self.method.reads_unannotated else 0
        ]

    def _unannotated_cases(self, split: Split) -> Iterator[TrainingCase]:
        """None shares a fold or a surgeon with a test case, or is of a site that is tested and does not train."""
        cases, videos = pd.read_parquet(self.workspace.cases).set_index("case_id"), self.unannotated()
        test = cases.loc[list(split.test)]
        left_out = set(test["site"]) - set(cases["site"][[*split.train, *split.validation]])
        is_apart = ~(videos["fold"].isin(test["fold"]) | videos["cluster"].isin(test["cluster"]))
        for case in videos[is_apart & ~videos["site"].isin(left_out)].itertuples():
            encodings, nothing = Lazy(partial(self._read_one, case.Index, False), self.method.inputs), np.array([], int)
            groups = case.site, case.cluster, case.simulated, case.operation
            yield TrainingCase(encodings, nothing, nothing, *groups, lacks=self._lacks(case.Index))

    def load(self) -> Recogniser:
        return self.method.load(*self.folders)

    def fit_decoder(self, model: Recogniser, split: Split) -> Any:
        """On the validation cases. None if the method has no such decoder."""
        return self.method.fit_decoder(
            (model.probabilities(self.encodings(case_id)), self.truth[case_id]) for case_id in split.validation
        )

    def predict(self, model: Recogniser, split: Split) -> dict[str, Prediction]:
        """Of the test cases."""
        model = model.with_decoder(self.fit_decoder(model, split))
        return {
            case_id: Prediction(self.truth[case_id], *model.recognise(self.encodings(case_id), WHOLE_RECORDING))
            for case_id in split.test
        }

    def case_scores(self, model: Recogniser, split: Split) -> dict[str, dict[str, float]]:
        return {case_id: each.scores() for case_id, each in self.predict(model, split).items()}

    @cached_property
    def truth(self) -> dict[str, Timeline]:
        return timelines_from_table(pd.read_parquet(self.workspace.annotations))

    @property
    def search_measure(self) -> str:
        return f"the mean over videos of {', '.join(self.method.search_measures)}"

    def search_folds(self) -> list[Fold]:
        """A model-labelled case trains, but would favour the settings of the model that labelled it."""
        scored = self.table.query("not model_labelled").index
        splits = [replace(split, test=tuple(each for each in split.test if each in scored)) for split in self.splits]
        return [Fold(self, split, self.workspace.params.seed, _search_score) for split in splits if split.test]

    @cached_property
    def cases(self) -> pd.DataFrame:
        return pd.read_parquet(self.workspace.cases).set_index("case_id").loc[self.recordings.index].query("annotated")

    def remedy(self) -> Remedy | None:
        description = self.method.config_type.read(self.folders[0] / "config.json").remedy
        return Remedy(description) if description else None

    def privacy_advice(self) -> str:
        section = self.method.section
        if not (distillation := self.method.distillation):
            return f"set `{section}.distillation: true`"
        if not distillation.hard_labels:
            return f"it is distilled; if it still leaks, set `{section}.distillation: {{hard_labels: true}}`"
        return f"it is distilled; if it still leaks, annotate more cases or lower `{section}.schedule.epochs`"

    def as_registered(self) -> Self:
        kind = self.as_final()
        kind.epochs = read_json(self.record_file)["final"].get("kept_epoch")
        return kind

    def case_losses(self, model: Recogniser, anonymous: bool = False) -> dict[str, float]:
        losses = {}
        for case_id, case in zip(self.cases.index, self.labelled(self.cases), strict=True):
            values, labelled = model.probabilities(list(case.encodings)).values, case.labels != UNLABELLED
            losses[case_id] = float(-np.log(values[labelled, case.labels[labelled]].clip(1e-12, 1)).mean())
        return losses

    def memorising(self, case_ids: Sequence[str]) -> "RecogniserKind":
        return _Memorising(self, case_ids)

    @property
    def folders(self) -> list[Path]:
        return recogniser_folders(self.workspace.models, self.name)

    @property
    def record_file(self) -> Path:
        return self.workspace.training_record(self.name)

    @property
    def timelines_folder(self) -> Path:
        return self.workspace.timelines(self.name)

    def metrics(self) -> dict[str, Any]:
        """The cross-validated scores."""
        return read_json(self.workspace.recognition_metrics)[self.name]

    def card_facts(self) -> dict[str, Any]:
        metrics, cases = self.metrics(), self.table
        facts = {
            "method": self.tuned().method,
            "folds": len(self.splits),
            "cases": cases,
            "unannotated": len(self.unannotated()),
            "audited": bool(self.audit_subjects()),
        }
        return facts | {"metrics": metrics, "simulated": metrics["simulated"]}

    def record(self) -> TrainingRecord:
        training, decoder = read_json(self.record_file), METHODS[self.name].decoder
        folds = training["folds"]
        if decoder:
            fitted = read_json(self.timelines_folder / f"{decoder}.json")
            folds = {fold: history | {decoder: fitted[fold]} for fold, history in folds.items()}
        sections = {decoder} if decoder else set()
        return TrainingRecord(training["data_hash"], training["final"] | self.metrics(), sections, folds)

    def development(self) -> Development | None:
        profile = timeline_profile(timelines_from_table(self.out_of_fold()), self.workspace.params.taxonomy.gestures)
        return Development(
            model_hash=hash_paths(*self.folders),
            fingerprints=fingerprints_of(self.workspace, self._learned_from()),
            inherited=inherited_fingerprints(self.workspace, self.method.start_from, self.name),
            figures={RECOGNITION: DevelopmentFigures.of(self.metrics(), moments=moments_of(profile))},
        )

    def out_of_fold(self) -> pd.DataFrame:
        rows = pd.read_parquet(self.timelines_folder / "timelines.parquet")
        return rows[rows["case_id"].isin(self._learned_from())]

    def _learned_from(self) -> pd.Index:
        return self.table.index.union(self.unannotated().index)

    def predict_held_out(self, parent: Path, cases: pd.DataFrame, timelines: Mapping[str, Timeline]) -> pd.DataFrame:
        model = self.method.load(*recogniser_folders(parent, self.name))
        workspace, inputs = self.workspace.with_params(rate_hz=model.config.rate_hz), model.config.inputs
        videos, found = recordings(workspace), {}
        readable = has_inputs(videos, inputs, self.method.takes_missing_inputs)
        for video in videos[readable & videos["case_id"].isin(cases.index)].itertuples():
            encoded = encode_recording(workspace, inputs, video)
            window = window_until(parse_window(video.window), video.duration_s)
            found[video.case_id] = model.recognise([encoded[each] for each in inputs], window)[1]
        return timelines_to_table(found)

    def compare(self, tables: Sequence[pd.DataFrame], outcome: str | None) -> Comparison:
        params, predicted = self.workspace.params, [timelines_from_table(table) for table in tables]
        from_scratch = pd.read_parquet(self.workspace.cases).query("not model_labelled")["case_id"]
        shared = sorted(set(self.truth).intersection(*predicted, from_scratch))

        def accuracy(case_id: str, timelines: Mapping[str, Timeline]) -> float:
            true, own = ({case_id: each[case_id]} for each in (self.truth, timelines))
            return score_timelines(true, own, params.rate_hz, taxonomy=params.taxonomy)["accuracy"]

        scores = ([accuracy(case_id, each) for case_id in shared] for each in predicted)
        return Comparison("accuracy", [pd.DataFrame({"score": each}, shared) for each in scores])

    def leads_over_chance(self) -> list[Lead]:
        metrics = self.metrics()
        return [Lead(None, "auc", metrics, 0.5, metrics["cases"])]

    def audit_subjects(self) -> list[Subject]:
        return [Subject("recognisers", self.name, None, self.metrics())]

    @cached_property
    def _annotations_hash(self) -> str:
        rows = pd.read_parquet(self.workspace.annotations)
        return hash_values(rows[rows["case_id"].isin(self.table.index)].to_csv(index=False))

    @cached_property
    def _channels(self) -> tuple[str, ...]:
        return sensor_channels(self.workspace)

    def _lacks(self, case_id: str) -> frozenset[str]:
        return sources_lacking(self.method.inputs, self.recordings.loc[case_id])

    def _read(self, inputs: Sequence[Encoder], case_id: str, annotated: bool) -> list[Encoded]:
        case, folder, rate_hz = (
            self.recordings.loc[case_id],
            self._encodings_folder(annotated),
            self.workspace.params.rate_hz,
        )
        return [
            load_encoded(folder, [each], case_id)[0]
            if case[f"has_{each.source}"]
            else Encoding.missing(window_samples(parse_window(case["window"]), case["duration_s"], rate_hz))
            for each in inputs
        ]

    def _read_one(self, case_id: str, annotated: bool, settings: Encoder) -> Encoded:
        return self._read([settings], case_id, annotated)[0]

    def _encodings_folder(self, annotated: bool) -> Path:
        return self.workspace.encodings(self.method.shares_encodings_with or self.name, annotated)


class LiveKind(RecogniserKind):
    """Its results are those of the gestures that it settles on, and lie in its own stage's folder."""

    @property
    def record_file(self) -> Path:
        return self.timelines_folder / "training.json"

    @property
    def timelines_folder(self) -> Path:
        return self.workspace.live_timelines

    def metrics(self) -> dict[str, Any]:
        figures = read_json(self.workspace.live_metrics)
        return figures.pop("settled") | figures

    def development(self) -> None:
        return None

    def audit_subjects(self) -> list[Subject]:
        return []


class PhaseKind(RecogniserKind):
    """Its cases are whole operations, and their annotations are phases."""

    def __init__(self, workspace: Workspace, name: str, method: Method | None = None) -> None:
        super().__init__(workspace.of_phases(), name, method)

    def metrics(self) -> dict[str, Any]:
        figures = read_json(self.workspace.phase_metrics)
        # The rest depends on the gestures' recogniser too, which must not make this model a new version.
        return {key: value for key, value in figures.items() if key != "windows"}

    def development(self) -> None:
        return None

    def audit_subjects(self) -> list[Subject]:
        return []


class VariantKind(RecogniserKind):
    """A method other than params.yaml's. The `encode` stage does not store its inputs, so they come from the cache."""

    @cached_property
    def data_hash(self) -> str:
        workspace = self.workspace
        read = [identity(each.frozen) for each in self.method.encoders]
        return hash_values(hash_paths(workspace.videos, workspace.records, workspace.labels, workspace.splits), read)

    def _read(self, inputs: Sequence[Encoder], case_id: str, annotated: bool) -> list[Encoded]:
        # All are asked for, so that the video is decoded only once.
        found = dict(zip(self.method.inputs, encode_case(self.workspace, self.method.inputs, case_id), strict=True))
        return [found[each] for each in inputs]


class _Memorising(RecogniserKind):
    def __init__(self, real: RecogniserKind, case_ids: Sequence[str]) -> None:
        super().__init__(real.workspace, real.name, real.method.memorising())
        rng, gestures = np.random.default_rng(0), np.arange(GESTURES * SAMPLES) // SAMPLES
        self.cases, self.data_hash = real.cases.loc[list(case_ids)], hash_values(real.data_hash, case_ids)
        self.table, self._made_up = real.table, {}
        excerpts = {case_id: _excerpt(real.encodings(case_id)[0], len(gestures)) for case_id in case_ids}
        shape = max(each.vectors.shape for each in excerpts.values())
        for case_id, excerpt in excerpts.items():
            labels = rng.integers(len(self.workspace.params.taxonomy.gestures), size=GESTURES)[gestures]
            # Its labels are made up anyway, so a case that lacks this input may have made-up vectors.
            if np.isnan(excerpt.vectors).any():
                excerpt = Encoding(excerpt.samples, rng.random(shape).astype(np.float16))
            self._made_up[case_id] = TrainingCase([excerpt], labels, gestures, "", "", False)

    def labelled(self, cases: pd.DataFrame) -> Iterator[TrainingCase]:
        return (self._made_up[case_id] for case_id in cases.index)


def _search_score(kind: RecogniserKind, model: Recogniser, split: Split) -> float:
    means = pd.DataFrame(kind.case_scores(model, split)).T[list(kind.method.search_measures)].mean()
    # Videos of one gesture each have no AUC, and then tell no trial from another.
    return float(means.fillna({"auc": 0.5}).mean())


def _excerpt(encoded: Encoded, length: int) -> Encoding:
    """From the middle. Of pictures it takes a coarse grid of pixels, so that the control fine-tunes nothing."""
    rows = np.resize(np.arange(len(encoded.samples) // 2, len(encoded.samples)), length)
    return Encoding.of(np.arange(length), encoded.vectors_at(rows))
