"""The work of the `phase_data` stage: the cohort again, with phases for its annotations and no windows."""

from collections import Counter

from surgest.annotations.timeline_csv import timelines_to_table
from surgest.cohort.windows import WindowRules
from surgest.ops.cohort import checked_cohort
from surgest.recognition.phases import StudiedStep
from surgest.recognition.registry import PHASES
from surgest.stages import encode, labels
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_paths
from surgest.workspace.digests import digest_of, write_digest
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.folds import deal_folds, write_folds


def write_phase_data(workspace: Workspace) -> None:
    own = workspace.of_phases()
    cohort = checked_cohort(workspace, WindowRules(own.params.taxonomy))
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
    write_folds(own, dealt := deal_folds(own, cases))
    videos = videos.assign(window="").merge(cases[["case_id", "annotated", "holdout"]])
    videos.to_parquet(own.videos)
    (table := timelines_to_table(phases, with_origins=True)).to_parquet(own.annotations)

    training = videos[videos["annotated"] & ~videos["holdout"]]
    steps = Counter(filter(None, cases["step"][~cases["holdout"]])).most_common(1)
    shortest_s = training["duration_s"].min() if len(training) else 0
    StudiedStep(phases=steps[0][0] if steps else (), shortest_operation_s=shortest_s).write(
        StudiedStep.file(own.digests)
    )
    write_json(
        own.digests / "settings.json",
        [
            own.params.model_dump(include={"seed", "rate_hz", "taxonomy"}),
            own.params.method(PHASES).model_dump(mode="json"),
        ],
    )
    write_digest(own, "splits", hash_paths(own.splits))
    write_digest(own, "annotations", digest_of(table, training["case_id"]))
    if len(dealt.splits):
        labels.run(own)
        encode.encode_videos(own, {PHASES: own.params.method(PHASES).inputs})
