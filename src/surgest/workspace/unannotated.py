"""The unannotated videos that a recogniser may learn from."""

from collections.abc import Collection

import pandas as pd

from surgest.core.errors import InputError
from surgest.workspace.digests import digest_of
from surgest.workspace.paths import Workspace


def unannotated_cases(workspace: Workspace, trained: Collection[str] | None = None) -> pd.DataFrame:
    """Those that are not held out, and are of no patient who has an annotated video.

    Beside the annotated cases that are `trained` on, none is of a site or a surgeon that those leave out.
    """
    cases = pd.read_parquet(workspace.cases).set_index("case_id").query("has_video and not holdout")
    annotated = cases[cases["annotated"]]
    cases = cases[~cases["operation"].isin(annotated["operation"])]
    for column in ("site", "cluster") if trained is not None else ():
        left_out = set(annotated[column]) - set(annotated[column][annotated.index.isin(trained)])
        cases = cases[~cases[column].isin(left_out)]
    return cases


def unannotated_hash(workspace: Workspace) -> str:
    if not workspace.pipeline_names("data/digests"):
        raise InputError("learning from unannotated videos needs a newer dvc.yaml; run `surgest upgrade`")
    videos = pd.read_parquet(workspace.videos).merge(unannotated_cases(workspace)[["site", "cluster"]], on="case_id")
    return digest_of(videos, videos["case_id"])
