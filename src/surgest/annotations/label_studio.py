"""Label Studio's JSON export of a TimelineLabels project."""

import json
import math
import re
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import quote, unquote

from pydantic import BaseModel, Field

from surgest.annotations.export import Export
from surgest.annotations.marks import (
    MODEL_LABELLED,
    Counted,
    Mark,
    Marks,
    exported_origin,
    file_name,
    nothing_in,
    table_of,
    validated,
)
from surgest.annotations.source import Source
from surgest.core.errors import InputError

RATE = "counts frames at the rate of its labelling set-up, which is 24 unless you changed it, and not the video's"
Frame = Annotated[int, Field(ge=1, lt=10**12)]


class _Range(BaseModel):
    start: Frame
    end: Frame


class _Value(BaseModel):
    ranges: list[_Range] = []
    timelinelabels: list[str] = []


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


def is_task(content: Any) -> bool:
    return isinstance(content, dict) and bool(content.keys() & {"annotations", "predictions"})


def read(source: Source) -> Marks:
    listed = source.json if isinstance(source.json, list) else [source.json]
    tasks = validated(source, list[_Task], listed, "Label Studio's JSON exports")
    table = table_of(mark for place, task in enumerate(tasks, start=1) for mark in _marks(source, task, place))
    # Neighbours usually share the frame between them, and the later one gets it.
    table = table.sort_values(["start_s", "end_s"])
    following = table.groupby(["session", "rater", "lane"])["start_s"].shift(-1)
    table["end_s"] -= (table["end_s"] == following + 1) & (table["start_s"] < following)
    return Marks(table, counted=Counted(of_video=False, why=RATE))


def write(export: Export) -> str:
    """One task to import. A model's timeline is a prediction in it."""
    if not export.fps:
        raise InputError(f"Label Studio {RATE}; give it with --to-fps")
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


def _marks(source: Source, task: _Task, place: int) -> Iterator[Mark]:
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
        )
        for number, region in enumerate(annotation.result, start=1):
            own = shared._replace(
                row=number, lane=region.from_name, confidence=math.nan if region.score is None else region.score
            )
            if region.type != "timelinelabels":
                yield own._replace(left_out="result of another kind")
                continue
            value = validated(source, _Value, region.value, "Label Studio's timeline labels")
            if len(value.timelinelabels) != 1:
                yield own._replace(problem=f"has {len(value.timelinelabels)} labels, and a gesture has one")
            else:
                yield from (
                    own._replace(start_s=each.start - 1, end_s=each.end, label=value.timelinelabels[0])
                    for each in value.ranges
                )
