"""Training the live model, and one like it for each fold."""

from collections.abc import Sequence
from functools import partial

from surgest.cohort.splits import Split
from surgest.core.timeline import Timeline
from surgest.encoders.pictures import Encoded
from surgest.experiments.cache import trained_once
from surgest.experiments.segmenter_data import stored_encodings, train_segmenter_on, training_cases
from surgest.ops.jobs import run_jobs
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.segmenter.live_decoding import replayed
from surgest.recognition.segmenter.settings import live_settings
from surgest.stages.code import hash_file_of
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.paths import Workspace

# By case.
Said = dict[str, tuple[Probabilities, dict[str, Timeline]]]


def train_live_models(workspace: Workspace, splits: Sequence[Split]) -> Said:
    """Writes the final model, and returns what each fold's would have said of its test cases."""
    jobs = [(sorted(case_id for split in splits for case_id in split.test), ())]
    jobs += [(sorted(split.train + split.validation), split.test) for split in splits]  # type: ignore[misc]
    inputs = workspace.encodings("segmenter", annotated=True), workspace.labels, workspace.splits
    params = workspace.params.model_dump(include={"seed", "rate_hz", "taxonomy", "segmenter", "live"})
    basis = hash_values(hash_paths(*inputs, hash_file_of("live", workspace)), params)

    def work(job: tuple[Sequence[str], Sequence[str]]) -> Said:
        folder = None if job[1] else workspace.live_model
        return trained_once(workspace, (basis, job[1]), folder, partial(_train, workspace, *job))

    return dict(
        sorted(each for fold in run_jobs(workspace, work, jobs, "Training live models") for each in fold.items())
    )


def _train(workspace: Workspace, train: Sequence[str], test: Sequence[str]) -> Said:
    params = workspace.params
    settings = live_settings(params.segmenter, params.live)
    assert settings

    def encodings_of(case_id: str) -> list[Encoded]:
        stored = stored_encodings(workspace, case_id)
        return [stored[params.segmenter.encoders.index(each)] for each in settings.encoders]

    cases = list(training_cases(workspace, train, encodings_of).values())
    model, _ = train_segmenter_on(workspace, cases, settings, params.seed)
    if not test:
        model.save(workspace.live_model)
    evidence = {case_id: model.evidence(encodings_of(case_id)) for case_id in test}
    return {case_id: (each.probabilities, replayed(each, model.config)) for case_id, each in evidence.items()}
