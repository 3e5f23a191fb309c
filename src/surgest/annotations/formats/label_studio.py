"""Label Studio's JSON and JSON-MIN exports: timeline labels in frames, or regions in seconds as on audio."""

import json
import logging
import math
import re
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import quote, unquote

from pydantic import BaseModel, Field, ValidationError

from surgest.annotations.formats.interface import Export, Format
from surgest.annotations.marks import (
    MODEL_LABELLED,
    FrameCount,
    Mark,
    Marks,
    exported_origin,
    file_name,
    in_layout,
    nothing_in,
    table_of,
)
from surgest.annotations.source import Source
from surgest.core.errors import InputError
from surgest.core.timeline import TIME_TOLERANCE_S

logger = logging.getLogger(__name__)

RATE = "counts frames at the rate of its labelling set-up, which is 24 unless you changed it, and not the video's"
Frame = Annotated[int, Field(gt=-(10**12), lt=10**12)]
RATE_KEYS = ("fps", "framerate", "frame_rate")


class _Range(BaseModel):
    start: Frame
    end: Frame


class _Value(BaseModel):
    ranges: list[_Range] = []
    timelinelabels: list[str] = []


class _Seconds(BaseModel):
    start: float
    end: float
    labels: list[str]


class _Region(BaseModel):
    type: str = ""
    from_name: str = ""
    score: float | None = None
    value: Any = None


class _Annotation(BaseModel):
    id: int | str | None = None
    result: list[_Region] = []
    was_cancelled: bool = False
    model_version: str | None = None


class _Task(BaseModel):
    id: int | str | None = None
    data: dict[str, Any] = {}
    file_upload: str | None = None
    annotations: list[_Annotation] = []
    # An export may give only their ids.
    predictions: list[_Annotation | int] = []


def _is_export(source: Source) -> bool:
    records = (record for record in _records(source) if isinstance(record, dict))
    return any(_minimal_regions(record) if _is_minimal(record) else _is_task(record) for record in records)


def _is_task(record: dict[str, Any]) -> bool:
    """Return whether a record is one of Label Studio's tasks. Other programs' JSON has a key `annotations` too."""
    lists = [each for key in ("annotations", "predictions") if isinstance(each := record.get(key), list)]
    has_results = any(isinstance(entry, dict) and "result" in entry for entries in lists for entry in entries)
    return has_results or (bool(lists) and isinstance(record.get("data"), dict))


def _records(source: Source) -> list[Any]:
    return source.json if isinstance(source.json, list) else [source.json]


def read(source: Source) -> Marks:
    tasks = in_layout(source, list[_Task], _in_full(_records(source)), "Label Studio's JSON exports")
    regions = [region for task in tasks for each in task.annotations for region in each.result]
    # Beside timeline labels, regions in seconds are of the sound, unless a track names them.
    has_frames = any(region.type == "timelinelabels" for region in regions)
    in_seconds = {each.from_name for each in regions if not has_frames or each.from_name in source.settings.track}
    rates, notes = _rates(source, tasks)
    table = table_of(
        mark
        for place, (task, rate) in enumerate(zip(tasks, rates, strict=True), start=1)
        for mark in _marks(task, place, rate, in_seconds)
    )
    # Neighbours usually share the frame between them, and the later one gets it.
    table = table.sort_values(["start_s", "end_s"])
    following = table.groupby(["session", "rater", "lane"])["start_s"].shift(-1)
    table["end_s"] -= (table["end_s"] == following + 1) & (table["start_s"] < following) & (table["fps"] != 1)
    counts_frames = (table["fps"][table["start_s"].notna()] != 1).any()
    counted = FrameCount(of_video=False, why=RATE) if counts_frames else None
    return Marks(table, notes=notes if counted else [], counted=counted, from_player=True)


def write(export: Export) -> str:
    """Return the text of one task to import. A model's timeline is a prediction in it."""
    if not export.fps:
        raise InputError(f"Label Studio {RATE}; give it with --to-fps")
    frames = [time_s * export.fps for gesture in export.timeline for time_s in (gesture.start_s, gesture.end_s)]
    if any(abs(frame - round(frame)) > export.fps * TIME_TOLERANCE_S for frame in frames):
        logger.warning("Some times fall between frames at %g a second, and move back by up to one frame.", export.fps)
    regions = [
        {
            "id": f"gesture{number}",
            "type": "timelinelabels",
            "from_name": "videoLabels",
            "to_name": "video",
            "value": {"ranges": [{"start": start + 1, "end": end}], "timelinelabels": [gesture.label]},
            **({} if gesture.confidence is None else {"score": gesture.confidence}),
        }
        for number, (start, end, gesture) in enumerate(export.in_steps(export.fps), start=1)
    ]
    video = export.one_video("Label Studio")
    task: dict[str, Any] = {
        "data": {"video": f"/data/local-files/?d={quote(str(video or export.name))}", "origin": export.credit}
    }
    if export.model_labelled:
        task["predictions"] = [{"model_version": MODEL_LABELLED, "result": regions}]
    else:
        task["annotations"] = [{"result": regions}]
    return json.dumps([task], indent=1) + "\n"


def _is_minimal(task: dict[str, Any]) -> bool:
    return not task.keys() & {"annotations", "predictions"}


