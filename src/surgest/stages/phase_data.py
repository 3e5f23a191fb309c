"""Write what the phase model learns from and predicts: every whole operation, at a low rate."""

from collections import Counter

from surgest.annotations.timeline_csv import timelines_to_table
from surgest.cohort.windows import WindowRules
from surgest.recognition.phases import StudiedStep
from surgest.recognition.registry import PHASES
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_paths
from surgest.workspace.digests import digest_of, write_digest
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.tables.folds import deal_folds, write_folds


def run(workspace: Workspace) -> None:
    operations = workspace.of_phases()
    for folder in (
        operations.cases.parent,
        operations.folds.parent,
        operations.labels,
        operations.data / "encodings",
        operations.digests,
    ):
        mark_folder(folder)
    if workspace.params.trains("phases"):
        _write_tables(workspace)


def _write_tables(workspace: Workspace) -> None:
    """Write the cohort again, with phases for its annotations and no windows, and encode it."""
    # These are imported late, so that a cohort with no phases does not wait for them.
    from surgest.stages import encode, labels
    from surgest.workspace.checked_cohort import checked_cohort

    operations = workspace.of_phases()
    cohort = checked_cohort(workspace, WindowRules(operations.params.taxonomy))
    phases, videos = cohort.phases["annotated"], cohort.whole_videos
    ids = cohort.cases["case_id"]
    origins = ids.map(lambda case_id: phases[case_id].origin if case_id in phases else "").astype("str")
    cases = cohort.cases.assign(
        window="",
        has_video=ids.isin(videos["case_id"]),
        is_recorded=ids.isin(videos["case_id"]),
        annotated=ids.isin(phases),
        origin=origins,
        model_labelled=origins.isin(["corrected", "model"]),
    )
    write_folds(operations, dealt := deal_folds(operations, cases))
    videos = videos.assign(window="").merge(cases[["case_id", "annotated", "holdout"]])
    videos.to_parquet(operations.videos)
    (table := timelines_to_table(phases, with_origins=True)).to_parquet(operations.annotations)

    training = videos[videos["annotated"] & ~videos["holdout"]]
    steps = Counter(filter(None, cases["step"][~cases["holdout"]])).most_common(1)
    shortest_s = training["duration_s"].min() if len(training) else 0
    StudiedStep(phases=steps[0][0] if steps else (), shortest_operation_s=shortest_s).write(
        StudiedStep.file(operations.digests)
    )
    write_json(
        operations.digests / "settings.json",
        [
            operations.params.model_dump(include={"seed", "rate_hz", "taxonomy"}),
            operations.params.method(PHASES).model_dump(mode="json"),
        ],
    )
    write_digest(operations, "splits", hash_paths(operations.splits))
    write_digest(operations, "annotations", digest_of(table, training["case_id"]))
    if len(dealt.splits):
        labels.run(operations)
        encode.encode_videos(operations, {PHASES: operations.params.method(PHASES).inputs})
