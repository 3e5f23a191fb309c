"""The fingerprints of a workspace's cases. Those of an exported model stay at home, so that it still knows them."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.storage.files import file_name
from surgest.validation.development import Development
from surgest.validation.fingerprints import Fingerprints, Marks, case_marks
from surgest.validation.signatures import Signature, Signatures, encoder_key, signed_input
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.received_timelines import received_table
from surgest.workspace.tables.records import recordings
from surgest.workspace.tables.stored_encodings import load_encoded


def marks_of(workspace: Workspace) -> Marks:
    annotations = timelines_from_table(pd.read_parquet(workspace.original_annotations))
    return case_marks(pd.read_parquet(workspace.videos), annotations, received_table(workspace))


def fingerprints_of(workspace: Workspace, case_ids: Iterable[str]) -> Fingerprints:
    ids = set(case_ids)
    return Fingerprints.of(marks_of(workspace), ids, _signatures(workspace, ids))


def _signatures(workspace: Workspace, case_ids: Collection[str]) -> Signatures:
    """Return these cases' signatures from the chosen recogniser's encodings, which a validation makes anyway."""
    params, videos = workspace.params, recordings(workspace)
    videos = videos[videos["has_video"] & videos["case_id"].isin(case_ids)]
    read, signed = signed_input(workspace.final_method(params.recogniser).inputs), []
    for video in videos.itertuples() if read else ():
        assert read
        # There are none if the recogniser is turned off.
        with suppress(FileNotFoundError):
            (encoded,) = load_encoded(workspace.encodings(params.recogniser, video.annotated), [read], video.case_id)
            signed.append(Signature(encoded, read, params.rate_hz))
    complete = len(signed) == len(videos) and not received_table(workspace)["case_id"].isin(case_ids).any()
    return Signatures.of(signed, encoder_key(read, params.rate_hz) if read else None, complete)


def remember_exported(workspace: Workspace, records: Iterable[Development]) -> None:
    # A workspace that is read-only can still export.
    with suppress(OSError):
        for record in records:
            record.write(_path(workspace, record))


def as_at_home(workspace: Workspace, record: Development) -> Development:
    """Return a bundle's record, with its fingerprints if it was this workspace that exported the model."""
    return Development.read(path) if (path := _path(workspace, record)).is_file() else record


def _path(workspace: Workspace, record: Development) -> Path:
    return workspace.cache / "exported" / f"{file_name(record.model_hash)}.json"