def _minimal_regions(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the regions of a JSON-MIN record, which lists them under their control's name and without their kind."""
    return [
        {"from_name": name, "type": "timelinelabels" if "timelinelabels" in value else "labels", "value": value}
        for name, values in record.items()
        for value in (values if isinstance(values, list) else ())
        if isinstance(value, dict) and value.keys() & {"timelinelabels", "labels"}
    ]


def _in_full(records: list[Any]) -> list[Any]:
    """Return the tasks of an export. JSON-MIN has a record for each annotation, with its task's data at the top."""
    if not all(isinstance(each, dict) and _is_minimal(each) for each in records):
        return records
    tasks: dict[str, dict[str, Any]] = {}
    for place, record in enumerate(records):
        task = tasks.setdefault(str(record.get("id", f"at {place}")), {"id": record.get("id"), "data": record})
        task.setdefault("annotations", []).append(
            {"id": record.get("annotation_id") or None, "result": _minimal_regions(record)}
        )
    return list(tasks.values())


def _rates(source: Source, tasks: list[_Task]) -> tuple[list[float], list[str]]:
    """Return the rate that each task states, or NaN where the user's holds, and notes on them.

    A labelling set-up may take its rate from the task, with `$fps`.
    """

    def stated(task: _Task) -> float:
        text = next((str(value) for key, value in task.data.items() if key.lower() in RATE_KEYS), "")
        return float(text) if re.fullmatch(r"[1-9]\d{0,2}(\.\d+)?", text) else math.nan

    rates, given, option = [stated(task) for task in tasks], source.settings.fps, source.option("fps")
    distinct = sorted({rate for rate in rates if not math.isnan(rate)})
    if distinct in ([], [given]):
        return rates, []
    named = " and ".join(f"{rate:g}" for rate in distinct[:5])
    # A rate that no task states must be a fixed one of the set-up's.
    if given and not any(math.isclose(given, rate, rel_tol=1e-3) for rate in distinct):
        return [math.nan] * len(rates), [
            f"{source.name}: its tasks state {named} frames a second, but {given:g} is used, as {option} says; "
            "leave that out if the labelling set-up takes its rate from the tasks"
        ]
    return rates, [
        f"{source.name}: each task's frames count at the rate that it states ({named}); if the labelling set-up has "
        f"one rate for all, take the rates out of the tasks and give that one with {option}"
    ]


def _marks(task: _Task, place: int, rate: float, in_seconds: set[str]) -> Iterator[Mark]:
    path = next(
        (each for each in (task.data.get("video"), *task.data.values()) if isinstance(each, str)), task.file_upload
    )
    video = re.sub(r"^[0-9a-f]{8}-", "", file_name(unquote((path or "").split("?d=")[-1].split("?")[0])))
    # Another model's predictions are no one's labels.
    ours = [each for each in task.predictions if isinstance(each, _Annotation) and each.model_version == MODEL_LABELLED]
    annotations = [each for each in task.annotations if not each.was_cancelled] if task.annotations else ours
    marked = bool(ours) or task.data.get("origin") == MODEL_LABELLED
    yield nothing_in(f"task {task.id or place}", video)
    for turn, annotation in enumerate(annotations, start=1):
        shared = Mark(
            *(0, math.nan, math.nan, ""),
            session=f"task {task.id or place}",
            rater=f"annotation {annotation.id or turn}",
            media=video,
            origin=exported_origin(marked) if task.annotations else "model",
            fps=rate,
        )
        for number, region in enumerate(annotation.result, start=1):
            mark = shared._replace(
                row=number, lane=region.from_name, confidence=math.nan if region.score is None else region.score
            )
            try:
                yield from _region_marks(mark, region, region.from_name in in_seconds)
            # It is a fault of this task alone.
            except ValidationError as error:
                first = error.errors()[0]
                where = ".".join(map(str, first["loc"]))
                yield mark._replace(problem=f"is not laid out as Label Studio's regions are: {where}: {first['msg']}")


def _region_marks(mark: Mark, region: _Region, in_seconds: bool) -> list[Mark]:
    keys = set(region.value) if isinstance(region.value, dict) else set()
    spans: list[tuple[float, float]]
    if region.type == "timelinelabels":
        value = _Value.model_validate(region.value)
        # Label Studio copies each box as timeline labels with no range.
        if not value.ranges:
            return [mark._replace(left_out="copy of a box")]
        # A region that is dragged past the start of the timeline begins at 0 or -1.
        labels, spans = value.timelinelabels, [(max(each.start, 1) - 1, each.end) for each in value.ranges]
    elif in_seconds and region.type == "labels" and "start" in keys and not keys & {"text", "startOffset"}:
        timed, mark = _Seconds.model_validate(region.value), mark._replace(fps=1)
        labels, spans = timed.labels, [(max(timed.start, 0), timed.end)]
    else:
        return [mark._replace(left_out="result of another kind")]
    if len(labels) != 1:
        return [mark._replace(problem=f"has {len(labels)} labels, and a gesture has one")]
    return [
        mark._replace(start_s=start, end_s=end, label=labels[0], left_out="region before the first frame" * (end <= 0))
        for start, end in spans
    ]


FORMAT = Format("Label Studio", {"json": _is_export}, read, write)
