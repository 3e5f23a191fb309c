"""Annotation files of any format, as timelines and as files of another."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from surgest.annotations.formats.interface import Export
from surgest.annotations.formats.registry import WRITERS
from surgest.annotations.reading import checked_gestures
from surgest.annotations.source import ReadingSettings, Source
from surgest.annotations.timeline_csv import timeline_csv, timelines_from_table, timelines_to_table
from surgest.cohort.recordings import clock_of
from surgest.core.errors import InputError
from surgest.core.grid import check_rate
from surgest.core.names import suggest
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline
from surgest.storage.user_files.sheets import to_csv
from surgest.video.recording import Recording


def read_timelines(
    path: Path | str,
    taxonomy: Taxonomy | None = None,
    *,
    track: str | Sequence[str] = (),
    fps: float | None = None,
    first_frame: int | None = None,
    unit: str | None = None,
    format: str | None = None,
    video: Sequence[Path | str] = (),
) -> dict[str, Timeline]:
    """Return the timelines in an annotation file by case id, which is the file's stem if it names no cases.

    With a taxonomy, aliases become labels and any other label is an error. Frame numbers count at `fps`, or
    else through the timestamps of `video`, which lists the parts of one recording.
    """
    rows = _rows(
        Path(path), taxonomy, _recording(video), track=track, fps=fps, first_frame=first_frame, unit=unit, format=format
    )
    return _by_case(rows, Path(path))


def read_plain_timelines(path: Path, taxonomy: Taxonomy | None) -> dict[str, Timeline]:
    """Return a file's timelines for a command that has no options on reading it, and so advises converting it first."""
    source = Source(path, ReadingSettings(), lambda name: f"`surgest convert --{name.replace('_', '-')}` first")
    return _by_case(checked_gestures(source, taxonomy), path)


def convert_annotation(
    path: Path | str,
    to: str = "csv",
    taxonomy: Taxonomy | None = None,
    *,
    track: str | Sequence[str] = (),
    fps: float | None = None,
    first_frame: int | None = None,
    unit: str | None = None,
    format: str | None = None,
    video: Sequence[Path | str] = (),
    to_fps: float | None = None,
) -> str:
    """Return the text of a timeline CSV, or of an `elan`, `boris`, `label-studio` or `webvtt` file.

    The rest is as in `read_timelines`. The new file links to `video`, and offers the taxonomy's labels.
    `to_fps` is the rate of the Label Studio project that it is for.
    """
    if to != "csv" and to not in WRITERS:
        raise InputError(f"cannot write {to!r}; {suggest(to, ['csv', *WRITERS])}")
    if to_fps is not None:
        check_rate(to_fps)
    # A conversion keeps the finer labels.
    recording, taxonomy = _recording(video), taxonomy and taxonomy.flattened()
    rows = _rows(
        Path(path), taxonomy, recording, track=track, fps=fps, first_frame=first_frame, unit=unit, format=format
    )
    timelines = timelines_from_table(rows)
    if to == "csv":
        # Without the column, the origin is read back from the confidences.
        stated = any(each.origin != Timeline(each).origin for each in timelines.values())
        if "" in timelines:
            return timeline_csv(timelines[""], stated)
        return to_csv(timelines_to_table(timelines, stated), decimals=6)
    if len(timelines) > 1:
        raise InputError(
            f"{path}: holds {len(timelines)} cases; choose one with --track, such as {next(iter(timelines))!r}"
        )
    ((case_id, timeline),) = timelines.items()
    videos = {part.path: part.info for part in recording.parts} if recording else {}
    labels = (taxonomy.labels if taxonomy else {}) | {
        label: label for label in rows["label"].unique() if not (taxonomy and label in taxonomy.labels)
    }
    name = case_id or next(iter(videos), Path(path)).stem
    return WRITERS[to](Export(name, timeline, labels, videos, to_fps, recording.leads_s() if recording else ()))


def read_timeline_pair(
    first: Path, second: Path, taxonomy: Taxonomy | None
) -> tuple[dict[str, Timeline], dict[str, Timeline]]:
    """Return the timelines of two files to compare.

    Where each holds one case and either has no id, they are one case.
    """
    one, other = read_plain_timelines(first, taxonomy), read_plain_timelines(second, taxonomy)
    if len(one) == len(other) == 1 and (first.stem in one or second.stem in other):
        other = dict(zip(one, other.values(), strict=True))
    return one, other


def _by_case(rows: pd.DataFrame, path: Path) -> dict[str, Timeline]:
    return timelines_from_table(rows.assign(case_id=rows["case_id"].replace("", path.stem)))


def _recording(parts: Sequence[Path | str]) -> Recording | None:
    listed = [parts] if isinstance(parts, str | Path) else parts
    return Recording.open([Path(part) for part in listed]) if listed else None


def _rows(path: Path, taxonomy: Taxonomy | None, recording: Recording | None, **given: object) -> pd.DataFrame:
    settings = ReadingSettings.parse(given, path)
    return checked_gestures(Source(path, settings, clock=clock_of(recording) if recording else None), taxonomy)
